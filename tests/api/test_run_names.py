import pytest

from retrace import Workspace
from retrace.cli import main
from retrace.errors import RetraceError
from retrace.settings.similarity import JoinSettings
from tests.builders import dataset_of, trip

ROAD = [(0, 0), (2000, 500), (2500, 3000)]


def test_runs_on_one_file_say_what_differs_and_can_be_renamed(tmp_path):
    workspace, trips = Workspace(tmp_path), [trip("a", ROAD), trip("b", ROAD)]
    first = workspace.trips.pairs(dataset_of(trips))
    assert workspace.runs()["differs"].to_pylist() == [""]
    workspace.trips.pairs(dataset_of(trips), JoinSettings(threshold=0.9))
    workspace.trips.pairs(dataset_of([*trips, trip("c", ROAD)]))
    assert workspace.runs()["differs"].to_pylist() == [
        "Lowest similarity: 0.7; Trips: version 2",
        "Lowest similarity: 0.9; Trips: version 1",
        "Lowest similarity: 0.7; Trips: version 1",
    ]

    assert main(["runs", "rename", first.id, " First  try ", "--workspace", str(tmp_path)]) == 0
    assert workspace.runs()["name"].to_pylist() == [first.name, first.name, "First try"]
    workspace.rename_run(first.id, "")
    assert workspace.runs()["name"][2].as_py() == first.name
    with pytest.raises(RetraceError, match="at most 120"):
        workspace.rename_run(first.id, "x" * 121)
