"""The job that lists similar trips, and its stored result."""

import time
from bisect import bisect_right
from dataclasses import asdict, dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from core import ragged
from core.engine.jobs import Progress, wait_for_spark
from core.engine.parcels import Parcels
from core.engine.session import Engine
from core.errors import RetraceError
from core.lsh.estimate import expected_pairs, sample_rows
from core.lsh.join import PAIRS, JoinSettings, join
from core.trips.cells import Grid
from core.trips.dataset import WHERE, Dataset, Finding
from core.workspace.store import Stored, Workspace


@dataclass(frozen=True)
class PairSettings:
    grid: Grid = field(default_factory=Grid)
    join: JoinSettings = field(default_factory=JoinSettings)
    max_pairs: int = 50_000_000


@dataclass(frozen=True)
class PairRun:
    stored: Stored
    dataset: Dataset

    @cached_property
    def settings(self) -> PairSettings:
        saved = self.stored.facts["settings"]
        return PairSettings(
            Grid(**saved["grid"]), JoinSettings(**saved["join"]), saved["max_pairs"]
        )

    @cached_property
    def pairs(self) -> pa.Table:
        """Positions in the dataset, the most similar pair first."""
        return self.stored.table("pairs")

    @cached_property
    def similarities(self) -> np.ndarray:
        return self.pairs["similarity"].to_numpy()

    @cached_property
    def _best_similarities(self) -> np.ndarray:
        best = np.zeros(len(self.dataset.trips))
        for side in ("a", "b"):
            np.maximum.at(best, self.pairs[side].to_numpy(), self.similarities)
        return best

    @cached_property
    def findings(self) -> list[Finding]:
        rows = self.dataset.trips.select(WHERE).take(self.stored.table("within_a_cell")["row"])
        within = [Finding("Trips that stay inside one cell", "Set aside", len(rows), rows)]
        return self.dataset.findings + (within if len(rows) else [])

    def count_pairs(self, threshold: float) -> int:
        return bisect_right(self.similarities, -threshold, key=lambda similarity: -similarity)

    def histogram(self) -> tuple[np.ndarray, np.ndarray]:
        """Each hundredth from the run's threshold up, and the pairs from there to the next."""
        floors = np.arange(int(self.settings.join.threshold * 100 + 1e-9), 101) / 100
        return floors, -np.diff([self.count_pairs(floor) for floor in floors], append=0)

    def count_paired_trips(self, threshold: float) -> int:
        return int(np.count_nonzero(self._best_similarities >= threshold))

    def listing(self, start: int = 0, stop: int | None = None) -> pa.Table:
        """Pairs as users see them. `row_a` and `row_b` count from 1, and tell equal ids apart."""
        pairs, trips = self.pairs[start:stop], self.dataset.trips
        columns = {f"trip_{side}": trips["trip_id"].take(pairs[side]) for side in "ab"}
        columns["similarity"] = pairs["similarity"]
        columns |= {f"driver_{side}": trips["driver_id"].take(pairs[side]) for side in "ab"}
        return pa.table(columns | {f"row_{side}": pairs[side].to_numpy() + 1 for side in "ab"})


def find_pairs(
    dataset: Dataset,
    settings: PairSettings,
    engine: Engine,
    workspace: Workspace,
    progress: Progress,
) -> PairRun:
    started = time.monotonic()
    engine.warm_up()
    progress(0.15, f"Turning {len(dataset.usable):,} trips into cells")
    sets = settings.grid.sets(dataset.usable)
    has_cells = ragged.from_arrow(sets["tokens"]).sizes > 0
    expected = expected_pairs(sample_rows(sets), len(sets), settings.join.threshold)
    if expected > settings.max_pairs:
        raise RetraceError(
            f"This would list about {expected:,} pairs, and the limit is {settings.max_pairs:,}. "
            "Raise the threshold, use smaller cells, or raise the limit (--max-pairs)."
        )
    dataset_id = dataset.save(workspace)
    wait_for_spark(engine, progress, 0.3)
    progress(0.4, f"Comparing trips; a sample suggests about {expected:,} pairs")
    pairs = (
        join(Parcels.of(engine, sets), settings.join) if has_cells.any() else PAIRS.empty_table()
    )
    progress(0.85, f"Storing {len(pairs):,} pairs")
    facts = {
        "kind": "pairs",
        "name": dataset.name,
        "dataset": dataset_id,
        "settings": asdict(settings),
        "compared": int(has_cells.sum()),
        "seconds": time.monotonic() - started,
    }
    tables = {
        "pairs": pairs.sort_by(
            [("similarity", "descending"), ("a", "ascending"), ("b", "ascending")]
        ),
        "within_a_cell": sets.select(["row"]).filter(~has_cells),
    }
    return PairRun(workspace.runs.add(facts, tables), dataset)
