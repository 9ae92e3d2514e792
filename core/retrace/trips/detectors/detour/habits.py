"""Whether a driver's share of detours is a habit, or what riders' wishes and chance give."""

import numpy as np
from scipy.special import expit, gammaln, logit, logsumexp

from retrace.trips.scan.thresholds import ASSUMED_RATE

# A driver with the habit takes the long way on such a share of the trips that would be direct.
HABIT_SHARES = np.geomspace(0.05, 0.6, 12)
# Honest drivers' own shares differ by at least this part of the fleet's, with district and shift.
LEAST_VARIATION, LEAST_SHARE = 0.4, 0.01


def habit_probabilities(detours: np.ndarray, trips: np.ndarray) -> np.ndarray:
    """For each driver, from the counts of all. Either kind of driver has a negative binomial."""
    share = max(LEAST_SHARE, detours.sum() / trips.sum())
    expected = share * trips
    # The variance beyond Poisson's. Counts are capped, so that cheats do not pass for variation.
    capped = np.minimum(detours, 2 * expected + 2 * np.sqrt(expected))
    variance = (((capped - expected) ** 2).sum() - expected.sum()) / (expected**2).sum()
    shape = 1 / max(LEAST_VARIATION**2, variance)
    with_habit = (share + (1 - share) * HABIT_SHARES[:, None]) * trips
    habit = logsumexp(_log_likelihood(detours, with_habit, shape), axis=0) - np.log(len(with_habit))
    return expit(logit(ASSUMED_RATE) + habit - _log_likelihood(detours, expected, shape))


def _log_likelihood(count: np.ndarray, mean: np.ndarray, shape: float) -> np.ndarray:
    ways = gammaln(count + shape) - gammaln(shape) - gammaln(count + 1)
    return ways + shape * np.log(shape / (shape + mean)) + count * np.log(mean / (shape + mean))
