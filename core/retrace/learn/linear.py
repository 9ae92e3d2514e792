"""Logistic regression with an elastic net, kept as plain numbers.

Each number enters as a few straight pieces between its quantiles. That lets its effect bend, and
keeps a wild value from counting for more than the largest ordinary one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import optimize, special

from retrace.learn.examples import Examples

QUANTILES = (0.01, 0.5, 0.9, 0.99)
POSITIVES_QUANTILES = (0.1, 0.5, 0.9)
RARE_ROWS_TO_BEND = 30
ITERATIONS, TOLERANCE = 100, 1e-6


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
    """Examples as standardised terms, ready for any number of fits."""

    knots: list[np.ndarray]
    varies: np.ndarray
    """Which of the terms are not constant."""
    means: np.ndarray
    spreads: np.ndarray
    terms: np.ndarray
    """A row for each term that varies, with a mean of 0 and a spread of 1."""
    labels: np.ndarray
    shares: np.ndarray
    """The examples' weights, which add up to 1."""

    @classmethod
    def of(cls, examples: Examples) -> "Regression":
        bends = np.bincount(examples.labels).min() >= RARE_ROWS_TO_BEND
        slots = np.ascontiguousarray(examples.matrix.T)
        knots = [_knots(values, examples, bends) for values in slots]
        pairs = zip(slots, knots, strict=True)
        terms = np.array([term for pair in pairs for term in _terms(*pair)], np.float32)
        shares = examples.weights / examples.weights.sum()
        means, varies = terms @ shares.astype(np.float32), np.ptp(terms, axis=1) > 0
        terms = terms[varies]
        terms -= means[varies, None]
        spreads = np.sqrt(np.square(terms) @ shares.astype(np.float32))
        terms /= spreads[:, None]
        return cls(knots, varies, means, spreads, terms, examples.labels, shares)

    def fit(self, recipe: LinearRecipe) -> Linear:
        intercept, coefficients = self._solve(recipe)
        slopes = np.zeros(len(self.varies))
        slopes[self.varies] = coefficients / self.spreads
        ends = np.cumsum([len(knots) for knots in self.knots])[:-1]
        heights, if_missing = [], []
        for own, means in zip(np.split(slopes, ends), np.split(self.means, ends), strict=True):
            typical = own @ means
            heights.append((np.append(0, own[1:].cumsum()) - typical).tolist())
            if_missing.append(float(own[0] - typical) if means[0] else 0.0)
        return Linear(intercept, [knots.tolist() for knots in self.knots], heights, if_missing)

    def _solve(self, recipe: LinearRecipe) -> tuple[float, np.ndarray]:
        """Minimises the mean log loss plus the penalty, as glmnet and Spark ML define them.

        A coefficient is the difference of two parts of 0 or more. The lasso's penalty is then their
        sum, which is smooth, so L-BFGS-B can solve it.
        """
        lasso = recipe.regularisation * recipe.elastic_net
        ridge, count = recipe.regularisation - lasso, len(self.terms)
        # The loss is measured against that of knowing nothing, however rare the positives are.
        rate = self.shares @ self.labels
        scale = special.entr([rate, 1 - rate]).sum()

        def coefficients_of(point: np.ndarray) -> np.ndarray:
            return point[1 : count + 1] - point[count + 1 :]

        def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = coefficients_of(point)
            margins = point[0] + coefficients.astype(np.float32) @ self.terms
            loss = self.shares @ (np.logaddexp(0, margins) - self.labels * margins)
            loss += lasso * point[1:].sum() + ridge / 2 * coefficients @ coefficients
            errors = self.shares * (special.expit(margins) - self.labels)
            pull = self.terms @ errors.astype(np.float32) + ridge * coefficients
            return loss / scale, np.concatenate(
                [[errors.sum()], lasso + pull, lasso - pull]
            ) / scale

        best = optimize.minimize(
            loss_and_gradient,
            np.append(special.logit(rate), np.zeros(2 * count)),
            method="L-BFGS-B",
            jac=True,
            bounds=optimize.Bounds(np.append(-np.inf, np.zeros(2 * count)), np.inf),
            options={"maxiter": ITERATIONS, "ftol": TOLERANCE},
        ).x
        return float(best[0]), coefficients_of(best)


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
