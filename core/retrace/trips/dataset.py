"""Users' files as one cleaned table of trips, with an account of everything that was changed."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.ragged import to_numpy
from retrace.errors import InputError, RetraceError, UnclearError
from retrace.io.findings import Finding, findings_by_cause
from retrace.io.headers import listing
from retrace.io.raw import RawTable
from retrace.io.threads import on_all_cores
from retrace.store.folders import WorkspaceFolder
from retrace.trips.clean import SET_ASIDE, clean
from retrace.trips.clocks import assume_clocks, without_clocks
from retrace.trips.columns import Reading, settle
from retrace.trips.geometry import Traces, traces_of
from retrace.trips.keys import hash_text, trip_keys
from retrace.trips.reading.details import DETAILS, with_all_details
from retrace.trips.reading.gcj02 import to_wgs84
from retrace.trips.reading.guessing import is_row_per_fix
from retrace.trips.reading.local_time import mend_clocks
from retrace.trips.reading.normalise import normalise, zone_of

REPAIRS = {
    "fixes_invalid": "Fixes with no valid position or time",
    "fixes_repeated": "Repeated fixes",
    "fixes_wild": "Fixes too far from the rest",
}
WHERE = ["file", "line", "trip_id"]
# Trips are cleaned a slice at a time, so the working copies take little memory and all cores help.
SLICE_BYTES = 2**23


@dataclass(frozen=True)
class Dataset:
    name: str
    trips: pa.Table
    """A row for every trip of the input, in its order. `row` is the position."""
    rejected: pa.Table
    simulated: bool = False
    source: Path | None = field(default=None, compare=False)
    """The folder that it was loaded from."""

    @cached_property
    def traces(self) -> Traces:
        return traces_of(self.trips)

    @cached_property
    def usable(self) -> pa.Table:
        return self.trips.filter(self.trips["set_aside"].is_null())

    @cached_property
    def findings(self) -> list[Finding]:
        trips = self.trips.drop_columns(["lon", "lat", "t"])
        found = findings_by_cause(self.rejected, "cause", "Left out")
        found += findings_by_cause(trips.select([*WHERE, "set_aside"]), "set_aside", "Set aside")
        for column, what in REPAIRS.items():
            rows = trips.select([*WHERE, column]).filter(pc.field(column) > 0)
            found.append(Finding(what, "Dropped", pc.sum(rows[column]).as_py() or 0, rows))
        original = pc.not_equal(trips["set_aside"].fill_null(""), SET_ASIDE["copy"]).to_numpy()
        shared_id = trips["trip_id"].to_pandas().where(original).duplicated(keep=False).to_numpy()
        undated = trips["start"].is_null().to_numpy()
        usable = trips["set_aside"].is_null().to_numpy()
        for what, action, chosen in [
            ("Trips with fixes out of order", "Sorted", trips["reordered"].to_numpy()),
            ("Different trips with the same id", "Kept apart", shared_id & original),
            ("Trips with no readable start time", "Kept", undated & usable & ~undated.all()),
        ]:
            rows = trips.select(WHERE).filter(chosen)
            found.append(Finding(what, action, len(rows), rows))
        return [finding for finding in found if finding.count]

    @cached_property
    def id(self) -> str:
        """A hash of the content, so that the same upload is stored once."""
        keys = to_numpy(self.trips["key"]).view(np.uint64)
        for name in ("rider_id", "file", "set_aside"):
            keys = hash_text(self.trips[name], keys)
        digest = hashlib.sha256(
            repr(
                (self.name, self.simulated, len(self.rejected), self.rejected[:1000].to_pydict())
            ).encode()
        )
        fares, lines = (to_numpy(self.trips[name]) for name in ("fare", "line"))
        # The keys cover the fixes as recorded. The first two show how they were then read.
        firsts = [pc.list_flatten(pc.list_slice(self.trips[name], 0, 2)) for name in ("lon", "t")]
        sizes = pc.list_value_length(self.trips["t"])
        for numbers in (keys, fares, lines, *map(to_numpy, [*firsts, sizes])):
            digest.update(np.nan_to_num(numbers, nan=-1).tobytes())
        for name in DETAILS.names:  # A dataset that has none of these keeps the id it always had.
            if (column := self.trips[name]).null_count < len(column):
                is_text = column.type == pa.string()
                numbers = hash_text(column, keys) if is_text else to_numpy(column.fill_null(-1))
                digest.update(name.encode() + numbers.tobytes())
        return digest.hexdigest()[:16]

    def followed_by(self, other: "Dataset") -> "Dataset":
        """These trips and then the other's. A trip that is in both is kept twice."""
        trips = pa.concat_tables([self.trips, other.trips]).drop_columns("row")
        trips = trips.append_column("row", pa.array(np.arange(len(trips))))
        rejected = pa.concat_tables([self.rejected, other.rejected])
        return Dataset(f"{self.name} against {other.name}", trips, rejected, self.simulated)

    def save(self, workspace: WorkspaceFolder, **facts: object) -> str:
        """One that was loaded from this workspace and has since been deleted stays deleted."""
        if self.source and self.source == workspace.datasets.folder / self.id:
            if not self.source.exists():
                raise RetraceError(f"The dataset {self.name} has been deleted. Upload it again.")
            return self.id
        metadata = {"name": self.name, "simulated": self.simulated, "trips": len(self.trips)}
        tables = {"trips": self.trips, "rejected": self.rejected}
        return workspace.datasets.add(metadata | facts, tables, self.id).id

    @classmethod
    def load(cls, workspace: WorkspaceFolder, dataset_id: str) -> "Dataset":
        stored = workspace.datasets.get(dataset_id)
        trips, rejected = stored.table("trips").combine_chunks(), stored.table("rejected")
        if "zone" not in trips.column_names:  # The first release did not record it.
            position = trips.column_names.index("set_aside")
            trips = trips.add_column(position, "zone", pa.nulls(len(trips), pa.string()))
        if not set(DETAILS.names) <= set(trips.column_names):  # Nor did the second these.
            trips, last = with_all_details(trips), ["set_aside", "row"]
            trips = trips.select([*sorted(set(trips.column_names) - set(last)), *last])
        name, simulated = stored.metadata["name"], stored.metadata["simulated"]
        dataset = cls(name, trips, rejected, simulated, None if stored.held else stored.folder)
        vars(dataset)["id"] = dataset_id  # Known, so not worked out again.
        return dataset


