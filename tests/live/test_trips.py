from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from retrace import Condition, InputError, ListEntry, Rule, Workspace
from retrace.live import memory, scorer
from tests.support.live import as_json


def open_ids(workspace):
    return set(workspace.cases()["id"].to_pylist())


@pytest.mark.parametrize("at_once", [1, 40])
def test_a_day_sent_live_is_judged_as_its_scan_is_and_the_file_then_adds_nothing(
    fresh, day, at_once
):
    live, nightly, trips = fresh(), fresh(), as_json(day)
    batches = (trips[at : at + at_once] for at in range(0, len(trips), at_once))
    replies = pd.DataFrame([it for some in batches for it in live.fleet().live.score_trips(some)])
    scanned = nightly.fleet().scan(day).scores.to_pandas()
    flagged = scanned.fraud_probability >= 0.5
    assert flagged.sum() >= 5
    assert list(replies.fraud_probability >= 0.5) == list(flagged) == list(replies.case_id.notna())
    assert list(replies.kind[flagged]) == list(scanned.kind[flagged])
    assert set(scanned.columns) - set(replies.columns) == {"file", "line"}
    assert open_ids(live) == open_ids(nightly)
    delivery = live.fleet().scan(day).stored.metadata["delivery"]
    assert (delivery["added"], delivery["corrected"]) == (0, 0)
    assert open_ids(live) == open_ids(nightly)


def test_a_copy_of_the_trip_before_is_caught_by_any_process(fresh, long_trip, copy_of):
    other = Workspace((workspace := fresh()).path).fleet()
    other.live.prepare_trips()
    before = open_ids(workspace)  # Its queue must now follow.
    assert workspace.fleet().score_one(long_trip)["case_id"] is None
    for number, fleet in enumerate([workspace.fleet(), other]):
        reply = fleet.score_one(copy_of(long_trip, f"copy {number}", 0.2 + number))
        assert (reply["kind"], reply["matched_trip_id"]) == ("Replay", long_trip["trip_id"])
        assert workspace.case(reply["case_id"]).evidence
    assert open_ids(workspace) == before | {"copy 0", "copy 1"}
    assert workspace.cases().sort_by("id") == Workspace(workspace.path).cases().sort_by("id")


def test_a_new_fleet_catches_a_copy_even_in_one_batch_and_in_a_new_city(
    tmp_path, long_trip, copy_of
):
    live = Workspace(tmp_path).fleet().live
    for name, east in (("here", 0), ("there", 40)):
        trip = copy_of(long_trip, name) | {"lon": [lon + east for lon in long_trip["lon"]]}
        copy, source = live.score_trips([copy_of(trip, f"copy {name}"), trip])
        assert (copy["matched_trip_id"], source["kind"]) == (name, None)


def test_a_retry_gets_the_same_answer_and_a_dry_run_leaves_nothing(fresh, week, copy_of):
    fleet, source = (
        (workspace := fresh()).fleet(),
        max(week[:50].to_pylist(), key=lambda it: len(it["t"])),
    )
    dry = fleet.score_one(copy := copy_of(source), dry_run=True)
    assert (dry["kind"], dry["case_id"]) == ("Replay", None)
    assert not fleet.search("the copy")
    assert "the copy" not in open_ids(workspace)
    first, again = fleet.live.score_trips([copy, copy])
    assert first == again == Workspace(workspace.path).fleet().score_one(copy)
    assert first | {"case_id": None} == dry
    assert [len(found.rows) for found in fleet.search("the copy")] == [1]


def test_a_trip_that_a_file_brought_is_no_copy_of_itself(fresh, week):
    fleet = (workspace := fresh()).fleet()
    before, trips = open_ids(workspace), week[500:540].to_pylist()
    replies = fleet.live.score_trips(trips)
    assert {it["trip_id"] for it in replies if it["kind"] == "Replay"} <= before
    assert open_ids(workspace) == before
    assert not workspace.store.fleets["main"].journal.histories()


