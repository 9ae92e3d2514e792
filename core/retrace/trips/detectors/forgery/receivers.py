"""Knows the traces of poor receivers, whose errors are nobody's fault."""

import numpy as np

from retrace.trips.detectors.forgery.steps import Steps

SAME_TOWER_M, NEXT_TOWER_M = 25.0, 150.0
EXACT_M = 0.01
NOISY_GAP_S, STRAIGHT_M = 25.0, 10.0
SHARP_TURN = np.radians(100)


def hops_between_towers(steps: Steps) -> np.ndarray:
    """Whether each trace stays put, leaps and comes back, but hardly ever moves a little."""
    stays = steps.lengths_m < SAME_TOWER_M
    two = steps.vectors + steps.before(steps.vectors)
    three = steps.vectors + steps.before(two)
    again_m = np.minimum(steps.lengths_m, np.minimum(abs(two), abs(three)))
    repeats, exact = steps.total(again_m < SAME_TOWER_M), steps.total(again_m < EXACT_M)
    small_moves = steps.total(~stays & (steps.lengths_m < NEXT_TOWER_M))
    often = (repeats >= np.maximum(2, 0.1 * steps.counts)) & (small_moves <= repeats / 5)
    return often | ((exact > 0) & (small_moves == 0))


def is_rounded(steps: Steps) -> np.ndarray:
    """Whether each trace has four decimals, or keeps stepping along the lines of some grid."""
    is_along = np.minimum(abs(steps.vectors.real), abs(steps.vectors.imag)) < EXACT_M
    along, moves = steps.total(is_along & steps.is_moving), steps.total(steps.is_moving)
    return (steps.recordings.rounding_m > 0) | (along > 1 + 0.2 * moves)


def jumps_about(steps: Steps) -> np.ndarray:
    """Whether each trace doubles back more often than any road does, or never runs straight."""
    is_corner = steps.is_corner
    sharp = steps.total(is_corner & (abs(steps.turns) > SHARP_TURN))
    is_brief = is_corner & (steps.gaps_s < NOISY_GAP_S)  # In longer steps, roads bend too.
    straight = steps.total(is_brief & (steps.aside_m < STRAIGHT_M))
    return (sharp > 1 + 0.1 * steps.total(is_corner)) | (
        straight + 1 < 0.28 * steps.total(is_brief)
    )
