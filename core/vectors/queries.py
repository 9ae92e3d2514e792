"""The join, the neighbour search and the hashes, for vectors."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.engine.jobs import Progress, wait_for_spark
from core.engine.parcels import Parcels
from core.engine.session import Engine
from core.errors import RetraceError
from core.lsh.banding import Banding
from core.lsh.estimate import expected_pairs, sample_rows
from core.lsh.family import Family
from core.lsh.index import Index, Search
from core.lsh.join import JoinSettings, join
from core.lsh.vectors import Cosine, Euclidean, Hamming
from core.ragged import Ragged
from core.vectors.table import VectorTable

# Buckets four times as wide as the threshold keep four in five of the pairs at it together.
WIDTH_PER_DISTANCE = 4
SAMPLE_ROWS = 3_000
SAMPLE_QUERIES = 16
INDEX_RECALL = 0.95


def family_for(metric: str, dimensions: int, distance: float) -> Family:
    """`distance` is that of the pairs to find."""
    if metric == "euclidean":
        return Euclidean(dimensions, WIDTH_PER_DISTANCE * distance if distance > 0 else 1e-3)
    return Cosine(dimensions) if metric == "cosine" else Hamming(dimensions)


def as_rows(vectors: np.ndarray) -> pa.Table:
    return pa.table(
        {"row": np.arange(len(vectors)), "vector": Ragged.of_matrix(vectors).to_arrow()}
    )


def typical_distance(vectors: np.ndarray, metric: str, rank: int) -> float:
    """The median distance from a vector to its `rank`th nearest."""
    family, everyone = (
        family_for(metric, vectors.shape[1], 1),
        np.arange(len(vectors), dtype=np.int32),
    )
    items, rank = family.items(as_rows(vectors)), min(rank, len(vectors) - 1)
    asked = np.random.default_rng(0).permutation(everyone)[:SAMPLE_QUERIES]
    distances = (
        family.measure(items, np.full_like(everyone, row), items, everyone) for row in asked
    )
    return float(np.median([np.partition(row, rank)[rank] for row in distances]))


def find_pairs(
    table: VectorTable,
    against: VectorTable | None,
    settings: JoinSettings,
    engine: Engine,
    progress: Progress,
) -> pa.Table:
    rows, ids = as_rows(table.vectors), table.ids
    if against:
        if len(against.columns) > 1 and sorted(against.columns) == sorted(table.columns):
            order = [against.columns.index(name) for name in table.columns]
            against = replace(against, vectors=against.vectors[:, order])
        if (theirs := against.vectors.shape[1]) != (mine := table.vectors.shape[1]):
            raise RetraceError(f"One file's vectors have {mine} numbers and the other's {theirs}.")
        rows, ids = (
            as_rows(np.vstack([table.vectors, against.vectors])),
            pa.chunked_array(ids.chunks + against.ids.chunks),
        )
        rows = rows.append_column("against", pc.greater_equal(rows["row"], len(table.ids)))
    expected = expected_pairs(sample_rows(rows, SAMPLE_ROWS), len(rows), settings)
    settings.check_size(expected, "Lower the threshold")
    wait_for_spark(engine, progress, 0.2)
    progress(0.4, f"Comparing {len(rows):,} vectors; a sample suggests about {expected:,} pairs")
    a, b, distance = join(Parcels.of(engine, rows), settings).columns
    return pa.table({"id_a": ids.take(a), "id_b": ids.take(b), "distance": distance})


def build_index(vectors: np.ndarray, metric: str, top: int) -> Index:
    typical = typical_distance(vectors, metric, top)
    family = family_for(metric, vectors.shape[1], typical)
    banding = Banding.for_recall(max(0.5, family.agreement(typical)), INDEX_RECALL)
    return Index.build(as_rows(vectors), family, banding, typical)


def find_nearest(table: VectorTable, metric: str, wanted: list[str], search: Search) -> pa.Table:
    """For the vectors with these ids, or for all if none is named."""
    ids = table.ids.to_numpy()
    if missing := sorted(set(wanted) - set(ids)):
        raise RetraceError(f"There is no usable vector with the id {missing[0]}.")
    asked = np.flatnonzero(np.isin(ids, wanted)) if wanted else np.arange(len(ids))
    index = build_index(table.vectors, metric, search.top)
    items = index.family.items(index.rows)
    found = [index.nearest(items[row : row + 1], search, row) for row in asked.tolist()]
    rows, distances = (np.concatenate(parts) for parts in zip(*found, strict=True))
    askers = np.repeat(asked, [len(neighbours.rows) for neighbours in found])
    return pa.table(
        {"id_a": table.ids.take(askers), "id_b": table.ids.take(rows), "distance": distances}
    )
