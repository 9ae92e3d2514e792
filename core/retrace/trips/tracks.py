"""Trips in flat metres, the form in which the scan compares them."""

import math
from typing import NamedTuple

import numpy as np

from retrace.arrays.jit import compiled, inner
from retrace.arrays.ragged import offsets_of

X, Y, SECONDS = range(3)
# Fixes closer together than this say the same thing twice, so a suspect is judged on fewer.
WAYPOINT_SPACING_M = 40.0
# So do fixes that follow each other sooner than this: GPS error and speed change little meanwhile.
WAYPOINT_GAP_S = 9.5
# A phone reports this often, or more. Such a trace shows its own noise.
DENSE_GAP_S, DENSE_FIXES = 6.5, 40
MIN_WAYPOINTS, MAX_WAYPOINTS = 4, 64
CHUNK_FIXES = 100_000


class Tracks(NamedTuple):
    """Track `i` is `fixes[offsets[i]:offsets[i + 1]]`: float32 rows of east, north and seconds."""

    offsets: np.ndarray
    fixes: np.ndarray

    def track(self, index: int) -> np.ndarray:
        return self.fixes[self.offsets[index] : self.offsets[index + 1]]

    def take(self, indices: np.ndarray) -> "Tracks":
        offsets = offsets_of(self.offsets[indices + 1] - self.offsets[indices])
        taken = Tracks(offsets, np.empty((offsets[-1], 3), np.float32))
        copy_tracks(self, indices, taken, np.arange(len(indices)))
        return taken

    def chunks(self, indices: np.ndarray, at_least: int = 1) -> list[np.ndarray]:
        """Runs of these indices with about as many fixes each, few enough to work on in cache."""
        ends = np.cumsum(self.offsets[indices + 1] - self.offsets[indices])
        count = max(at_least, ends[-1] // CHUNK_FIXES)
        cuts = np.searchsorted(ends, np.arange(1, count) * ends[-1] / count)
        return [chunk for chunk in np.split(indices, cuts) if len(chunk)]


class Shortlist(NamedTuple):
    """For each suspect, its most promising sources so far. An empty place holds -1."""

    sources: np.ndarray
    scores: np.ndarray
    shifts: np.ndarray
    rivals: np.ndarray
    """How many trips competed for the places."""

    @classmethod
    def empty(cls, suspects: int, places: int) -> "Shortlist":
        return cls(
            np.full((suspects, places), -1, np.int32),
            np.full((suspects, places), -np.inf, np.float32),
            np.zeros((suspects, places, 2), np.float32),
            np.zeros(suspects, np.int32),
        )

    def put(self, suspects: np.ndarray, theirs: "Shortlist") -> None:
        for mine, column in zip(self, theirs, strict=True):
            mine[suspects] = column


@compiled
def copy_tracks(tracks: Tracks, indices: np.ndarray, into: Tracks, places: np.ndarray) -> None:
    """Each place already has the size of the track that goes there."""
    values, target = tracks.fixes.reshape(-1), into.fixes.reshape(-1)
    for number, index in enumerate(indices):
        first, to = (
            np.uint64(3 * tracks.offsets[index]),
            np.uint64(3 * into.offsets[places[number]]),
        )
        for at in range(np.uint64(3 * tracks.offsets[index + 1]) - first):
            target[to + at] = values[first + at]


@inner
def offer(
    best: Shortlist, suspect: int, source: int, score: float, east_m: float, north_m: float
) -> None:
    """Keeps the places in order of score. Of equals, the earlier trip is ahead."""
    sources, scores, shifts, _ = best
    place = sources.shape[1] - 1
    if not _is_ahead(np.float32(score), source, scores[suspect, place], sources[suspect, place]):
        return
    while place and _is_ahead(
        np.float32(score), source, scores[suspect, place - 1], sources[suspect, place - 1]
    ):
        sources[suspect, place] = sources[suspect, place - 1]
        scores[suspect, place] = scores[suspect, place - 1]
        for axis in (X, Y):
            shifts[suspect, place, axis] = shifts[suspect, place - 1, axis]
        place -= 1
    sources[suspect, place], scores[suspect, place] = source, score
    shifts[suspect, place, X], shifts[suspect, place, Y] = east_m, north_m


@inner
def _is_ahead(score: np.float32, source: int, other_score: float, other: int) -> bool:
    return bool(score > other_score or (score == other_score and source < other))


@inner
def apart_m(fixes: np.ndarray, one: int, other: int) -> float:
    east, north = fixes[other, X] - fixes[one, X], fixes[other, Y] - fixes[one, Y]
    return math.sqrt(east * east + north * north)


@inner
def project(
    x: float, y: float, east: float, north: float, inverse_m2: float
) -> tuple[float, float]:
    """Where on a step from the origin (0 to 1) x, y is nearest, and the squared distance."""
    along = min(1.0, max(0.0, (x * east + y * north) * inverse_m2))
    return along, (x - along * east) ** 2 + (y - along * north) ** 2


@inner
def foot_on_step(track: np.ndarray, step: int, x: float, y: float) -> tuple[float, float]:
    """Where on a step of the track (0 to 1) x, y is nearest, and the squared distance."""
    east, north = track[step + 1, X] - track[step, X], track[step + 1, Y] - track[step, Y]
    inverse_m2 = 1 / (east * east + north * north + 1e-3)
    return project(x - track[step, X], y - track[step, Y], east, north, inverse_m2)


@inner
def nearest_step(track: np.ndarray, first: int, end: int, x: float, y: float) -> int:
    """Among those of the steps from `first` up to `end` that the track has."""
    nearest, nearest_m2 = max(0, first), math.inf
    for step in range(max(0, first), min(len(track) - 1, end)):
        square_m2 = foot_on_step(track, step, x, y)[1]
        if square_m2 < nearest_m2:
            nearest, nearest_m2 = step, square_m2
    return nearest


@inner
def mean_gap_s(track: np.ndarray) -> float:
    return max(1e-3, (track[-1, SECONDS] - track[0, SECONDS]) / (len(track) - 1))


@inner
def is_thinned(track: np.ndarray) -> bool:
    """Whether its fixes come so quickly that waypoints pass over some even while it moves."""
    return mean_gap_s(track) < WAYPOINT_GAP_S


@inner
def is_dense(track: np.ndarray) -> bool:
    """Whether the track has enough fixes, close enough in time, to tell noise from drift."""
    return len(track) >= DENSE_FIXES and mean_gap_s(track) < DENSE_GAP_S


@inner
def place_at(track: np.ndarray, step: int, seconds: float) -> tuple[float, float, int]:
    """Where the car was at this time, and on which step, searching from `step`."""
    while step > 0 and seconds < track[step, SECONDS]:
        step -= 1
    while step < len(track) - 2 and seconds > track[step + 1, SECONDS]:
        step += 1
    gap_s = max(1e-3, track[step + 1, SECONDS] - track[step, SECONDS])
    along = (seconds - track[step, SECONDS]) / gap_s
    x = track[step, X] + along * (track[step + 1, X] - track[step, X])
    return x, track[step, Y] + along * (track[step + 1, Y] - track[step, Y]), step


@compiled
def waypoints(tracks: Tracks) -> Tracks:
    """The fixes at which each car has moved on."""
    offsets, fixes = tracks
    ends, kept = np.zeros(len(offsets), np.int64), np.empty(fixes.shape, np.float32)
    count = 0
    for trip in range(len(offsets) - 1):
        track, chosen = fixes[offsets[trip] : offsets[trip + 1]], kept[count:]
        size = _thin(track, 0.0, chosen)
        length_m = 0.0
        for point in range(1, size):
            length_m += apart_m(chosen, point - 1, point)
        spacing_m = max(WAYPOINT_SPACING_M, length_m / (MAX_WAYPOINTS - 1))
        count += min(MAX_WAYPOINTS, _thin(track, spacing_m, chosen))
        ends[trip + 1] = count
    return Tracks(ends, kept[:count])


@inner
def _thin(track: np.ndarray, spacing_m: float, kept: np.ndarray) -> int:
    """Write the fixes that are far enough apart in space and time. Returns how many."""
    gap_s = min(WAYPOINT_GAP_S, (track[-1, SECONDS] - track[0, SECONDS]) / (2 * MIN_WAYPOINTS))
    gap_s *= is_thinned(track)
    count = last = 0
    for fix in range(len(track)):
        waited = track[fix, SECONDS] - track[last, SECONDS] >= gap_s
        if not fix or (
            waited
            and apart_m(track, last, fix) >= spacing_m
            and not (gap_s and _is_spike(track, fix))
        ):
            for axis in range(3):
                kept[count, axis] = track[fix, axis]
            count, last = count + 1, fix
    return count


@inner
def _is_spike(track: np.ndarray, fix: int) -> bool:
    """Whether the trace goes out to this fix and straight back."""
    if fix == len(track) - 1:
        return False
    there_and_back_m = apart_m(track, fix - 1, fix) + apart_m(track, fix, fix + 1)
    return there_and_back_m > apart_m(track, fix - 1, fix + 1) + WAYPOINT_SPACING_M


@compiled
def are_dense(tracks: Tracks) -> np.ndarray:
    offsets, fixes = tracks
    dense = np.empty(len(offsets) - 1, np.bool_)
    for trip in range(len(dense)):
        dense[trip] = is_dense(fixes[offsets[trip] : offsets[trip + 1]])
    return dense


def moves_enough(tracks: Tracks) -> np.ndarray:
    """Whether each track can be judged."""
    return np.diff(waypoints(tracks).offsets) >= MIN_WAYPOINTS


def places_at(track: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Metres east, plus metres north times i."""
    return np.interp(seconds, track[:, SECONDS], track[:, X] + 1j * track[:, Y])
