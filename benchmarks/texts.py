"""Real descriptions, and a place to run jobs on them."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core.engine.jobs import Progress
from core.engine.session import Engine
from core.files.tables import read_path
from core.text.corpus import Corpus
from core.workspace.store import Workspace

Place = tuple[Engine, Workspace, Progress]


def real_text(name: str) -> Path:
    return Path(os.environ["RETRACE_REAL_DATA"]) / "text" / name


def real_corpus(name: str) -> Corpus:
    return Corpus.of(read_path(real_text(f"{name}_apps.csv")), {})


@contextmanager
def a_place() -> Iterator[Place]:
    with tempfile.TemporaryDirectory() as folder:
        yield Engine("local[*]"), Workspace(Path(folder)), lambda _done, _message: None
