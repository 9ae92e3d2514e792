"""Trips with two ends and no trace, and the columns about billing and devices."""

import numpy as np
import pyarrow as pa
import pytest

from retrace import Workspace
from retrace.errors import InputError
from retrace.trips.clocks import has_only_ends
from retrace.trips.dataset import Dataset
from retrace.trips.reading.details import DETAILS
from retrace.trips.scan.projection import is_comparable
from tests.builders import NOON, dataset_from, dataset_of, trip

ORDERS = """\
order,driver,pickup_time,dropoff_time,pickup_lat,pickup_lng,dropoff_lat,dropoff_lng,distance
a,Li,2024-05-06 10:00,2024-05-06 10:10,41.10,-8.60,41.12,-8.60,2.9
b,Li,2024-05-06 11:00,2024-05-06 11:01,41.10,-8.60,41.50,-8.60,58
c,Li,2024-05-06 12:00,2024-05-06 11:00,41.10,-8.60,41.10,-8.60,0.1
d,Li,2024-05-06 13:00,2024-05-06 13:10,0,0,41.12,-8.60,2.5
"""
FIXES = """trip_id,driver_id,device_id,time,lon,lat,accuracy,altitude,speed,is_mock,distance
a,Li,,2024-05-06 10:00:00,114.010,22.51,5,12.5,-1,false,0
a,Li,007,2024-05-06 10:00:30,114.012,22.51,0,,6,TRUE,200
a,Li,,2024-05-06 10:01:00,114.014,22.51,3,14.5,8,false,200
a,Li,,2024-05-06 10:01:30,114.016,22.51,9,0,10,false,200
"""
LINE = [(x, 0) for x in range(0, 3001, 300)]


def details(dataset):
    row = dataset.trips.select(DETAILS.names).to_pylist()[0]
    return {name: value for name, value in row.items() if value is not None}


def test_a_trip_with_two_ends_is_usable_but_has_no_trace_to_compare():
    trips = dataset_from(ORDERS).trips
    assert trips["set_aside"].is_null().to_pylist() == [True, True, True, False]
    assert trips["lat"].to_pylist()[:3] == [[41.1, 41.12], [41.1, 41.5], [41.1, 41.1]]
    np.testing.assert_equal(trips["t"].to_pylist()[:3], [[0, 600], [0, 60], [np.nan, np.nan]])
    assert trips["billed_m"].to_pylist() == pytest.approx([2900, 58_000, 100, 2500])
    assert has_only_ends(trips)[:3].all()
    assert not is_comparable(trips).any()


def test_a_table_of_orders_can_be_scanned(workspace):
    run = Workspace(workspace.folder).fleet().scan(dataset_from(ORDERS))
    assert run.scores["score_replay"].null_count == 4
    assert run.scores["score_overlap"].to_pylist() == [0, 0, None, None]


def test_beside_a_customer_a_rider_is_the_courier():
    text = (
        "User Id,Rider Id,Pickup - Time,Pickup Lat,Pickup Long,Destination Lat,Destination Long\n"
    )
    (order,) = dataset_from(text + "u,r,9:35:46 AM,-1.31,36.83,-1.3,36.82").trips.to_pylist()
    assert (order["driver_id"], order["rider_id"], order["start"]) == ("r", "u", None)


def test_a_trace_wins_over_the_two_ends_unless_they_are_named():
    ends = {"pickup_lon": 1.0, "pickup_lat": 2.0, "dropoff_lon": 1.01, "dropoff_lat": 2.0}
    assert len(dataset_of([trip("a", LINE, **ends)]).trips["lon"][0]) == len(LINE)
    text = 'route,a,b,c,d\n"[[114.1,22.5],[114.2,22.5],[114.3,22.5]]",1,2,1.01,2'
    roles = dict(zip([name.replace("_", "-") for name in ends], "abcd", strict=True))
    assert dataset_from(text, roles=roles).trips["lon"].to_pylist() == [[1, 1.01]]


def test_the_fields_of_fixes_are_summed_up_for_each_trip():
    expected = {
        "device_id": "007",
        "accuracy_min": 3,
        "accuracy_max": 9,
        "altitude_missing": 0.5,
        "altitude_range": 2,
        "speed_mean": 8,
        "mock_share": 0.25,
    }
    assert details(dataset_from(FIXES)) == expected
    lists = {
        "accuracy": [5, 0, 3, 9],
        "alt": "[12.5, null, 14.5, 0]",
        "speed": [-1, 6, 8, 10],
        "mock": [False, True, False, False],
    }
    assert details(dataset_of([trip("a", LINE[:4], imei="007", **lists)])) == expected


def test_with_no_driver_a_device_is_still_the_driver():
    trips = dataset_from(FIXES.replace("driver_id", "note")).trips
    assert (trips["driver_id"].to_pylist(), trips["device_id"].null_count) == (["007"], 1)


@pytest.mark.parametrize(
    "billed",
    [
        {"distance": 3.0, "duration": 600},
        {"trip_distance": 1.864, "trip_duration": 10},
        {"billed_distance": 3000, "billed_duration": 600_000},
        {"distance": "3,0 km", "duration": "00:10:00"},
        {"distance": "3,000", "duration": "600,000"},
        {"Distance (m)": 3000, "durationMinutes": 10},
    ],
)
def test_units_come_from_the_header_or_the_trace(billed):
    found = details(dataset_of([trip("a", LINE, **billed)]))
    assert found == pytest.approx({"billed_m": 3000, "billed_s": 600}, rel=1e-3)


def test_a_stated_unit_wins():
    assert details(dataset_from(ORDERS, distance_unit="mi"))["billed_m"] == pytest.approx(
        4667, 1e-3
    )


def test_a_column_of_other_things_is_passed_over_unless_it_is_named():
    assert not details(dataset_of([trip("a", LINE, speed="fast", mock="perhaps", bonus=[1])]))
    with pytest.raises(InputError, match="order cannot be read as the bonus"):
        dataset_from(ORDERS, roles={"bonus": "order"})


def test_details_change_the_datasets_id_and_not_the_trips_key():
    variants = [{}, {"bonus": 2}, {"bonus": 3}, {"surge": 3}, {"imei": "a"}, {"imei": "b"}]
    datasets = [dataset_of([trip("a", LINE, **more)]) for more in variants]
    assert len({each.id for each in datasets}) == len(variants)
    assert len({each.trips["key"][0].as_py() for each in datasets}) == 1


def test_a_dataset_stored_without_details_gets_nulls(workspace):
    new = dataset_of([trip("a", LINE, start=NOON)])
    tables = {"trips": new.trips.drop_columns(DETAILS.names), "rejected": new.rejected}
    workspace.datasets.add({"name": "old", "simulated": False, "trips": 1}, tables, "0" * 16)
    old = Dataset.load(workspace, "0" * 16)
    assert pa.concat_tables([old.trips, new.trips])["billed_m"].null_count == 2
