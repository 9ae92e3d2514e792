"""Weighs how much each trace looks padded, and says what was added to it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from retrace.trips.detectors.forgery.judging import Account, Weights
from retrace.trips.detectors.forgery.receivers import hops_between_towers
from retrace.trips.detectors.forgery.steps import EVERY_FIX_S, Recordings, Steps
from retrace.trips.detectors.padded import faults
from retrace.trips.detectors.padded.additions import Additions
from retrace.trips.detectors.padded.traits import Traits, traits_of
from retrace.trips.detectors.padded.usual_paths import UsualPaths
from retrace.trips.detectors.wording import distance

PADDED = "Padded trace"
STEP_S = 6.5


@dataclass(frozen=True)
class HonestPaths:
    usual: UsualPaths

    @classmethod
    def learn(cls, sample: Recordings, fitted: Recordings) -> "HonestPaths":
        return cls(UsualPaths.learn(sample.steps(STEP_S), *_views(fitted)))

    def weigh(self, trips: Recordings) -> Weights:
        strengths, unexcused = _weights(*self._examine(trips))
        return Weights(strengths.max(axis=0), unexcused.max(axis=0))

    def accounts(self, trips: Recordings) -> Iterator[Account]:
        found, traits = self._examine(trips)
        for trip, view in enumerate(_weights(found, traits).unexcused.argmax(axis=0)):
            yield _account(found[view], traits[view], trip)

    def _examine(self, trips: Recordings) -> tuple[list[Additions], list[Traits]]:
        steps, finer = _views(trips)
        found = [Additions(steps, self.usual.evidence(steps))]
        if len(finer):
            found.append(Additions(finer, self.usual.evidence_of_turns(finer)))
        return found, [traits_of(each) for each in found]


def _views(trips: Recordings) -> tuple[Steps, Steps]:
    """Steps long enough to show the road, and for a phone's trace also every fix."""
    return trips.steps(STEP_S), trips.steps(EVERY_FIX_S, trips.mean_gaps_s < STEP_S)


def _weights(found: list[Additions], traits: list[Traits]) -> Weights:
    """A row for each view."""
    strengths = np.array([faults.strengths(each) for each in traits])
    excused = [faults.may_be_fault(each) for each in traits] | hops_between_towers(found[0].steps)
    return Weights(strengths, np.where(excused, -np.inf, strengths))


def _account(found: Additions, traits: Traits, trip: int) -> Account:
    steps, part = found.steps, found.steps.of_trip(trip)
    fixes = steps.end_fixes[part] - steps.recordings.tracks.offsets[trip]
    is_zigzag, is_kept = traits.alternation[trip] > 0.5, found.is_kept[part].copy()
    if is_zigzag:  # Every other fix lies on one side, and so follows the road's bends.
        is_kept[1::2] = True
    route = np.append(steps.starts[part][0], steps.ends[part][is_kept])
    length_m = float(traits.length_m[trip])
    added_m = length_m - float(abs(np.diff(route)).sum())
    stretches = int(np.count_nonzero((found.owners == trip) & (found.added_m > added_m / 20)))
    if found.is_moved[part].mean() > 0.6:
        where = "all along the way"
    else:
        where = "in one stretch" if stretches == 1 else f"in {stretches} stretches"
    shape = "zigzags" if is_zigzag else "leaves its course"
    reason = (
        f"{PADDED}: it {shape} {where}, as this fleet's cars do not. "
        f"That adds about {distance(added_m)} to a route of {distance(length_m - added_m)}."
    )
    kept = [0.0, *fixes[is_kept].astype(float).tolist()]
    return Account(reason, {"length_m": length_m, "added_m": added_m, "kept_fixes": kept})
