"""Combines what the detectors found into a row of results for every trip, and into cases."""

from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.signals import Signal
from retrace.engine.batches import Kernel
from retrace.trips.clocks import NONE
from retrace.trips.detectors.base import Detection, Detector, Scores
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.run import JUDGED, with_identity
from retrace.trips.scan.thresholds import ASSUMED_RATE, LOWEST, WORTH_A_LOOK

MAX_CASES = 20_000
FOUND = pa.schema(
    {
        "row": "int64",
        "score": "float64",
        "matched_trip_id": "string",
        "reasons": "string",
        "kind": "string",
    }
)
# `row` is a position in the dataset. The next three are positions among the run's traces.
CASES = pa.schema(
    dict.fromkeys(["row", "suspect", "other", "honest_twin"], "int64") | {"detector": "string"}
)


class Scoreboard:
    """The detectors' signals so far, and the one on each delivered trip that makes its case."""

    def __init__(self) -> None:
        self.signals: list[Signal] = []
        self.cases: dict[int, tuple[str, Signal]] = {}
        self._detections: dict[str, tuple[Detector, Detection]] = {}

    def add(self, detector: Detector, detection: Detection) -> None:
        self._detections[detector.name] = detector, detection
        self.signals += detection.signals
        for signal in detection.signals:
            before = self.cases.get(signal.subject)
            if (
                isinstance(signal.subject, int)
                and signal.subject >= 0
                and (not before or signal.replaces(before[1]))
            ):
                self.cases[signal.subject] = detector.name, signal

    def scorer(self, fleet: FleetTrips) -> Kernel:
        """The kernel that gives each trip its row of results. It is small enough to send."""
        signals = [signal for _, signal in self.cases.values()]
        matched = np.array([row for signal in signals for row in signal.related[:1]], np.int64)
        ids = fleet.trips.map(lambda trips: trips.select(["row", "trip_id"])).take(matched)
        id_of = dict(zip(*ids.to_pydict().values(), strict=True))
        found = [
            (
                each.subject,
                each.score,
                id_of[each.related[0]] if each.related else None,
                each.reason,
                each.kind,
            )
            for each in signals
        ]
        table = pa.Table.from_pylist(
            [dict(zip(FOUND.names, row, strict=True)) for row in found], FOUND
        )
        columns = {
            name: partial(
                _detector_scores,
                detector.columns,
                detection.usual_scores,
                self._scores_of(detection),
            )
            for name, (detector, detection) in self._detections.items()
        }
        return partial(_score, columns, table)

    def case_tables(self, fleet: FleetTrips, rows: np.ndarray) -> dict[str, pa.Table]:
        """The likeliest cases, and the traces that show them, so that a run needs no other upload.

        `rows` are those of the run's dataset, in ascending order.
        """
        likely = [case for case in self.cases.values() if case[1].score >= WORTH_A_LOOK]
        timeline = fleet.timeline(
            np.array([row for _, each in likely for row in (each.subject, *each.related)], np.int64)
        )
        rank = {row: position for position, row in enumerate(timeline.rows.tolist())}
        likely = sorted(likely, key=lambda case: (-case[1].score, rank[case[1].subject]))[
            :MAX_CASES
        ]
        shown = sorted({rank[row] for _, each in likely for row in (each.subject, *each.related)})
        position = {int(timeline.rows[each]): number for number, each in enumerate(shown)}
        cases = [
            {"row": rows.searchsorted(signal.subject), "detector": name, **signal.details}
            | dict(
                zip(
                    CASES.names[1:4],
                    map(position.get, (signal.subject, *signal.related)),
                    strict=False,
                )
            )
            for name, signal in likely
        ]
        details = {key: "float64" for _, signal in likely for key in signal.details}
        schema = pa.unify_schemas([CASES, pa.schema(details)])
        return {
            "cases": pa.Table.from_pylist(cases, schema),
            "traces": timeline.trips.take(pa.array(shown, pa.int64())),
        }

    def _scores_of(self, detection: Detection) -> pd.Series:
        """By row. A signal that a surer one has corrected counts for no more than that one."""
        scores: dict[int, float] = {}
        for signal in detection.signals:
            if case := self.cases.get(signal.subject):
                score = min(signal.score, case[1].score)
                scores[signal.subject] = max(score, scores.get(signal.subject, 0.0))
        return pd.Series(scores, dtype=float)


def _detector_scores(
    columns: Iterable[str], usual: Scores, signalled: pd.Series, trips: pa.Table
) -> np.ndarray:
    """NaN where the detector could not judge."""
    scores = signalled.reindex(trips["row"].to_numpy()).to_numpy()
    scores = np.where(np.isnan(scores), usual(trips), scores)
    return np.where(np.any([trips[name].is_null() for name in columns], axis=0), np.nan, scores)


def _score(detectors: Mapping[str, Scores], found: pa.Table, trips: pa.Table) -> pa.Table:
    scores = {f"score_{name}": score(trips) for name, score in detectors.items()}
    judged = ~np.isnan(scores["score_replay"])  # `status` speaks of the trace.
    unjudged = pc.if_else(pc.equal(trips["clock"], NONE), "No clock", "Too few moving fixes")
    status = pc.if_else(judged, JUDGED, pc.coalesce(trips["set_aside"], unjudged))
    usual = np.fmax.reduce([np.where(judged, LOWEST, ASSUMED_RATE), *scores.values()])
    case = found.take(pc.index_in(trips["row"], found["row"].combine_chunks()))
    not_judged = pc.binary_join_element_wise("Not judged: ", status, ".", "")
    results = {
        "fraud_probability": pc.coalesce(case["score"], usual),
        "matched_trip_id": case["matched_trip_id"],
        "reasons": pc.coalesce(case["reasons"], pc.if_else(judged, "", not_judged)),
        "kind": case["kind"],
        "status": status,
    }
    results |= {name: pa.array(values, from_pandas=True) for name, values in scores.items()}
    return with_identity(trips, pa.table(results)).append_column("row", trips["row"])
