"""The 40 nearest of San Francisco's trips: the index, with and without probes, and a full scan."""

import time
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from benchmarks.common import heading, load, row
from retrace.arrays.ragged import Ragged
from retrace.lsh.banding import Banding
from retrace.lsh.index import Index
from retrace.lsh.jaccard import Jaccard
from retrace.lsh.join import without_empty
from retrace.settings.similarity import SearchSettings
from retrace.settings.trips import Grid
from retrace.trips.cells import cell_sets
from retrace.trips.nearest import BANDING, TYPICAL_SIMILARITY

QUERIES, TOP = 1_000, 40
Finder = Callable[[int], np.ndarray]


def full_scan(sets: Ragged) -> Finder:
    """One sparse matrix product, which is several times faster than `np.isin` and a sum."""
    codes = np.unique(sets.values, return_inverse=True)[1].astype(np.int32)
    matrix = csr_array((np.ones(len(codes), np.float32), codes, sets.offsets.astype(np.int32)))
    sizes = sets.sizes

    def similarities(position: int) -> np.ndarray:
        query = np.zeros(matrix.shape[1], np.float32)
        query[codes[sets.offsets[position] : sets.offsets[position + 1]]] = 1
        shared = matrix @ query
        shared[position] = 0
        similarity = shared / (sizes + sizes[position] - shared)
        return -np.partition(-similarity, TOP)[:TOP]

    return similarities


def run(find: Finder, asked: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Answers, and the milliseconds of each."""
    find(0)
    answers, moments = [], [time.perf_counter()]
    for position in asked:
        answers.append(find(int(position)))
        moments.append(time.perf_counter())
    return answers, 1000 * np.diff(moments)


def through(index: Index, search: SearchSettings) -> Finder:
    sets, rows = Jaccard().items(index.rows), index.rows["row"].to_numpy()

    def similarities(position: int, search: SearchSettings = search) -> np.ndarray:
        tokens = sets.row(position)
        return index.nearest(
            Ragged(np.array([0, len(tokens)]), tokens), search, rows[position]
        ).measures

    similarities(0, SearchSettings(exact=True))  # Loads the search that the others fall back on.
    return similarities


def recall(answers: list[np.ndarray], truths: list[np.ndarray]) -> float:
    """A neighbour as similar as the true last one counts."""
    truths = [truth[truth > 0] for truth in truths]
    pairs = zip(answers, truths, strict=True)
    return sum((ours >= truth.min(initial=2) - 1e-9).sum() for ours, truth in pairs) / sum(
        map(len, truths)
    )


def main() -> None:
    rows = without_empty(cell_sets(Grid(), load("san_francisco").usable), Jaccard())
    asked = np.random.default_rng(2027).choice(len(rows), QUERIES, replace=False)
    truths, scan_ms = run(full_scan(Jaccard().items(rows)), asked)

    def report(name: str, answers: list[np.ndarray], ms: np.ndarray) -> None:
        times = (f"{figure:.2f}" for figure in (ms.mean(), np.percentile(ms, 95)))
        row(name, f"{recall(answers, truths):.3f}", *times, f"{scan_ms.mean() / ms.mean():.0f}")

    heading("40 nearest trips", "Search", "Recall", "Mean ms", "95th percentile ms", "Times faster")
    report("Full scan", truths, scan_ms)
    for times, probes in ((1, SearchSettings().probes), (1, 0), (2, 0), (3, 0)):
        banding = Banding(times * BANDING.tables, BANDING.hashes_per_table)
        index = Index.build(rows, Jaccard(), banding, TYPICAL_SIMILARITY)
        report(
            f"{banding}, {probes} probes",
            *run(through(index, SearchSettings(exact=False, probes=probes)), asked),
        )
    report("Exact, by token lists", *run(through(index, SearchSettings(exact=True)), asked))


if __name__ == "__main__":
    main()
