"""Concepts: their quality, and the solver beside scikit-learn, PROPACK and Spark's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.mllib.linalg import SparseVector
from pyspark.mllib.linalg.distributed import RowMatrix
from pyspark.sql import SparkSession
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.utils.extmath import randomized_svd

from benchmarks.common import heading, row, timed
from benchmarks.plain_spark import on_plain_spark
from benchmarks.texts import Where, a_place, described, mixed, real_corpus
from retrace.settings.text import ConceptSettings
from retrace.text.categories import Categories
from retrace.text.concepts import ConceptRun, find_concepts
from retrace.text.corpus import Corpus
from retrace.text.recipe import Recipe
from retrace.text.svd import decompose
from retrace.text.weighting import Vocabulary
from tests.support.text import neighbour_precision

MOVED, SEEDS = 200, range(5)


def misfit_quality(run: ConceptRun) -> list[str]:
    """AUC and average precision of telling moved apps from the rest, as means over the seeds.

    The last is the average precision of the plain difference between two cosines.
    """
    figures = []
    for seed in SEEDS:
        lists = run.documents.rows["categories"].to_pylist()
        listed, moved = np.flatnonzero([bool(own) for own in lists]), np.zeros(len(lists), bool)
        for app, donor in np.random.default_rng(seed).choice(listed, (MOVED, 2), replace=False):
            moved[app] = not set(lists[app]) & set(lists[donor])
            lists[app] = lists[donor] if moved[app] else lists[app]
        judged, _, _, gap, score = Categories.of(pa.array(lists), run.vectors).judge()
        precisions = [average_precision_score(moved[judged], it) for it in (score, gap)]
        figures.append([roc_auc_score(moved[judged], score), *precisions])
    return [f"{figure:.3f}" for figure in np.mean(figures, axis=0)]


def fit(corpus: Corpus, recipe: Recipe, place: Where) -> ConceptRun:
    return find_concepts(described(corpus, recipe, place), ConceptSettings(), *place)


def quality(place: Where) -> None:
    misfits = "Misfit AUC", "Average precision", "By the gap alone"
    heading("Quality with 200 concepts", "Corpus", "Recipe", "Neighbour precision", *misfits)
    plain = replace(Recipe(), plain_weights=True)
    for name, other in {"iflytek": Recipe.classic(), "fdroid": plain}.items():
        corpus = real_corpus(name)
        for recipe in (Recipe(), other):
            run = fit(corpus, recipe, place)
            precision = neighbour_precision(corpus, run.documents, run.vectors)
            title = "Plain TF-IDF" if recipe.plain_weights else "Default"
            row(name, title, f"{precision:.3f}", *misfit_quality(run))


def spark_svd(spark: SparkSession, matrix: sparse.csr_array, rank: int) -> tuple[np.ndarray, float]:
    """Neither making the rows nor the left singular vectors is timed."""
    matrix.sort_indices()
    vectors = [
        SparseVector(matrix.shape[1], matrix.indices[first:last], matrix.data[first:last])
        for first, last in pairwise(matrix.indptr)
    ]
    rows = RowMatrix(spark.sparkContext.parallelize(vectors).cache())
    rows.computeSVD(2)
    return timed(lambda: rows.computeSVD(rank).s.toArray())


def solvers(matrix: sparse.csr_array) -> None:
    title = "SVD of {:,} x {:,}, with {:,} weights".format(*matrix.shape, matrix.nnz)
    heading(title, "Concepts", "Solver", "Seconds", "Largest error")
    gram = (matrix.astype(float) @ matrix.T).toarray()
    exact = np.sqrt(np.linalg.eigvalsh(gram)[::-1][:1000])
    decompose(matrix[:500], 10)
    contenders: dict[str, Callable[[int], np.ndarray]] = {
        "Retrace": lambda rank: decompose(matrix, rank).values,
        "scikit-learn": lambda rank: randomized_svd(matrix, rank, n_iter=5, random_state=0)[1],
        "PROPACK": lambda rank: svds(matrix, rank, solver="propack", rng=0)[1][::-1],
    }
    for rank in (200, 1000):
        results = {name: timed(partial(solve, rank)) for name, solve in contenders.items()}
        if rank == 200:
            results["Spark's computeSVD"] = on_plain_spark(spark_svd, matrix, rank)
        for solver, (values, seconds) in results.items():
            row(rank, solver, f"{seconds:.2f}", f"{np.abs(values / exact[:rank] - 1).max():.3%}")


def growth(corpus: Corpus, place: Where) -> None:
    heading("The whole job", "Descriptions", "Seconds", "Search, median ms", "Slowest ms")
    for size in (corpus, mixed(corpus, 10)):
        run, seconds = timed(partial(fit, size, Recipe(), place))
        phrases = pc.utf8_slice_codeunits(run.documents.rows["text"][:101], 0, 30).to_pylist()
        times = [timed(partial(run.search, text, 10))[1] * 1000 for text in phrases][1:]
        row(f"{len(size.rows):,}", f"{seconds:.1f}", f"{np.median(times):.1f}", f"{max(times):.1f}")


def main() -> None:
    corpus = real_corpus("iflytek")
    with a_place() as place:
        quality(place)
        growth(corpus, place)
        tokens = described(corpus, Recipe(), place).keep()[0].tokens
    solvers(Vocabulary.fit(tokens, plain=False)[1])


if __name__ == "__main__":
    main()
