"""The contract that every detector keeps."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from retrace import DemoSettings, ScanSettings, Workspace
from retrace.cases.evidence import Evidence
from retrace.trips.detectors.registry import DETECTORS
from retrace.trips.scan.thresholds import FLAGGED
from tests.builders import trip

each_detector = pytest.mark.parametrize("detector", DETECTORS, ids=lambda each: each.name)


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    fleet = Workspace(tmp_path_factory.mktemp("workspace")).fleet()
    return lambda trips: fleet.scan(trips, ScanSettings(history_days=0))


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    """It holds fraud for every detector to find. A new detector adds its own kind here."""
    simulator = Workspace(tmp_path_factory.mktemp("workspace")).trips
    rows = simulator.simulate(DemoSettings(600, seed=5, replay_share=0.03)).to_pylist()
    for row in rows[:3]:
        elsewhere = [lat + 0.2 for lat in row["lat"]][::-1]
        later = {"start_time": row["start_time"] + timedelta(seconds=30), "lat": elsewhere}
        rows.append(row | later | {"trip_id": f"twin of {row['trip_id']}"})
    return pa.Table.from_pylist(rows).drop_columns(["source_trip_id", "disguise"])


@pytest.fixture(scope="module")
def run(scan, week):
    return scan(week)


def scores(run, detector):
    return run.scores.sort_by("trip_id")[f"score_{detector.name}"].to_numpy()


@each_detector
def test_scores_are_probabilities_and_none_exceeds_the_trips_own(run, detector):
    overall = run.scores.sort_by("trip_id")["fraud_probability"].to_numpy()
    own = scores(run, detector)
    judged = ~np.isnan(own)
    assert judged.mean() > 0.9
    assert (own[judged] >= 0).all()
    assert (own[judged] <= overall[judged]).all()
    assert overall.max() <= 1


@each_detector
def test_every_flag_has_a_kind_reasons_and_evidence(run, detector):
    flagged = run.scores.filter(pc.field(f"score_{detector.name}") >= FLAGGED)[
        "trip_id"
    ].to_pylist()
    cases = run.cases[run.cases.detector == detector.name]
    assert len(cases)
    for signal in (it for name in [*flagged, *cases.index] for it in run.case(name).filed.signals):
        assert signal.kind
        assert signal.reason.endswith(".")
    for case_id in cases.index:
        evidence = run.case(case_id).evidence
        assert evidence
        assert all(isinstance(part, Evidence) for part in evidence)


@each_detector
def test_the_order_of_the_rows_does_not_matter(run, scan, week, detector):
    shuffled = scan(week.take(np.random.default_rng(0).permutation(len(week))))
    np.testing.assert_allclose(scores(shuffled, detector), scores(run, detector))


@each_detector
def test_a_trip_that_cannot_be_judged_gets_no_score(scan, detector):
    bare = trip("bare", [(0, 0), (500, 0), (900, 0)])
    run = scan(pa.Table.from_pylist([bare]).select(["trip_id", "lon", "lat"]))
    assert np.isnan(scores(run, detector)).all()
    assert not run.count_flagged()


def test_the_contributors_example_is_all_that_a_new_detector_needs(
    scan, week, monkeypatch, pytestconfig
):
    guide, names = (pytestconfig.rootpath / "CONTRIBUTING.md").read_text(), {}
    exec(guide.split("```python")[1].split("```")[0], names)
    for user in ("scores", "case"):
        monkeypatch.setattr(
            f"retrace.trips.scan.{user}.DETECTORS", [*DETECTORS, names["HighFareDetector"]()]
        )
    rows = week[:50].to_pylist()
    rows[7]["fare"], rows[8]["fare"] = 5000.0, None
    run = scan(pa.Table.from_pylist(rows))
    assert run.scores["score_high_fare"].to_pylist()[6:9] == [0, 0.6, None]
    assert "usual fare" in run.case(rows[7]["trip_id"]).to_html()
