"""Any order of deliveries gives the same cases."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from retrace import RetraceError, ScanSettings, Workspace
from retrace.cli import main
from tests.support.fleets import DAY, case_on, files_of, open_cases, replays, week


@pytest.fixture
def here(tmp_path):
    return Workspace(tmp_path / "workspace")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    clean = Workspace(tmp_path_factory.mktemp("clean"))
    clean.fleet().scan(week())
    assert len(open_cases(clean)) >= 14
    return open_cases(clean)


@pytest.fixture
def replay():
    return replays(week()).iloc[0]


def only(trip_id):
    return week()[week().trip_id == trip_id]


def driven_elsewhere(trip_id):
    """The same trip, with a trace of its own."""
    trip = only(trip_id)
    return trip.assign(lat=[lat[::-1] + 0.03 for lat in trip.lat])


def as_fixes(trips):
    fixes = trips.explode(["lon", "lat", "t"]).astype(dict.fromkeys(["lon", "lat", "t"], float))
    fixes["time"] = fixes.start_time + pd.to_timedelta(fixes.t, "s")
    return fixes[["trip_id", "driver_id", "time", "lon", "lat"]].reset_index(drop=True)


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))]
)
def test_shuffled_split_repeated_and_corrected_deliveries_give_one_scans_cases(
    here, expected, seed
):
    random, trips = np.random.default_rng(seed), week()
    day = trips.start_time.dt.day
    files = [part for _, part in trips.groupby([day // 2, random.integers(2, size=len(trips))])]
    files = [files[at].sample(frac=1, random_state=seed) for at in random.permutation(len(files))]
    files.insert(random.integers(len(files)), trips[day <= random.choice(day)])
    files.append(files[random.integers(len(files))])
    wrong = files[0].assign(start_time=files[0].start_time + DAY / 4, fare=1.0)
    for file in [wrong, *files]:
        here.fleet().scan(file)
    assert open_cases(here) == expected
    assert sum(here.fleet().deliveries()["added"].to_pylist()) == len(trips)


@pytest.mark.parametrize("all_judged_again", [0, 50_000])
def test_a_late_source_opens_the_case_on_its_copy(
    here, expected, replay, monkeypatch, all_judged_again
):
    monkeypatch.setattr("retrace.trips.scan.fleet.ALL_JUDGED_AGAIN", all_judged_again)
    source = only(replay.source_trip_id)
    here.fleet().scan(week().drop(source.index))
    assert replay.trip_id not in dict(open_cases(here))
    assert "Cases opened on trips of other deliveries: 1" in here.fleet().scan(source).coverage()
    assert open_cases(here) == expected


def test_the_same_file_again_adds_nothing(here):
    first = here.fleet().scan(week())
    before = files_of(here, "fleets/**/*.parquet"), here.cases("all"), here.fleet().deliveries()
    assert here.fleet().scan(week()).scores == first.scores
    assert (
        files_of(here, "fleets/**/*.parquet"),
        here.cases("all"),
        here.fleet().deliveries(),
    ) == before


@pytest.mark.parametrize("role", ["trip_id", "source_trip_id"])
def test_a_correction_closes_the_case_that_rested_on_the_old_version(here, replay, role):
    here.fleet().scan(week())
    here.fleet().scan(driven_elsewhere(replay[role]))
    case = case_on(here, replay.trip_id)
    assert (case.status, case.closed_because.endswith("was corrected.")) == ("closed", True)
    assert "corrections still count" in here.fleet().scan(week()).coverage()
    assert case_on(here, replay.trip_id).status == "closed"
    here.fleet().withdraw(2)
    assert case_on(here, replay.trip_id).status == "open"


def test_a_verdict_follows_its_trip_through_corrections(here, replay):
    here.fleet().scan(week())
    here.decide(case_on(here, replay.trip_id).case_id, "legitimate", reviewer="Ana")
    later = week().assign(start_time=week().start_time + DAY / 24)
    for trips in (later, later.assign(driver_id="new " + later.driver_id)):
        here.fleet().scan(trips)
    case = case_on(here, replay.trip_id)
    assert (case.verdict, case.driver_id) == ("legitimate", f"new {replay.driver_id}")


def test_a_verdict_does_not_decide_a_signal_that_comes_later(here):
    near, far = week()[:1], week()[1:2].assign(lon=[week().lon[1] + 0.3])
    copy = near.assign(trip_id="copy", start_time=near.start_time + DAY)
    here.fleet().scan(pd.concat([near, copy]))
    here.decide(case_on(here, "copy").case_id, "legitimate", reviewer="Ana")
    here.fleet().scan(
        far.assign(driver_id=near.driver_id[0], start_time=copy.start_time[0] - DAY / 2880)
    )
    assert open_cases(here) == []
    here.fleet().scan(near.assign(lat=[near.lat[0][::-1] + 0.03]))
    assert open_cases(here) == [("copy", "Two places at once")]


@pytest.mark.parametrize(
    "order", ["head tail", "tail head", "head tail whole", "whole head tail head"]
)
def test_a_trip_that_is_cut_at_midnight_is_one_trip(here, order):
    source = week()[week().t.map(len) > 40][:1]
    midnight = source.start_time.iloc[0].ceil("D") + DAY
    copy = source.assign(trip_id="copy", start_time=midnight - pd.Timedelta(minutes=5))
    fixes = as_fixes(pd.concat([source, copy]))
    files = {"head": fixes[fixes.time < midnight], "tail": fixes[fixes.time >= midnight]}
    for name in order.split():
        here.fleet().scan(files.get(name, fixes))
    assert open_cases(here) == [("copy", "Replay")]
    shown = here.case(case_on(here, "copy").case_id).filed.signals[0].snapshots[0]
    assert shown["t"] == list(source.t.iloc[0])


def test_scans_that_start_together_end_as_if_one_had_waited(here, expected):
    halves = replays(week()), week().drop(replays(week()).index)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda trips: Workspace(here.path).fleet().scan(trips), halves))
    assert open_cases(here) == expected


def test_a_dry_run_judges_and_stores_nothing(here, expected, tmp_path):
    here.fleet().scan(week().drop(replays(week()).index))
    before = files_of(here)
    replays(week()).rename(columns={"driver_id": "who"}).to_parquet(
        file := tmp_path / "new.parquet", index=False
    )
    options = ["--driver", "who", "--workspace", str(here.path), "--out", str(tmp_path / "out.csv")]
    assert main(["trips", "scan", str(file), "--dry-run", *options]) == 0
    assert (pd.read_csv(tmp_path / "out.csv").fraud_probability >= 0.5).sum() == len(expected)
    run = here.fleet("new").scan(week(), ScanSettings(dry_run=True))
    assert run.case(expected[0][0]).evidence
    assert files_of(here) == before


def test_deleting_runs_changes_nothing_and_withdrawing_a_delivery_does(here, expected, replay):
    source = only(replay.source_trip_id)
    here.fleet().scan(source)
    here.delete_runs(*here.runs()["run_id"].to_pylist())
    here.delete_runs(here.fleet().scan(week().drop(source.index)).id)
    assert (len(here.runs()), here.store.datasets.newest_first(), open_cases(here)) == (
        0,
        [],
        expected,
    )
    assert here.case(case_on(here, replay.trip_id).case_id).evidence
    here.fleet().withdraw(1)
    assert "withdrawn" in case_on(here, replay.trip_id).closed_because
    here.fleet().withdraw(2)
    assert (open_cases(here), files_of(here, "fleets/**/*.parquet")) == ([], {})
    with pytest.raises(RetraceError, match="no delivery 2"):
        here.fleet().withdraw(2)


def test_withdrawing_a_delivery_keeps_what_later_ones_hold(here, expected):
    moved = [week().assign(start_time=week().start_time + DAY * days) for days in (2, 1)]
    for trips in (*moved, week()[:300], week()):
        here.fleet().scan(trips)
    for delivery in (2, 3):
        here.fleet().withdraw(delivery)
    assert open_cases(here) == expected
    assert here.fleet().scan(week()[-1:]).stored.metadata["earlier_trips"] == len(week()) - 1


def test_a_new_fleet_is_pointed_out(here, caplog):
    here.fleet().scan(week()[:9])
    here.fleet("mian").scan(week()[9:19])
    assert "mian is new, and has no history. The others are main." in caplog.text
    with pytest.raises(RetraceError, match="no fleet other"):
        here.cases(fleet="other")
