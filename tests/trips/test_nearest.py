import pytest

from retrace import Workspace
from retrace.errors import RetraceError
from retrace.settings.similarity import SearchSettings
from retrace.settings.trips import DemoSettings, Grid
from retrace.trips.cleaned import Trips
from retrace.trips.nearest import TripIndex
from retrace.trips.pairs import PairSettings, against_from, exact_neighbours
from retrace.trips.simulator.fleet import demo_dataset
from tests.builders import dataset_of, trip

ROAD = [(0, 0), (2000, 500), (2500, 3000)]


def test_a_lookup_finds_what_measuring_every_trip_does(workspace):
    city = demo_dataset(DemoSettings(trips=4000))
    index = TripIndex(city, Grid(), workspace)
    ids = city.trips["trip_id"].take(index.index.rows["row"][::80]).to_pylist()
    found = index.nearest_to(ids, SearchSettings())
    assert found == exact_neighbours(Trips.of(city), ids, Grid(), SearchSettings.top)


def test_trips_that_share_an_id_each_get_their_own_neighbours(tmp_path):
    here, there = {"at": (2, 41)}, {"at": (9, 45)}
    trips = [
        trip(*named, **place) for place in (here, there) for named in (("x", ROAD), ("y", ROAD))
    ]
    found = Workspace(tmp_path).trips.nearest(dataset_of(trips), ["x"])
    assert found.select(["row_a", "row_b"]).to_pydict() == {"row_a": [1, 3], "row_b": [2, 4]}


def test_a_deleted_dataset_is_not_stored_again_by_whoever_still_holds_it(tmp_path):
    workspace = Workspace(tmp_path)
    run = workspace.trips.pairs(dataset_of([trip("a", ROAD), trip("b", ROAD)]))
    held = workspace.run(run.id).dataset
    workspace.delete_runs(run.id)
    with pytest.raises(RetraceError, match="has been deleted"):
        workspace.trips.pairs_again(held, PairSettings())
    with pytest.raises(RetraceError, match="has been deleted"):
        workspace.trips.nearest(held, ["a"])
    assert not workspace.store.datasets.newest_first()


def test_a_dataset_remembers_where_its_second_input_begins(tmp_path):
    workspace, ours = Workspace(tmp_path), dataset_of([trip("a", ROAD), trip("b", ROAD)])
    runs = [workspace.trips.pairs(ours, against=it) for it in (None, dataset_of([trip("c", ROAD)]))]
    assert [against_from(run.dataset.id, workspace.store) for run in runs] == [None, 2]
