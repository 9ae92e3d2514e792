"""Cuts the labelled rows into parts to train, validate and test on, and samples each."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from core.errors import RetraceError
from core.files.values import Spelling
from core.fraud import cells
from core.fraud.keys import hashes
from core.fraud.labels import FRAUD, HONEST, UNKNOWN
from core.fraud.payments import Payments
from core.fraud.roles import DATE
from core.fraud.settings import DAY_S, TrainSettings

PARTS = TRAIN, VALIDATION, TEST = range(3)
CUTS = (0.6, 0.8)
MOST_PER_CLASS = np.array([40_000, 40_000, 150_000])
"""For each part. A larger class is sampled, and each kept row weighs as much as it stands for."""
GOLDEN_RATIO = 0.6180339887498949


@dataclass(frozen=True)
class Split:
    order: np.ndarray
    """Each payment's time or, if there is no time, a hash of its id."""
    parts: np.ndarray
    """-1 for a payment that is only history."""
    weights: np.ndarray
    """0 for a payment that is not in the sample."""
    counts: np.ndarray
    """Payments by part and label."""

    def span(self, *parts: int) -> list[float]:
        order = self.order[np.isin(self.parts, parts)]
        return [float(order.min()), float(order.max())]


def split(payments: Payments, settings: TrainSettings) -> Split:
    roles, labels = payments.layout.roles, payments.table["label"].to_numpy()
    order = payments.table["time"].to_numpy()
    usable = labels != UNKNOWN
    if roles.time:
        first, last = _period(settings, payments)
        usable &= (order >= first) & (order < last)
    elif settings.train_from or settings.train_until:
        raise RetraceError("A training period needs a time. Choose the time's column (--time).")
    else:
        order = hashes(payments.table, ["id"]) / 2.0**64
    rows = np.flatnonzero(usable)
    found = np.bincount(labels[rows], minlength=2)
    if found.min() < len(PARTS):
        where = " in the training period" * bool(settings.train_from or settings.train_until)
        raise RetraceError(
            f"The label column {roles.label!r} marks {found[FRAUD]:,} rows as fraud and "
            f"{found[HONEST]:,} as honest{where}. Training needs {len(PARTS)} of each at least. "
            "Add labelled rows" + ", or widen the period" * bool(where) + "."
        )
    parts, weights = np.full(len(labels), -1), np.zeros(len(labels))
    parts[rows] = (_by_time if roles.time else _by_class)(order[rows], labels[rows])
    counts = _counts(parts[rows], labels[rows])
    if not counts.all():
        raise RetraceError(
            f"By the column {roles.time or roles.id!r}, the rows cannot be cut into three parts "
            "that each hold fraud and honest rows. Add rows, or train without that column."
        )
    chances = np.minimum(1, MOST_PER_CLASS[:, None] / counts)[parts[rows], labels[rows]]
    # Multiples of the golden ratio fall evenly, and in step with no pattern in the file.
    weights[rows] = (np.arange(len(rows)) * GOLDEN_RATIO % 1 < chances) / chances
    return Split(order, parts, weights, counts)


def _by_time(times: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """By shares of the rows or, where that starves a part of a class, by shares of that class."""
    fair = np.bincount(labels) / 20
    attempts = []
    for basis in (times, times[labels == FRAUD], times[labels == HONEST], np.unique(times)):
        attempts.append(_cut(times, basis))
        if (_counts(attempts[-1], labels) >= fair).all():
            return attempts[-1]
    return max(attempts, key=lambda parts: _counts(parts, labels).min())


def _by_class(order: np.ndarray, labels: np.ndarray) -> np.ndarray:
    frauds = labels == FRAUD
    return np.where(frauds, _cut(order, order[frauds]), _cut(order, order[~frauds]))


def _cut(order: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Equal values stay together, and the last two parts get one of the basis at least."""
    places = np.minimum(np.multiply(CUTS, len(basis)).astype(int), len(basis) - np.array([2, 1]))
    return np.searchsorted(np.sort(basis)[np.maximum(places, 0)], order, side="right")


def _counts(parts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.bincount(2 * parts + labels, minlength=2 * len(PARTS)).reshape(-1, 2)


def _period(settings: TrainSettings, payments: Payments) -> tuple[float, float]:
    """From the first second to just after the last. A bare date as the end includes that day."""

    def moment(text: str) -> float:
        spelling = Spelling(timezone=payments.layout.timezone)
        if np.isnan(seconds := cells.seconds(pa.array([text]), spelling)[0]):
            raise RetraceError(
                f"{text!r} is not a time. Write it as 2024-03-31 or with 18:00 added."
            )
        return seconds

    first = moment(settings.train_from) if settings.train_from else -np.inf
    if not (until := settings.train_until):
        return first, np.inf
    whole_day = re.match(DATE, until) and ":" not in until
    return first, moment(until) + DAY_S if whole_day else np.nextafter(moment(until), np.inf)
