"""Trips in one table, and their fixes in another."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest

from retrace import Workspace
from retrace.io import inputs
from tests.builders import counts
from tests.io.writers import as_csv, as_parquet, workbook, zipped
from tests.trips.written import assert_read_back, load, moment, random_trips

TRIPS = random_trips(0)
FIXES = [["id", "trip_id", "recorded_at", "lon", "lat"]] + [
    [f"{name}-{t}", name, moment(t), x, y] for name, fixes in TRIPS for x, y, t in fixes
]
ORDERS = [["id", "driver", "timestamp", "fare", "distance (km)"]] + [
    [name, f"d{name}", moment(fixes[0][2]), 10 + at, 2.5] for at, (name, fixes) in enumerate(TRIPS)
]


def people(trips):
    return trips.select(["driver_id", "fare", "billed_m"]).to_pylist()


WANTED = [{"driver_id": row[1], "fare": row[3], "billed_m": 2500} for row in ORDERS[1:]]


@pytest.mark.parametrize(
    "files",
    [
        {"orders.csv": as_csv(ORDERS), "fixes.csv": as_csv(FIXES)},
        {
            "a.zip": zipped(
                {"o.csv": as_csv(ORDERS[:1] + ORDERS[:0:-1])}
                | {"1.csv": as_csv(FIXES[:40]), "2.csv": as_csv(FIXES[:1] + FIXES[40:])}
            )
        },
        {"book.xlsx": workbook({"orders": ORDERS, "fixes": FIXES})},
    ],
    ids=["two files", "an archive", "two sheets"],
)
def test_each_trip_gets_the_row_that_has_its_id(files):
    dataset = load(files)
    assert_read_back(dataset, TRIPS)
    assert (people(dataset.trips), dataset.findings) == (WANTED, [])


def test_typed_tables_are_joined_on_a_column_that_both_have_whatever_its_name():
    fixes = [{"job": name, "t": t - f[0][2], "x": x, "y": y} for name, f in TRIPS for x, y, t in f]
    starts = [{"job": n, "start": datetime.fromtimestamp(f[0][2], UTC)} for n, f in TRIPS]
    assert_read_back(load({"a": as_parquet(fixes), "b": as_parquet(starts)}), TRIPS)


def test_rows_that_cannot_be_joined_are_counted_and_give_no_trip_a_driver():
    first, second = ORDERS[1:3]
    odd = [first, [second[0], "another", *second[2:]], ["099", *first[1:]], ["", *first[1:]]]
    dataset = load({"orders.csv": as_csv(ORDERS + odd), "fixes.csv": as_csv(FIXES)})
    assert dataset.trips["driver_id"].to_pylist()[:3] == ["d000", None, "d002"]
    assert counts(dataset.findings) == {
        "Trips that are listed twice": 1,
        "Trips that are listed with different details": 2,
        "Trips with no fixes": 1,
        "Trips with no id": 1,
    }


def test_an_order_with_no_fixes_is_kept_if_it_has_two_ends():
    header = ["trip_id", "driver", "pickup_lon", "pickup_lat", "dropoff_lon", "dropoff_lat"]
    orders = [header, *([name, f"d{name}", 114, 22.5, 114.1, 22.5] for name in ("000", "099"))]
    trips = load({"orders.csv": as_csv(orders), "fixes.csv": as_csv(FIXES)}).trips
    assert trips["driver_id"].to_pylist() == ["d000", *[None] * 7, "d099"]


def test_a_list_of_cars_is_not_joined_because_its_numbers_are_those_of_trips():
    cars = [["id", "plate"], *([name, "AB 123"] for name, _ in TRIPS)]
    dataset = load({"a.zip": zipped({"cars.csv": as_csv(cars), "fixes.csv": as_csv(FIXES)})})
    assert dataset.trips["driver_id"].null_count == len(TRIPS)
    assert counts(dataset.findings) == {"Files with no GPS positions": 1}


@pytest.mark.slow
def test_fixes_that_stay_on_spark_are_joined_there(tmp_path, engine, monkeypatch):
    monkeypatch.setattr(inputs, "LOCAL_BYTES", 100)
    monkeypatch.setattr(inputs, "HEAD_ROWS", 30)
    (orders := tmp_path / "orders.csv").write_bytes(as_csv(ORDERS))
    fixes = engine.spark.createDataFrame(pa.table(list(zip(*FIXES[1:], strict=True)), FIXES[0]))
    trips = Workspace(tmp_path / "workspace", engine.spark).trips.read([fixes, orders])
    assert trips.dataset is None
    assert (people(trips.batches.collect().sort_by("row")), trips.findings) == (WANTED, [])
