"""Writes a model of the descriptions, and a vector for every description, to a folder or table."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from retrace.engine.batches import Batches, Numbered, cut
from retrace.engine.session import Engine
from retrace.errors import SettingError
from retrace.io.locations import Location
from retrace.io.outputs import Output, check_location, write
from retrace.store.portable import check_folder
from retrace.text.descriptions import Descriptions

Embedding = Callable[[pa.ListArray, np.ndarray], pa.Table]
"""Makes columns for some descriptions from their tokens and the model's row for each term."""
EMBEDDED_AT_ONCE = 5_000


def check_folder_output(out: Output, kind: str, model_file: str, engine: Engine) -> None:
    """Refuses, before the job, a folder or table that cannot take the results."""
    if isinstance(out, Path):
        check_folder(out, kind)
    elif out.text.lower().endswith((".csv", ".parquet")) and not out.table:
        raise SettingError(f"These results go to a folder or table, not to {out}.")
    else:
        for name in ["documents.parquet"] + [model_file, "dropped.csv"] * (not out.table):
            check_location(_within(out, name), engine)


def embed(
    descriptions: Descriptions, terms: np.ndarray, embedding: Embedding, engine: Engine
) -> Batches:
    """Each description's id, and the columns that the embedding makes."""
    rows = descriptions.rows
    shared = (lambda: terms) if rows.is_local else engine.share(terms)

    def kernel(number: int, table: pa.Table) -> Iterator[Numbered]:
        for some in cut(table, len(table) // EMBEDDED_AT_ONCE + 1):
            yield (
                number,
                embedding(some["tokens"].combine_chunks(), shared()).add_column(
                    0, "id", some["id"]
                ),
            )

    return rows.flat_map(kernel)


def write_to_spark(
    out: Location, vectors: Batches, model: tuple[str, pa.Table], dropped: Batches, engine: Engine
) -> None:
    """A table takes the vectors only. `model` is a file's name and its content."""
    write(vectors, _within(out, "documents.parquet"), engine)
    if not out.table:
        write(model[1], _within(out, model[0]), engine)
        write(dropped, _within(out, "dropped.csv"), engine)


def _within(out: Location, name: str) -> Location:
    return out if out.table else Location(f"{out.text.rstrip('/')}/{name}")
