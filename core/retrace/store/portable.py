"""A stored run or model in a folder that the user names, where another process can open it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa

from retrace.errors import DamagedError, RetraceError
from retrace.io import export
from retrace.store.folders import FORMAT_VERSION, METADATA_FILE, StoredFolder
from retrace.store.partials import partial_folder, sweep


def check_folder(folder: Path, kind: str) -> None:
    """Refuse before the job to write over anything but an earlier result of the same kind."""
    sweep(folder)
    if folder.exists() and any(folder.iterdir()):
        try:
            open_folder(folder, kind)
        except RetraceError:
            raise RetraceError(f"{folder} holds other files. Name a new or empty folder.") from None


def save_folder(
    stored: StoredFolder, folder: Path, extra: Mapping[str, pa.Table | bytes] | None = None
) -> None:
    """Everything is written before anything is replaced. `extra` adds files by name."""
    folder.mkdir(parents=True, exist_ok=True)
    with partial_folder(folder) as partial:
        shutil.copytree(stored.folder, partial, dirs_exist_ok=True)
        for file, content in (extra or {}).items():
            if isinstance(content, bytes):
                (partial / file).write_bytes(content)
            else:
                export.write(content, partial / file)
        for path in sorted(partial.iterdir(), key=lambda path: path.name == METADATA_FILE):
            path.replace(folder / path.name)


def open_folder(folder: Path, kind: str) -> StoredFolder:
    try:
        stored = StoredFolder.at(folder)
        found, version = stored.metadata["kind"], stored.metadata["format"]
    except (DamagedError, LookupError):
        raise RetraceError(f"{folder} holds nothing that Retrace saved.") from None
    if found != kind:
        raise RetraceError(f"{folder} holds {found}, not {kind}.")
    if version > FORMAT_VERSION:
        raise RetraceError(f"A newer Retrace wrote {folder} (format {version}). Upgrade.")
    return stored
