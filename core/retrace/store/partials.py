"""Folders that are still being written, and clearing away those whose writer was killed."""

import fcntl
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NEW, PARTIAL, LOCK = ".new-", ".partial-", "lock"


@contextmanager
def partial_folder(parent: Path) -> Iterator[Path]:
    """An empty folder on the disk of `parent`. Whatever is not moved away is removed."""
    holder = Path(tempfile.mkdtemp(prefix=NEW, dir=parent))
    try:
        # The system releases the lock however its process ends. It is held before the folder
        # takes the name that a sweep looks for.
        with (holder / LOCK).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            holder = holder.rename(parent / holder.name.replace(NEW, PARTIAL, 1))
            (holder / "content").mkdir(mode=0o700)
            yield holder / "content"
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def discard(folder: Path) -> None:
    """The folder vanishes whole. This needs no free space, so it works on a full disk."""
    binned = folder.rename(folder.with_name(f"{PARTIAL}{secrets.token_hex(4)}"))
    shutil.rmtree(binned, ignore_errors=True)


def sweep(parent: Path) -> None:
    for holder in parent.glob(f"{PARTIAL}*"):
        with suppress(OSError), (holder / LOCK).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Fails while the writer lives.
            shutil.rmtree(holder)
