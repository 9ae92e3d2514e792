"""Tells padding from the faults of a receiver, which also move fixes and add length.

A fault comes in one burst, lurches, leaps at impossible speeds, and has no rhythm.
Padding adds a useful share of the length, all along the trip or in a regular shape.
"""

import numpy as np

from retrace.trips.detectors.padded.traits import Traits

LEAST_GAIN, USEFUL_GAIN, GREEDY_GAIN = 0.2, 0.25, 0.55
"""Shares of the measured length."""
FEW_STEPS, SHORT_M = 14, 1_500.0
NOISE_M = 110.0
WILD_CORNERS, WILD_FIXES = 2, 8


def strengths(traits: Traits) -> np.ndarray:
    """On the scale of log odds. Evidence counts by its logarithm, since a fault can give any."""
    return (
        3 * np.log1p(np.minimum(traits.nats, 100))
        + 3 * np.log(np.clip(traits.gain / USEFUL_GAIN, 0.01, 1))
        - 15 * np.maximum(0, traits.gain - GREEDY_GAIN)
        + 2.5 * np.log(np.clip(traits.sideways_m / NOISE_M, 0.3, 4))
        + 4 * np.maximum(abs(traits.alternation), traits.waves)
        + 10 * np.minimum(traits.spread, 0.25)
        - 1.5 * traits.lurching
        - 1.5 * np.log1p(traits.leaps)
        + 5 * np.log(np.clip(traits.steps / FEW_STEPS, 0.01, 1))
        + 3 * np.log(np.clip((traits.length_m - traits.added_m) / SHORT_M, 0.01, 1))
    )


def may_be_fault(traits: Traits) -> np.ndarray:
    """Whether a few wild fixes, a noisy receiver or cell towers could have done it."""
    few = (traits.corners <= WILD_CORNERS) & (traits.odd_fixes <= WILD_FIXES)
    rhythm = np.max([traits.alternation - traits.unevenness, -traits.alternation, traits.waves], 0)
    noise = (traits.sideways_m < NOISE_M) & (rhythm < 0.1 + 1.2 / np.sqrt(traits.odd_fixes + 1))
    return few | noise | (traits.returns > 0.3) | (traits.gain < LEAST_GAIN)