def prepare(raw: RawTable, reading: Reading) -> tuple[pa.Table, pa.Table]:
    """The cleaned trips and rejected rows of a table, or of a part of it that holds whole trips."""

    def finish(trips: pa.Table) -> pa.Table:
        trips = clean(mend_clocks(_identified(trips), zone), reading.has_only_ends)
        trips = with_all_details(trips)
        return to_wgs84(trips) if reading.gcj02 else trips

    with blaming(raw):
        reading, rejected = settle(raw, reading), raw.rejected
        zone = zone_of(raw, reading)
        if is_row_per_fix(raw.table, reading.columns):
            trips, left_out = normalise(raw, reading)
            slices = on_all_cores(finish, _slices(trips))
            rejected = pa.concat_tables([rejected, left_out])
        else:
            parts = raw.slices(SLICE_BYTES)
            slices = on_all_cores(lambda part: finish(normalise(part, reading)[0]), parts)
    if reading.has_only_ends:
        return without_clocks(slices), rejected
    return assume_clocks(slices, reading.fix_every_s), rejected


@contextmanager
def blaming(raw: RawTable) -> Iterator[None]:
    """Errors name the file."""
    try:
        yield
    except UnclearError as error:
        raise UnclearError(error.doubt, error.option, error.answers, raw.name) from error
    except (RetraceError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{raw.name}: {error}") from error


def _slices(trips: pa.Table) -> list[pa.Table]:
    fixes_so_far = np.cumsum(pc.list_value_length(trips["lon"]).to_numpy())
    starts = [0, *np.flatnonzero(np.diff(24 * fixes_so_far // SLICE_BYTES)) + 1]
    return [trips[start:end] for start, end in pairwise([*starts, len(trips)])]


def _identified(trips: pa.Table) -> pa.Table:
    """A trip with no id is named by its line, which enters its key only if it has no start."""
    lines, others = trips["row_id"], trips.drop_columns(["trip_id", "row_id"])
    keyed_by = pc.coalesce(trips["trip_id"], pc.if_else(trips["start"].is_null(), lines, None))
    keys = pa.array(trip_keys(others.append_column("trip_id", keyed_by)))
    return others.append_column("trip_id", pc.coalesce(trips["trip_id"], lines)).append_column(
        "key", keys
    )


def load_trips(files: Sequence[tuple[RawTable, Reading]]) -> Dataset:
    prepared = [prepare(raw, reading) for raw, reading in files]
    trips, rejected = (pa.concat_tables(tables) for tables in zip(*prepared, strict=True))
    copies = pd.Series(trips["key"].to_numpy()).duplicated().to_numpy()
    set_aside = pc.if_else(copies, SET_ASIDE["copy"], trips["set_aside"])
    trips = trips.drop_columns("set_aside").append_column("set_aside", set_aside)
    trips = trips.append_column("row", pa.array(np.arange(len(trips))))
    dataset = Dataset(
        listing((p.file for raw, _ in files for p in raw.parts), most=3), trips, rejected
    )
    if not trips["set_aside"].null_count:
        causes = "; ".join(f"{found.what}: {found.count:,}" for found in dataset.findings)
        raise InputError(f"No trip in {dataset.name} can be compared. {causes}.")
    return dataset
