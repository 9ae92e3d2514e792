"""A workspace's folder. Each dataset and run in it is a folder of Parquet tables."""

import copy
import json
import re
import secrets
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from retrace.cases.verdicts import Verdicts
from retrace.errors import DamagedError, RetraceError
from retrace.store.audit import AuditTrail
from retrace.store.files import naming_damage, read_table, write_file
from retrace.store.fleets import Fleets
from retrace.store.locks import locked
from retrace.store.partials import partial_folder, sweep

FORMAT_VERSION = 2
FORMAT_FILE, METADATA_FILE, RESTORING = "format-version", "facts.json", "restoring"
MOST_HELD = 4
WAY_OUT = (
    "Delete it, on the Storage page or with retrace runs delete, and run its job again. "
    "No fleet's history, case or verdict depends on it."
)


@dataclass(frozen=True)
class StoredFolder:
    folder: Path
    metadata: dict[str, Any]
    held: Mapping[str, pa.Table] | None = field(default=None, compare=False)
    """The tables of a dry run, which are in memory alone."""

    @classmethod
    def at(cls, folder: Path) -> "StoredFolder":
        with naming_damage(folder / METADATA_FILE, WAY_OUT):
            stored = cls(folder, json.loads((folder / METADATA_FILE).read_text()))
            _ = stored.created
        return stored

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.metadata["created"])

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        if self.held is not None:
            return self.held[name].select(columns or self.held[name].column_names)
        return read_table(self.folder / f"{name}.parquet", WAY_OUT, columns)

    def replace_table(self, name: str, table: pa.Table) -> None:
        write_file(table, self.folder / f"{name}.parquet")

    def check(self) -> None:
        """Raises `DamagedError` if a table is cut short."""
        for path in self.folder.glob("*.parquet"):
            with naming_damage(path, WAY_OUT):
                pq.read_metadata(path)


@dataclass(frozen=True)
class Store:
    folder: Path
    workspace: "WorkspaceFolder"
    held: dict[str, StoredFolder] = field(default_factory=dict)
    """What the last few dry runs have added. It is in memory alone, and is not listed."""
    is_dry: bool = False

    def add(
        self,
        metadata: Mapping[str, Any],
        tables: Mapping[str, pa.Table],
        name: str | None = None,
    ) -> StoredFolder:
        """Stores under `name`, unless something undamaged is stored there already."""
        now = datetime.now(UTC)
        name = name or f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        if sound := self._sound(name):
            return sound
        metadata = {"created": now.isoformat(), "format": FORMAT_VERSION} | dict(metadata)
        if self.is_dry:
            self.held.pop(name, None)
            self.held[name] = held = StoredFolder(self.folder / name, metadata, tables)
            for oldest in list(self.held)[:-MOST_HELD]:
                self.held.pop(oldest, None)
            return held
        with partial_folder(self.folder) as partial:
            for title, table in tables.items():
                write_file(table, partial / f"{title}.parquet")
            write_file(json.dumps(metadata), partial / METADATA_FILE)
            with self.workspace.changing():
                if not all(map(Path.exists, self.workspace.needed_by(metadata))):
                    raise RetraceError("Its data was deleted while the job ran. Start it again.")
                if not self._sound(name):  # Else another process stored it first.
                    with suppress(FileNotFoundError):
                        (self.folder / name).rename(partial.with_name("damaged"))
                    partial.rename(self.folder / name)
                self.held.pop(name, None)
                return self.get(name)

    def get(self, name: str) -> StoredFolder:
        if name not in self:
            raise RetraceError(f"{name} is not among this workspace's {self.folder.name}.")
        return self.held.get(name) or StoredFolder.at(self.folder / name)

    def __contains__(self, name: str) -> bool:
        is_stored = bool(re.fullmatch(r"[\w-]{1,64}", name)) and (self.folder / name).is_dir()
        return is_stored or name in self.held

    def newest_first(self, *kinds: str) -> list[StoredFolder]:
        """All that is stored, or only what is of these kinds. What is `damaged` is left out."""
        stored = []
        for folder in self.folder.glob("[!.]*/"):
            with suppress(DamagedError):
                stored.append(StoredFolder.at(folder))
        stored = [item for item in stored if not kinds or item.metadata.get("kind") in kinds]
        return sorted(stored, key=lambda item: item.created, reverse=True)

    def damaged(self) -> dict[Path, str]:
        """The folders that cannot be read, each with a message for the user."""
        found = {}
        for folder in sorted(self.folder.glob("[!.]*/")):
            try:
                StoredFolder.at(folder).check()
            except DamagedError as error:
                if folder.exists():  # Else somebody has just deleted it.
                    found[folder] = str(error)
        return found

    def _sound(self, name: str) -> StoredFolder | None:
        with suppress(DamagedError):
            (stored := StoredFolder.at(self.folder / name)).check()
            return stored
        return None


class WorkspaceFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Traces say where people live and work, so only the owner may read them.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (folder / RESTORING).exists():
            raise RetraceError(f"A backup is only partly restored in {folder}. Restore it again.")
        if not format_of(folder):  # Upgrading what is up to date changes nothing.
            self.mark_format(1 if any(folder.glob("runs/[!.]*")) else FORMAT_VERSION)
        self.datasets, self.runs = self._store("datasets"), self._store("runs")
        self.indexes = self._store("indexes")
        self.fleets = Fleets(folder / "fleets", folder / "lock")
        self.verdicts = Verdicts(folder / "verdicts.sqlite")
        self.audit = AuditTrail(folder / "audit.jsonl")
        sweep(folder)

    def dry(self) -> "WorkspaceFolder":
        """The same workspace, for a job that must store nothing."""
        other = copy.copy(self)
        other.datasets, other.runs = (replace(it, is_dry=True) for it in (self.datasets, self.runs))
        return other

    def needed_by(self, metadata: Mapping[str, Any]) -> list[Path]:
        """The folders of the `dataset` that the metadata names, and of the runs under `needs`."""
        dataset = [self.datasets.folder / metadata["dataset"]] if metadata.get("dataset") else []
        return dataset + [self.runs.folder / run for run in metadata.get("needs", [])]

    def changing(self) -> AbstractContextManager[None]:
        """Meanwhile no other thread or process adds or deletes anything."""
        return locked(self.folder / "lock")

    def mark_format(self, version: int) -> None:
        with self.changing():
            write_file(f"{version}\n", self.folder / FORMAT_FILE)

    def _store(self, name: str) -> Store:
        (self.folder / name).mkdir(mode=0o700, exist_ok=True)
        sweep(self.folder / name)
        return Store(self.folder / name, self)


def format_of(folder: Path) -> int:
    """The format of a workspace, or 0 if none is marked. A newer one than ours is refused."""
    marker = folder / FORMAT_FILE
    with naming_damage(marker, "Delete this file, and Retrace works the format out again."):
        version = int(marker.read_text() or 0) if marker.exists() else 0
    if version > FORMAT_VERSION:
        raise RetraceError(
            f"A newer Retrace wrote {folder} (format {version}). "
            "Upgrade, or choose another folder as the `workspace`."
        )
    return version
