"""What users have said about a file, kept for the next file with the same columns."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retrace.io import values
from retrace.io.headers import is_unnamed, listing
from retrace.io.layout import shape_of
from retrace.io.raw import RawTable

FOLDER = "mappings"
_WATCHED: ContextVar[list["Recalled"]] = ContextVar("recalls")


@dataclass(frozen=True)
class Recalled:
    """Remembered choices that were applied to a file."""

    mapping: str
    """The name of the file in the workspace that keeps them."""
    file: str
    choices: dict[str, Any]

    @staticmethod
    def note_for_run(workspace: Path, run_id: str, recalls: Sequence["Recalled"]) -> None:
        if notes := {each.mapping: each.choices for each in recalls}:
            _write(workspace / FOLDER / f"run-{run_id}.json", notes)

    @classmethod
    def of_run(cls, workspace: Path, run_id: str) -> list["Recalled"]:
        notes = _read(workspace / FOLDER / f"run-{run_id}.json")
        return [cls(Path(mapping).name, "", choices) for mapping, choices in notes.items()]

    def is_kept(self, workspace: Path) -> bool:
        return (workspace / FOLDER / self.mapping).exists()

    def forget(self, workspace: Path) -> None:
        (workspace / FOLDER / self.mapping).unlink(missing_ok=True)


@dataclass(frozen=True)
class Mappings:
    """One tool's choices, under the names of its options, so that page and command share them."""

    workspace: Path
    tool: str

    def recall(self, raw: RawTable) -> dict[str, Any]:
        return _read(self._path(raw))

    def remember(self, raw: RawTable, choices: Mapping[str, Any]) -> None:
        """Replaces what was kept. None and empty lists are no choice."""
        made = {name: choice for name, choice in choices.items() if choice not in (None, [])}
        path = self._path(raw)
        if not made:
            path.unlink(missing_ok=True)
        elif made != self.recall(raw):
            _write(path, made)

    def recalled(self, raw: RawTable, choices: Mapping[str, Any]) -> Recalled:
        return Recalled(self._path(raw).name, listing([raw.parts[0].file]), dict(choices))

    def _path(self, raw: RawTable) -> Path:
        return self.workspace / FOLDER / f"{self.tool}-{signature(raw)}.json"


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text()))
    except (FileNotFoundError, ValueError):
        return {}


def _write(path: Path, content: object) -> None:
    path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    handle, partial = tempfile.mkstemp(prefix=".partial-", dir=path.parent)
    with os.fdopen(handle, "w") as file:
        json.dump(content, file)
    Path(partial).replace(path)


@contextmanager
def watching_recalls() -> Iterator[list[Recalled]]:
    """Gathers what jobs in this thread report."""
    recalls: list[Recalled] = []
    token = _WATCHED.set(recalls)
    try:
        yield recalls
    finally:
        _WATCHED.reset(token)


def report_recall(recalled: Recalled) -> None:
    _WATCHED.get([]).append(recalled)


def signature(raw: RawTable) -> str:
    """Equal for files with the same columns. Those with no name are known by what they hold."""

    def known_by(name: str) -> str:
        if not is_unnamed(name):
            return name.casefold()
        cell = "".join(values.to_text(raw.table[name][:100]).drop_null()[:1].to_pylist())
        return f"{name} {shape_of(cell)} {[mark in cell for mark in '.:'] * cell[-1:].isdigit()}"

    columns = sorted(map(known_by, raw.table.column_names))
    return hashlib.sha256(json.dumps(columns).encode()).hexdigest()[:16]
