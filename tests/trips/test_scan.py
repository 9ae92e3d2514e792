import json
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from retrace import Workspace
from retrace.cases.evidence import Chart, Map
from retrace.io.raw import RawTable
from retrace.io.tables import read_path
from retrace.settings.trips import DemoSettings, ScanSettings
from retrace.trips.geometry import DEGREE_M
from retrace.trips.scan.drivers import find_rings, rank_drivers
from retrace.trips.simulator.disguises import DISGUISES
from retrace.trips.simulator.fleet import simulate_fleet
from tests.builders import NOON, dataset_from, dataset_of, trip
from tests.support.planting import average_precision, caught, heavy_jitter, plant, scan_with


@pytest.fixture(scope="module")
def honest():
    return simulate_fleet(DemoSettings(2000, seed=11, replay_share=0))


@pytest.fixture(scope="module")
def rides(honest):
    """Long rides, as plain rows."""
    long = honest.filter(pc.greater(pc.list_value_length(honest["t"]), 45))
    return long.drop_columns(["source_trip_id", "disguise"])[:40].to_pylist()


@pytest.fixture
def scan(workspace):
    def scan(trips, history=None, fleet="main", **settings):
        dataset = trips if hasattr(trips, "usable") else dataset_of(trips)
        return (
            Workspace(workspace.folder)
            .fleet(fleet)
            .scan(dataset, ScanSettings(**settings), history=history)
        )

    return scan


def again(ride, name, later_s=86_400, **changes):
    return (
        ride
        | {"trip_id": name, "start_time": ride["start_time"] + timedelta(seconds=later_s)}
        | changes
    )


def flagged(run):
    rows = run.scores.filter(pc.field("fraud_probability") >= 0.5).to_pylist()
    return {row["trip_id"]: (row["kind"], row["matched_trip_id"]) for row in rows}


def shown(case, kind):
    return next(part for part in case.evidence if isinstance(part, kind))


def reasons(run):
    return dict(zip(*run.scores.select(["trip_id", "reasons"]).to_pydict().values(), strict=True))


@pytest.mark.parametrize("fix_every_s", [15, 60])
def test_every_disguise_is_seen_through_and_honest_trips_are_left_alone(engine, fix_every_s):
    city = simulate_fleet(DemoSettings(3000, 12, fix_every_s, replay_share=0))
    replays = plant(dataset_of(city), DISGUISES, 8 * len(DISGUISES), range(14, 999), 2000, 0)
    scores = scan_with(engine, RawTable.of("city", city), [replays])
    planted = scores.batch.notna()
    assert caught(scores)[planted].mean() > 0.95
    assert caught(scores).groupby(scores.disguise).mean().min() >= 0.5
    assert (scores.fraud_probability[~planted] >= 0.5).sum() <= 2


def test_heavy_noise_hides_few_replays(engine, honest):
    replays = plant(dataset_of(honest), {"noisy": [heavy_jitter]}, 100, range(20, 999), 2000, 0)
    scores = scan_with(engine, RawTable.of("city", honest), [replays])
    assert caught(scores)[scores.batch.notna()].mean() > 0.75


def test_honest_trips_from_poor_phones_are_not_flagged(scan, honest):
    rng, trips = np.random.default_rng(0), honest.to_pylist()
    for ride in trips[::4]:
        ride |= {axis: rng.normal(ride[axis], 25 / DEGREE_M) for axis in ("lon", "lat")}
    assert len(flagged(scan(pa.Table.from_pylist(trips, honest.schema)))) <= 1


@pytest.mark.parametrize("city", ["porto", "shenzhen"])
def test_replays_planted_in_a_real_city_are_found(engine, real_data, city):
    replays = pq.read_table(real_data / f"trips/{city}_replays.parquet")
    scores = scan_with(engine, read_path(real_data / f"trips/{city}.parquet"), [replays])
    planted = scores.batch.notna()
    assert average_precision(planted, scores.fraud_probability) >= 0.98
    assert caught(scores)[planted].mean() >= 0.95
    assert (scores.fraud_probability[~planted] >= 0.5).mean() <= 0.0005


