"""What any simulator does: it keeps to speeds of its own, whatever the place."""

from functools import cache

import numpy as np
from scipy.special import ndtr

from retrace.trips.detectors.invented.usual_speeds import BIN_EDGES_M_S, SPEED_BINS

# From rigid to loose: the scatter about the set speed, the chance that a step is cut short by a
# stop or a corner, and the chance that a new speed is set.
SCATTER, CUT_SHORT, NEW_SPEED = np.array(
    [
        (0.03, 0.10, 0.01),
        (0.03, 0.15, 0.15),
        (0.03, 0.40, 0.02),
        (0.10, 0.05, 0.02),
        (0.10, 0.35, 0.02),
        (0.10, 0.10, 0.30),
        (0.20, 0.02, 0.02),
        (0.30, 0.02, 0.02),
    ]
).T
RIGID = 3
"""So many of the first hold their speed more exactly than any traveller."""
SET_SPEEDS_M_S, USUAL_SET_M_S = (2.0, 35.0), 9.0
NOISE_M = 3.0
ANYTHING = 0.004


@cache
def simulators(gap_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Hidden Markov models whose level is the set speed, in the form that `filter_levels` takes."""
    middles = (BIN_EDGES_M_S[1:] + BIN_EDGES_M_S[:-1]) / 2
    levels = middles[(middles > SET_SPEEDS_M_S[0]) & (middles < SET_SPEEDS_M_S[1]), None]
    edges = BIN_EDGES_M_S[:, None, None]
    near = np.diff(ndtr((edges - levels) / np.hypot(SCATTER * levels, NOISE_M / gap_s)), axis=0)
    below = np.diff(np.minimum(edges / levels, 1) ** 0.7, axis=0)
    chances = (1 - CUT_SHORT) * near / near.sum(axis=0) + CUT_SHORT * below
    chances = (1 - ANYTHING) * chances + ANYTHING / SPEED_BINS
    prior = np.exp(-0.5 * (np.log(levels[:, 0] / USUAL_SET_M_S) / 0.6) ** 2)
    return (
        np.ascontiguousarray(chances, np.float32),
        (prior / prior.sum()).astype(np.float32),
        NEW_SPEED.astype(np.float32),
    )
