"""Writes the workspace's files so that they survive a power cut, and names those that did not."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from retrace.errors import DamagedError


def write_file(content: pa.Table | str, path: Path, group_rows: int | None = None) -> None:
    """The file is replaced whole or not at all. The caller sees to it that it alone writes it."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        if isinstance(content, str):
            partial.write_text(content)
        else:
            pq.write_table(
                content, partial, group_rows, use_dictionary=False, write_statistics=False
            )
        with partial.open("rb") as file:
            os.fsync(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_table(
    path: Path, way_out: str, columns: list[str] | None = None, groups: list[int] | None = None
) -> pa.Table:
    """All row groups, or these. Columns that the file lacks are left out."""
    with naming_damage(path, way_out):
        if groups is None:
            with pq.ParquetFile(path) as file:
                return file.read(columns)
        with path.open("rb") as opened:
            stat = os.fstat(opened.fileno())
            file = pq.ParquetFile(opened, metadata=_footer(path, stat.st_ino, stat.st_mtime_ns))
            return file.read_row_groups(groups, columns, use_threads=False)


@lru_cache(100)
def _footer(path: Path, *_version: int) -> pq.FileMetaData:
    """It takes longer to read than a row group does, and holds nobody's data."""
    return pq.read_metadata(path)


@contextmanager
def naming_damage(path: Path, way_out: str) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except (OSError, ValueError, LookupError, TypeError) as error:
        state = "damaged" if path.exists() else "missing"
        raise DamagedError(f"{path} is {state}. {way_out}") from error


class Watch:
    """Tells by a time of change whether a file or folder must be read again."""

    TICK_NS = 20_000_000
    """That time is this coarse, so it says nothing of a moment so soon after."""

    def __init__(self) -> None:
        self._seen_ns: int | None = None
        self._asked_ns = -1

    @property
    def is_seen(self) -> bool:
        return self._seen_ns is not None

    def has_changed(self, changed_ns: int) -> bool:
        self._asked_ns = changed_ns if time.time_ns() - changed_ns > self.TICK_NS else -1
        return changed_ns != self._seen_ns

    def take_as_seen(self) -> None:
        """Call this once it has been read."""
        self._seen_ns = self._asked_ns
