"""The settings of similarity joins and neighbour searches, and the columns of vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

from retrace.errors import SettingError
from retrace.settings.base import Settings, column, setting

MAX_TABLES, MAX_HASHES_PER_TABLE = 512, 32


@dataclass(frozen=True)
class JoinSettings(Settings):
    """Which pairs a similarity join lists, and how it finds them."""

    threshold: float | None = setting(
        None,
        "Lowest similarity",
        "The lowest Jaccard similarity: by default 0.7 for trips and 0.8 for descriptions. For "
        "vectors, the largest distance: by default that of a typical nearest vector.",
    )
    recall: float = setting(0.99, "Pairs to find", "The share of the pairs to find, at least.")
    exact: bool = setting(False, "Run the exact join", "Find every pair, without hashing.")
    tables: int | None = setting(
        None, "Hash tables", "More miss fewer pairs, and cost more.", low=1, high=MAX_TABLES
    )
    hashes_per_table: int | None = setting(
        None, "Hashes per table", "More reject more unlike pairs.", low=1, high=MAX_HASHES_PER_TABLE
    )
    max_pairs: int = setting(50_000_000, "Most pairs", "Refuse a longer list.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.tables is None) != (self.hashes_per_table is None):
            raise SettingError("Set both `tables` and `hashes_per_table`, or neither.")


@dataclass(frozen=True)
class SearchSettings(Settings):
    """How many neighbours to look up, and how thoroughly."""

    top: int = setting(40, "How many", "Neighbours of each.", low=1)
    exact: bool | None = setting(
        None, "Exact", "Miss no neighbour. By default, only a search for every vector is hashed."
    )
    probes: int = setting(6, "Probes", "Further buckets that a hashed search tries.", low=0)
    lost: float = 0.15
    """The exact search takes over if a row as far as the last found has less chance than this."""


@dataclass(frozen=True)
class VectorColumns(Settings):
    """Where a table holds its vectors."""

    id: str | None = column("Id", "id key name itemid rowid vectorid word 编号")
    column: Sequence[str] = setting((), "Columns", "The list column, or one for each dimension.")
