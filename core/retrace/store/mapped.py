"""Keeps an object of large arrays in a file, from which it opens at once and is read on demand."""

import mmap
import os
import pickle
from itertools import pairwise
from pathlib import Path
from typing import Any

from retrace.store.partials import partial_folder

ALIGNMENT, WORD = 64, 8


def save_mapped(content: Any, stamp: str, path: Path) -> None:
    """The arrays' bytes come first, then the pickle with their places, and last its own place."""
    buffers: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(content, 5, buffer_callback=buffers.append)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with partial_folder(path.parent.parent) as scratch:
        with (scratch / path.name).open("wb") as file:
            edges = []
            for buffer in buffers:
                edges += [first := file.seek(-file.tell() % ALIGNMENT, os.SEEK_CUR)]
                edges += [first + file.write(buffer.raw())]
            end = file.tell()
            pickle.dump((stamp, edges, pickled), file)
            file.write(end.to_bytes(WORD))
            file.flush()
            os.fsync(file)
        (scratch / path.name).replace(path)


def load_mapped(stamp: str, path: Path) -> Any:
    """None if the file is missing, damaged or has another stamp. Changes stay in this process."""
    try:
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        mapped.madvise(mmap.MADV_RANDOM)  # Else each page that is read brings in many more.
        whole = memoryview(mapped)
        theirs, edges, pickled = pickle.loads(whole[int.from_bytes(whole[-WORD:]) : -WORD])
    except (OSError, ValueError, TypeError, EOFError, pickle.UnpicklingError):
        return None
    buffers = [whole[first:end] for first, end in list(pairwise(edges))[::2]]
    return pickle.loads(pickled, buffers=buffers) if theirs == stamp else None
