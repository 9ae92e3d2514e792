"""Logistic regression, fitted by Spark ML and kept as plain numbers.

Each number enters as a few straight pieces between its quantiles. That lets its effect bend, and
keeps a wild value from counting for more than the largest ordinary one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from scipy import sparse

from retrace.arrays.ragged import Ragged
from retrace.engine.batches import Batches
from retrace.engine.frames import check_spark_ml
from retrace.engine.session import Engine
from retrace.learn.examples import Examples

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

QUANTILES = (0.01, 0.5, 0.9, 0.99)
POSITIVES_QUANTILES = (0.1, 0.5, 0.9)
RARE_ROWS_TO_BEND = 30
ITERATIONS = 40
CELLS_A_TASK = 2_000_000


@dataclass(frozen=True)
class LinearRecipe:
    regularisation: float
    elastic_net: float

    def __str__(self) -> str:
        return (
            f"Logistic regression (regularisation {self.regularisation:g}, "
            f"elastic net {self.elastic_net:g})"
        )


@dataclass(frozen=True)
class Linear:
    """A slot adds its `heights` at its `knots`, with straight lines between; 0 is typical."""

    intercept: float
    knots: list[list[float]]
    heights: list[list[float]]
    if_missing: list[float]

    def margins(self, matrix: np.ndarray) -> np.ndarray:
        return sum(self._effects(matrix), np.full(len(matrix), self.intercept))

    def contributions(self, matrix: np.ndarray) -> np.ndarray:
        return np.column_stack(list(self._effects(matrix)))

    def _effects(self, matrix: np.ndarray) -> Iterator[np.ndarray]:
        for slot, values in enumerate(np.ascontiguousarray(matrix.T)):
            effect = np.interp(values, self.knots[slot], self.heights[slot])
            yield np.where(np.isnan(values), self.if_missing[slot], effect)


@dataclass(frozen=True)
class Regression:
    """Examples that wait on Spark for any number of fits."""

    knots: list[np.ndarray]
    frame: "DataFrame"
    varies: np.ndarray
    """Which of the terms Spark was given."""
    usual: np.ndarray
    """What was taken off each term first."""
    means: np.ndarray

    def fit(self, recipe: LinearRecipe) -> Linear:
        from pyspark.ml.classification import LogisticRegression

        fitted = LogisticRegression(
            regParam=recipe.regularisation,
            elasticNetParam=recipe.elastic_net,
            weightCol="weight",
            maxIter=ITERATIONS,
            tol=1e-4,
        ).fit(self.frame)
        slopes = np.zeros(len(self.varies))
        slopes[self.varies] = fitted.coefficients.toArray()
        ends = np.cumsum([len(knots) for knots in self.knots])[:-1]
        heights, if_missing = [], []
        for own, means in zip(np.split(slopes, ends), np.split(self.means, ends), strict=True):
            typical = own @ means
            heights.append((np.append(0, own[1:].cumsum()) - typical).tolist())
            if_missing.append(float(own[0] - typical) if means[0] else 0.0)
        intercept = fitted.intercept + slopes @ (self.means - self.usual)
        return Linear(float(intercept), [k.tolist() for k in self.knots], heights, if_missing)


@contextmanager
def regression(examples: Examples, engine: Engine) -> Iterator[Regression]:
    check_spark_ml(engine.spark)
    bends = np.bincount(examples.labels).min() >= RARE_ROWS_TO_BEND
    slots = np.ascontiguousarray(examples.matrix.T)
    knots = [_knots(values, examples, bends) for values in slots]
    terms = np.array([term for pair in zip(slots, knots, strict=True) for term in _terms(*pair)])
    varies = terms.min(axis=1) < terms.max(axis=1)
    varies[0] = True  # Spark refuses an empty vector.
    # Most cells are 0 or 1. Taking off the commoner leaves few, and moves only the intercept.
    usual = ((terms == 1).sum(axis=1) > (terms == 0).sum(axis=1)).astype(np.float32)
    cells = sparse.csr_array((terms[varies] - usual[varies, None]).T)
    frame = _on_spark(cells, examples, engine).cache()
    means = terms @ (examples.weights / examples.weights.sum()).astype(np.float32)
    try:
        yield Regression(knots, frame, varies, usual, means)
    finally:
        frame.unpersist()


def _on_spark(cells: sparse.csr_array, examples: Examples, engine: Engine) -> "DataFrame":
    from pyspark.ml.linalg import VectorUDT
    from pyspark.sql.pandas.types import to_arrow_schema
    from pyspark.sql.types import StructType

    count, width = cells.shape
    vectors = {
        "type": np.zeros(count, np.int8),  # How Spark marks a sparse one.
        "size": np.full(count, width, np.int32),
        "indices": Ragged(cells.indptr, cells.indices).to_arrow(),
        "values": Ragged(cells.indptr, cells.data).to_arrow(),
    }
    columns = [examples.labels, examples.weights, pa.table(vectors).to_struct_array()]
    schema = (
        StructType().add("label", "double").add("weight", "double").add("features", VectorUDT())
    )
    table = pa.table(columns, schema.names).cast(to_arrow_schema(schema))
    # Rows from this process travel inside every task that descends from them, cached or not, and
    # so would be sent again at each step of each fit. A shuffle ends that descent.
    return (
        Batches.of(table).on_spark(engine).rows(schema).repartition(cells.nnz // CELLS_A_TASK + 1)
    )


def _knots(values: np.ndarray, examples: Examples, bends: bool) -> np.ndarray:
    known = ~np.isnan(values)
    if not known.any():
        return np.zeros(1)
    values, weights = values[known], examples.weights[known]
    knots = np.quantile(
        values, QUANTILES if bends else (0.01, 0.99), weights=weights, method="inverted_cdf"
    )
    # Rare positives may all lie beyond the last of those.
    if len(positives := values[examples.labels[known]]) and bends:
        knots = np.append(knots, np.quantile(positives, POSITIVES_QUANTILES, method="lower"))
    return np.unique(knots if np.ptp(knots) else [values.min(), values.max()])


def _terms(values: np.ndarray, knots: np.ndarray) -> Iterator[np.ndarray]:
    """Whether the value is missing, then how far it has come along each piece."""
    yield np.isnan(values).astype(np.float32)
    for low, high in pairwise(knots):
        yield np.fmin(np.fmax((values - low) / (high - low), 0), 1)
