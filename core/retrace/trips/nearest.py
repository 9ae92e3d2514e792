"""The trips most like a given one, from an index saved in the workspace."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.ragged import to_numpy
from retrace.errors import RetraceError
from retrace.lsh.banding import Banding
from retrace.lsh.family import Items
from retrace.lsh.index import Index, Neighbours
from retrace.lsh.jaccard import Jaccard
from retrace.lsh.join import without_empty
from retrace.settings.similarity import SearchSettings
from retrace.settings.trips import Grid
from retrace.store.folders import WorkspaceFolder
from retrace.trips.cells import cell_sets
from retrace.trips.dataset import Dataset

BANDING = Banding(tables=24, hashes_per_table=3)
TYPICAL_SIMILARITY = 0.5
INDEX_VERSION = 1  # An index is only a cache. Raise this when hashing or cells change.


@dataclass(frozen=True)
class TripIndex:
    dataset: Dataset
    grid: Grid
    workspace: WorkspaceFolder

    @cached_property
    def index(self) -> Index:
        """Built and saved on first use."""
        store, cell = self.workspace.indexes, f"{self.grid.cell_m:.3f}".replace(".", "-")
        name = f"{self.dataset.save(self.workspace)}-{cell}-{self.grid.directed}-{INDEX_VERSION}"
        if name in store:
            saved = store.get(name)
            entries = to_numpy(saved.table("entries")["entry"])
            return Index(Jaccard(), BANDING, TYPICAL_SIMILARITY, saved.table("sets"), entries)
        if not len(sets := without_empty(cell_sets(self.grid, self.dataset.usable), Jaccard())):
            raise RetraceError("Every trip stays inside one cell. Use smaller cells (`cell`).")
        index = Index.build(sets, Jaccard(), BANDING, TYPICAL_SIMILARITY)
        tables = {"sets": index.rows, "entries": pa.table({"entry": index.entries})}
        store.add({"dataset": self.dataset.id}, tables, name)
        return index

    @property
    def example_row(self) -> int:
        return self.index.rows["row"][0].as_py()

    @property
    def example_id(self) -> str:
        return str(self.dataset.trips["trip_id"][self.example_row])

    def find(self, trip_id: str) -> pa.Table:
        return find_trip(self.dataset.trips, trip_id, self.dataset.name)

    def neighbours(self, trip: pa.Table, search: SearchSettings) -> Neighbours:
        """`trip` is one cleaned trip, from this dataset or from another."""
        own = np.flatnonzero(self.dataset.trips["key"].to_numpy() == trip["key"][0].as_py())
        own_row = row if (row := trip["row"][0].as_py()) in own else next(iter(own), -1)
        search = replace(search, exact=search.exact is not False)
        return self.index.nearest(cells_of(trip, self.grid), search, int(own_row))

    def nearest_to(self, ids: list[str], search: SearchSettings) -> pa.Table:
        asked = pa.concat_tables(map(self.find, ids))
        trips = (asked.slice(row, 1) for row in range(len(asked)))
        return pa.concat_tables(self.listing(trip, self.neighbours(trip, search)) for trip in trips)

    def listing(self, trip: pa.Table, found: Neighbours) -> pa.Table:
        others = self.dataset.trips.select(["trip_id", "driver_id"]).take(found.rows)
        return pa.table(
            {
                "trip_a": pa.repeat(trip["trip_id"][0], len(others)),
                "trip_b": others["trip_id"],
                "similarity": found.measures,
                "driver_b": others["driver_id"],
                "row_b": found.rows + 1,
                "row_a": np.full(len(others), trip["row"][0].as_py() + 1),
            }
        )


def find_trip(trips: pa.Table, trip_id: str, name: str) -> pa.Table:
    """Every usable trip with this id. `name` is that of the trips' source."""
    trips = trips.filter(pc.field("trip_id") == trip_id.strip())
    if not len(trips):
        raise RetraceError(f"There is no trip {trip_id} in {name}.")
    if not trips["set_aside"].null_count:
        raise RetraceError(f"Trip {trip_id} was set aside: {trips['set_aside'][0]}.")
    return trips.filter(trips["set_aside"].is_null())


def cells_of(trip: pa.Table, grid: Grid) -> Items:
    cells = Jaccard().items(cell_sets(grid, trip))
    if not len(cells.values):
        raise RetraceError(
            f"Trip {trip['trip_id'][0]} stays inside one cell. Use smaller cells (`cell`)."
        )
    return cells
