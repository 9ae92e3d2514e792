"""The simulator's invented and padded traces."""

import numpy as np
import pytest

from retrace.trips.simulator import forgeries
from retrace.trips.simulator.disguises import Trace


def honest(seed):
    rng = np.random.default_rng(seed)
    steps = rng.uniform(0, 200, 40) * np.exp(1j * np.cumsum(rng.normal(0, 0.3, 40)))
    return Trace(np.cumsum(steps), 15.0 * np.arange(40))


def length_m(trace):
    return abs(np.diff(trace.places)).sum()


@pytest.mark.parametrize("style", (forgeries.INVENTED | forgeries.INVENTED_HELD_OUT).values())
def test_an_invented_trace_keeps_to_the_road_and_to_the_rate_of_fixes(style):
    for seed in range(5):
        source = honest(seed)
        forged = style(source, np.random.default_rng(seed))
        road = source.at(np.arange(0, source.seconds[-1], 0.25)).places
        assert abs(forged.places[:, None] - road).min(axis=1).max() < 30
        assert length_m(forged) == pytest.approx(length_m(source), rel=0.12)
        assert set(forged.gaps_s) == {15}


@pytest.mark.parametrize("style", (forgeries.PADDED | forgeries.PADDED_HELD_OUT).values())
def test_a_padded_trace_is_longer_and_starts_at_the_same_place(style):
    for seed in range(5):
        source = honest(seed)
        forged = style(source, np.random.default_rng(seed))
        assert 1.3 <= length_m(forged) / length_m(source) < 1.75
        assert forged.places[0] == pytest.approx(source.places[0])
        assert set(forged.gaps_s) == {15}
