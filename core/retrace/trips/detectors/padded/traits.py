"""What the added stretches of each trip are like."""

from typing import NamedTuple

import numpy as np

from retrace.trips.detectors.padded.additions import Additions

ODD_NATS = 1.5
IMPOSSIBLE_M_S = 45.0
USEFUL_PART = 0.05
"""Of the measured length."""
SAME_PLACE_M, NEARBY_FIXES = 15.0, np.array([-6, -5, -4, -3, -2, 2, 3, 4, 5, 6])
CLEAR_TURN = 0.4


class Traits(NamedTuple):
    """For each trip. A fix is odd if the evidence that it was moved is strong by itself."""

    steps: np.ndarray
    length_m: np.ndarray
    added_m: np.ndarray
    nats: np.ndarray
    """The evidence of the stretches, each as far as it adds a useful part."""
    leaps: np.ndarray
    """Impossibly fast steps there and back, and wild fixes that were dropped."""
    alternation: np.ndarray
    """1 if the stretches turn left and right in turn, and -1 if they keep turning one way."""
    waves: np.ndarray
    """The same for each turn and the one after next."""
    odd_fixes: np.ndarray
    corners: np.ndarray
    """Separate places at which one odd fix adds a useful part."""
    sideways_m: np.ndarray
    """The typical distance of an odd fix from the line between its neighbours."""
    unevenness: np.ndarray
    """The standard deviation of that distance's logarithm."""
    spread: np.ndarray
    """The standard deviation of where in the trip, from 0 to 1, the odd fixes add length."""
    lurching: np.ndarray
    """The mean logarithm of the factor by which the speed changes at an odd fix."""
    returns: np.ndarray
    """The share of odd fixes at a place that the trace reports again, as it does a cell tower."""

    @property
    def gain(self) -> np.ndarray:
        return self.added_m / self.length_m


def traits_of(found: Additions) -> Traits:
    steps = found.steps
    length_m = steps.total(steps.lengths_m) + 1
    useful = np.minimum(1, found.added_m / (USEFUL_PART * length_m[found.owners]))
    turns = np.clip(steps.turns / CLEAR_TURN, -1, 1) * (found.is_moved & steps.is_moving)
    next_turns, power = steps.after(turns), steps.total(turns**2) + 1
    return Traits(
        steps.counts,
        length_m,
        found.total(found.added_m),
        np.maximum(0, found.total(found.over_stretches(found.nats) * useful)),
        steps.total(steps.speeds_m_s > IMPOSSIBLE_M_S) / 2 + steps.recordings.wild_fixes,
        -steps.total(turns * next_turns) / power,
        -steps.total(turns * steps.after(next_turns)) / power,
        *_of_odd_fixes(found, length_m),
    )


def _of_odd_fixes(found: Additions, length_m: np.ndarray) -> tuple[np.ndarray, ...]:
    steps, odd = found.steps, np.flatnonzero(found.nats > ODD_NATS)
    owners = steps.owners[odd]

    def total(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(owners, values, len(length_m))

    def mean(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return total(values if weights is None else values * weights) / (total(weights) + 1e-9)

    def deviation(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.sqrt(mean((values - mean(values, weights)[owners]) ** 2, weights))

    to_m, from_m, turns = steps.lengths_m[odd], steps.lengths_m[odd + 1], abs(steps.turns[odd])
    across_m = abs(steps.vectors[odd] + steps.vectors[odd + 1])
    extra_m = to_m + from_m - across_m + 1
    height_m = to_m * from_m * abs(np.sin(turns)) / (across_m + 1)
    sideways = np.log1p(np.where(turns > np.pi / 2, np.minimum(to_m, from_m), height_m))
    useful = odd[(extra_m > USEFUL_PART * length_m[owners]) & (found.nats[odd] > 2 * ODD_NATS)]
    corners = steps.owners[useful[np.diff(useful, prepend=-9) > 1]]
    nearby = (odd[:, None] + NEARBY_FIXES).clip(0, len(steps) - 1)
    apart_m = abs(steps.ends[nearby] - steps.ends[odd, None])
    is_same = apart_m < np.minimum(SAME_PLACE_M, to_m / 10)[:, None]
    return (
        total(None),
        np.bincount(corners, minlength=len(length_m)),
        np.exp(mean(sideways)),
        deviation(sideways),
        deviation((odd - steps.offsets[owners]) / steps.counts[owners], extra_m),
        mean(abs(np.log(steps.speeds_m_s[odd] / steps.speeds_m_s[odd + 1])), extra_m),
        mean((is_same & (steps.owners[nearby] == owners[:, None])).any(axis=1)),
    )
