"""A folder of datasets and runs. Each is a folder of Parquet tables that appears whole."""

import json
import re
import secrets
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from core.errors import RetraceError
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

    def add(
        self, facts: Mapping[str, Any], tables: Mapping[str, pa.Table], name: str | None = None
    ) -> Stored:
        """Store under `name`, unless something is stored there already."""
        now = datetime.now(UTC)
        name = name or f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        if name not in self:
            partial = Path(tempfile.mkdtemp(prefix=".partial-", dir=self.folder))
            try:
                for title, table in tables.items():
                    pq.write_table(table, partial / f"{title}.parquet", use_dictionary=False)
                stamp = {"created": now.isoformat(), "format": FORMAT_VERSION}
                (partial / FACTS).write_text(json.dumps(stamp | dict(facts)))
                partial.rename(self.folder / name)
            except OSError:
                shutil.rmtree(partial)
                if name not in self:  # Else another process stored it first.
                    raise
        return self.get(name)

    def get(self, name: str) -> Stored:
        if not re.fullmatch(r"[\w-]{1,64}", name) or not (self.folder / name / FACTS).exists():
            raise RetraceError(f"{name} is not among this workspace's {self.folder.name}.")
        return Stored.at(self.folder / name)

    def __contains__(self, name: str) -> bool:
        return (self.folder / name).exists()

    def newest_first(self, *kinds: str) -> list[Stored]:
        """All that is stored, or only what is of these kinds."""
        stored = [Stored.at(path.parent) for path in self.folder.glob(f"[!.]*/{FACTS}")]
        stored = [item for item in stored if not kinds or item.facts["kind"] in kinds]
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

    def _shelf(self, name: str) -> Shelf:
        (self.folder / name).mkdir(mode=0o700, exist_ok=True)
        return Shelf(self.folder / name)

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
