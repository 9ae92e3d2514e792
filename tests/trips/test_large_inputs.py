"""Trips that Spark reads and results that it writes are the same as an upload's."""

import csv

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from retrace import DemoSettings, Grid, RetraceError, ScanSettings, Workspace
from retrace.io import export
from retrace.trips.pairs import WITHIN_A_CELL
from retrace.trips.scan.drivers import rank_drivers
from retrace.trips.simulator.fleet import simulate_fleet
from tests.builders import as_dict, counts

ALONE = ScanSettings(history_days=0)
pytestmark = pytest.mark.usefixtures("all_large")


@pytest.fixture
def here(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture(scope="module")
def week():
    trips = simulate_fleet(DemoSettings(700, seed=31, replay_share=0.03))
    trips = trips.drop_columns(["source_trip_id", "disguise"])
    return trips.set_column(0, "trip_id", pc.binary_join_element_wise("=", trips["trip_id"], ""))


@pytest.fixture
def at(tmp_path):
    def at(name, table=None):
        if table:
            export.write(table, tmp_path / name)
        return (tmp_path / name).as_uri()

    return at


def flagged(listing):
    rows = listing.filter(pc.field("fraud_probability") >= 0.5).to_pylist()
    return {row["trip_id"]: row["matched_trip_id"] for row in rows}


@pytest.mark.slow
def test_a_scan_in_many_parts_gives_an_uploads_scores(here, week, at, tmp_path):
    trips = pa.concat_tables([week, week[:3]]).append_column("odd.`name`", pa.repeat(1, 703))
    pq.write_table(trips, tmp_path / "in.parquet", row_group_size=100)
    here.engine.spark.conf.set("spark.sql.files.maxPartitionBytes", "200k")
    try:
        run = here.fleet().scan(at("in.parquet"), ALONE, out=at("out.parquet"))
    finally:
        here.engine.spark.conf.set("spark.sql.files.maxPartitionBytes", "32m")
    upload = here.fleet("uploads").scan(trips, ALONE)
    written = pq.read_table(tmp_path / "out.parquet").sort_by("line")
    assert written.drop_columns("file") == upload.scores.drop_columns("file")
    assert run.coverage() == upload.coverage()
    assert counts(run.findings) == counts(upload.findings) != {}
    assert rank_drivers(run).equals(rank_drivers(upload))
    assert list(run.cases.index) == list(upload.cases.index)
    assert run.case(run.cases.label.iloc[0]).evidence


@pytest.mark.slow
def test_a_csv_of_fixes_is_read_and_a_safe_csv_written(here, week, at, tmp_path):
    trip = pc.list_parent_indices(week["t"])
    fixes = week.select(["trip_id", "driver_id"]).take(trip).to_pandas()
    fixes = fixes.assign(**{name: pc.list_flatten(week[name]) for name in ("lon", "lat")})
    start_s = week["start_time"].cast(pa.int64()).take(trip)
    fixes["time"] = pc.add(start_s, pc.list_flatten(week["t"]))
    fixes.sort_values("time").to_csv(tmp_path / "in.csv", sep=";", index=False)
    here.fleet().scan(at("in.csv"), ALONE, out=at("out.csv"))
    parts = (tmp_path / "out.csv").glob("*.csv")
    rows = [row for part in parts for row in csv.DictReader(part.read_text().splitlines())]
    expected = flagged(here.fleet().scan(week, ALONE).scores)
    found = {row["trip_id"] for row in rows if float(row["fraud_probability"]) >= 0.5}
    assert len(rows) == len(week)
    assert found == {f"'{name}" for name in expected} != set()


@pytest.mark.slow
def test_a_table_is_checked_against_earlier_scans_and_a_named_path(here, week, at):
    whole, fleet = here.fleet().scan(week, ALONE).scores, here.fleet("other")
    fleet.scan(week[:200])
    here.engine.spark.createDataFrame(week[400:]).createOrReplaceTempView("late_trips")
    run = fleet.scan("table:late_trips", history=at("middle.parquet", week[150:450]))
    assert flagged(run.scores) == flagged(whole[400:]) != {}
    assert run.stored.metadata["earlier_trips"] == 400


@pytest.mark.slow
def test_a_large_scan_joins_the_fleets_history(here, week, at):
    whole, fleet = here.fleet().scan(week, ALONE).scores, here.fleet("other")
    fleet.scan(at("early.parquet", week[:400]))
    assert flagged(fleet.scan(week[400:]).scores) == flagged(whole[400:]) != {}


def test_a_line_that_does_not_fit_the_header_gets_a_plain_message(here, at, tmp_path):
    (tmp_path / "in.csv").write_text("trip_id,lon,lat\na,1,2\nb,1,2,3,4\n")
    with pytest.raises(RetraceError, match="does not fit its header"):
        here.fleet().scan(at("in.csv"))


@pytest.mark.slow
def test_pairs_of_two_paths_are_an_uploads_pairs(here, week, at, tmp_path):
    first, second, coarse = at("a.parquet", week[:400]), at("b.parquet", week[350:]), Grid(1000)
    run = here.trips.pairs(first, grid=coarse, against=second, out=at("pairs.parquet"))
    upload = here.trips.pairs(week[:400], grid=coarse, against=week[350:])
    expected = as_dict(upload.listing())
    assert as_dict(pq.read_table(tmp_path / "pairs.parquet")) == expected != {}
    assert as_dict(run.listing()) == expected
    assert counts(run.findings)[WITHIN_A_CELL] == counts(upload.findings)[WITHIN_A_CELL]


@pytest.mark.parametrize(
    ("name", "out", "cause"),
    [
        ("absent.parquet", "out.csv", "absent.parquet"),
        ("notes.csv", "out.csv", "No GPS positions"),
        ("notes.csv", "notes.csv", "exists already"),
        ("notes.csv", "out", "must end in .csv or .parquet"),
    ],
)
def test_a_bad_place_gets_a_plain_message(here, at, tmp_path, name, out, cause):
    at("notes.csv", pa.table({"note": ["keep me"], "by": ["Ana"]}))
    with pytest.raises(RetraceError, match=cause):
        here.fleet().scan(at(name), out=at(out))
    assert "keep me" in (tmp_path / "notes.csv").read_text()
    assert not here.runs()
