"""Shortlists the earlier trips that make the same strides, in the same place or nearby.

Patterns of strides are hashed on a grid, so near ones collide, and each collision is a vote. A
suspect reads its smallest buckets first, because they say the most and cost the least.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from retrace.arrays.hashing import scramble
from retrace.arrays.jit import compiled, inner, prefetch
from retrace.trips.detectors.replay.patterns import (
    EAST,
    MAX_PROBES,
    NORTH,
    WIDTH,
    Strides,
    probe_patterns,
    source_patterns,
)
from retrace.trips.detectors.replay.postings import (
    Entries,
    Postings,
    build_postings,
    find_earlier,
    sampled,
)
from retrace.trips.detectors.replay.suspects import Budget, Suspects
from retrace.trips.tracks import Shortlist, Tracks, offer

GRID_PER_MISFIT = 1.4
COMMON = 400  # A pattern that more earlier trips share counts for less than its fit.
MIN_VOTE = 3.0
ENTRIES_PER_PROBE = 75  # Finding a pattern's buckets costs about as much as reading so many.
PLACES = 2
# All but small fleets get the same number of buckets, so the same patterns collide in every scan.
MAX_BUCKETS, BUCKETS_PER_FIX = 2**22, 16
MAX_LOOKUPS = 4 * 2 * MAX_PROBES
# A voter's row: its trip, its total, its strongest vote, and the shift that goes with that one.
VOTER, TOTAL, STRONGEST, SHIFT_X, SHIFT_Y = range(5)


class StrideIndex(NamedTuple):
    postings: Postings
    strides: Strides


def index_strides(
    tracks: Tracks, sources: np.ndarray, strides: Strides, threads: int
) -> StrideIndex:
    """Tracks are in order of time, and `sources` ascend."""
    buckets = min(MAX_BUCKETS, BUCKETS_PER_FIX << len(tracks.fixes).bit_length())
    entries_of = partial(_entries_of, tracks, strides, buckets)
    return StrideIndex(
        build_postings(entries_of, tracks.chunks(sources), buckets, threads), strides
    )


def search_strides(index: StrideIndex, suspects: Suspects, budget: Budget) -> Shortlist:
    best = Shortlist.empty(len(suspects.ranks), PLACES)
    seats = np.zeros(index.postings.trip_count, np.int32)
    _search(*index, suspects.tracks, suspects.ranks, budget.of(suspects), seats, best)
    return best


@inner
def _shape(pattern: np.ndarray, strides: Strides) -> int:
    """The grid cell of the first strides, as one number."""
    key, per_metre = 0, 1 / (GRID_PER_MISFIT * strides.misfit_m)
    for number in range(2 if strides.in_place else 4):
        key = key * 1021 + math.floor(pattern[number] * per_metre + 0.5)
    return key


@inner
def _bucket(shape: int, column: int, row: int, buckets: int) -> np.int64:
    return np.int64(scramble((column * 8191 + row) * 1021**4 + shape) & np.uint64(buckets - 1))


@inner
def _districts(metres: float, reach_m: float, district_m: float) -> range:
    return range(
        math.floor((metres - reach_m) / district_m), math.floor((metres + reach_m) / district_m) + 1
    )


@compiled
def _entries_of(tracks: Tracks, strides: Strides, buckets: int, sources: np.ndarray) -> Entries:
    """Places are stored in 16 bits, which is enough to tell how far apart two near ones are."""
    trips, patterns = source_patterns(tracks, sources, strides)
    keys, rows = np.empty(len(trips), np.int32), np.empty((len(trips), WIDTH), np.int16)
    for at in range(len(trips)):
        column = math.floor(patterns[at, EAST] / strides.district_m)
        row = math.floor(patterns[at, NORTH] / strides.district_m)
        keys[at] = _bucket(_shape(patterns[at], strides), column, row, buckets)
        for number in range(WIDTH):
            rows[at, number] = patterns[at, number]
    return keys, trips, rows


@compiled
def _search(
    postings: Postings,
    strides: Strides,
    tracks: Tracks,
    ranks: np.ndarray,
    budgets: np.ndarray,
    seats: np.ndarray,
    best: Shortlist,
) -> None:
    offsets, fixes = tracks
    probes = np.empty((2 * MAX_PROBES + 1, WIDTH), np.int32)
    owners, keys, starts, sizes, order = np.empty((5, MAX_LOOKUPS), np.int64)
    voters, near = np.empty((budgets.max(), 5)), np.empty(budgets.max() + 1, np.int64)
    for suspect, rank in enumerate(ranks):
        wanted = min(strides.probes, budgets[suspect] // ENTRIES_PER_PROBE)
        count = probe_patterns(
            fixes[offsets[suspect] : offsets[suspect + 1]], strides, wanted, probes
        )
        count = _write_keys(probes[:count], strides, len(postings.starts) - 1, owners, keys)
        find_earlier(postings, keys[:count], rank, starts, sizes)
        budget, seated = budgets[suspect], 0
        count = _smallest_first(sizes[:count], budget, order)
        for at in order[:count]:
            prefetch(postings.rows[starts[at] :])
        for at in order[:count]:
            taken, mine = min(budget, sizes[at]), probes[owners[at]]
            budget -= taken
            found = _fitting(mine, postings.rows, starts[at], sizes[at], taken, strides, near)
            rarity = math.log(COMMON / sizes[at]) / 2 if found else 0.0
            seated = _vote(mine, postings, near[:found], strides, rarity, voters, seats, seated)
        best.rivals[suspect] = seated
        for seat in range(seated):
            if voters[seat, TOTAL] >= MIN_VOTE or strides.in_place:
                source, total = int(voters[seat, VOTER]), voters[seat, TOTAL]
                offer(best, suspect, source, total, voters[seat, SHIFT_X], voters[seat, SHIFT_Y])


@inner
def _write_keys(
    probes: np.ndarray, strides: Strides, buckets: int, owners: np.ndarray, keys: np.ndarray
) -> int:
    """The buckets in which each probe's source may be. Returns how many."""
    # Noise seldom carries a fix into the next small square, so no other is tried for it.
    count, reach_m = 0, 0.0 if strides.in_place else strides.shift_m
    for probe, pattern in enumerate(probes):
        shape = _shape(pattern, strides)
        for column in _districts(pattern[EAST], reach_m, strides.district_m):
            for row in _districts(pattern[NORTH], reach_m, strides.district_m):
                owners[count], keys[count] = probe, _bucket(shape, column, row, buckets)
                count += 1
    return count


