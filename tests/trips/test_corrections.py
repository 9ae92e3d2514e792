"""Corrected files and bad clocks accuse nobody, and hide no replay."""

import itertools
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from retrace import Workspace
from retrace.cli import main
from retrace.io.values import ParseOptions
from retrace.settings.trips import DemoSettings
from retrace.trips.simulator.fleet import simulate_fleet
from tests.builders import dataset_from

HOUR, DAY, ROLLOVER = timedelta(hours=1), timedelta(days=1), timedelta(weeks=1024)
REPLAYS = {f"R{n}": f"T{n:03}" for n in range(6)}


@pytest.fixture
def scan(engine, workspace, tmp_path):
    """Runs the command on frames or files, and gives each flagged trip's name with its match's.

    A frame's index names its trips, so that a test may drop or spoil the ids.
    """
    numbers = itertools.count()

    def write(trips):
        if isinstance(trips, pd.DataFrame):
            trips.to_parquet(path := tmp_path / f"{next(numbers)}.parquet", index=False)
            return str(path)
        return str(trips)

    def scan(*files, history=None, options=()):
        out = tmp_path / f"scores{next(numbers)}.parquet"
        options = [*options, *([] if history is None else ["--history", write(history)])]
        places = ["--out", str(out), "--workspace", str(workspace.folder)]
        assert main(["trips", "scan", *map(write, files), *places, *options]) == 0
        scores = pq.read_table(out).to_pandas().set_index("trip_id")
        if isinstance(files[0], pd.DataFrame) and "name" in files[0].index.names:
            scores.index = pd.concat(files).index
        return scores.matched_trip_id[scores.fraud_probability >= 0.5].to_dict()

    return scan


@pytest.fixture(scope="module")
def honest():
    """Eight drivers take turns all day, so that a shift of some hours makes their trips overlap."""
    city = simulate_fleet(DemoSettings(600, seed=11, replay_share=0)).to_pandas()
    city = city[city.t.map(lambda t: len(t) > 30 and t[-1] < 1500)][:240]
    trips = city[["lon", "lat", "t"]].set_axis([f"T{n:03}" for n in range(len(city))])
    trips["trip_id"], turn = trips.index, np.arange(len(trips))
    trips["driver_id"], trips["fare"] = [f"D{n % 8}" for n in turn], 10.0
    trips["start_time"] = pd.Timestamp("2024-05-06", tz="UTC") + pd.to_timedelta(225 * turn, "s")
    return trips.rename_axis("name")


def copies(trips, later, prefix="R", **changes):
    """Exact replays, under new ids and new drivers."""
    names = pd.Index([f"{prefix}{n}" for n in range(len(trips))], name="name")
    trips = moved(trips, later).set_axis(names)
    return trips.assign(**{"trip_id": names, "driver_id": "X" + names} | changes)


def moved(trips, by):
    return trips.assign(start_time=trips.start_time + by)


def rounded(trips, decimals):
    return trips.assign(**{a: [x.round(decimals) for x in trips[a]] for a in ("lon", "lat")})


@pytest.fixture(scope="module")
def monday(honest):
    return pd.concat([honest[:120], copies(honest[:6], 3 * HOUR)])


CORRECTIONS = {
    "later": lambda trips: moved(trips, 7 * HOUR),
    "earlier": lambda trips: moved(trips, -7 * HOUR),
    "other drivers": lambda trips: trips.assign(driver_id="new " + trips.driver_id),
    "rounded, with other fares": lambda trips: rounded(trips, 4).assign(fare=12.0),
    "all at once": lambda trips: rounded(moved(trips, DAY), 5).assign(
        driver_id=trips.driver_id * 2
    ),
    "a few rows": lambda trips: pd.concat(
        [
            trips[:50],
            moved(trips[50:52], DAY),
            trips[52:54].assign(driver_id=["Y", "Z"]),
            trips[54:],
        ]
    ),
}
IDS = {
    "lasting": lambda trips: trips,
    "missing": lambda trips: trips.drop(columns="trip_id"),
    "restarting": lambda trips: trips.assign(trip_id=[f"n{n}" for n in range(len(trips))]),
    "mangled": lambda trips: trips.assign(trip_id=[f"1.{n:04}E+018" for n in range(len(trips))]),
}


