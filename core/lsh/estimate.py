"""What a join will bring, judged from a sample before it runs."""

import numpy as np
import pyarrow as pa

from core.lsh.join import JoinSettings, join_block

SAMPLE_ROWS = 3_000


def sample_rows(table: pa.Table, size: int = SAMPLE_ROWS, seed: int = 0) -> pa.Table:
    if len(table) <= size:
        return table
    return table.take(np.sort(np.random.default_rng(seed).choice(len(table), size, replace=False)))


def expected_pairs(sample: pa.Table, total_rows: int, threshold: float) -> int:
    """Each pair of all rows is equally likely to be in the sample, so its count scales up."""
    found = len(join_block(sample, JoinSettings(threshold, exact=True)))
    return round(found * total_rows * (total_rows - 1) / max(1, len(sample) * (len(sample) - 1)))
