"""The job that lists similar trips, and its stored result."""

import time
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.batches import Batches
from retrace.engine.jobs import Progress, wait_for_spark
from retrace.engine.session import Engine
from retrace.errors import InputError
from retrace.io.findings import Finding
from retrace.io.outputs import Output, write
from retrace.lsh.estimate import sample_rows
from retrace.lsh.exhaustive import closest, measure_all
from retrace.lsh.jaccard import Jaccard
from retrace.lsh.join import JoinPlan, closest_first, hash_table, join, no_pairs, pairs_to_keep
from retrace.lsh.tuning import Estimator
from retrace.settings.trips import Grid
from retrace.store.folders import StoredFolder, WorkspaceFolder
from retrace.store.runs import extent_metadata
from retrace.trips.cells import cell_sets
from retrace.trips.cleaned import Trips
from retrace.trips.dataset import WHERE, Dataset
from retrace.trips.nearest import cells_of, find_trip
from retrace.trips.rows import filtered
from retrace.trips.runs import TripRun

ALL = slice(None)
SAMPLE_TRIPS = 25_000
WITHIN_A_CELL = "Trips that stay inside one cell"
NAMES = {"trip_id": "trip", "driver_id": "driver"}
NEIGHBOURS = ["trip_a", "trip_b", "similarity", "driver_b", "row_b", "row_a"]
WAYS_OUT = "Raise the threshold, use smaller cells or scan for fraud instead"


@dataclass(frozen=True)
class PairSettings:
    grid: Grid = field(default_factory=Grid)
    join: JoinPlan = field(default_factory=JoinPlan)
    against_from: int | None = None
    """If set, rows before this one are paired only with rows from it on."""

    @classmethod
    def of_run(cls, stored: StoredFolder) -> "PairSettings":
        saved = stored.metadata["settings"]
        join = {name: value for name, value in saved["join"].items() if name != "family"}
        return cls(Grid(**saved["grid"]), JoinPlan(**join), saved["against_from"])

    def sets(self, trips: pa.Table) -> pa.Table:
        sets = cell_sets(self.grid, trips)
        if self.against_from is None:
            return sets
        return sets.append_column("against", pc.greater_equal(sets["row"], self.against_from))

    def estimator(self, dataset: Dataset) -> Estimator:
        """A sample of the dataset, for estimates. The join's own settings do not enter it."""
        return Estimator(self.sets(sample_rows(dataset.usable, SAMPLE_TRIPS)), len(dataset.usable))


class PairRun(TripRun):
    """A list of similar trips."""

    @cached_property
    def settings(self) -> PairSettings:
        return PairSettings.of_run(self.stored)

    @cached_property
    def pairs(self) -> pa.Table:
        """Positions in the dataset, the most similar pair first."""
        return self.stored.table("pairs")

    @property
    def count(self) -> int:
        """The number of pairs that were found, whether or not the run holds them all."""
        return len(self.pairs) if self.is_complete else self.stored.metadata["in_place"]["pairs"]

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
        if not self.is_complete:
            return super().findings
        rows = self.dataset.trips.select(WHERE).take(self.stored.table("within_a_cell")["row"])
        within = [Finding(WITHIN_A_CELL, "Set aside", len(rows), rows)]
        return self.dataset.findings + (within if len(rows) else [])

    def count_pairs(self, threshold: float) -> int:
        return bisect_right(self.similarities, -threshold, key=lambda similarity: -similarity)

    def histogram(self) -> tuple[np.ndarray, np.ndarray]:
        """Each hundredth from the run's threshold up, and the pairs from there to the next."""
        floors = np.arange(int(self.settings.join.threshold * 100 + 1e-9), 101) / 100
        return floors, -np.diff([self.count_pairs(floor) for floor in floors], append=0)

    def count_paired_trips(self, threshold: float) -> int:
        return int(np.count_nonzero(self._best_similarities >= threshold))

    def listing(self, chosen: slice | np.ndarray = ALL) -> pa.Table:
        """Pairs as users see them. `row_a` and `row_b` count from 1, and tell equal ids apart."""
        pairs = self.pairs[chosen] if isinstance(chosen, slice) else self.pairs.take(chosen)
        for column, name in NAMES.items():
            for side in "ab":
                pairs = pairs.append_column(
                    f"{name}_{side}", self.dataset.trips[column].take(pairs[side])
                )
        return _listed(self.settings.against_from, pairs)


def against_from(dataset_id: str, workspace: WorkspaceFolder) -> int | None:
    """Where the second input begins, if the dataset is that of a join against one."""
    facts = workspace.datasets.get(dataset_id).metadata
    if "against_from" in facts:
        return facts["against_from"]
    # The first release recorded it in the runs alone.
    runs = (
        it for it in workspace.runs.newest_first("pairs") if it.metadata["dataset"] == dataset_id
    )
    return next((PairSettings.of_run(run).against_from for run in runs), None)


