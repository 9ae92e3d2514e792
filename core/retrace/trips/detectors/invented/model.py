"""Weighs each trace as a simulator's against as a car's, in nats of log-likelihood ratio."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from retrace.trips.detectors.forgery.judging import Account, Weights
from retrace.trips.detectors.forgery.kernels import filter_levels
from retrace.trips.detectors.forgery.places import Visits
from retrace.trips.detectors.forgery.receivers import hops_between_towers, is_rounded, jumps_about
from retrace.trips.detectors.forgery.steps import EVERY_FIX_S, Recordings, Steps
from retrace.trips.detectors.invented.accounts import accounts_of, standing_shares, steady_shares
from retrace.trips.detectors.invented.processing import processing_of
from retrace.trips.detectors.invented.repeats import UsualRepeats
from retrace.trips.detectors.invented.simulators import RIGID, simulators
from retrace.trips.detectors.invented.usual_speeds import (
    TOP_M_S,
    Forecast,
    Local,
    SpeedMap,
    inputs_of,
    speed_bins,
)

SHORTEST_STEP_S = 9.5
# Honest travel is steady on a motorway, in a jam, and on foot, so such steps prove next to nothing.
MOTORWAY_M_S, FAST_ROAD_M_S, CRAWL_M_S = 19.0, 16.0, 2.5
STEADY_LIMIT, STEP_LIMIT, BLIND_LIMIT, FAULT_LIMIT = 0.2, 4.0, 2.0, -1.5
BORROWED_LIMIT = 6.5
CYCLING_M_S, LURCH_M_S = 4.5, 20.0
REVERSAL = 0.75 * np.pi
QUEUE_CELL_M, QUEUE_SHIFTS_M, QUEUE_LIMIT = 20.0, (-70, -35, 35, 70), 4.0
RIGID_NATS = 0.7  # So much a step is more than a cyclist gives.
LONG_TRIP_NATS = 0.1
QUIET_STREETS_M, INDEPENDENT_GAP_S = 1_800.0, 30.0
FEW_STEPS, MANY_STEPS = 12, 50


@dataclass(frozen=True)
class HonestDriving:
    gap_s: float
    """The fleet's usual time between fixes, or ten seconds if that is more."""
    speeds: SpeedMap
    fixes: Visits
    placed: Forecast
    blind: Forecast
    """Driving like the fleet's, but with no regard to place: a recorded profile on another road."""
    repeats: UsualRepeats
    usual: dict[str, float]
    """The fleet's figures that the evidence quotes."""

    @classmethod
    def learn(cls, sample: Recordings, fitted: Recordings) -> "HonestDriving | str":
        """The model, or why there is none. Only the maps use the whole sample."""
        every_step = fitted.steps(EVERY_FIX_S)
        gap_s = max(10.0, float(np.median(every_step.gaps_s)))
        steps = _strides(fitted, gap_s)
        if cause := processing_of(steps, gap_s):
            return cause
        mapped = steps if len(sample) == len(fitted) else _strides(sample, gap_s)
        speeds, fixes = SpeedMap.of(mapped), Visits.of(mapped, mapped.ends, QUEUE_CELL_M)
        local = speeds.at(steps)
        inputs, blind = inputs_of(steps, local, speeds.mean, gap_s)
        forecasts = (
            Forecast.fit(steps, inputs, local.spread),
            Forecast.fit(steps, inputs[:blind], np.zeros_like(local.spread)),
        )
        usual = {
            "usual_steady": float(steady_shares(steps).mean()),
            "usual_standing": float(standing_shares(steps).mean()),
        }
        return cls(gap_s, speeds, fixes, *forecasts, UsualRepeats.of(steps, every_step), usual)

    def weigh(self, trips: Recordings) -> Weights:
        steps, every_step = _strides(trips, self.gap_s), trips.steps(EVERY_FIX_S)
        is_precise = ~is_rounded(every_step)  # Rounding makes speeds repeat.
        ratios, counts = self._speeds(steps), np.maximum(steps.counts, 1)
        nats = np.array(
            [
                _mean_ratio(ratios),
                _mean_ratio(ratios[:, :RIGID]) - RIGID_NATS * np.maximum(counts, FEW_STEPS),
            ]
        )
        nats += self.repeats.evidence(steps) * is_precise + self._queues(steps)
        # Over very many steps the model's own errors add up, and a few are steady by chance.
        nats -= LONG_TRIP_NATS * np.maximum(0, counts - MANY_STEPS)
        nats /= np.sqrt(np.maximum(1, counts / MANY_STEPS))
        nats += 2 * np.log(np.minimum(1, counts / FEW_STEPS))
        strengths, if_rigid = nats + self.repeats.evidence_of_planner(every_step) * is_precise
        # Steps in quick succession repeat each other's evidence, so it takes more to accuse.
        margin = 2 * max(0.0, float(np.log(INDEPENDENT_GAP_S / self.gap_s)))
        needs_rigid = _may_be_steady(steps) | ~is_precise
        unexcused = np.where(needs_rigid, np.minimum(strengths, if_rigid), strengths)
        return Weights(strengths, np.where(hops_between_towers(steps), -np.inf, unexcused - margin))

    def accounts(self, trips: Recordings) -> Iterator[Account]:
        steps = _strides(trips, self.gap_s)
        is_planned = self.repeats.evidence_of_planner(trips.steps(EVERY_FIX_S)) > STEP_LIMIT
        return accounts_of(steps, self.speeds.at(steps), self.usual, is_planned)

    def _speeds(self, steps: Steps) -> np.ndarray:
        """A column for each simulator, and a last one for a borrowed profile of speeds."""
        local = self.speeds.at(steps)
        inputs, blind = inputs_of(steps, local, self.speeds.mean, self.gap_s)
        usual, limits = (
            self.placed.chances_of(steps, inputs, local.spread),
            self._limits(steps, local),
        )
        bins, models = speed_bins(steps.speeds_m_s), simulators(self.gap_s)
        set_speeds = filter_levels(bins, steps.offsets, models, usual, np.exp(limits))
        anywhere = self.blind.chances_of(steps, inputs[:blind], np.zeros_like(usual))
        gains = np.log(anywhere / usual).clip(-BLIND_LIMIT, None)
        borrowed = steps.total(np.minimum(gains, np.minimum(limits, BLIND_LIMIT)))
        # A jam or a lagging receiver also parts speeds from places, so this alone never flags.
        borrowed = np.minimum(borrowed, BORROWED_LIMIT * np.tanh(borrowed / BORROWED_LIMIT))
        return np.column_stack([set_speeds, borrowed])

    def _limits(self, steps: Steps, local: Local) -> np.ndarray:
        """The most nats that each step may give."""
        speeds, previous = steps.speeds_m_s, steps.before(steps.speeds_m_s)
        slower, faster = np.minimum(speeds, previous), np.maximum(speeds, previous)
        may_be_fast = (local.middle**2 > FAST_ROAD_M_S) | (local.support < 3)
        proves_little = (slower > MOTORWAY_M_S) & may_be_fast | (faster < CRAWL_M_S)
        proves_little |= steps.gaps_s > 3 * self.gap_s + 30
        proves_little |= (faster - slower > LURCH_M_S) & ~steps.first
        # A receiver jumps about, and a simulator does not.
        is_fault = (abs(steps.before(steps.turns)) > REVERSAL) & (slower > CRAWL_M_S)
        is_fault |= speeds > TOP_M_S
        limits = np.where(proves_little, STEADY_LIMIT, STEP_LIMIT)
        return np.where(is_fault, FAULT_LIMIT, limits).astype(np.float32)

    def _queues(self, steps: Steps) -> np.ndarray:
        """Real fixes crowd where cars wait. Each is compared with the road ahead and behind.

        Only along the way, so that a fix that misses the road altogether proves nothing.
        """
        own, ahead = self.fixes.slots(steps.ends), steps.vectors / (steps.lengths_m + 1e-3)
        here = self.fixes.by_others(steps, own, own).astype(np.float32)
        around = here.copy()
        for shift_m in QUEUE_SHIFTS_M:
            around += self.fixes.by_others(
                steps, self.fixes.slots(steps.ends + shift_m * ahead), own
            )
        ratios = (around / (len(QUEUE_SHIFTS_M) + 1) + 2) / (here + 2)
        nats = steps.total(np.log(ratios) * (steps.is_moving & ~steps.last))
        # With many fixes the speeds have already told where it waits.
        weight = np.minimum(1, self.gap_s / 60)
        return np.minimum(weight * nats, QUEUE_LIMIT)


def _may_be_steady(steps: Steps) -> np.ndarray:
    """A cyclist is steady, so is a car down a few quiet streets, and noise hides a car's stops.

    None of them holds one speed exactly.
    """
    pace_m_s = steps.total(steps.speeds_m_s * steps.is_moving) / (
        steps.total(steps.is_moving) + 1e-3
    )
    is_short = steps.total(steps.lengths_m) < QUIET_STREETS_M
    return (pace_m_s < CYCLING_M_S) | is_short | jumps_about(steps)


def _mean_ratio(logs: np.ndarray) -> np.ndarray:
    best = logs.max(axis=1)
    return best + np.log(np.exp(logs - best[:, None]).mean(axis=1))


def _strides(trips: Recordings, gap_s: float) -> Steps:
    """A trip with more fixes than is usual is thinned to about the fleet's rate."""
    return trips.steps(max(SHORTEST_STEP_S, 0.6 * gap_s))
