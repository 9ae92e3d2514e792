"""Shortlists the earlier trips whose path a suspect's fixes lie on, whatever its clock says.

A suspect reads the list of its least travelled cell. Three tests follow, each costlier than the
last and for fewer trips: whether a trip comes near other cells of the suspect, a glance at four
of its waypoints, and the prefilter's score. Each test has a budget.
"""

import numpy as np

from retrace.arrays.jit import compiled, inner, prefetch
from retrace.trips.detectors.replay.cells import CellIndex, cell_at, keep_near
from retrace.trips.detectors.replay.postings import find_earlier, sampled
from retrace.trips.detectors.replay.prefilter import (
    GLANCE_POINTS,
    OUTLINE_POINTS,
    OUTLINE_SIZE,
    glance,
    prefilter_score,
    write_outline,
)
from retrace.trips.detectors.replay.suspects import Budget, Suspects
from retrace.trips.tracks import MAX_WAYPOINTS, Shortlist, Tracks, X, Y, offer

# A suspect is looked up whole, and in parts in case only a part is copied or a fix is wild.
WINDOWS = ((0.0, 1.0), (0.1, 0.9), (0.0, 0.6), (0.4, 1.0), (0.0, 0.3), (0.35, 0.65), (0.7, 1.0))
MIN_WINDOW_STEPS = 5
BUSY_PATHS = 300  # A part is not looked up if even its quietest cell is busier than this.
# Where in a window the cells are that a source must come near. Its ends turn most trips away.
CHECKS = (1.0, 0.0, 0.5, 0.25, 0.75, 0.125, 0.875)
SIFTED = Budget(2_000, 15_000, 400_000)
GLANCED = Budget(50, 500, 40_000)
SCORED = Budget(3, 16, 2_000)
USUAL_WAYPOINTS = 14
PLACES = 3


def search_corridors(index: CellIndex, suspects: Suspects, hints: np.ndarray) -> Shortlist:
    """`hints` are sources that are scored in any case: a row for each suspect, filled with -1."""
    best = Shortlist.empty(len(suspects.ranks), PLACES)
    met = np.zeros(index.postings.trip_count, np.int32)
    # A glance tells less about a longer trace, and a score costs less beside weighing it.
    length = (np.diff(suspects.points.offsets) / USUAL_WAYPOINTS).clip(1)
    budgets = [SIFTED.of(suspects), GLANCED.of(suspects) / length, SCORED.of(suspects) * length]
    _search(
        index,
        suspects.points,
        suspects.ranks,
        hints,
        np.column_stack(budgets).astype(np.int64),
        met,
        best,
    )
    return best


