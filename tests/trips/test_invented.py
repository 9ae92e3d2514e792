"""The detector of invented traces."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy.ndimage import uniform_filter1d

from retrace import DemoSettings, ScanSettings, Workspace
from retrace.cases.evidence import Chart, Map, Table
from retrace.trips.scan.thresholds import FLAGGED, LOWEST
from retrace.trips.simulator import forgeries
from retrace.trips.simulator.disguises import Trace
from retrace.trips.simulator.fleet import simulate_fleet
from tests.support.forging import FAULTS, edited, forge, frame_of, scanned, table_of
from tests.support.planting import average_precision


def planned(trace, rng):
    """A point at each of many uneven distances, timed by one speed."""
    along_m = np.append(0, np.cumsum(abs(np.diff(trace.places))))
    points_m = np.append(0, np.sort(rng.uniform(0, along_m[-1], 80)))
    return Trace(np.interp(points_m, along_m, trace.places), points_m / 9)


@pytest.fixture(scope="module")
def city():
    return frame_of(simulate_fleet(DemoSettings(500, seed=3, replay_share=0)))


@pytest.fixture(scope="module")
def fleet(city):
    """Four in a hundred trips are fraud, which the model of honest driving must withstand."""
    fleet = forge(city, {"simulated": forgeries.invent, "planned": planned}, 10, seed=1)
    return forge(fleet, FAULTS, 3, seed=2)


@pytest.fixture
def scan(tmp_path):
    return lambda table: Workspace(tmp_path).fleet().scan(table, ScanSettings(history_days=0))


@pytest.fixture(scope="module")
def run(fleet, tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("workspace")).fleet().scan(table_of(fleet))


@pytest.fixture(scope="module")
def scores(run, fleet):
    return run.scores.to_pandas().assign(style=fleet["style"])


def test_simulators_and_planners_are_flagged_and_no_honest_trip_is(scores):
    is_invented = scores["style"].isin(["simulated", "planned"])
    assert (scores.score_invented >= FLAGGED).tolist() == is_invented.tolist()
    # Two traces on one road, each at a steady speed, may pass for a replay of each other.
    named = scores[is_invented & (scores.kind != "Replay")]
    assert len(named) >= 16
    assert set(named.kind) == {"Invented trace"}
    assert named.matched_trip_id.isna().all()
    assert named.reasons.str.contains("route planner").tolist() == [
        style == "planned" for style in named["style"]
    ]


def test_ordinary_trips_score_lower_than_any_hint_of_a_replay(scores):
    assert (scores.score_invented[scores["style"] == ""] > LOWEST).mean() < 0.01


def test_the_evidence_sets_its_speeds_against_the_fleets_at_the_same_places(run, scores):
    case = run.case(scores.trip_id[scores["style"] == "simulated"].iloc[0])
    parts = {type(part): part for part in case.evidence}
    own, fleet = parts[Chart].lines.values()
    assert np.std(own) < np.nanstd(fleet) / 2
    assert parts[Table].rows["This trip"][1] == "0%"
    assert parts[Map].names == ["This trip"]
    assert "Time standing still" in case.to_html()


def test_scores_do_not_depend_on_how_a_sampled_fleet_is_ordered_or_cut(fleet, monkeypatch):
    monkeypatch.setattr("retrace.trips.detectors.forgery.sample.SAMPLE_FIXES", 5_000)
    columns = ["score_invented", "score_padded"]
    whole = scanned(fleet).set_index("trip_id")[columns]
    monkeypatch.setattr("retrace.trips.detectors.forgery.judging.PIECE_FIXES", 3_001)
    monkeypatch.setattr("retrace.engine.batches.BATCH_BYTES", 150_000)
    shuffled = scanned(fleet.sample(frac=1, random_state=0)).set_index("trip_id")[columns]
    pd.testing.assert_frame_equal(shuffled.loc[whole.index], whole, rtol=1e-6, atol=0)
    assert (whole.score_invented >= FLAGGED).sum() == 20


def test_a_copy_of_an_invented_trace_stays_a_replay(fleet):
    copy = fleet[fleet["style"] == "simulated"].head(1)
    copy = copy.assign(trip_id="copy", start_time=copy.start_time + pd.Timedelta(days=9))
    last = scanned(pd.concat([fleet, copy])).iloc[-1]
    assert last.kind == "Replay"
    assert FLAGGED <= last.score_invented <= last.fraud_probability


def smoothed(trace, _rng):
    return Trace(uniform_filter1d(trace.places, 3, mode="nearest"), trace.seconds)


def on_lines(trace, _rng):
    """The road is a line through every fifth fix, and the car keeps its own pace along it."""
    along_m = np.append(0, np.cumsum(abs(np.diff(trace.places))))
    return Trace(np.interp(along_m, along_m[::5], trace.places[::5]), trace.seconds)


def on_points(fleet):
    return fleet.assign(**{axis: [row.round(4) for row in fleet[axis]] for axis in ("lon", "lat")})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda city: city[:150], "it takes 200 trips"),
        (lambda city: edited(city[:250], smoothed), "smoothed"),
        (lambda city: edited(city[:250], on_lines), "snapped"),
        (on_points, "snapped"),
        (lambda city: edited(city[:250], planned), "route planner"),
    ],
)
def test_a_fleet_that_cannot_be_judged_accuses_nobody_and_says_why(scan, city, change, cause):
    run = scan(table_of(change(city)))
    scores = run.scores.to_pandas()
    assert scores.score_invented.isna().all()
    assert not (scores.score_padded >= FLAGGED).any()
    assert any("judged for invention" in note and cause in note for note in run.notes)


def test_routes_with_an_assumed_clock_are_not_judged(scan, fleet):
    run = scan(table_of(fleet).drop_columns("t"))
    assert run.scores.to_pandas()[["score_invented", "score_padded"]].isna().all(axis=None)
    assert any("were not recorded" in note for note in run.notes)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_fleet_that_never_moves_is_no_error(city):
    parked = edited(city[:220], lambda trace, _: Trace(0 * trace.places, trace.seconds))
    scores = scanned(parked)[["score_invented", "score_padded"]]
    assert (scores.fillna(0) < LOWEST).all(axis=None)


def test_the_planted_simulators_of_a_real_city_are_found(real_data):
    fleet = frame_of(pq.read_table(real_data / "trips/mixed/porto.parquet"))
    truth = pd.read_csv(real_data / "trips/mixed/porto_truth.csv", index_col="trip_id")
    scores = scanned(fleet.assign(style=fleet.trip_id.map(truth.kind).fillna("")))
    for name in ("invented", "padded"):
        score = scores[f"score_{name}"].fillna(0)
        assert average_precision(scores["style"] == name, score) > 0.95
        assert (score[scores["style"] == ""] >= FLAGGED).sum() <= 1
    assert (scores.score_invented[scores["style"] == "invented"] >= FLAGGED).mean() > 0.85


@pytest.mark.parametrize(
    ("name", "most"), [("phones/joinville", 1), ("phones/geolife", 1), ("seoul_route_planner", 0)]
)
def test_phones_and_a_planners_whole_file_are_left_alone(real_data, name, most):
    scores = scanned(frame_of(pq.read_table(real_data / f"trips/{name}.parquet")))
    assert (scores[["score_invented", "score_padded"]] >= FLAGGED).sum(axis=None) <= most