def test_each_kind_of_overlap_is_told_apart(scan, rides):
    a, b, c, d, e, f = (
        ride | {"driver_id": name} for name, ride in zip("abcdef", rides, strict=False)
    )
    elsewhere = {"lon": [lon + 0.2 for lon in rides[7]["lon"]]}
    run = scan(
        [
            *(a, again(a, "twice", 0)),
            *(b, again(b, "pooled", 0, rider_id="somebody else")),
            *(c, c, c | {"lon": [round(lon, 5) for lon in c["lon"]]}),
            *(
                d,
                rides[7]
                | elsewhere
                | {
                    "trip_id": "far",
                    "driver_id": "d",
                    "start_time": d["start_time"] + timedelta(minutes=2),
                },
            ),
            *(e, again(e, "two phones", 0, driver_id="z")),
            # The replay begins first, and the driver's honest trip overlaps it.
            *(
                f,
                again(f, "replay"),
                rides[8]
                | elsewhere
                | {"driver_id": "f", "start_time": f["start_time"] + timedelta(1, 120)},
            ),
        ]
    )
    assert flagged(run) == {
        "twice": ("Billed twice", a["trip_id"]),
        "far": ("Two places at once", d["trip_id"]),
        "two phones": ("Billed twice", e["trip_id"]),
        "replay": ("Replay", f["trip_id"]),
    }
    assert reasons(run)["pooled"].startswith("Pooled ride")
    for case_id in run.cases.index:
        _, other, *_ = shown(run.case(case_id), Chart).lines.values()
        assert np.nanmax(other) > 10


def test_the_reasons_name_the_edits_and_the_case_lines_the_cars_up(scan, rides, workspace):
    ride = rides[0] | {"trip_id": "<script>alert(1)</script>"}
    edits = {
        "lat": [lat + 300 / DEGREE_M for lat in ride["lat"][::-1]],
        "lon": ride["lon"][::-1],
        "t": [round((ride["t"][-1] - seconds) / 1.25) for seconds in ride["t"][::-1]],
    }
    run = scan([ride, again(ride, "copy", 3 * 86_400, **edits)])
    for words in ("3 days earlier", "moved 300 m north", "backwards", "125% of the speed"):
        assert words in reasons(run)["copy"]
    case = run.case("copy")
    apart = np.subtract(*shown(case, Map).positions_at(200)[:2]) * DEGREE_M
    assert apart == pytest.approx([0, 300], abs=15)
    report = case.to_html(workspace.verdicts.history(case.id))
    assert "&lt;script&gt;alert(1)" in report
    assert "<script>alert(1)" not in report
    assert "<script src" not in report


def test_a_depot_of_identical_trips_all_point_to_the_first(scan, rides):
    copies = [again(rides[0], f"copy {n}", 3600 * n, driver_id=f"d{n}") for n in range(1, 5000)]
    found = flagged(scan([rides[0], *copies]))
    assert len(found) == 4999
    assert set(found.values()) == {("Replay", rides[0]["trip_id"])}


def test_trips_that_cannot_be_judged_say_so(scan):
    parked, line = [(0, 0), (3, 0)] * 9, [(x, 0) for x in range(0, 3000, 300)]
    run = scan([trip("parked", parked), trip("one", line[:1]), trip("ok", line, start=NOON + 9999)])
    assert run.scores["status"].to_pylist() == [
        "Too few moving fixes",
        "Only one usable GPS fix",
        "Judged",
    ]
    assert run.probabilities.max() < 0.01
    assert run.share_judged == 1 / 3


def polylines(routes, **reading):
    rows = [
        f'{name},{NOON + 9999 * n},"{json.dumps(route)}"'
        for n, (name, route) in enumerate(routes.items())
    ]
    return dataset_from("\n".join(["id,time,route", *rows]), lat_first=False, **reading)


def test_a_recorded_route_with_no_times_is_judged_and_a_planned_one_is_not(scan, rides):
    recorded = {ride["trip_id"]: list(zip(ride["lon"], ride["lat"], strict=True)) for ride in rides}
    first = rides[0]["trip_id"]
    assert flagged(scan(polylines(recorded | {"copy": recorded[first]}))) == {
        "copy": ("Replay", first)
    }
    corners = np.cumsum(np.random.default_rng(0).uniform(0, 0.003, (30, 2)), axis=0) + np.array(
        [2, 41]
    )
    planned = dict.fromkeys(["monday", "tuesday"], corners.tolist())
    assert scan(polylines(planned)).statuses == {"No clock": 2}
    assert flagged(scan(polylines(planned, fix_every_s=30))) == {"tuesday": ("Replay", "monday")}


