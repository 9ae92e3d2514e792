"""The detector of padded traces."""

import numpy as np
import pytest

from retrace import DemoSettings, Workspace
from retrace.cases.evidence import Map, Table
from retrace.trips.clean import lengths_m
from retrace.trips.geometry import traces_of
from retrace.trips.scan.thresholds import FLAGGED, LOWEST, WORTH_A_LOOK
from retrace.trips.simulator import forgeries
from retrace.trips.simulator.fleet import simulate_fleet
from tests.support.forging import FAULTS, forge, frame_of, scanned, table_of
from tests.support.planting import average_precision


def simulated(trips, fix_every_s):
    return frame_of(simulate_fleet(DemoSettings(trips, 4, fix_every_s, replay_share=0)))


@pytest.fixture(scope="module")
def city():
    return simulated(600, 15)


@pytest.fixture(scope="module")
def fleet(city):
    """Four in a hundred trips are fraud, which the model of honest paths must withstand."""
    return forge(forge(city, forgeries.PADDED, 6, seed=1), FAULTS, 4, seed=2)


@pytest.fixture(scope="module")
def run(fleet, tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("workspace")).fleet().scan(table_of(fleet))


@pytest.fixture(scope="module")
def scores(run, fleet):
    return run.scores.to_pandas().assign(style=fleet["style"])


def test_every_style_ranks_above_honest_trips_and_zigzags_are_flagged(scores):
    compared = scores[~scores["style"].isin(FAULTS)]
    assert average_precision(compared["style"] != "", compared.score_padded.fillna(0)) > 0.9
    zigzags = scores[scores["style"] == "zigzag"]
    assert (zigzags.score_padded >= FLAGGED).all()
    assert set(zigzags.kind) == {"Padded trace"}


def test_a_receivers_faults_are_not_padding(scores):
    assert scores.score_padded[scores["style"].isin(FAULTS)].max() < WORTH_A_LOOK
    assert scores.score_padded[scores["style"] == ""].max() < LOWEST


def test_the_evidence_shows_the_distance_and_the_fare_gained(run, scores, city, fleet):
    row = scores.index[scores["style"] == "zigzag"][0]
    parts = {type(part): part for part in run.case(scores.trip_id[row]).evidence}
    true_m, padded_m = (lengths_m(traces_of(table_of(each)))[row] for each in (city, fleet))
    assert lengths_m(traces_of(parts[Map].trips)) == pytest.approx([padded_m, true_m], rel=0.1)
    whole, rest, gained = parts[Table].rows.Fare.astype(float)
    assert whole == fleet.fare[row]
    assert rest + gained == pytest.approx(whole, abs=0.011)
    assert gained / whole == pytest.approx(1 - true_m / padded_m, abs=0.07)


def test_a_phones_trace_is_judged_fix_by_fix_and_its_noise_is_excused():
    styles = {"padded": forgeries.pad, "noisy": FAULTS["10 m of noise"]}
    scores = scanned(forge(simulated(220, 1), styles, 3, seed=1))
    np.testing.assert_array_equal(scores.score_padded >= FLAGGED, scores["style"] == "padded")
    assert not (scores.score_invented >= FLAGGED).any()
