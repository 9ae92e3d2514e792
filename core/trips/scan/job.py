"""The scan from end to end: history, the search on Spark, judgement, and a stored run."""

import time
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.engine.jobs import Progress, wait_for_spark
from core.engine.parcels import Parcels
from core.engine.session import Engine
from core.errors import RetraceError
from core.lsh.blocks import BLOCK_BYTES, pair_up
from core.trips.clocks import NONE
from core.trips.dataset import Dataset
from core.trips.scan.clashes import find_clashes
from core.trips.scan.history import earlier_trips, period_of
from core.trips.scan.judge import WORTH_A_LOOK, Suspicion, judge, rank_matches
from core.trips.scan.probability import ASSUMED_RATE, LOWEST, probability
from core.trips.scan.run import CASES, JUDGED, MAX_CASES, ScanRun
from core.trips.scan.search import MATCHES, match_block
from core.trips.scan.timeline import EARLIER, Timeline
from core.trips.scan.warm_up import compile_search
from core.workspace.store import Workspace


@dataclass(frozen=True)
class ScanSettings:
    fleet: str = "main"
    history_days: int = 30
    block_bytes: int = BLOCK_BYTES // 2

    def __post_init__(self) -> None:
        if not 0 <= self.history_days <= 3650:
            raise RetraceError("The history must be from 0 to 3,650 days.")


def scan_trips(
    dataset: Dataset,
    settings: ScanSettings,
    engine: Engine,
    workspace: Workspace,
    progress: Progress,
    history: Dataset | None = None,
) -> ScanRun:
    started = time.monotonic()
    engine.warm_up()
    progress(0.1, "Gathering the fleet's earlier trips")
    earlier = earlier_trips(dataset, workspace, settings.fleet, settings.history_days, history)
    timeline = Timeline.of(dataset.usable, earlier)
    dataset_id = dataset.save(workspace)
    clashes = find_clashes(timeline)
    # An earlier trip that clashes with an uploaded one may itself be the replay.
    suspects = timeline.rows != EARLIER
    suspects[[rank for clash in clashes for rank in clash[:2]]] = True
    matches = rank_matches(_search(timeline, suspects, settings, engine, progress))

    progress(0.85, "Weighing the evidence")
    suspicions = judge(timeline, matches, clashes)
    suspicions = {rank: case for rank, case in suspicions.items() if timeline.rows[rank] != EARLIER}
    progress(0.95, "Storing the results")
    facts = {
        "kind": "scan",
        "name": dataset.name,
        "dataset": dataset_id,
        "settings": asdict(settings),
        "period": _as_text(dataset.usable),
        "earlier_period": _as_text(earlier),
        "earlier_trips": len(earlier),
        "seconds": time.monotonic() - started,
    }
    tables = {
        "scores": _scores(dataset, timeline, matches, suspicions),
        **_cases(timeline, suspicions),
    }
    return ScanRun(workspace.runs.add(facts, tables), dataset)


def _as_text(trips: pa.Table) -> list[str]:
    return [moment.isoformat() for moment in period_of(trips) or ()]


def _search(
    timeline: Timeline,
    suspects: np.ndarray,
    settings: ScanSettings,
    engine: Engine,
    progress: Progress,
) -> pa.Table:
    if not (suspects & timeline.moves_enough).any():
        return MATCHES.empty_table()
    rows = timeline.for_spark(suspects)
    progress(0.2, "Preparing the search, which takes a while on the first run only")
    compile_search()
    wait_for_spark(engine, progress, 0.3)
    progress(0.4, f"Searching {len(rows):,} trips for copied traces")
    return pair_up(Parcels.of(engine, rows), match_block, settings.block_bytes)


def _scores(
    dataset: Dataset, timeline: Timeline, matches: pd.DataFrame, suspicions: dict[int, Suspicion]
) -> pa.Table:
    """A row for every trip of the upload."""
    trips, uploaded = dataset.trips, timeline.rows != EARLIER
    judged = np.zeros(len(trips), bool)
    judged[timeline.rows[uploaded & timeline.moves_enough]] = True
    unjudged = pc.if_else(pc.equal(trips["clock"], NONE), "No clock", "Too few moving fixes")
    status = pc.if_else(judged, JUDGED, pc.coalesce(trips["set_aside"], unjudged))

    strengths = np.full(len(trips), -np.inf)
    best = matches[uploaded[matches.suspect]].drop_duplicates("suspect")
    strengths[timeline.rows[best.suspect]] = best.strength
    chance = np.where(judged, probability(strengths).clip(LOWEST, WORTH_A_LOOK), ASSUMED_RATE)
    cases, rows = list(suspicions.values()), timeline.rows[list(suspicions)]
    chance[rows] = [case.probability for case in cases]
    position = np.full(len(trips), -1)
    position[rows] = np.arange(len(rows))
    spread = pa.array(position, mask=position < 0)

    def column(values: list[str]) -> pa.Array:
        return pa.array(values, pa.string()).take(spread)

    not_judged = pc.binary_join_element_wise("Not judged: ", status, ".", "")
    others = pa.array([case.other for case in cases], pa.int64())
    return pa.table(
        {
            "fraud_probability": chance,
            "matched_trip_id": timeline.trips["trip_id"].take(others).take(spread),
            "reasons": pc.coalesce(
                column([case.reasons for case in cases]), pc.if_else(judged, "", not_judged)
            ),
            "kind": column([case.kind for case in cases]),
            "status": status,
            "strength": strengths,
        }
    )


def _cases(timeline: Timeline, suspicions: dict[int, Suspicion]) -> dict[str, pa.Table]:
    """The likeliest cases, and the traces that show them, so that a run needs no other upload."""
    ranked = sorted(suspicions.items(), key=lambda item: (-item[1].probability, item[0]))
    ranked = [item for item in ranked if item[1].probability >= WORTH_A_LOOK][:MAX_CASES]
    involved = {
        rank for suspect, case in ranked for rank in (suspect, case.other, case.honest_twin)
    }
    ranks = sorted(rank for rank in involved if rank is not None)
    position: dict[int | None, int] = {rank: index for index, rank in enumerate(ranks)}
    cases = [
        {
            "row": timeline.rows[suspect],
            "suspect": position[suspect],
            "other": position[case.other],
            "honest_twin": position.get(case.honest_twin),
            "east_m": case.shift.real,
            "north_m": case.shift.imag,
        }
        for suspect, case in ranked
    ]
    traces = timeline.trips.take(pa.array(ranks, pa.int64()))
    return {"cases": pa.Table.from_pylist(cases, CASES), "traces": traces}