def test_a_corrected_trip_replaces_its_first_version_and_closes_its_case(fresh, long_trip, day):
    fleet = fresh().fleet()
    case_id = fleet.score_one(long_trip | {"fare": 50 * long_trip["fare"]})["case_id"]
    assert fleet.score_one(long_trip)["kind"] is None
    assert fleet.live.case(case_id)["closed_because"] == "The trip was corrected."
    assert fleet.scan(day).stored.metadata["delivery"]["corrected"] == 0


def test_a_trip_that_ends_last_still_shows_that_its_driver_was_in_two_places(fresh, long_trip):
    fleet = (workspace := fresh()).fleet()
    later = long_trip | {"trip_id": "later", "lat": [lat + 0.3 for lat in long_trip["lat"]][::-1]}
    fleet.score_one(later | {"start_time": later["start_time"] + timedelta(seconds=30)})
    fleet.score_one(long_trip)
    cases = workspace.cases().to_pandas().set_index("id")
    assert "Two places at once" in cases.kinds["later"]


def test_scans_and_withdrawals_reach_a_running_scorer(fresh, day, long_trip, copy_of):
    fleet, copy = (workspace := fresh()).fleet(), copy_of(long_trip)
    assert fleet.score_one(copy, dry_run=True)["kind"] is None
    (other := Workspace(workspace.path).fleet()).scan(day[:40])
    assert fleet.score_one(copy, dry_run=True)["kind"] == "Replay"
    other.withdraw(other.deliveries()["delivery"][0].as_py())
    assert fleet.score_one(copy, dry_run=True)["kind"] is None


def test_a_score_does_not_wait_for_a_scan(fresh, long_trip):
    fleet = (workspace := fresh()).fleet()
    with workspace.store.fleets["main"].in_turn():
        assert fleet.score_one(long_trip)["status"] == "Judged"


@pytest.mark.parametrize("large_rows", [100, scorer.LARGE_ROWS])
def test_an_erased_driver_is_in_no_file_and_no_memory(
    fresh, long_trip, copy_of, monkeypatch, large_rows
):
    monkeypatch.setattr(scorer, "LARGE_ROWS", large_rows)
    fleet, trip = (workspace := fresh()).fleet(), long_trip | {"driver_id": "ZEBEDEE"}
    fleet.score_one(trip)
    Workspace(workspace.path).fleet().live.prepare_trips()
    assert Workspace(workspace.path).erase(driver="ZEBEDEE")["trips"] == 1
    assert fleet.score_one(copy_of(trip))["kind"] is None
    assert not [
        it for it in workspace.path.rglob("*") if it.is_file() and b"ZEBEDEE" in it.read_bytes()
    ]


def test_a_large_history_opens_from_its_index_and_learns_again_as_it_grows(fresh, day, monkeypatch):
    monkeypatch.setattr(scorer, "LARGE_ROWS", 100)
    monkeypatch.setattr(scorer, "BACKGROUND_ROWS", 100)
    monkeypatch.setattr(memory, "GROWTH", 0.01)
    workspace, trips = fresh(), day.to_pylist()
    expected = workspace.fleet().live.score_trips(trips[:60], dry_run=True)
    with monkeypatch.context() as patch:
        patch.setattr(memory.Memory, "fill", None)
        live = Workspace(workspace.path).fleet().live
        assert live.score_trips(trips[:60], dry_run=True) == expected
    live.score_trips(trips[:60])
    live.prepare_trips()
    live._trips._renewal.result()
    live.score_trips(trips[60:70])
    live.prepare_trips()
    assert (live._trips.memory.first_count, len(live._trips.memory.held)) == (1_410, 1_420)


def test_rules_and_lists_apply(fresh, long_trip, copy_of):
    fleet = (workspace := fresh()).fleet()
    fleet.rules.save(
        Rule("Busy", [Condition("fare", ">", 0)], per="driver_id", more_than=1), "live", by="Ana"
    )
    fleet.lists.add(
        ListEntry("allow", "driver_id", "driver of the copy", "A test driver"), by="Ana"
    )
    first = long_trip | {"driver_id": "busy", "start_time": long_trip["start_time"].replace(hour=2)}
    second = first | {"trip_id": "second", "start_time": first["start_time"].replace(hour=9)}
    second |= {"lat": [lat + 0.1 for lat in first["lat"]][::-1]}
    assert fleet.score_one(first)["case_id"] is None
    assert fleet.live.case(fleet.score_one(second)["case_id"])["kinds"] == "Rule: Busy"
    allowed = fleet.score_one(copy_of(first))
    assert (allowed["kind"], allowed["case_id"]) == ("Allowed", None)
    assert "the copy" not in open_ids(workspace)


