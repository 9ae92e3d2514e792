"""Compiles the search once, so that Spark's local workers find it in the cache."""

import numpy as np
import pyarrow as pa

from retrace.arrays.jit import one_compiler_at_a_time
from retrace.arrays.ragged import Ragged
from retrace.lsh.blocks import Task
from retrace.trips.detectors.replay.search import match_block


def compile_search() -> None:
    """A trip and its copy go through every kernel."""
    fixes = Ragged(np.array([0, 12, 24]), np.tile(100 * np.arange(12, dtype=np.float32), 2))
    columns = (
        dict.fromkeys(["row", "order_ms", "arrival"], (0, 1))
        | dict.fromkeys(["judged", "is_new"], (True, True))
        | {"follows_new": [False, False], "region": [0, 0], "fixes": fixes.to_arrow()}
    )
    with one_compiler_at_a_time():
        match_block(pa.table(columns), Task((0, 0)))
