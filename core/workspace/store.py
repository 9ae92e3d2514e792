"""A folder of datasets and runs. Each is a folder of Parquet tables that appears whole."""

import fcntl
import json
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from core.errors import RetraceError
from core.workspace.partials import partial_folder, sweep
from core.workspace.verdicts import Verdicts

FORMAT_VERSION = 1
FACTS = "facts.json"


@dataclass(frozen=True)
class Stored:
    folder: Path
    facts: dict[str, Any]

    @classmethod
    def at(cls, folder: Path) -> "Stored":
        return cls(folder, json.loads((folder / FACTS).read_text()))

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def created(self) -> datetime:
        return datetime.fromisoformat(self.facts["created"])

    def table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        return pq.ParquetFile(self.folder / f"{name}.parquet").read(columns)


@dataclass(frozen=True)
class Shelf:
    folder: Path
    workspace: "Workspace"

    def add(
        self, facts: Mapping[str, Any], tables: Mapping[str, pa.Table], name: str | None = None
    ) -> Stored:
        """Store under `name`, unless something is stored there already."""
        now = datetime.now(UTC)
        name = name or f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        if name in self:
            return self.get(name)
        with partial_folder(self.folder) as partial:
            for title, table in tables.items():
                pq.write_table(table, partial / f"{title}.parquet", use_dictionary=False)
            stamp = {"created": now.isoformat(), "format": FORMAT_VERSION}
            (partial / FACTS).write_text(json.dumps(stamp | dict(facts)))
            with self.workspace.changing():
                if not all(map(Path.exists, self.workspace.needed_by(facts))):
                    raise RetraceError("Its data was deleted while the job ran. Start it again.")
                if name not in self:  # Else another process stored it first.
                    partial.rename(self.folder / name)
                return self.get(name)

    def get(self, name: str) -> Stored:
        if name not in self:
            raise RetraceError(f"{name} is not among this workspace's {self.folder.name}.")
        return Stored.at(self.folder / name)

    def __contains__(self, name: str) -> bool:
        return bool(re.fullmatch(r"[\w-]{1,64}", name)) and (self.folder / name / FACTS).exists()

    def newest_first(self, *kinds: str) -> list[Stored]:
        """All that is stored, or only what is of these kinds."""
        stored = []
        for path in self.folder.glob(f"[!.]*/{FACTS}"):
            with suppress(FileNotFoundError):  # Somebody has just deleted it.
                stored.append(Stored.at(path.parent))
        stored = [item for item in stored if not kinds or item.facts.get("kind") in kinds]
        return sorted(stored, key=lambda item: item.created, reverse=True)


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Traces say where people live and work, so only the owner may read them.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._check_format()
        self.datasets, self.runs = self._shelf("datasets"), self._shelf("runs")
        self.indexes = self._shelf("indexes")
        self.verdicts = Verdicts(folder / "verdicts.sqlite")

    def needed_by(self, facts: Mapping[str, Any]) -> list[Path]:
        """The folders of the `dataset` that the facts name, and of the runs under `needs`."""
        dataset = [self.datasets.folder / facts["dataset"]] if facts.get("dataset") else []
        return dataset + [self.runs.folder / run for run in facts.get("needs", [])]

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Meanwhile no other thread or process adds or deletes anything."""
        with (self.folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _shelf(self, name: str) -> Shelf:
        (self.folder / name).mkdir(mode=0o700, exist_ok=True)
        sweep(self.folder / name)
        return Shelf(self.folder / name, self)

    def _check_format(self) -> None:
        marker = self.folder / "format-version"
        version = int(marker.read_text() or 0) if marker.exists() else 0
        if version > FORMAT_VERSION:
            raise RetraceError(
                f"A newer Retrace wrote {self.folder} (format {version}). "
                "Upgrade, or choose another folder with --workspace."
            )
        if not version:
            marker.write_text(f"{FORMAT_VERSION}\n")