def find_pairs(
    trips: Trips,
    settings: PairSettings,
    engine: Engine,
    workspace: WorkspaceFolder,
    progress: Progress,
    out: Output | None = None,
) -> PairRun:
    """Lists the pairs of trips whose cells overlap, and writes all of them to `out`."""
    started, plan, is_complete = time.monotonic(), settings.join, trips.dataset is not None
    progress(0.15, f"Turning {trips.count:,} trips into cells")
    # A large input's pairs carry their names along, since no process holds all the trips.
    names = {} if is_complete else NAMES
    sets, within_a_cell = trips.batches.split(partial(_named_sets, settings, names), 2)
    if compared := sets.count():
        sample = sets.sample(SAMPLE_TRIPS / compared)
        expected = Estimator(sample, compared).spectrum.count(plan.threshold)
        plan.check_size(expected, WAYS_OUT)
        wait_for_spark(engine, progress, 0.3)
        progress(0.4, f"Comparing trips; a sample suggests about {expected:,} pairs")
        pairs = join(sets.distribute(engine), plan, names)
    elif is_complete:
        pairs = Batches.of(no_pairs(plan.family))
    else:
        raise InputError(f"No trip in {trips.name} leaves its first cell.")

    pairs = pairs if is_complete else pairs.cache()
    kept = pairs_to_keep(pairs, plan.family, is_complete)
    count = len(kept) if is_complete else pairs.count()
    progress(0.85, f"Storing {count:,} pairs")
    dataset, rows = trips.keep(np.append(kept["a"], kept["b"]), "Most similar trips in")
    if is_complete:
        tables = {
            "pairs": _longest_twins_first(kept, sets.collect()),
            "within_a_cell": within_a_cell.collect(),
        }
    else:
        if out:
            write(pairs, out, engine, partial(_arranged, settings))
        within = {"what": WITHIN_A_CELL, "action": "Set aside", "count": within_a_cell.count()}
        more = pa.Table.from_pylist([within] * bool(within["count"]), trips.account.schema)
        positions = {side: rows.searchsorted(kept[side]) for side in "ab"}
        tables = {
            "pairs": pa.table(positions | {"similarity": kept["similarity"]}),
            "findings": pa.concat_tables([trips.account, more]),
        }
    if settings.against_from:
        settings = replace(settings, against_from=int(rows.searchsorted(settings.against_from)))
    metadata = extent_metadata(is_complete, out, pairs=count) | {
        "kind": "pairs",
        "name": trips.name,
        "simulated": dataset.simulated,
        "dataset": dataset.save(workspace, against_from=settings.against_from),
        "settings": asdict(settings),
        "compared": compared,
        "seconds": time.monotonic() - started,
    }
    run = PairRun(workspace.runs.add(metadata, tables), dataset)
    if out and is_complete:
        write(run.listing(), out, engine)
    return run


def _named_sets(
    settings: PairSettings, names: Iterable[str], trips: pa.Table
) -> tuple[pa.Table, pa.Table]:
    """The cells of the usable trips, with the columns `names`. And the rows of those with none."""
    trips = filtered(trips, trips["set_aside"].is_null())
    sets = settings.sets(trips)
    for name in names:
        sets = sets.append_column(name, trips[name])
    has_cells = pc.greater(pc.list_value_length(sets["tokens"]), 0)
    return filtered(sets, has_cells), sets.select(["row"]).filter(pc.invert(has_cells))


def _arranged(settings: PairSettings, pairs: pa.Table) -> pa.Table:
    return _listed(settings.against_from, closest_first(pairs, settings.join.family))


def _listed(against_from: int | None, pairs: pa.Table) -> pa.Table:
    listed = pairs.select(["trip_a", "trip_b", "similarity", "driver_a", "driver_b"])
    for side, first in (("a", 0), ("b", against_from or 0)):
        listed = listed.append_column(f"row_{side}", [pairs[side].to_numpy() - first + 1])
    return listed


def exact_neighbours(trips: Trips, ids: list[str], grid: Grid, top: int) -> pa.Table:
    """The neighbours of a few trips, by one pass over a table too large to index."""
    wanted = pc.field("trip_id").isin([trip_id.strip() for trip_id in ids])
    found = trips.batches.map(lambda some: some.filter(wanted)).collect().sort_by("row")
    asked = pa.concat_tables(find_trip(found, trip_id, trips.name) for trip_id in ids)
    for row in range(len(asked)):
        cells_of(asked.slice(row, 1), grid)

    def sets(some: pa.Table) -> pa.Table:
        return _named_sets(PairSettings(grid), NAMES, some)[0]

    measured = trips.batches.map(sets).map(partial(measure_all, Jaccard(), sets(asked), top, NAMES))
    found = measured.reduce(partial(closest, Jaccard(), top)).filter(pc.field("similarity") > 0)
    return _listed(None, found).select(NEIGHBOURS)


def _longest_twins_first(pairs: pa.Table, sets: pa.Table) -> pa.Table:
    """Otherwise a list would open on trips that share both of their two cells."""
    twins = pairs.filter(pc.field("similarity") == 1)
    sizes = pc.list_value_length(sets["tokens"]).take(np.searchsorted(sets["row"], twins["a"]))
    return pa.concat_tables(
        [twins.take(np.argsort(-sizes.to_numpy(), kind="stable")), pairs[len(twins) :]]
    )


def hash_trips(trips: pa.Table, settings: PairSettings) -> pa.Table:
    """Every trip's bucket in each table; blank for a trip that cannot be compared."""
    keys = hash_table(settings.sets(trips.filter(trips["set_aside"].is_null())), settings.join)
    keys = keys.take(pc.index_in(trips["row"], keys["row"].combine_chunks()))
    return keys.drop_columns("row").add_column(0, "trip_id", trips["trip_id"])


def gained_and_lost(before: PairRun, after: PairRun) -> tuple[np.ndarray, np.ndarray]:
    """Positions of the pairs only in `after`, and of those only in `before`, on one dataset."""
    old, new = (
        pa.array(run.pairs["a"].to_numpy() << 32 | run.pairs["b"].to_numpy())
        for run in (before, after)
    )
    gained, lost = (
        pc.indices_nonzero(pc.invert(pc.is_in(*both))) for both in ((new, old), (old, new))
    )
    return gained.to_numpy(), lost.to_numpy()