@pytest.mark.parametrize("ids", ["lasting", "missing"])
@pytest.mark.parametrize("correction", CORRECTIONS)
def test_a_corrected_file_has_the_same_replays(scan, monday, correction, ids):
    first, second = IDS[ids](monday), IDS[ids](CORRECTIONS[correction](monday))
    sources = list(REPLAYS.values()) if ids == "lasting" else list("123456")
    assert scan(second, history=first) == dict(zip(REPLAYS, sources, strict=True))


@pytest.mark.parametrize("hours", [7, -7])
def test_later_scans_see_only_the_corrected_version(scan, honest, monday, workspace, hours):
    assert scan(monday) == scan(moved(monday, hours * HOUR)) == REPLAYS
    tuesday = pd.concat([moved(honest[120:], DAY), copies(honest[9:10], 2 * DAY, "S")])
    assert scan(tuesday) == {"S0": "T009"}
    run = workspace.runs.newest_first("scan")[0]
    assert run.metadata["earlier_trips"] == len(monday)
    (theirs,) = Workspace(workspace.folder).fleet().search("D0")
    assert len(theirs.rows) == len(theirs.rows["trip_id"].unique()) == 30


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("hours", [4, -4])
def test_a_corrected_part_of_a_file_keeps_its_order_and_overlaps_nothing(scan, monday, ids, hours):
    part = monday.drop(monday.index[[*range(3, 120, 2), 0, 122]])
    found = scan(IDS[ids](moved(part, hours * HOUR)), history=IDS[ids](monday))
    assert found.keys() == REPLAYS.keys() - {"R2"}


@pytest.mark.parametrize("ids", IDS)
def test_a_replay_that_is_added_to_a_corrected_file_is_found(scan, honest, monday, ids):
    added = copies(honest[20:21], DAY, "S", driver_id="D4")
    longer = moved(pd.concat([honest[120:], added, monday]), -7 * HOUR)
    assert scan(IDS[ids](longer), history=IDS[ids](monday)).keys() == {*REPLAYS, "S0"}


def test_replays_that_are_corrected_to_before_their_sources_stay_replays(scan, honest):
    part = pd.concat([honest[20:40], copies(honest[:6], HOUR)])
    assert scan(pd.concat([honest[:20], part])) == scan(moved(part, -7 * HOUR)) == REPLAYS


def test_a_pooled_ride_stays_one_if_only_one_of_its_trips_is_corrected(scan, honest):
    first = honest[:20].assign(rider_id="a")
    second = copies(first[:1], timedelta(0), driver_id="D0", rider_id="b")
    assert scan(moved(first, 7 * HOUR), history=pd.concat([second, first])) == {}


def test_a_depot_of_equal_traces_is_corrected_trip_by_trip(scan, honest, workspace):
    depot = copies(honest.iloc[[0] * 100], pd.to_timedelta(np.arange(100), "h"))
    old, new = IDS["missing"](depot), IDS["missing"](moved(depot, 7 * HOUR))
    assert list(scan(new, history=old).values()) == ["1"] * 99
    assert workspace.runs.newest_first("scan")[0].metadata["earlier_trips"] == 0


def test_exports_that_overlap_by_a_third_share_those_trips(scan, honest):
    first, second = honest[:120], moved(honest[80:], 2 * HOUR)
    assert scan(IDS["missing"](second), history=IDS["missing"](first)) == {}


def test_one_corrected_trip_among_new_ones_is_known_by_its_id(scan, honest):
    late = [moved(honest[5:6], 2 * DAY), honest[6:7].assign(driver_id="Z")]
    assert scan(pd.concat([honest[120:], *late]), history=honest[:120]) == {}


def test_of_two_files_in_one_scan_the_later_counts(scan, monday, capsys):
    assert scan(monday.rename(index="old {}".format), moved(monday, -7 * HOUR)) == REPLAYS
    assert capsys.readouterr().err.splitlines()[-1] == (
        "Judged 126 of 252 trips and flagged 6. Not judged: Delivered again in a later file (126)."
    )


def test_a_correction_that_is_taken_back_leaves_one_version(scan, monday):
    files = [monday.rename(index="a{}".format), moved(monday, HOUR), monday.rename(index=str.lower)]
    assert scan(*files) == REPLAYS


@pytest.mark.parametrize("ids", ["missing", "restarting", "mangled"])
def test_a_replay_with_its_sources_number_is_a_replay(scan, honest, ids):
    tuesday = pd.concat([copies(honest[:3], DAY, driver_id=["D0", "D1", "D2"]), honest[120:]])
    assert scan(IDS[ids](tuesday), history=IDS[ids](honest[:120])).keys() == {"R0", "R1", "R2"}