@inner
def _smallest_first(sizes: np.ndarray, budget: int, order: np.ndarray) -> int:
    """Write the smallest buckets in order of size, until they use up the budget. How many."""
    count = total = 0
    for bucket, size in enumerate(sizes):
        if not size or (total >= budget and size >= sizes[order[count - 1]]):
            continue
        place = count
        while place and sizes[order[place - 1]] > size:
            order[place], place = order[place - 1], place - 1
        order[place], count, total = bucket, count + 1, total + size
        while total - sizes[order[count - 1]] >= budget:
            count, total = count - 1, total - sizes[order[count - 1]]
    return count


@inner
def _apart(mine: int, theirs: int) -> np.int64:
    return np.int64(np.int16(mine - theirs))


@inner
def _square_m2(mine: np.ndarray, one: int, theirs: np.ndarray, other: int) -> np.int64:
    """Between two pairs of numbers, east and north."""
    return _apart(mine[one], theirs[other]) ** 2 + _apart(mine[one + 1], theirs[other + 1]) ** 2


@inner
def _last_misfit_m2(mine: np.ndarray, theirs: np.ndarray, in_place: bool) -> np.int64:
    """Of the stride that is not hashed."""
    if in_place:
        return min(_square_m2(mine, 2, theirs, 2), _square_m2(mine, 2, theirs, 4))
    return _square_m2(mine, 4, theirs, 4)


@inner
def _misfit_m2(mine: np.ndarray, theirs: np.ndarray, in_place: bool) -> np.int64:
    hashed = EAST if in_place else 2
    hashed_m2 = _square_m2(mine, 0, theirs, 0) + _square_m2(mine, hashed, theirs, hashed)
    return hashed_m2 + _last_misfit_m2(mine, theirs, in_place)


@inner
def _fitting(
    mine: np.ndarray,
    rows: np.ndarray,
    start: int,
    size: int,
    taken: int,
    strides: Strides,
    near: np.ndarray,
) -> np.int64:
    """Of so many patterns of a bucket, write those that fit this one. Returns how many."""
    most_m2, furthest_m2, in_place = (
        int(strides.misfit_m**2),
        int(strides.shift_m**2),
        strides.in_place,
    )
    likely = count = np.int64(0)
    for number in range(taken):  # One stride turns most away.
        at = start + sampled(number, taken, size)
        fits = _last_misfit_m2(mine, rows[np.uint64(at)], in_place) <= most_m2
        near[np.uint64(likely)] = at
        likely += fits
    for at in near[:likely]:
        theirs = rows[np.uint64(at)]
        is_near = _square_m2(mine, EAST, theirs, EAST) <= furthest_m2
        near[np.uint64(count)] = at
        count += is_near & (_misfit_m2(mine, theirs, in_place) <= most_m2)
    return count


@inner
def _vote(
    mine: np.ndarray,
    postings: Postings,
    near: np.ndarray,
    strides: Strides,
    rarity: float,
    voters: np.ndarray,
    seats: np.ndarray,
    seated: int,
) -> int:
    for at in near:
        source, theirs = postings.trips[at], postings.rows[at]
        if seats[source] >= seated or voters[seats[source], VOTER] != source:
            seats[source], voters[seated, VOTER] = seated, source
            voters[seated, TOTAL], voters[seated, STRONGEST] = 0, -math.inf
            seated += 1
        voter, misfit_m2 = voters[seats[source]], _misfit_m2(mine, theirs, strides.in_place)
        east, north = _apart(mine[EAST], theirs[EAST]), _apart(mine[NORTH], theirs[NORTH])
        # The closer the pattern and the fewer trips that share it, the more its vote counts.
        vote = 1.5 * math.log(strides.misfit_m**2 / (misfit_m2 + 4)) + rarity
        voter[TOTAL] += max(0.0, vote)
        if vote > voter[STRONGEST]:
            voter[STRONGEST], voter[SHIFT_X], voter[SHIFT_Y] = vote, east, north
    return seated
