"""A whole workspace as one tar file, and back."""

import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path

from retrace.errors import RetraceError, SettingError
from retrace.store.database import Database
from retrace.store.folders import FORMAT_FILE, RESTORING, WorkspaceFolder, format_of
from retrace.store.locks import locked
from retrace.store.partials import partial_folder

NOT_COPIED = ("lock", "journal.lock", "indexes")
"""Indexes are rebuilt when they are needed."""


def back_up(workspace: WorkspaceFolder, file: Path) -> int:
    """Returns the number of files. Other jobs wait to store their results meanwhile."""
    if file.resolve().is_relative_to(workspace.folder.resolve()):
        raise SettingError(f"{file} lies in the workspace. Keep the backup elsewhere.")
    if file.is_dir() or (file.exists() and not _is_backup(file)):
        raise SettingError(f"{file} exists and is no backup. Choose another name.")
    if not file.parent.is_dir():
        raise SettingError(f"Cannot write {file}: the folder {file.parent} does not exist.")
    with partial_folder(file.parent) as scratch:
        (archive := scratch / "archive").touch(0o600)
        with tarfile.open(archive, "w") as tar, workspace.changing():
            # The format comes last, so a file that was cut short is known by lacking it.
            paths = sorted(_files(workspace.folder), key=lambda path: path.name == FORMAT_FILE)
            for path in paths:
                name = str(path.relative_to(workspace.folder))
                if path.suffix == ".sqlite":
                    way_out = "No backup was made. Move it out of the workspace to copy the rest."
                    (copy := scratch / "database").write_bytes(b"")
                    copy.chmod(0o600)
                    Database(path, "", way_out).copy_to(copy)
                    path = copy
                tar.add(path, name)
        archive.replace(file)
    return len(paths)


def restore(file: Path, folder: Path) -> None:
    """Fills a folder that holds no data. If this is killed, it can be started again."""
    if not file.is_file():
        raise RetraceError(f"There is no file {file}.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with locked(folder / "lock"):
        if not (folder / RESTORING).exists() and _holds_data(folder):
            raise RetraceError(
                f"{folder} holds data, so nothing was restored. "
                "Choose a new or empty folder as the `workspace`."
            )
        with partial_folder(folder) as unpacked:
            try:
                with tarfile.open(file) as tar:
                    tar.extractall(unpacked, filter="data")
            except (tarfile.TarError, EOFError):
                (unpacked / FORMAT_FILE).unlink(missing_ok=True)
            if not format_of(unpacked):
                raise RetraceError(f"{file} is no backup, or is cut short. Nothing was restored.")
            for index in list(unpacked.rglob("indexes")):  # One is a pickle, so none is trusted.
                if index.is_dir() and not index.is_symlink():
                    shutil.rmtree(index)
                else:
                    index.unlink()
            (folder / RESTORING).touch()
            for path in unpacked.iterdir():
                shutil.rmtree(folder / path.name, ignore_errors=True)
                path.replace(folder / path.name)
            (folder / RESTORING).unlink()


def _files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        is_partial = path.name.startswith(".") or path.name.endswith(("-journal", "-wal", "-shm"))
        if not is_partial and path.name not in NOT_COPIED:
            yield from _files(path) if path.is_dir() else [path]


def _holds_data(folder: Path) -> bool:
    """A workspace that has only been opened holds none."""
    return any(path.name != FORMAT_FILE for path in _files(folder))


def _is_backup(file: Path) -> bool:
    try:
        with tarfile.open(file) as tar:
            return FORMAT_FILE in tar.getnames()
    except (tarfile.TarError, EOFError):
        return not file.stat().st_size