def test_an_equal_id_alone_does_not_hide_a_replay(scan, honest):
    tuesday = pd.concat([copies(honest[:1], DAY, trip_id="T000"), honest[120:]])
    assert scan(tuesday, history=honest[:120]) == {"R0": "T000"}


@pytest.mark.parametrize(("ids", "count"), [("lasting", 30), ("missing", 6)])
def test_a_file_of_nothing_but_exact_copies_is_all_replays(scan, honest, ids, count):
    replays = copies(honest[:count], DAY, driver_id=honest.driver_id[:count].to_numpy())
    assert len(scan(IDS[ids](replays), history=IDS[ids](honest))) == count


@pytest.mark.slow
def test_spark_reads_a_large_corrected_file(scan, monday, tmp_path, workspace, capsys, all_large):
    for name, trips in {"old": monday, "new": rounded(moved(monday[3:], -4 * HOUR), 5)}.items():
        trips.to_parquet(tmp_path / f"{name}.parquet", index=False)
    old, new, out = ((tmp_path / f"{name}.parquet").as_uri() for name in ("old", "new", "out"))
    options = ["--out", out, "--workspace", str(workspace.folder)]
    assert main(["trips", "scan", old, new, *options]) == 0
    assert "Judged 126 of 249 trips and flagged 6." in capsys.readouterr().err


def as_fixes(trips, zone=None):
    """A row for each fix, with the local time of a zone and no offset if one is given."""
    fixes = trips.explode(["lon", "lat", "t"]).astype(dict.fromkeys(["lon", "lat", "t"], float))
    time = fixes.start_time + pd.to_timedelta(fixes.t, "s")
    fixes["time"] = time.dt.tz_convert(zone).dt.tz_localize(None) if zone else time
    return fixes[["trip_id", "driver_id", "time", "lon", "lat"]].reset_index(drop=True)


@pytest.mark.parametrize("correct", [lambda trips: moved(trips, HOUR), lambda t: rounded(t, 4)])
def test_two_files_of_fixes_are_not_merged_into_double_trips(scan, monday, correct, capsys):
    assert scan(as_fixes(monday), as_fixes(correct(monday))) == REPLAYS
    assert "Judged 126 of 252" in capsys.readouterr().err


CHANGES = [
    ("Europe/Lisbon", "2024-10-27 01:00"),
    ("America/New_York", "2024-11-03 06:00"),
    ("Australia/Lord_Howe", "2024-04-06 15:00"),
    ("Europe/Berlin", "2024-03-31 01:00"),
]


def around(honest, change):
    """Eight drivers' trips from three hours before a moment to four hours after it."""
    return moved(honest[:120], pd.Timestamp(change, tz="UTC") - 3 * HOUR - honest.start_time.min())


def with_overlap(trips, honest, when):
    """Adds a driver who is on two trips, far apart, at this time."""
    start = pd.Timestamp(when, tz="UTC")
    two = honest[200:202].assign(driver_id="Z", start_time=[start, start + timedelta(minutes=1)])
    return pd.concat([trips, two.assign(lon=[two.lon.iloc[0], two.lon.iloc[1] + 0.2])])


@pytest.mark.parametrize("says_zone", [False, True])
@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_a_change_of_clocks_accuses_nobody(scan, honest, zone, change, says_zone):
    night = around(honest, change)
    spanning = night[46:48]
    trips = pd.concat([night, copies(spanning, DAY)])
    trips = with_overlap(trips, honest, pd.Timestamp(change) + 5 * HOUR)
    found = scan(as_fixes(trips, zone), options=["--timezone", zone] * says_zone)
    assert found == {"R0": "T046", "R1": "T047", "T201": "T200"}


@pytest.mark.parametrize("says_zone", [False, True])
def test_local_start_times_in_the_repeated_hour_accuse_nobody(scan, honest, says_zone):
    zone, change = CHANGES[1]
    night = around(honest, change)
    night["start_time"] = night.start_time.dt.tz_convert(zone).dt.strftime("%Y-%m-%d %H:%M:%S")
    assert scan(night, options=["--timezone", zone] * says_zone) == {}


def test_local_times_that_spring_skipped_accuse_nobody(scan, honest):
    night = around(honest, "2024-03-31 02:00")
    night["start_time"] = night.start_time.dt.tz_localize(None)
    assert scan(night, options=["--timezone", "Europe/Berlin"]) == {}


