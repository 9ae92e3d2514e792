"""Locks between threads and processes. The system releases them however their holder ends."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

FIRST_RETRY_S, RETRY_S = 0.001, 0.05


@contextmanager
def locked(path: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """`waiting` is called again and again while another holds the lock, and may raise."""
    handle = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        pause_s = FIRST_RETRY_S
        while not _acquire(handle):
            waiting()
            time.sleep(pause_s := min(RETRY_S, 1.2 * pause_s))
        yield
    finally:
        os.close(handle)


def _acquire(handle: int) -> bool:
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
