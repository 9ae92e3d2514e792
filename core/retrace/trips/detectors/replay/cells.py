"""An index of the map cells that each trip's path crosses or comes near."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from retrace.arrays.jit import compiled, inner
from retrace.trips.detectors.replay.postings import Entries, Postings, build_postings
from retrace.trips.tracks import Tracks, X, Y, apart_m

CELL_M = 128.0
MARGIN_M = 45.0  # For GPS noise and a small shift. It is less than half a cell.
SIDE_BITS = 9
SIDE = 2**SIDE_BITS  # The grid wraps round. Places 66 km apart share a cell, which costs only time.
# A trip's filter has the most of these bits that let all filters fit in so many bytes.
FILTER_BITS, FILTERS_BYTES = (2048, 1024, 512), 2**29


class CellIndex(NamedTuple):
    postings: Postings
    filters: np.ndarray
    """A Bloom filter of each trip's cells: a row for each bit, with eight trips to a byte."""
    tracks: Tracks


def index_cells(tracks: Tracks, sources: np.ndarray, threads: int) -> CellIndex:
    """Tracks are in order of time, and `sources` ascend."""
    width = len(tracks.offsets) // 8 + 1
    bits = next((bits for bits in FILTER_BITS if bits * width <= FILTERS_BYTES), FILTER_BITS[-1])
    filters = np.zeros((bits, width), np.uint8)
    # No two threads may write to one byte.
    firsts = np.searchsorted(sources, [chunk[0] // 8 * 8 for chunk in tracks.chunks(sources)])
    chunks = np.split(sources, np.unique(firsts)[1:])
    entries_of, add = partial(_cells_of, tracks), partial(_add_to_filters, filters)
    postings = build_postings(entries_of, chunks, SIDE * SIDE, threads, add)
    return CellIndex(postings, filters, tracks)


@inner
def cell_at(x: float, y: float) -> int:
    return _cell(math.floor(x / CELL_M), math.floor(y / CELL_M))


@inner
def keep_near(filters: np.ndarray, cell: int, trips: np.ndarray, kept: np.ndarray) -> np.int64:
    """Write the trips that come near this cell, and a few that do not. Returns how many."""
    bits, count = filters[_bit(cell, len(filters))], np.uint64(0)
    for trip in trips:
        is_near = bits[np.uint32(trip >> 3)] >> (trip & 7) & 1
        kept[count] = trip
        count += np.uint64(is_near)
    return np.int64(count)


@inner
def _cell(column: int, row: int) -> int:
    return (row & SIDE - 1) * SIDE + (column & SIDE - 1)


@inner
def _bit(cell: int, bits: int) -> np.uint64:
    """Cells that share a bit are kilometres apart."""
    return np.uint64(((cell & SIDE - 1) + (cell >> SIDE_BITS) * 476) & bits - 1)


@inner
def _cells_between(one_m: float, other_m: float) -> range:
    """The rows or columns that come within the margin of this interval."""
    low, high = min(one_m, other_m) - MARGIN_M, max(one_m, other_m) + MARGIN_M
    return range(math.floor(low / CELL_M), math.floor(high / CELL_M) + 1)


@compiled
def _add_to_filters(filters: np.ndarray, cells: np.ndarray, trips: np.ndarray) -> None:
    for entry, trip in enumerate(trips):
        filters[_bit(cells[entry], len(filters)), np.uint32(trip >> 3)] |= 1 << (trip & 7)


@compiled
def _cells_of(tracks: Tracks, sources: np.ndarray) -> Entries:
    """Each source's cells, once each."""
    offsets, fixes = tracks
    most = 1.0
    for source in sources:
        for fix in range(offsets[source] + 1, offsets[source + 1]):
            most += 4 * apart_m(fixes, fix - 1, fix) / CELL_M + 10
    cells, trips = np.empty((2, int(most)), np.int32)
    marks, count = np.full(SIDE * SIDE, -1, np.int32), 0
    for source in sources:
        first, last, end = count, offsets[source], offsets[source + 1]
        for fix in range(last + 1, end):
            if fix == end - 1 or apart_m(fixes, last, fix) >= MARGIN_M / 2:
                count, last = _walk(fixes, last, fix, source, marks, cells, count), fix
        trips[first:count] = source
    return cells[:count], trips[:count], np.empty((count, 0), np.int16)


@inner
def _walk(
    fixes: np.ndarray,
    one: int,
    other: int,
    source: int,
    marks: np.ndarray,
    cells: np.ndarray,
    count: int,
) -> int:
    """Append the cells along one step that the source has not marked yet. Returns the new count."""
    x, y = fixes[one, X], fixes[one, Y]
    east, north = fixes[other, X] - x, fixes[other, Y] - y
    per_metre = 1 / north if north else 1e9
    for row in _cells_between(y, y + north):
        enters = min(1.0, max(0.0, (row * CELL_M - MARGIN_M - y) * per_metre))
        leaves = min(1.0, max(0.0, ((row + 1) * CELL_M + MARGIN_M - y) * per_metre))
        for column in _cells_between(x + enters * east, x + leaves * east):
            cell = np.uint64(_cell(column, row))
            cells[np.uint64(count)] = cell
            count += marks[cell] != source
            marks[cell] = source
    return count
