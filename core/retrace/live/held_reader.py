"""Lets rules read rows in memory as they read a history's files."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from retrace.store.history import KEY, ROWS, Part, Reader


@dataclass(frozen=True)
class HeldReader(Reader):
    """Stands for a part whose rows are in memory."""

    rows: pa.Table

    @classmethod
    def by_day(cls, rows: pa.Table, days: np.ndarray) -> list[Reader]:
        return [
            cls(Path(), Part("", 0, day, ROWS), [], rows.filter(days == day))
            for day in np.unique(days).tolist()
        ]

    @property
    def names(self) -> list[str]:
        return self.rows.column_names

    def read(self, columns: list[str] | None = None, groups: list[int] | None = None) -> pa.Table:
        return self.rows

    def with_keys(self, keys: np.ndarray) -> pa.Table:
        return self.rows.filter(np.isin(self.rows[KEY], keys))
