"""How far the fleet's meters usually are from what the traces measure."""

from dataclasses import dataclass

import numpy as np

from retrace.trips.detectors.fare.bills import Bills, Excess

MIN_TRIPS, TRIPS_PER_BAND, MAX_BANDS = 20, 200, 6
# The limit is this many times as far above the median as the quantile is: about 4 standard
# deviations. Fraud on up to a tenth of the trips moves neither by much.
QUANTILE, SPREADS = 0.85, 4.0
LEAST_RATIO = 1.25
LEAST_EXCESS_M, LEAST_EXCESS_S = 200.0, 90.0


def spread_of(log_ratios: np.ndarray) -> tuple[float, float]:
    """Their median, and how far above it honest ones reach."""
    median, high = np.quantile(log_ratios, [0.5, QUANTILE])
    return median, SPREADS * (high - median)


@dataclass(frozen=True)
class Meter:
    """Billed over measured, in logarithms, by the size of the trip: short ones vary more."""

    sizes: np.ndarray
    medians: np.ndarray
    reaches: np.ndarray

    @classmethod
    def learn(cls, billed: np.ndarray, measured: np.ndarray) -> "Meter | None":
        known = (billed > 0) & (measured > 0)
        if known.sum() < MIN_TRIPS:
            return None
        sizes, ratios = measured[known], np.log(billed[known] / measured[known])
        count = np.clip(len(sizes) // TRIPS_PER_BAND, 1, MAX_BANDS)
        bands = np.array_split(np.argsort(sizes, kind="stable"), count)
        rows = [(np.median(sizes[band]), *spread_of(ratios[band])) for band in bands]
        return cls(*np.array(rows).T)

    def distances(self, bills: Bills) -> Excess:
        billed, expected, limit = self._excess(bills.billed_m, bills.traced_m, LEAST_EXCESS_M)
        limit = np.maximum(limit, expected + LEAST_EXCESS_M + bills.unseen_m)
        # The meter of a phone may have counted a wild fix, which the cleaned trace no longer has.
        is_in_doubt = bills.has_wild_fix & (billed > limit)
        return Excess(billed, expected, np.where(is_in_doubt, np.nan, limit))

    def durations(self, bills: Bills) -> Excess:
        return self._excess(bills.billed_s, bills.clock_s, LEAST_EXCESS_S)

    def _excess(self, billed: np.ndarray, measured: np.ndarray, least: float) -> Excess:
        sizes = measured
        expected = sizes * np.exp(np.interp(sizes, self.sizes, self.medians))
        ratio = np.exp(np.interp(sizes, self.sizes, self.reaches)).clip(LEAST_RATIO)
        # Below the shortest band, its margin holds as an amount and no longer as a ratio.
        least = max(least, self.sizes[0] * np.exp(self.medians[0]) * np.expm1(self.reaches[0]))
        return Excess(billed, expected, np.maximum(expected * ratio, expected + least))
