"""Speeds that are repeated more exactly than a car can hold them."""

from dataclasses import dataclass

import numpy as np

from retrace.trips.detectors.forgery.steps import Steps

SLOWEST_M_S, FASTEST_M_S = 2.0, 19.0
# Among changes of speed that the speed bins hardly show: their sizes, and how they are shared out
# by a simulator with no noise, and by one with a little.
CHANGES = np.array([0.005, 0.01, 0.02, 0.04, 0.08])
SIMULATED = np.array([[0.4, 0.2, 0.15, 0.12, 0.13], [0.17, 0.17, 0.24, 0.24, 0.18]])
# A planner gives a point at each bend of the road, and times it by the road's speed.
UNEVEN_GAPS, SAME_SPEED, PLANNER_SHARE, LEAST_HONEST_SHARE = 1.3, 0.02, 0.7, 0.1
BRIEF_S = 4.0  # For so long, a car does hold its speed.
LIMIT = 16.0


@dataclass(frozen=True)
class UsualRepeats:
    small_changes: np.ndarray
    """The fleet's share of each size."""
    planner_share: float
    """Of the fleet's pairs of steps that last unequally long, the share that have one speed."""

    @classmethod
    def of(cls, strides: Steps, every_step: Steps) -> "UsualRepeats":
        counts = np.bincount(_small_changes(strides)[1], minlength=len(CHANGES)) + 1
        pairs, same = _uneven_pairs(every_step)
        share = (same / (pairs + 1)).sum() / ((pairs / (pairs + 1)).sum() + 20)
        return cls(counts / counts.sum(), max(LEAST_HONEST_SHARE, float(share)))

    def evidence(self, strides: Steps) -> np.ndarray:
        owners, sizes = _small_changes(strides)
        noiseless, noisy = (
            np.bincount(owners, np.log(shares / self.small_changes)[sizes], len(strides.counts))
            for shares in SIMULATED
        )
        either = np.logaddexp(np.logaddexp(noiseless, noisy), 0) - np.log(3)
        return np.minimum(either, LIMIT)

    def evidence_of_planner(self, every_step: Steps) -> np.ndarray:
        """Never negative, since most simulators keep an even clock."""
        pairs, same = _uneven_pairs(every_step)
        honest = min(self.planner_share, PLANNER_SHARE)
        nats = same * np.log(PLANNER_SHARE / honest)
        nats += (pairs - same) * np.log((1 - PLANNER_SHARE) / (1 - honest))
        return (nats - 4).clip(0, LIMIT)


def speed_changes(steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    """The change of speed at each step, as a share, and whether it says anything."""
    speeds = steps.speeds_m_s
    counts = ~steps.first & (speeds < FASTEST_M_S)
    changes = abs(speeds - steps.before(speeds)) / (speeds + 0.01)
    return np.where(speeds > SLOWEST_M_S, changes, 1), counts


def _small_changes(steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    changes, counts = speed_changes(steps)
    small = np.flatnonzero(counts & (changes < CHANGES[-1]))
    return steps.owners[small], CHANGES[:-1].searchsorted(changes[small])


def _uneven_pairs(steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    changes, counts = speed_changes(steps)
    ratios = steps.before(steps.gaps_s) / steps.gaps_s
    uneven = counts & ((ratios > UNEVEN_GAPS) | (ratios < 1 / UNEVEN_GAPS))
    uneven &= steps.gaps_s + steps.before(steps.gaps_s) > BRIEF_S
    return steps.total(uneven), steps.total(uneven & (changes < SAME_SPEED))
