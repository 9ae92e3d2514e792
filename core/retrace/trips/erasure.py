"""Erases a driver's or a rider's trips from histories, cases, runs, datasets and indexes."""

import json
import secrets
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.tables import overwritten, replaced
from retrace.cases.standing import TRIP, delete_cases
from retrace.settings.cases import TRIPS
from retrace.store.erasure import DRIVER, ERASED, Person, history_files, read_to_erase, rewrite
from retrace.store.fleets import FleetFolder
from retrace.store.folders import StoredFolder, WorkspaceFolder
from retrace.store.history import write_part
from retrace.store.partials import discard
from retrace.trips.dataset import REPAIRS
from retrace.trips.scan.versions import case_id_of

STATUS = "Erased"
SOURCE_ERASED = " Its source was erased."
# Other tables point to a dataset's trips by position, so an erased trip leaves a blank row.
KEPT_CELLS = {"row", "line", "clock", "reordered", *REPAIRS}
BLANK = {
    "trip_id": ERASED,
    "file": ERASED,
    "set_aside": STATUS,
    "key": 0,
    "lon": [],
    "lat": [],
    "t": [],
}


@dataclass(frozen=True)
class TripErasure:
    """What tells whose a trip was goes last, so an erasure that was killed can be repeated."""

    person: Person
    workspace: WorkspaceFolder
    fleets: list[FleetFolder]

    @property
    def column(self) -> str:
        return f"{self.person.role}_id"

    @cached_property
    def current(self) -> pa.Table:
        """The person's trips as the fleets now have them."""
        names = [self.column, "trip_id", "key"]
        found = [
            reader.read(names)
            .select([*names, "lasting_key"])
            .filter(pc.field(self.column) == self.person.id)
            for history in (fleet.history(TRIPS) for fleet in self.fleets)
            for reader in history.readers(history.parts())
        ]
        return (
            pa.concat_tables(found)
            if found
            else pa.table({"lasting_key": pa.array([], pa.int64())})
        )

    @cached_property
    def keys(self) -> np.ndarray:
        """Those of all versions of the person's trips, even of one that named somebody else."""
        found = [self.current["lasting_key"].to_numpy()]
        for path in (path for fleet in self.fleets for path in history_files(fleet, TRIPS)):
            versions = read_to_erase(path, ["key", "lasting_key"])
            found.append(versions["key"].to_numpy()[np.isin(versions["lasting_key"], found[0])])
        return np.unique(np.concatenate(found))

    def are_theirs(self, trips: pa.Table) -> np.ndarray:
        named = pc.equal(trips[self.column], self.person.id).fill_null(False).to_numpy()
        return named | np.isin(trips["key"], self.keys)

    def case_ids(self) -> list[str]:
        """The cases that go, with their verdicts. A trip's is its driver's, not its rider's."""
        query = f"SELECT case_id, subject FROM cases WHERE {self.column} = ?"
        found = [row for fleet in self.fleets for row in fleet.database.rows(query, self.person.id)]
        if self.person.role != DRIVER:
            return [row["case_id"] for row in found if row["subject"] != TRIP]
        on_trips = [case_id_of(key, kind) for key in self.keys.tolist() for kind in (False, True)]
        return [*(row["case_id"] for row in found), *on_trips]

    def erase(self) -> int:
        """Returns the number of trips that the fleets, or else the datasets, had."""
        count, going = len(self.current), set(self.case_ids())
        for fleet in self.fleets:
            self._erase_cases(fleet, going)
        for dataset in self.workspace.datasets.newest_first():
            count = max(count, self._erase_dataset(dataset, going))
        for path in (path for fleet in self.fleets for path in history_files(fleet, TRIPS)):
            if (theirs := self.are_theirs(read_to_erase(path, [self.column, "key"]))).any():
                write_part(
                    self.person.unnamed_in(read_to_erase(path).filter(~theirs), "file"), path
                )
        return count

    def _erase_cases(self, fleet: FleetFolder, going: set[str]) -> None:
        person, keys = self.person, json.dumps(self.keys.tolist())
        theirs = f"""SELECT version FROM snapshots
            WHERE json_extract(content, '$.{self.column}') = :id
            OR json_extract(content, '$.key') IN (SELECT value FROM json_each(:keys))"""
        values = {"id": person.id, "keys": keys}
        with fleet.committing() as database:
            delete_cases(database, going)
            database.create_function("without_source", 2, _without_source)
            source_id = (
                "SELECT json_extract(content, '$.trip_id') FROM snapshots WHERE version = match"
            )
            database.execute(
                f"UPDATE signals SET reason = without_source(reason, ({source_id})) "
                f"WHERE match IN ({theirs})",
                values,
            )
            database.execute(f"DELETE FROM snapshots WHERE version IN ({theirs})", values)
            database.execute(
                f"UPDATE cases SET {self.column} = NULL WHERE {self.column} = :id", values
            )
            person.unname_fleet(database)
        fleet.database.compact()

    def _erase_dataset(self, dataset: StoredFolder, going: set[str]) -> int:
        """Its id is a hash of its content, so what is left of it is stored under another."""
        theirs = self.are_theirs(dataset.table("trips", [self.column, "key"]))
        runs = [
            it
            for it in self.workspace.runs.newest_first()
            if it.metadata.get("dataset") == dataset.id
        ]
        for run in runs:
            if run.metadata["kind"] == "scan":
                self._erase_scan(run, theirs, going)
            rewrite(run, "pairs", lambda pairs: _without_rows(pairs, theirs, "a", "b"))
            rewrite(run, "findings", lambda findings: self.person.unnamed_in(findings, "file"))
            self.person.unname_folder(run)
        ids = dataset.table("trips", ["trip_id"])[0].filter(theirs).to_pylist()
        own_ids = [name for name in ids if not name.isdigit() or len(name) > 6]
        rewrite(dataset, "rejected", lambda rows: self.person.unnamed_rows(rows, own_ids))
        if not theirs.any():
            self.person.unname_folder(dataset)
            return 0
        trips = dataset.table("trips")
        blank = dict.fromkeys(set(trips.column_names) - KEPT_CELLS) | BLANK
        tables = {"trips": overwritten(trips, theirs, blank), "rejected": dataset.table("rejected")}
        metadata = dataset.metadata | {"name": self.person.unnamed(dataset.metadata["name"])}
        left = self.workspace.datasets.add(metadata, tables, secrets.token_hex(8))
        with self.workspace.changing():
            for run in runs:
                self.person.unname_folder(run, dataset=left.id)
            for folder in [*self.workspace.indexes.folder.glob(f"{dataset.id}-*"), dataset.folder]:
                discard(folder)
        return int(theirs.sum())

    def _erase_scan(self, run: StoredFolder, theirs: np.ndarray, going: set[str]) -> None:
        person, shown, signals = self.person, run.table("shown"), run.table("signals")
        is_gone = self.are_theirs(shown)
        gone = dict(
            zip(
                *shown.select(["version", "trip_id"]).filter(is_gone).to_pydict().values(),
                strict=True,
            )
        )
        if not (gone or theirs.any() or self._is_named_in(run)):
            return
        rows, reworded = [], {}
        for row in signals.to_pylist():
            is_their_own = row[self.column] == person.id and (
                person.role == DRIVER or row["subject"] != TRIP
            )
            if row["has_match"] and row["shown"][1] in gone:
                reason = _without_source(row["reason"], gone[row["shown"][1]])
                reworded[row["reason"]] = reason
                row |= {"reason": reason, "other_driver_id": None}
            if not (is_their_own or row["case_id"] in going):
                rows.append(row | ({self.column: None} if row[self.column] == person.id else {}))
        rewrite(run, "scores", lambda scores: self._blanked(scores, theirs, reworded))
        rewrite(run, "drivers", self._without_driver)
        left = pa.Table.from_pylist(rows, signals.schema)
        run.replace_table("signals", person.unnamed_in(left, "reason"))
        run.replace_table("shown", shown.filter(~is_gone))

    def _is_named_in(self, run: StoredFolder) -> bool:
        """A weak signal keeps no snapshot, and a large scan counts drivers whose trips it lacks."""
        texts = run.table("scores", ["reasons"])[0], run.table("drivers", ["driver_id"])[0]
        return any(pc.any(pc.match_substring(it, self.person.id)).as_py() for it in texts)

    def _blanked(self, scores: pa.Table, theirs: np.ndarray, reworded: dict[str, str]) -> pa.Table:
        at = pc.index_in(scores["reasons"], pa.array(list(reworded), pa.string()))
        reasons = pc.coalesce(
            pa.array(list(reworded.values()), pa.string()).take(at), scores["reasons"]
        )
        matches = pc.if_else(at.is_valid(), ERASED, scores["matched_trip_id"])
        scores = replaced(scores, reasons=reasons, matched_trip_id=matches)
        blank = dict.fromkeys(scores.column_names) | {
            "fraud_probability": 0.0,
            "reasons": "",
            "status": STATUS,
        }
        return self.person.unnamed_in(
            overwritten(scores, theirs, blank), "reasons", "matched_trip_id"
        )

    def _without_driver(self, drivers: pa.Table) -> pa.Table:
        if self.person.role == DRIVER:
            drivers = drivers.filter(
                pc.not_equal(drivers["driver_id"], self.person.id).fill_null(True)
            )
        return self.person.unnamed_in(drivers, "reasons")


def _without_source(reason: str, source_id: str) -> str:
    return reason.replace(f"trip {source_id}", f"trip {ERASED}") + SOURCE_ERASED


def _without_rows(table: pa.Table, gone: np.ndarray, *positions: str) -> pa.Table:
    if not gone.any():
        return table
    return table.filter(~np.any([gone[table[name].to_numpy()] for name in positions], axis=0))
