"""Trips as their steps from fix to fix, with the steps of all trips end to end."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from retrace.arrays.ragged import Ragged, offsets_of
from retrace.trips.detectors.forgery.kernels import spaced
from retrace.trips.tracks import SECONDS, Tracks, X, Y

REGIONS_APART_M = 1e7
MOVED_M, MOVING_M_S = 20.0, 2.0
COMPASS_POINTS = 8
EVERY_FIX_S = 0.2
"""As a gap, it passes over only the fixes that have all but the same time."""


@dataclass(frozen=True)
class Recordings:
    """Some trips in flat metres, and what else is known of their fixes."""

    tracks: Tracks
    regions: np.ndarray
    is_sampled: np.ndarray
    """Whether the fleet's usual driving was learnt from this trip too."""
    rounding_m: np.ndarray
    wild_fixes: np.ndarray
    """How many were dropped on reading."""

    def __len__(self) -> int:
        return len(self.regions)

    @property
    def mean_gaps_s(self) -> np.ndarray:
        offsets, fixes = self.tracks
        lasting_s = fixes[offsets[1:] - 1, SECONDS] - fixes[offsets[:-1], SECONDS]
        return lasting_s / (np.diff(offsets) - 1)

    def part(self, first: int, end: int) -> "Recordings":
        offsets = self.tracks.offsets[first : end + 1]
        tracks = Tracks(offsets - offsets[0], self.tracks.fixes[offsets[0] : offsets[-1]])
        columns = (self.regions, self.is_sampled, self.rounding_m, self.wild_fixes)
        return Recordings(tracks, *(column[first:end] for column in columns))

    def head(self, fixes: int) -> "Recordings":
        """The first trips, as many as have this number of fixes."""
        return self.part(0, int(self.tracks.offsets.searchsorted(fixes)))

    def pieces(self, fixes: int) -> list["Recordings"]:
        offsets = self.tracks.offsets
        cuts = np.unique([*offsets.searchsorted(np.arange(0, offsets[-1], fixes)), len(self)])
        return [self.part(first, end) for first, end in pairwise(cuts)]

    def steps(self, gap_s: float, chosen: np.ndarray | None = None) -> "Steps":
        """Steps of at least `gap_s`. Trips that are not chosen have none."""
        offsets, fixes = self.tracks
        sizes, first = np.diff(offsets), np.zeros(len(fixes), bool)
        first[offsets[:-1]] = True
        seconds = np.ascontiguousarray(fixes[:, SECONDS])
        is_kept = spaced(first, seconds, gap_s)
        kept = np.flatnonzero(is_kept if chosen is None else is_kept & chosen.repeat(sizes))
        is_step = ~first[kept[1:]]
        begins, ends = kept[:-1][is_step], kept[1:][is_step]
        places = np.empty(len(fixes), complex)
        places.real = fixes[:, X] + (REGIONS_APART_M * self.regions).repeat(sizes)
        places.imag = fixes[:, Y]
        counts = np.diff(ends.searchsorted(offsets))
        gaps_s = seconds[ends] - seconds[begins]
        return Steps(self, offsets_of(counts), places[begins], places[ends], gaps_s, ends)


@dataclass(frozen=True)
class Steps:
    """Places are metres east, plus metres north times i."""

    recordings: Recordings
    offsets: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    gaps_s: np.ndarray
    end_fixes: np.ndarray
    """Positions among the recordings' fixes."""

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> np.ndarray:
        return Ragged(self.offsets, self.starts).owners

    @cached_property
    def is_sampled(self) -> np.ndarray:
        return self.recordings.is_sampled.repeat(self.counts)

    @cached_property
    def first(self) -> np.ndarray:
        return np.diff(self.owners, prepend=-1) > 0

    @cached_property
    def last(self) -> np.ndarray:
        return np.roll(self.first, -1)

    @cached_property
    def vectors(self) -> np.ndarray:
        return (self.ends - self.starts).astype(np.complex64)

    @cached_property
    def lengths_m(self) -> np.ndarray:
        return abs(self.vectors)

    @cached_property
    def speeds_m_s(self) -> np.ndarray:
        return self.lengths_m / self.gaps_s

    @cached_property
    def is_moving(self) -> np.ndarray:
        return self.lengths_m > np.minimum(MOVED_M, 1 + MOVING_M_S * self.gaps_s)

    @cached_property
    def latest_move(self) -> np.ndarray:
        """This step, or the last one on which a standing car moved."""
        return np.maximum.accumulate(np.arange(len(self)) * (self.is_moving | self.first))

    @cached_property
    def headings(self) -> np.ndarray:
        """In radians. A standing car keeps its heading."""
        return np.angle(self.vectors)[self.latest_move]

    @cached_property
    def turns(self) -> np.ndarray:
        """The radians by which the heading changes at the end of each step."""
        change = self.after(self.headings) - self.headings
        return (change - 2 * np.pi * np.rint(change / (2 * np.pi))) * ~self.last

    @cached_property
    def is_corner(self) -> np.ndarray:
        """Whether the car moves both on this step and on the next, so that its turn is known."""
        return self.is_moving & self.after(self.is_moving)

    @cached_property
    def aside_m(self) -> np.ndarray:
        """How far each step's end lies from the line through the fixes before and after it."""
        onward = self.after(self.vectors)
        return abs((self.vectors * onward.conj()).imag) / (abs(self.vectors + onward) + 1e-3)

    def before(self, values: np.ndarray) -> np.ndarray:
        """The value of each step's previous one, and zero where a trip starts."""
        return np.roll(values, 1) * ~self.first

    def after(self, values: np.ndarray) -> np.ndarray:
        return np.roll(values, -1) * ~self.last

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum for each trip."""
        return np.bincount(self.owners, values, len(self.counts))

    def of_trip(self, trip: int) -> slice:
        return slice(self.offsets[trip], self.offsets[trip + 1])


def compass_points(headings: np.ndarray) -> np.ndarray:
    return np.rint(headings * (COMPASS_POINTS / (2 * np.pi))).astype(np.int8) & (COMPASS_POINTS - 1)


def bins_of(values: np.ndarray, count: int) -> np.ndarray:
    """Bins of width one from zero. The outer ones take all that lies beyond."""
    return values.clip(0, count - 1).astype(np.int64)