def test_day_by_day_finds_what_one_scan_finds_and_a_second_scan_changes_nothing(
    scan, workspace, tmp_path
):
    week = simulate_fleet(DemoSettings(1500, seed=13, replay_share=0.02))
    day = pc.day(week["start_time"]).to_numpy()
    daily = {}
    for number in np.unique(day):
        last = scan(week.filter(day == number))
        daily |= flagged(last)
    at_once = Workspace(tmp_path / "new").fleet().scan(week)
    assert daily == flagged(at_once)
    assert len(daily) >= 28
    assert "earlier trips of 2 Mar 2026 to 7 Mar 2026" in last.coverage()
    assert scan(last.dataset).scores == last.scores
    theirs = week.filter(pc.field("driver_id") == "D001")
    assert len(Workspace(workspace.folder).fleet().search("D001")[0].rows) == len(theirs)


def test_another_export_of_a_scanned_replay_is_still_a_replay(scan, rides):
    replay = again(
        rides[0], "copy", lat=list(np.random.default_rng(0).normal(rides[0]["lat"], 4e-5))
    )
    expected = flagged(scan([rides[0], replay]))
    assert flagged(scan([replay | {"lat": list(np.round(replay["lat"], 5))}])) == expected != {}


def test_history_is_one_fleets_recent_trips_and_any_named_file(scan, rides):
    scan([rides[0]])
    late = [again(rides[0], "copy", 40 * 86_400)]
    assert not flagged(scan(late))
    assert not flagged(scan(late, fleet="other", history_days=60))
    assert flagged(scan(late, history_days=60))
    assert flagged(scan(late, dataset_of([rides[0]]), history_days=0))


@pytest.mark.slow
def test_a_history_that_does_not_fit_is_read_by_spark(scan, rides, monkeypatch):
    scan(rides)
    monkeypatch.setattr("retrace.store.reading.memory_bytes", lambda: 10_000)
    found = flagged(scan([again(rides[0], "copy", 9 * 86_400)]))
    assert found == {"copy": ("Replay", rides[0]["trip_id"])}


def test_many_blocks_and_far_cities_find_what_one_block_finds(scan):
    city = simulate_fleet(DemoSettings(3000, seed=14))
    lon = city["lon"].combine_chunks()
    on_antimeridian = pa.ListArray.from_arrays(
        lon.offsets, (lon.values.to_numpy() + 400) % 360 - 180
    )
    moved = city.drop_columns("lon").append_column("lon", on_antimeridian)
    for name in ("trip_id", "driver_id"):
        moved = moved.drop_columns(name).append_column(name, pc.utf8_lower(city[name]))
    both = pa.concat_tables([city, moved.select(city.column_names)], promote_options="permissive")
    whole = flagged(scan(both))
    assert flagged(scan(both, block_bytes=700_000)) == whole
    assert sum(name.islower() for name in whole) == pytest.approx(30, abs=2)


def test_drivers_who_pass_traces_round_form_a_ring(scan, rides):
    own = [
        ride | {"driver_id": driver, "fare": 10.0}
        for ride, driver in zip(rides, "abx", strict=False)
    ]
    takers = [(0, "b"), (1, "c"), (1, "b"), (2, "y")]
    copies = [
        again(own[n], f"c{k}", 86_400 * (k + 1), driver_id=d, rider_id=f"r{k}")
        for k, (n, d) in enumerate(takers)
    ]
    run = scan(own + copies)
    (ring,) = find_rings(run.cases)
    assert (ring.drivers, len(ring.cases)) == (["Driver a", "Driver b", "Driver c"], 3)
    assert rank_drivers(run).iloc[0].to_dict() == {
        "flagged": 2,
        "trips": 3,
        "share": 2 / 3,
        "fare_at_risk": 20,
    }


def test_a_trips_key_never_changes():
    """Stored verdicts are filed under it."""
    text = 'id,driver,time,route\na,b,1700000000,"[[10.5,50.25],[10.51,50.26]]"'
    assert dataset_from(text, lat_first=False).trips["key"].to_pylist() == [6288636639561846493]
