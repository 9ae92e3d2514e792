"""Finds trips in different files whose traces are equal but for rounding."""

from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from retrace.arrays import ragged
from retrace.engine.batches import Batches, partitions_for
from retrace.trips.keys import hash_text
from retrace.trips.rows import filtered

# Exports round degrees to as few as three decimals, or hold them in single precision.
ROUNDING_STEPS_DEG = (1e-4, 1e-3)
FINEST_STEP_DEG = 2e-5
BAND_DEG = 5 * max(ROUNDING_STEPS_DEG)
NEIGHBOURS = 4
MOST_SIFTING = 500_000
"""With up to this many other trips, a long history is first sifted by its trips' ends."""
SIEVE_CELLS = 67_108_859  # A prime.
ENDS = ["lon_first", "lon_last", "lat_first", "lat_last"]
OUTLINE = [f"{axis}_{part}" for axis in ("lon", "lat") for part in ("first", "last", "min", "max")]


def same_traces(trips: Batches, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of trips whose trace another file has too, and a number for each such trace.

    The trips must have fixes, and a `side` column that tells the files apart. It is 0 for stored
    trips, which are not compared with each other.
    """
    others = trips.map(lambda some: filtered(some, some["side"].to_numpy() != 0))
    if others.count() <= min(count / 2, MOST_SIFTING):
        trips = trips.map(partial(_sifted, *_cells_around_ends(others.map(_outlines).collect())))
    links = trips.map(_outlines).by_key(partitions_for(count), _link_equal_outlines).collect()
    rows, ends = np.unique([column.to_numpy() for column in links.columns], return_inverse=True)
    return rows, components(len(rows), *ends.reshape(2, -1))


def components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each of `count` items, a number that it shares with those that pairs link it to."""
    graph = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def _outlines(trips: pa.Table) -> pa.Table:
    """Each trace's two ends and bounding box, under a `key` that equal outlines share."""
    parts = []
    for axis in ("lon", "lat"):
        offsets, degrees = ragged.from_arrow(trips[axis])
        parts += [degrees[offsets[:-1]], degrees[offsets[1:] - 1]]
        parts += [edge.reduceat(degrees, offsets[:-1]) for edge in (np.minimum, np.maximum)]
    if (is_bare := np.diff(offsets) == 2).any():
        # Many rides share two ends, so such a trace is equal to another only under the same id.
        ids = hash_text(trips["trip_id"], np.zeros(len(trips), np.uint64))
        parts[0] = parts[0] + is_bare * (ids % 2**20)
    columns = dict(zip(OUTLINE, parts, strict=True))
    step_deg = np.full(len(trips), FINEST_STEP_DEG)
    for step in ROUNDING_STEPS_DEG:
        step_deg[np.all([_is_multiple(part, step) for part in parts], axis=0)] = step
    table = pa.table(columns | {"step_deg": step_deg} | {n: trips[n] for n in ("row", "side")})
    # An outline that rounding may have moved over the edge of a band is listed in both bands.
    position = columns["lon_first"] + columns["lat_last"]
    low, high = (np.floor((position + side * step_deg) / BAND_DEG).astype(int) for side in (-2, 2))
    in_two = low != high
    return pa.concat_tables(
        [
            table.append_column("key", pa.array(low)),
            table.filter(in_two).append_column("key", pa.array(high[in_two])),
        ]
    )


def _cells_around_ends(outlines: pa.Table) -> tuple[float, np.ndarray]:
    """The coarsest rounding, and a bit for each cell in which an equal trace's ends may lie."""
    step_deg = max(outlines["step_deg"].to_numpy(), default=FINEST_STEP_DEG)
    ends, marked = [outlines[name].to_numpy() for name in ENDS], np.zeros(SIEVE_CELLS, bool)
    for sides in product((-step_deg, step_deg), repeat=len(ENDS)):
        marked[_cells([it + side for it, side in zip(ends, sides, strict=True)], step_deg)] = True
    return step_deg, np.packbits(marked)


def _sifted(step_deg: float, marked: np.ndarray, trips: pa.Table) -> pa.Table:
    """Leaves out the stored trips whose ends are plainly not those of any other."""
    ends = []
    for axis in ("lon", "lat"):
        offsets, degrees = ragged.from_arrow(trips[axis])
        ends += [degrees[offsets[:-1]], degrees[offsets[1:] - 1]]
    cells, is_bare = _cells(ends, step_deg), np.diff(offsets) == 2
    is_rounded = np.all([_is_multiple(it, min(ROUNDING_STEPS_DEG)) for it in ends], axis=0)
    is_near = marked[cells >> 3] >> (7 - (cells & 7)) & 1 == 1
    return trips.filter(is_near | is_rounded | is_bare | (trips["side"].to_numpy() != 0))


def _cells(ends: list[np.ndarray], step_deg: float) -> np.ndarray:
    """A hash of where both ends lie, on a grid of twice the rounding."""
    cells = np.zeros(len(ends[0]), np.int64)
    for degrees in ends:
        cells = (
            cells * 1_000_003 + np.floor(degrees / (2 * step_deg)).astype(np.int64)
        ) % SIEVE_CELLS
    return cells


def _is_multiple(degrees: np.ndarray, step: float) -> np.ndarray:
    return abs(degrees / step - np.round(degrees / step)) < 1e-4


def _link_equal_outlines(outlines: pa.Table) -> pa.Table:
    """Pairs of rows that join each group of equal outlines, if it reaches into several files."""
    rows, sides, step_deg = (outlines[n].to_numpy() for n in ("row", "side", "step_deg"))
    if not len(rows):
        return pa.table({"row": rows, "other": rows})
    points = np.column_stack([outlines[name].to_numpy() for name in OUTLINE])
    # Identical outlines are one point, or a depot's thousands would be each other's neighbours.
    packed = pa.Array.from_buffers(
        pa.binary(points[0].nbytes), len(points), [None, pa.py_buffer(points)]
    )
    point = packed.dictionary_encode().indices.to_numpy()
    example = np.empty(point.max() + 1, int)
    example[point] = np.arange(len(point))
    # Every link that matters has an end outside the largest file.
    largest = pc.mode(outlines["side"])[0]["mode"].as_py()
    asked = np.unique(point[sides != largest])
    tree = KDTree(points[example], balanced_tree=False, compact_nodes=False)
    apart_deg, found = tree.query(
        points[example[asked]], NEIGHBOURS, p=np.inf, distance_upper_bound=step_deg.max()
    )
    at = np.nonzero(np.isfinite(apart_deg))
    first, second = asked[at[0]], found[at]
    equal = apart_deg[at] <= np.maximum(step_deg[example[first]], step_deg[example[second]])
    group = components(len(example), first[equal], second[equal])[point]
    member = np.empty(group.max() + 1, int)
    member[group] = np.arange(len(group))
    shared = np.isin(group, group[sides != sides[member[group]]])
    return pa.table({"row": rows[shared], "other": rows[member[group[shared]]]})