@pytest.mark.parametrize("when", ["2024-10-27 05:10", "2024-10-20 01:10", "2024-11-03 01:10"])
def test_an_overlap_outside_the_local_repeated_hour_is_flagged(scan, honest, when):
    two = with_overlap(honest[:0], honest, when)
    in_europe = two.assign(lon=[lon - two.lon.iloc[0][0] for lon in two.lon])
    assert scan(as_fixes(in_europe, "UTC")) == {"T201": "T200"}


def test_an_overlap_in_the_repeated_hour_is_flagged_if_times_have_offsets(scan, honest):
    assert scan(with_overlap(honest[:9], honest, "2024-10-27 01:10")) == {"T201": "T200"}


@pytest.mark.parametrize("says_zone", [False, True])
@pytest.mark.parametrize(("zone", "change"), CHANGES)
def test_fixes_on_both_sides_of_a_change_keep_their_clock(honest, zone, change, says_zone):
    night = around(honest, change)
    text = as_fixes(night, zone).to_csv(index=False)
    read = dataset_from(
        text, parse_options=ParseOptions(timezone=zone if says_zone else None)
    ).trips
    assert read["t"].to_pylist() == [list(seconds) for seconds in night.t]


@pytest.mark.parametrize(
    "date", ["1970-01-01", "1971-06-01", "1980-01-06", "2015-01-01", "2099-01-01"]
)
def test_a_date_far_outside_the_period_does_not_make_a_source(scan, honest, workspace, date):
    replays = copies(honest[:6], pd.Timestamp(date, tz="UTC") - honest.start_time.min())
    assert scan(as_fixes(pd.concat([replays, honest[:120]]))) == REPLAYS
    period = workspace.runs.newest_first("scan")[0].metadata["period"]
    assert [moment[:10] for moment in period] == ["2024-05-06"] * 2


def test_a_week_rollover_is_undone_whichever_trip_has_it(scan, honest):
    sources = pd.concat([honest[:3], moved(honest[3:6], -ROLLOVER), honest[6:120]])
    replays = copies(honest[:6], DAY)
    assert scan(pd.concat([moved(replays[:3], -ROLLOVER), replays[3:], sources])) == REPLAYS


@pytest.mark.parametrize("early", [ROLLOVER, 40 * 365 * DAY])
def test_a_file_with_only_wrong_dates_is_checked_against_the_fleet(scan, honest, early):
    assert scan(honest) == {}
    assert scan(copies(honest[:6], DAY - early)) == REPLAYS


@pytest.mark.parametrize("days", [np.arange(240) * 15, np.arange(240) // 80 * 1500])
def test_a_fleet_that_spans_years_keeps_its_order(scan, honest, days):
    years = moved(honest, pd.to_timedelta(days - days[-1], "D"))
    assert scan(pd.concat([copies(honest[:6], DAY), years])) == REPLAYS


def test_a_scan_that_judged_nothing_does_not_read_as_clean(scan, honest, capsys):
    parked = honest[:3].assign(lon=[[2.0, 2.00001]] * 3, lat=[[41.0, 41.0]] * 3, t=[[0, 60]] * 3)
    assert scan(parked) == {}
    assert capsys.readouterr().err.splitlines()[-1] == (
        "Judged 0 of 3 trips, so this scan cannot tell whether any trace was copied. "
        "Not judged: Too few moving fixes (3)."
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("autumn_clock_change", []),
        ("autumn_clock_change", ["--timezone", "Europe/Lisbon"]),
        ("week_rollover", []),
    ],
)
def test_real_files_with_bad_clocks_give_only_the_replays(scan, real_data, name, options):
    assert scan(real_data / f"cases/{name}.csv", options=options) == REPLAYS


def test_a_real_file_is_the_same_with_its_zone_given(scan, real_data):
    path = real_data / "cases/clean.csv"
    assert scan(path) == scan(path, options=["--timezone", "America/Denver"]) == REPLAYS


@pytest.mark.parametrize("name", ["porto_train_1500", "porto_excel_mangled_ids"])
def test_a_real_export_with_its_times_moved_accuses_nobody_new(scan, real_data, tmp_path, name):
    path = real_data / f"trips/formats/{name}.csv"
    trips = pd.read_csv(path, dtype={"TRIP_ID": str})
    trips.assign(TIMESTAMP=trips.TIMESTAMP + 7 * 3600).to_csv(tmp_path / "new.csv", index=False)
    before = scan(path)
    assert scan(tmp_path / "new.csv") == before
    assert len(before) <= 3
