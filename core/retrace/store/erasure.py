"""What erasing a person from any tool's files has in common."""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.tables import overwritten, replaced
from retrace.errors import DamagedError, SettingError
from retrace.store.files import read_table, write_file
from retrace.store.fleets import FleetFolder
from retrace.store.folders import METADATA_FILE, StoredFolder
from retrace.store.history import ROWS
from retrace.store.partials import sweep

ERASED = "(erased)"
ROLES = DRIVER, RIDER, CARD = "driver", "rider", "card"
TEXTS = [("deliveries", "name"), ("signals", "reason"), ("list_entries", "reason")]
# A shorter id, or a shorter number, is also a word or a figure of ordinary sentences.
UNMISTAKABLE = re.compile(r"(?!\d{1,5}$).{3,}", re.DOTALL)


@dataclass(frozen=True)
class Person:
    """Whom to erase: a driver, a rider or a card."""

    role: str
    id: str

    def __post_init__(self) -> None:
        if not self.id:
            raise SettingError(f"Give the id of the {self.role} to erase.")

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        before = r"(?<![^\W_])()" if UNMISTAKABLE.fullmatch(self.id) else f"((?i:{self.role}) )"
        return re.compile(rf"{before}{re.escape(self.id)}(?![^\W_])")

    def unnamed(self, text: str) -> str:
        """The text without the person's id."""
        return self._mention.sub(rf"\1{ERASED}", text)

    def unnamed_in(self, table: pa.Table, *names: str) -> pa.Table:
        for name in set(names) & set(table.column_names):
            if (
                rows := np.flatnonzero(pc.match_substring(table[name], self.id).fill_null(False))
            ).size:
                texts = table[name].to_numpy(zero_copy_only=False)
                texts[rows] = list(map(self.unnamed, texts[rows]))
                table = replaced(table, **{name: pa.array(texts, table[name].type)})
        return table

    def unnamed_rows(self, rejected: pa.Table, also: Sequence[str] = ()) -> pa.Table:
        """Rejected rows, without the text of those that name the person or any of these ids."""
        ids = "|".join(map(re.escape, [self.id, *also]))
        names = re.compile(rf"(?<![^\W_])({ids})(?![^\W_])").search
        rows = zip(rejected["file"].to_pylist(), rejected["content"].to_pylist(), strict=True)
        theirs = [
            bool(names(text or "")) or Path(file or "").stem == self.id for file, text in rows
        ]
        rejected = overwritten(rejected, np.array(theirs, bool), {"content": ERASED})
        return self.unnamed_in(rejected, "file")

    def unname_folder(self, stored: StoredFolder, **changes: str) -> None:
        """A file may be named after its driver, and a run after its file."""
        metadata = stored.metadata | changes
        for name in {"name", "title", "output"} & {name for name in metadata if metadata[name]}:
            metadata[name] = self.unnamed(metadata[name])
        if metadata != stored.metadata:
            write_file(json.dumps(metadata), stored.folder / METADATA_FILE)

    def unname_fleet(self, database: sqlite3.Connection) -> None:
        theirs = "id = ? AND role IN (?, ? || '_id')"
        database.execute(
            f"DELETE FROM list_entries WHERE {theirs}", [self.id, self.role, self.role]
        )
        named = [f'"value": {json.dumps(it)}' for it in (self.id, ERASED)]
        database.execute("UPDATE rules SET definition = replace(definition, ?, ?)", named)
        database.create_function("unnamed", 1, self.unnamed)
        for table, name in TEXTS:
            mentions = f"instr({name}, ?)"
            database.execute(
                f"UPDATE {table} SET {name} = unnamed({name}) WHERE {mentions}", [self.id]
            )


def rewrite(stored: StoredFolder, name: str, change: Callable[[pa.Table], pa.Table]) -> None:
    """Changes one table of a dataset or run, if it has that table."""
    if (stored.folder / f"{name}.parquet").exists():
        before = stored.table(name)
        if (after := change(before)) is not before:
            stored.replace_table(name, after)


def history_files(fleet: FleetFolder, history: str) -> Iterator[Path]:
    """Every file of rows on the disk, even one that a killed job never listed."""
    return fleet.folder.glob(f"{history}*/*/*-{ROWS}-*.parquet")


def read_to_erase(path: Path, columns: list[str] | None = None) -> pa.Table:
    way_out = "It may hold what is to be erased. Withdraw its delivery, and erase again."
    return read_table(path, way_out, columns)


def clear_leftovers(workspace: Path) -> None:
    """Deletes what killed jobs had half written, since it may hold anybody's data."""
    for folder in (workspace, *workspace.glob("*/"), *workspace.glob("fleets/*/")):
        sweep(folder)
    for pattern in ("runs/[!.]*/.*.partial", "datasets/[!.]*/.*.partial", "fleets/**/.*.partial"):
        for path in workspace.glob(pattern):
            path.unlink()


def refuse_damage(damaged: dict[Path, str]) -> None:
    if damaged:
        raise DamagedError(
            f"Nothing was erased, because a file cannot be searched: {min(damaged.values())}"
        )
