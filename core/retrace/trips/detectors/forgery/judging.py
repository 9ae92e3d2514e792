"""Runs a model of honest driving over the suspects, and turns its strengths into scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from scipy.special import expit

from retrace.cases.signals import Signal
from retrace.trips.detectors.base import Detection
from retrace.trips.detectors.forgery.sample import COLUMNS, Sample, Sampling, can_be_judged
from retrace.trips.detectors.forgery.steps import Recordings
from retrace.trips.rows import filtered
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.thresholds import FLAGGED, WORTH_A_LOOK

PIECE_FIXES = 30_000  # Arrays of this length stay in the processor's cache.
CALIBRATION_FIXES, CALIBRATION_TRIPS = 60_000, 300
ORDINARY_SHARE = 0.8
SLOPE = 3.0
HIGHEST, HIGHEST_USUAL = 0.99, 0.01


class Weights(NamedTuple):
    """For each trip, on the scale of log odds."""

    strengths: np.ndarray
    unexcused: np.ndarray
    """The part that no innocent cause could give. Only it accuses, and the rest only ranks."""


class Account(NamedTuple):
    reason: str
    details: dict[str, float | list[float]]


class Model(Protocol):
    def weigh(self, trips: Recordings) -> Weights: ...

    def accounts(self, trips: Recordings) -> Iterator[Account]: ...


@dataclass(frozen=True)
class Bar:
    """The strength that flags. It rises where the fleet's ordinary trips come near it."""

    lowest: float
    ordinary: float
    """The strength that four in five trips stay under, in a fleet that the model suits."""

    def for_fleet(self, ordinary: float) -> float:
        return self.lowest + 2 * max(0.0, ordinary - self.ordinary)


def unjudged(fraud: str, cause: str) -> Detection:
    note = f"The traces cannot be judged for {fraud}: {cause}."
    return Detection([], _no_scores, notes=(note,))


def judge(
    fleet: FleetTrips, sample: Sample, model: Model, bar: Bar, kind: str, earlier: Sequence[Signal]
) -> Detection:
    ordinary = fleet.learnt(kind, partial(_ordinary_strength, model, sample.trips))
    # A trip that is scored live came after the sample was drawn.
    sampling = Sampling(fleet.projection, 0.0) if fleet.is_live else sample.sampling
    kernel = partial(_unusual, sampling, model, ordinary, bar.for_fleet(ordinary))
    unusual = fleet.trips.map(kernel).collect().sort_by("row")
    rows, scores = (unusual[name].to_numpy() for name in ("row", "score"))
    signalled = scores >= WORTH_A_LOOK
    signals = []
    if signalled.any():
        trips = fleet.take(rows[signalled], COLUMNS)
        pieces = sampling.recordings(trips).pieces(PIECE_FIXES)
        accounts = (account for piece in pieces for account in model.accounts(piece))
        # A flagged trip keeps the kind that an earlier detector gave it.
        flagged = {each.subject: each.score for each in earlier if each.score >= FLAGGED}
        for row, score, account in zip(
            rows[signalled].tolist(), scores[signalled], accounts, strict=True
        ):
            score = min(float(score), 0.999 * flagged.get(row, 1.0))
            signals.append(Signal(row, score, kind, account.reason, details=account.details))
    return Detection(signals, partial(_usual_scores, rows[~signalled], scores[~signalled]))


def _ordinary_strength(model: Model, sample: Recordings) -> float:
    count = max(len(sample.head(CALIBRATION_FIXES)), CALIBRATION_TRIPS)
    strengths = _weigh(model, sample.part(0, min(len(sample), count))).strengths
    return float(np.quantile(strengths, ORDINARY_SHARE))


def _weigh(model: Model, trips: Recordings) -> Weights:
    weights = [model.weigh(piece) for piece in trips.pieces(PIECE_FIXES)]
    return Weights(*map(np.concatenate, zip(*weights, strict=True)))


def _unusual(
    sampling: Sampling, model: Model, ordinary: float, bar: float, trips: pa.Table
) -> pa.Table:
    """The scores of the suspects that are not among the ordinary ones."""
    trips = filtered(trips.select(COLUMNS), trips["is_suspect"].to_numpy() & can_be_judged(trips))
    if not len(trips):
        return pa.table({"row": np.empty(0, np.int64), "score": np.empty(0)})
    strengths, unexcused = _weigh(model, sampling.recordings(trips))
    kept = strengths > ordinary
    scores = scores_of(strengths[kept] - bar, unexcused[kept] - bar)
    return pa.table({"row": trips["row"].to_numpy()[kept], "score": scores})


def scores_of(margins: np.ndarray, unexcused: np.ndarray) -> np.ndarray:
    """Probabilities, from strengths less the one that flags. Only the unexcused give a signal."""
    # However strong the evidence, some doubt is left. The strongest still comes first.
    rising = HIGHEST - (HIGHEST - FLAGGED) / (1 + unexcused.clip(0)) ** 2
    signalled = np.where(unexcused < 0, expit(SLOPE * unexcused), rising)
    # The others keep their order, but low enough not to drown another detector's weak hints.
    ranked = HIGHEST_USUAL * expit(np.arcsinh(margins) * 2.5 - 2)
    return np.where(signalled >= WORTH_A_LOOK, signalled, ranked)


def _usual_scores(rows: np.ndarray, scores: np.ndarray, trips: pa.Table) -> np.ndarray:
    wanted, found = trips["row"].to_numpy(), np.zeros(len(trips))
    if len(rows):
        at = rows.searchsorted(wanted).clip(max=len(rows) - 1)
        found = np.where(rows[at] == wanted, scores[at], 0)
    return np.where(can_be_judged(trips), found, np.nan)


def _no_scores(trips: pa.Table) -> np.ndarray:
    return np.full(len(trips), np.nan)
