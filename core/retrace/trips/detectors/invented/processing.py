"""Notices a fleet whose traces have all been processed, and so no longer show how it drives."""

import numpy as np

from retrace.trips.detectors.forgery.steps import Steps
from retrace.trips.detectors.invented.repeats import SAME_SPEED, speed_changes

# Raw traces stay well under each of these shares.
HELD_SPEEDS, SHARED_POINTS, EXACT_LINES = 0.3, 0.25, 0.35
SAME_POINT_M, EXACT_M, NEAR_M = 0.05, 0.15, 1.5


def processing_of(steps: Steps, gap_s: float) -> str | None:
    """What seems to have been done to the traces, in words for the user."""
    changes, counts = speed_changes(steps)
    if _share((changes < SAME_SPEED)[counts & steps.is_moving]) > HELD_SPEEDS:
        return "they hold their speeds as a route planner's or a simulator's do"
    if _share_points(steps) or _lie_on_lines(steps):
        return "they seem to have been snapped to roads or to a grid"
    if _are_smoothed(steps, gap_s):
        return "they seem to have been smoothed"
    return None


def _share(chosen: np.ndarray) -> float:
    return chosen.sum() / (len(chosen) + 20)


def _share_points(steps: Steps) -> bool:
    points = np.round(steps.ends[steps.is_moving & ~steps.last] / SAME_POINT_M)
    keys = np.sort((points.real.astype(np.int64) << 30) + points.imag.astype(np.int64))
    return _share(np.diff(keys) == 0) > SHARED_POINTS


def _lie_on_lines(steps: Steps) -> bool:
    """Of the fixes that are nearly in line with their neighbours, noise leaves few exactly so."""
    near = steps.is_corner & (steps.aside_m < NEAR_M)
    return _share(steps.aside_m[near] < EXACT_M) > EXACT_LINES


def _are_smoothed(steps: Steps, gap_s: float) -> bool:
    """Smoothing spreads each change of velocity over several steps, so neighbouring ones agree."""
    velocities = steps.vectors / steps.gaps_s
    change = velocities - steps.before(velocities)
    products = (change * steps.after(change).conj())[~steps.first]
    products = products[abs(products) > 0.01]
    agreement = (products.real / abs(products)).sum() / (len(products) + 100)
    # A car's own changes agree a little over ten seconds, and are opposed over a minute.
    return bool(agreement > 0.22 - 0.09 * np.log(min(gap_s, 60) / 10))
