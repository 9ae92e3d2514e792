"""Combines what the detectors found into a row of results for every trip and every driver."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.lists import unflagged
from retrace.cases.signals import Party, Signal
from retrace.engine.batches import Kernel
from retrace.trips.clocks import NONE, has_only_ends
from retrace.trips.detectors.base import Detection, Detector, Scores
from retrace.trips.detectors.common import looked_up
from retrace.trips.detectors.registry import DETECTORS
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.run import JUDGED, NO_TRACE, with_identity
from retrace.trips.scan.thresholds import ASSUMED_RATE, FLAGGED, LOWEST

FOUND = pa.schema(
    {
        "row": "int64",
        "score": "float64",
        "matched_trip_id": "string",
        "reasons": "string",
        "kind": "string",
    }
)


class Scoreboard:
    """What every detector has said about a fleet's trips."""

    def __init__(self, fleet: FleetTrips) -> None:
        self.fleet = fleet
        self.detections: dict[str, tuple[Detector, Detection]] = {}
        self.signals: dict[int | Party, dict[str, Signal]] = {}
        """Each detector's strongest signal on each subject. The strongest of all comes first."""
        so_far: list[Signal] = []
        for detector in DETECTORS:
            detection = detector.detect(fleet, so_far)
            self.detections[detector.name] = detector, detection
            so_far += detection.signals
            for signal in detection.signals:
                self._add(detector.name, signal)

    @property
    def notes(self) -> list[str]:
        return [note for _, detection in self.detections.values() for note in detection.notes]

    def scorer(self, lists: pd.DataFrame) -> Kernel:
        """The kernel that gives each delivered trip its results. It is small enough to send."""
        scores: dict[str, dict[int, float]] = {name: {} for name in self.detections}
        leading: dict[int, Signal] = {}
        for subject, signals in self.signals.items():
            for name, signal in signals.items():
                for row in signal.flags if isinstance(subject, Party) else [subject]:
                    scores[name][row] = max(signal.score, scores[name].get(row, 0.0))
                    if row >= 0 and (row not in leading or signal.score > leading[row].score):
                        leading[row] = signal
        matched = [signal.match for signal in leading.values() if signal.match is not None]
        ids = self.fleet.take(np.array(matched, np.int64), ["row", "trip_id"])
        id_of = dict(zip(*ids.to_pydict().values(), strict=True))
        found = [
            dict(
                zip(
                    FOUND.names,
                    (row, it.score, id_of.get(it.match), it.reason, it.kind),
                    strict=True,
                )
            )
            for row, it in leading.items()
        ]
        columns = {
            name: partial(
                _detector_scores,
                detector.columns,
                detection.usual_scores,
                scores[name],
            )
            for name, (detector, detection) in self.detections.items()
        }
        return partial(_score, lists, columns, pa.Table.from_pylist(found, FOUND))

    def drivers(self, counts: pa.Table) -> pa.Table:
        """Adds to each `driver_id` the scores of the detectors that judge people, and why."""
        ids = pd.Index(counts["driver_id"].to_pandas())
        for name, (detector, detection) in self.detections.items():
            if getattr(detector, "judges_people", False):
                scores = pd.Series(detection.driver_scores, dtype=float).reindex(ids).to_numpy()
                counts = counts.append_column(f"score_{name}", pa.array(scores, from_pandas=True))
        reasons: dict[str, list[Signal]] = {}
        for subject, signals in self.signals.items():
            if isinstance(subject, Party):
                reasons.setdefault(subject.driver_id, []).extend(signals.values())
        texts = [
            " ".join(it.reason for it in reasons.get(driver, []) if it.score >= FLAGGED)
            for driver in ids
        ]
        return counts.append_column("reasons", pa.array(texts, pa.string()))

    def _add(self, name: str, signal: Signal) -> None:
        signals = self.signals.setdefault(signal.subject, {})
        if not signals or signal.replaces(next(iter(signals.values()))):
            # A signal that a surer one has corrected counts for no more than that one.
            others = {
                other: signal if each.score > signal.score else each
                for other, each in signals.items()
                if other != name
            }
            self.signals[signal.subject] = {name: signal} | others
        elif name not in signals or signal.score > signals[name].score:
            signals[name] = signal


def _detector_scores(
    columns: Iterable[str], usual: Scores, signalled: Mapping[int, float], trips: pa.Table
) -> np.ndarray:
    """NaN where the detector could not judge."""
    scores = looked_up(signalled, trips["row"].to_numpy(), np.nan)
    scores = np.where(np.isnan(scores), usual(trips), scores)
    return np.where(np.any([trips[name].is_null() for name in columns], axis=0), np.nan, scores)


def _score(
    lists: pd.DataFrame, detectors: Mapping[str, Scores], found: pa.Table, trips: pa.Table
) -> pa.Table:
    scores = {f"score_{name}": score(trips) for name, score in detectors.items()}
    judged = ~np.isnan(scores["score_replay"])  # `status` speaks of the trace.
    unjudged = pc.if_else(pc.equal(trips["clock"], NONE), "No clock", "Too few moving fixes")
    unjudged = pc.if_else(has_only_ends(trips), NO_TRACE, unjudged)
    status = pc.if_else(judged, JUDGED, pc.coalesce(trips["set_aside"], unjudged))
    usual = np.fmax.reduce([np.where(judged, LOWEST, ASSUMED_RATE), *scores.values()])
    case = found.take(pc.index_in(trips["row"], found["row"].combine_chunks()))
    not_judged = pc.binary_join_element_wise("Not judged: ", status, ".", "")
    results = {
        "fraud_probability": pc.coalesce(case["score"], usual),
        "matched_trip_id": case["matched_trip_id"],
        "reasons": pc.coalesce(
            case["reasons"], pc.if_else(judged | has_only_ends(trips), "", not_judged)
        ),
        "kind": case["kind"],
        "status": status,
    }
    results |= {name: pa.array(values, from_pandas=True) for name, values in scores.items()}
    who = trips.select(["driver_id", "rider_id", "device_id"]).append_column("time", trips["start"])
    allowed = unflagged(lists, pa.table(results), who, LOWEST)
    return with_identity(trips, allowed).append_column("row", trips["row"])
