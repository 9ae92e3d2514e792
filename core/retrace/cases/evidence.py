"""Evidence as plain data. The review desk and the exported case each draw it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True, eq=False)
class Table:
    rows: pd.DataFrame
    explanations: Mapping[str, str] = field(default_factory=dict)
    """What a column means, where its header does not say."""


@dataclass(frozen=True, eq=False)
class Chart:
    """Lines over one axis. The first is the subject's, and the second that of its match."""

    x_title: str
    y_title: str
    x: np.ndarray
    lines: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Map:
    """Routes, and where each car is as the subject's trip goes on. The subject's is the first."""

    trips: pa.Table
    names: list[str]
    moments_s: np.ndarray
    """Empty if no car is to be shown."""
    positions: np.ndarray
    """For each trip and moment, longitude plus latitude times i."""

    @property
    def drawn(self) -> pa.Table:
        """The trips whose routes are drawn. Of three that move, the third is only a car."""
        return self.trips[:2] if len(self.trips) == 3 and len(self.moments_s) else self.trips

    def positions_at(self, seconds: float) -> list[tuple[float, float]]:
        places = (complex(np.interp(seconds, self.moments_s, car)) for car in self.positions)
        return [(place.real, place.imag) for place in places]


Evidence = Text | Table | Chart | Map
