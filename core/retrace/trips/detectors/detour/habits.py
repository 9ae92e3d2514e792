"""Whether a driver's share of detours is a habit, or what riders' wishes and chance give."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logit, logsumexp

from retrace.trips.scan.thresholds import ASSUMED_RATE

# A driver with the habit takes the long way on such a share of the trips that would be direct.
HABIT_SHARES = np.geomspace(0.05, 0.6, 12)
# Honest drivers' own shares differ by at least this part of the fleet's, with district and shift.
LEAST_VARIATION, LEAST_SHARE = 0.4, 0.01


class Peers(NamedTuple):
    """How often drivers make a detour. Either kind of driver has a negative binomial."""

    share: float
    shape: float

    @classmethod
    def of(cls, detours: np.ndarray, trips: np.ndarray) -> "Peers":
        share = max(LEAST_SHARE, detours.sum() / trips.sum())
        expected = share * trips
        # The variance beyond Poisson's. Counts are capped, so cheats do not pass for variation.
        capped = np.minimum(detours, 2 * expected + 2 * np.sqrt(expected))
        variance = (((capped - expected) ** 2).sum() - expected.sum()) / (expected**2).sum()
        return cls(share, 1 / max(LEAST_VARIATION**2, variance))

    def habit_probabilities(self, detours: np.ndarray, trips: np.ndarray) -> np.ndarray:
        share, shape = self
        with_habit = (share + (1 - share) * HABIT_SHARES[:, None]) * trips
        habit = logsumexp(_log_likelihood(detours, with_habit, shape), axis=0)
        odds = habit - np.log(len(with_habit)) - _log_likelihood(detours, share * trips, shape)
        return expit(logit(ASSUMED_RATE) + odds)


def _log_likelihood(count: np.ndarray, mean: np.ndarray, shape: float) -> np.ndarray:
    ways = gammaln(count + shape) - gammaln(shape) - gammaln(count + 1)
    return ways + shape * np.log(shape / (shape + mean)) + count * np.log(mean / (shape + mean))