def test_a_backup_holds_what_was_scored_live(fresh, long_trip, copy_of, tmp_path):
    (workspace := fresh()).fleet().score_one(long_trip)
    workspace.backup(tmp_path / "backup.tar")
    (restored := Workspace(tmp_path / "restored")).restore(tmp_path / "backup.tar")
    assert restored.fleet().score_one(copy_of(long_trip))["kind"] == "Replay"


def test_trips_with_no_usable_trace_get_an_answer(fresh, long_trip):
    ends = {name: [long_trip[name][0], long_trip[name][-1]] for name in ("lon", "lat", "t")}
    nowhere = long_trip | {"trip_id": "nowhere", "lon": [0, 0], "lat": [0, 0], "t": [0, 9]}
    fleet = fresh().fleet()
    one_fix = long_trip | {"trip_id": "one"} | {name: cells[:1] for name, cells in ends.items()}
    assert fleet.score_one(nowhere)["reasons"].startswith("Not judged")
    assert fleet.score_one(one_fix)["reasons"].startswith("Not judged")
    dear = fleet.score_one(long_trip | ends | {"has_trace": False, "fare": 9_000})
    assert (dear["kind"], dear["score_replay"]) == ("Overcharged fare", None)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"trip_id": " "}, "trip_id"),
        ({"start_time": "1980-01-06T00:00:00Z"}, "start_time"),
        ({"start_time": "yesterday"}, "start_time"),
        ({"lat": [91.0, 0.0]}, "lat.0"),
        ({"t": [0, 1]}, "t has 2 entries"),
        ({"fare": float("nan")}, "fare"),
        ({"lon": [1.0] * 20_001}, "lon: List should have at most 20000"),
    ],
)
def test_a_bad_trip_is_refused_by_its_field(tmp_path, long_trip, change, named):
    with pytest.raises(InputError, match=named):
        Workspace(tmp_path).fleet().score_one(long_trip | change)


def test_expired_days_leave_a_running_scorer(fresh, week, copy_of):
    fleet, copy = fresh().fleet(), copy_of(max(week[:50].to_pylist(), key=lambda it: len(it["t"])))
    assert fleet.score_one(copy, dry_run=True)["kind"] == "Replay"
    fleet.keep_for(1)
    fleet.live.prepare_trips()
    assert fleet.score_one(copy, dry_run=True)["kind"] is None


@pytest.mark.parametrize("seed", range(2))
def test_any_valid_trip_gets_an_answer_and_can_be_delivered(fresh, day, seed):
    random, fleet, trips = np.random.default_rng(seed), fresh().fleet(), []
    for trip in day[:60].to_pylist():
        size = int(random.choice([1, 2, 3, 50]))
        odd = {"lon": [-180, 0, 1e-9, 180], "lat": [-90, 0, 45, 90], "t": [-5, 0, 0, 4e4, 1e10]}
        lists = {name: np.resize(trip[name], size).tolist() for name in odd}
        for name in random.choice(list(odd), random.integers(3)):
            lists[name] = random.choice(odd[name], size).tolist()
        numbers = {name: random.choice([-1, 0, 1e300]) for name in ("fare", "billed_m", "surge")}
        names = {"trip_id": random.choice(["=1+1", "名", trip["trip_id"]]), "rider_id": None}
        trips.append(
            trip | lists | names | (numbers if random.integers(2) else {"altitude": [None] * size})
        )
    replies = [*map(fleet.score_one, trips[:30]), *fleet.live.score_trips(trips[30:])]
    assert all(0 < reply["fraud_probability"] <= 1 for reply in replies)
    assert fleet.scan(day[100:]).scanned == 50
