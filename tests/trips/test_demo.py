"""The demo plants every kind of fraud, and nothing else in it is flagged."""

import pytest

from retrace import DemoSettings
from retrace.trips.simulator.fleet import simulate_fleet
from retrace.trips.simulator.frauds import simulate_demo
from tests.support.orders import scan

KINDS = {
    "invented": "Invented trace",
    "padded": "Padded trace",
    "overcharged fare": "Overcharged fare",
    "overstated distance": "Overstated distance",
    "fake GPS": "Fake GPS",
    "impossible jump": "Impossible jump",
    "two places at once": "Two places at once",
    "rider in two cars": "Rider in two cars",
    "shared device": "Shared device",
    "farm": "Farmed trips",
}


@pytest.mark.parametrize(
    "settings", [DemoSettings(100), DemoSettings(500, 1), DemoSettings(700, 2, 60)]
)
def test_the_demo_has_the_trips_asked_for_and_the_same_replays(settings):
    demo, plain = simulate_demo(settings), simulate_fleet(settings)
    truth = ["trip_id", "source_trip_id", "disguise"]
    assert demo.select(truth).sort_by("trip_id") == plain.select(truth)
    assert demo == simulate_demo(settings)


def test_each_planted_kind_is_found_as_that_kind(tmp_path):
    demo = simulate_demo(DemoSettings(2_000))
    run = scan(demo, tmp_path)
    scores = run.scores.to_pandas().assign(planted=demo["planted"].to_pandas())
    found = scores[scores.fraud_probability >= 0.5]
    assert found.planted.notna().all()
    for planted, kind in KINDS.items():
        assert set(found.kind[found.planted == planted]) == {kind}
    detours = scores.score_detour[scores.planted == "detour"]
    assert detours.median() > scores.score_detour.quantile(0.98)
    drivers = run.drivers.to_pandas()
    assert set(drivers.driver_id[drivers.score_detour >= 0.5]) == set(
        scores.driver_id[detours.index]
    )
    assert drivers.driver_id[drivers.score_collusion >= 0.5].tolist() == ["F1"]
    examples = run.cases.drop_duplicates("kind")
    assert set(examples.kind) >= {*KINDS.values(), "Habitual detours"}
    for case_id, kind in examples.kind.items():
        assert kind in run.case(case_id).to_html()