@compiled
def _search(
    index: CellIndex,
    points: Tracks,
    ranks: np.ndarray,
    hints: np.ndarray,
    budgets: np.ndarray,
    met: np.ndarray,
    best: Shortlist,
) -> None:
    """`met` holds, for each source, 1 more than the last suspect whose route it was on."""
    cells, starts, sizes = np.empty((3, MAX_WAYPOINTS), np.int64)
    outline, most = np.empty(OUTLINE_SIZE, np.float32), budgets.max() + hints.shape[1]
    passing, chosen, misfits = np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most)
    for suspect, rank in enumerate(ranks):
        mine = points.fixes[points.offsets[suspect] : points.offsets[suspect + 1]]
        for at, point in enumerate(mine):
            cells[at] = cell_at(point[X], point[Y])
        find_earlier(index.postings, cells[: len(mine)], rank, starts, sizes)
        (may_sift, may_glance, may_score), count, rivals = budgets[suspect], 0, 0.0
        for window, (begin, end) in enumerate(WINDOWS):
            first, last = round(begin * (len(mine) - 1)), round(end * (len(mine) - 1))
            at = _quietest(sizes, first, last)
            if window and (last - first < MIN_WINDOW_STEPS or sizes[at] > BUSY_PATHS):
                continue
            listed = index.postings.trips[starts[at] : starts[at] + sizes[at]]
            wanted, sifted = cells[first : last + 1], min(may_sift, len(listed))
            if sifted > 4 * may_glance:  # A trial tells how many are needed to fill the next test.
                tried = _sample(listed, may_glance, passing)
                passed = _sift(passing[:tried], wanted, cells[at], index.filters)
                sifted = min(sifted, 2 * may_glance * (tried + 1) // (passed + 1))
            _sample(listed, sifted, passing)
            passed = _sift(passing[:sifted], wanted, cells[at], index.filters)
            glanced = _sample(passing[:passed], may_glance, passing)
            write_outline(mine[first : last + 1], GLANCE_POINTS, outline)
            found = _glance(
                index.tracks,
                passing[:glanced],
                outline,
                suspect + 1,
                met,
                chosen[count:],
                misfits[count:],
            )
            if window:
                rivals += found
            else:  # What a sample finds tells how many there are in all.
                rivals = (found + 0.5) * (len(listed) + 1) / (sifted + 1) * (passed + 1) / (
                    glanced + 1
                ) - 0.5
            count, may_sift, may_glance = count + found, may_sift - sifted, may_glance - glanced
        best.rivals[suspect] = round(rivals)
        count = _keep_closest(chosen[:count], misfits[:count], may_score)
        for hint in hints[suspect]:
            if hint >= 0 and not _holds(chosen[:count], hint):
                chosen[count], count = hint, count + 1
        _score(index.tracks, chosen[:count], suspect, mine, outline, best)


@inner
def _quietest(sizes: np.ndarray, first: int, last: int) -> int:
    quietest = first
    for at in range(first, last + 1):
        if sizes[at] < sizes[quietest]:
            quietest = at
    return quietest


@inner
def _sample(sources: np.ndarray, budget: int, taken: np.ndarray) -> int:
    count = min(budget, len(sources))
    for number in range(count):
        taken[np.uint64(number)] = sources[np.uint64(sampled(number, count, len(sources)))]
    return count


@inner
def _sift(sources: np.ndarray, cells: np.ndarray, listed_under: int, filters: np.ndarray) -> int:
    """Keep the sources that come near these cells. Returns how many."""
    count, before = len(sources), listed_under
    for share in CHECKS:
        cell = cells[round(share * (len(cells) - 1))]
        if cell not in (listed_under, before):
            count, before = int(keep_near(filters, cell, sources[:count], sources)), cell
    return count


@inner
def _bounds(tracks: Tracks, sources: np.ndarray, position: int) -> tuple[int, int]:
    """Where one source's fixes begin and end. The next few sources' are fetched meanwhile."""
    offsets, fixes = tracks
    prefetch(offsets[sources[min(position + 6, len(sources) - 1)] :])
    prefetch(fixes[offsets[sources[min(position + 3, len(sources) - 1)]] :])
    return offsets[sources[position]], offsets[sources[position] + 1]


@inner
def _glance(
    tracks: Tracks,
    sources: np.ndarray,
    outline: np.ndarray,
    mark: int,
    met: np.ndarray,
    chosen: np.ndarray,
    misfits: np.ndarray,
) -> int:
    """Write the sources that are on the outline's route, unless met before. Returns how many."""
    count = 0
    for position, source in enumerate(sources):
        first, end = _bounds(tracks, sources, position)
        misfit = glance(outline, tracks.fixes[first:end])
        if misfit < np.inf and met[source] != mark:
            chosen[count], misfits[count], met[source] = source, misfit, mark
            count += 1
    return count


@inner
def _keep_closest(sources: np.ndarray, misfits: np.ndarray, wanted: int) -> int:
    """Keep so many of the least misfit, in their order. A bisection finds the limit."""
    if len(sources) <= wanted:
        return len(sources)
    low, high = 1.0, 1e24
    for _ in range(10):
        middle, below = (low * high) ** 0.5, 0
        for misfit in misfits:
            below += misfit <= middle
        low, high = (middle, high) if below < wanted else (low, middle)
    spare, count = wanted, 0
    for misfit in misfits:
        spare -= misfit <= low
    for at, misfit in enumerate(misfits):
        if misfit <= low or (misfit <= high and spare > 0):
            sources[count], count, spare = sources[at], count + 1, spare - (misfit > low)
    return count


@inner
def _holds(sources: np.ndarray, wanted: int) -> bool:
    found = False
    for source in sources:
        found |= source == wanted
    return found


@inner
def _score(
    tracks: Tracks,
    sources: np.ndarray,
    suspect: int,
    points: np.ndarray,
    outline: np.ndarray,
    best: Shortlist,
) -> None:
    write_outline(points, OUTLINE_POINTS, outline)
    for position, source in enumerate(sources):
        # Once the places are certain only an earlier trip can take one, so a depot costs little.
        if best.scores[suspect, -1] < np.inf or source < best.sources[suspect, -1]:
            first, end = _bounds(tracks, sources, position)
            score = prefilter_score(outline, tracks.fixes[first:end])
            if score > 0:
                offer(best, suspect, source, score, 0.0, 0.0)
