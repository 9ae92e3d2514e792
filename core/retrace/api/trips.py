"""Trips: reading them, and similar routes, neighbours and hashes."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from retrace.api.context import Context, log_findings, logger, named_choices
from retrace.api.workspace import Workspace
from retrace.engine.batches import LIGHT_STEP_BYTES
from retrace.io.inputs import Data, as_list, read_tables
from retrace.io.outputs import Destination, Results, checked_output
from retrace.lsh.join import JoinPlan
from retrace.settings.reading import ReadOptions
from retrace.settings.similarity import JoinSettings, SearchSettings
from retrace.settings.trips import DemoSettings, Grid, TripColumns
from retrace.trips.cleaned import Trips
from retrace.trips.columns import Reading, settle
from retrace.trips.dataset import Dataset, blaming
from retrace.trips.nearest import TripIndex
from retrace.trips.pairs import PairRun, PairSettings, exact_neighbours, find_pairs, hash_trips
from retrace.trips.reading.joining import trip_inputs


@dataclass(frozen=True)
class TripTool:
    """Compares routes by the map cells that they pass."""

    workspace: Workspace

    def pairs(
        self,
        trips: Data,
        settings: JoinSettings = JoinSettings(),
        grid: Grid = Grid(),
        *,
        against: Data = None,
        columns: TripColumns = TripColumns(),
        reading: ReadOptions = ReadOptions(),
        out: Destination | None = None,
    ) -> PairRun:
        """Lists the pairs of trips whose routes overlap. With `against`, one is from each input."""
        plan = PairSettings(grid, JoinPlan.of(settings))
        with self.workspace.job(trips, against) as job:
            output, compared = (
                job.begin(out, trips, against),
                read_trips(job, trips, columns, reading),
            )
            if as_list(against):
                compared, first = compared.followed_by(read_trips(job, against, columns, reading))
                plan = replace(plan, against_from=first)
            run = find_pairs(compared, plan, *job.where, output)
            log_findings(run.findings)
            return run

    def pairs_again(self, dataset: Dataset, settings: PairSettings) -> PairRun:
        """Lists the pairs of a stored run's dataset under that run's settings, or changed ones."""
        with self.workspace.job() as job:
            return find_pairs(Trips.of(dataset), settings, *job.where)

    def nearest(
        self,
        trips: Data,
        ids: Sequence[str],
        settings: SearchSettings = SearchSettings(),
        grid: Grid = Grid(),
        *,
        columns: TripColumns = TripColumns(),
        reading: ReadOptions = ReadOptions(),
        out: Destination | None = None,
    ) -> pa.Table:
        """The trips most like those with these ids, the most similar first."""
        with self.workspace.job(trips) as job:
            output, among = (
                checked_output(out, [trips], job.engine),
                read_trips(job, trips, columns, reading),
            )
            log_findings(among.findings)
            wanted = list(dict.fromkeys([ids] if isinstance(ids, str) else ids))
            if among.dataset:
                found = TripIndex(among.dataset, grid, job.store).nearest_to(wanted, settings)
            else:
                found = exact_neighbours(among, wanted, grid, settings.top)
            return job.deliver(found, output)

    def hashes(
        self,
        trips: Data,
        settings: JoinSettings = JoinSettings(),
        grid: Grid = Grid(),
        *,
        columns: TripColumns = TripColumns(),
        reading: ReadOptions = ReadOptions(),
        out: Destination | None = None,
    ) -> Results:
        """Each trip's bucket in each hash table."""
        kernel = partial(hash_trips, settings=PairSettings(grid, JoinPlan.of(settings)))
        with self.workspace.job(trips) as job:
            output, read = job.begin(out, trips), read_trips(job, trips, columns, reading)
            log_findings(read.findings)
            hashed = read.batches.distribute(job.engine, LIGHT_STEP_BYTES).map(kernel)
            return Results.of(hashed, output, job.engine)

    def read(
        self,
        trips: Data,
        columns: TripColumns = TripColumns(),
        reading: ReadOptions = ReadOptions(),
    ) -> Trips:
        """Reads and cleans trips once, for several jobs. `findings` says what cleaning met."""
        with self.workspace.job(trips) as job:
            return read_trips(job, trips, columns, reading)

    def simulate(
        self, settings: DemoSettings = DemoSettings(), out: Destination | None = None
    ) -> pa.Table:
        """A week of trips in a simulated city. `planted` tells the kind of each fraud."""
        from retrace.trips.simulator.frauds import simulate_demo  # It loads a slow part of SciPy.

        with self.workspace.job() as job:
            output = checked_output(out, [], job.engine)
            return job.deliver(simulate_demo(settings), output)


def read_trips(job: Context, data: Data, columns: TripColumns, options: ReadOptions) -> Trips:
    if isinstance(data, Dataset | Trips):
        return Trips.of(data)
    inputs = trip_inputs(read_tables(data, options, job.engine), columns.id)
    with ExitStack() as kept_if_it_works:
        tables = []
        for source in inputs:
            raw = source.head
            named, parsing = kept_if_it_works.enter_context(
                job.remembering("trips", raw, columns, options)
            )
            with blaming(raw):
                reading = settle(raw, Reading.of(vars(named) | vars(parsing)))
            tables.append((source, reading))
        trips = Trips.clean(tables)
    for source, reading in tables:
        order = (
            {"order": "lat-lon" if reading.lat_first else "lon-lat"}
            if "route" in reading.columns
            else {}
        )
        frame = {"position_unit": reading.frame.unit, "crs": reading.frame.crs}
        frame = {name: choice[:40] for name, choice in frame.items() if choice}
        logger.info(
            "Read %s (%s): %s",
            source.name,
            source.head.format,
            named_choices(reading.columns | order | frame),
        )
    return trips
