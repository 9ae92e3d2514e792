"""What all commands share."""

import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from core.engine.jobs import Progress
from core.files import export
from core.files.tables import RawTable, read_path
from core.files.values import Spelling

Settings = TypeVar("Settings")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def read_input(paths: list[Path], options: Namespace) -> RawTable:
    (path,) = paths
    return read_path(path, options.encoding)


def spelling_from(options: Namespace) -> Spelling:
    day_first = {"day-first": True, "month-first": False}.get(getattr(options, "dates", ""))
    return Spelling(options.decimal, day_first, getattr(options, "timezone", None))


def write(table: pa.Table, what: str, path: Path) -> None:
    export.write(table, path)
    say(f"Wrote {len(table):,} {what} to {path}")


def progress_to_stderr() -> Progress:
    last = ""

    def report(_done: float, message: str) -> None:
        nonlocal last
        if message != last:
            say(last := message)

    return report


def settings_from(options: Namespace, kind: Callable[..., Settings], **parts: Any) -> Settings:
    """A settings dataclass from the options of the same names that were given."""
    given = {field.name: getattr(options, field.name, None) for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in given.items() if value is not None} | parts)
