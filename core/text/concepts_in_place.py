"""The concepts of descriptions that only Spark can hold: fitted on a sample, and given to all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.dense import from_column, to_column, unit_rows
from core.engine.intake import Sifted
from core.engine.jobs import Progress, wait_for_spark
from core.engine.parcels import Numbered, Parcels
from core.engine.places import Place
from core.engine.session import Engine
from core.engine.writing import write_in_place
from core.errors import RetraceError
from core.text.concepts import ConceptRun, ConceptSettings, Fitted, fit_concepts
from core.text.in_place import Source, read_in_place
from core.text.space import closest_topic
from core.workspace.store import Workspace

DOCUMENTS = pa.schema({"id": pa.string(), "vector": pa.list_(pa.float32()), "topic": pa.int64()})
DROPPED = pa.schema({"file": "string", "line": "int64", "id": "string", "cause": "string"})
# A task is sent documents, which have tokens, and terms, which have an axis.
SENT = pa.schema(
    {
        "row": "int64",
        "id": "string",
        "tokens": pa.list_(pa.string()),
        "axis": pa.list_(pa.float32()),
    }
)
TASK_DOCUMENTS = 100_000
WEIGHED_AT_ONCE = 5_000


@dataclass(frozen=True)
class Outputs:
    """A folder of results, or a table, which takes the documents only."""

    place: Place

    def check_free(self, engine: Engine) -> None:
        if self.place.text.lower().endswith((".csv", ".parquet")) and not self.place.table:
            raise RetraceError(f"Concepts are written to a folder or table, not to {self.place}.")
        names = ["documents.parquet"] + ["concepts.csv", "dropped.csv"] * (not self.place.table)
        for name in names:
            self._of(name).check_free(engine.spark)

    def write(self, documents: Parcels, concepts: pa.Table, dropped: Parcels) -> None:
        write_in_place(documents, DOCUMENTS, self._of("documents.parquet"))
        if not self.place.table:
            parcels = Parcels.of(documents.engine, concepts)
            write_in_place(parcels, concepts.schema, self._of("concepts.csv"))
            write_in_place(dropped, DROPPED, self._of("dropped.csv"))

    def _of(self, name: str) -> Place:
        return self.place if self.place.table else Place(f"{self.place.text.rstrip('/')}/{name}")


def concepts_in_place(
    source: Source,
    settings: ConceptSettings,
    engine: Engine,
    workspace: Workspace,
    progress: Progress,
    out: Place | None = None,
) -> ConceptRun:
    """Spark reads the descriptions and writes the vector of each to `out`, in no order."""
    wait_for_spark(engine, progress, 0.02)
    if out:
        Outputs(out).check_free(engine)
    with read_in_place(source, engine, progress) as everything:
        documents, read = everything.some(), everything.read
        fitted = fit_concepts(documents, settings, engine, progress)
        if out:
            progress(0.85, f"Writing the vectors of {read.count:,} apps to {out} on Spark")
            Outputs(out).write(_folded_in(read, fitted), fitted.tables["concepts"], read.rejected)
    facts = fitted.facts | {"in_place": {"output": out and str(out)}}
    return ConceptRun(documents.store(workspace, facts, fitted.tables))


def _folded_in(read: Sifted, fitted: Fitted) -> Parcels:
    """The axes travel as parcels: with the code, they could outgrow a message of Spark Connect."""
    engine, (vocabulary, centres) = (
        read.kept.engine,
        (fitted.space.vocabulary, fitted.topic_centres),
    )
    tasks = max(engine.cores, -(-read.count // TASK_DOCUMENTS))

    def deal(_: int, rows: pa.Table) -> Iterator[Numbered]:
        hands = rows["row"].to_numpy() // WEIGHED_AT_ONCE % tasks
        rows = _as_sent(rows.select(["row", "id", "tokens"]))
        return ((hand, rows.filter(hands == hand)) for hand in np.unique(hands).tolist())

    def fold_in(_: int, sent: pa.Table) -> pa.Table:
        is_term, placed = pc.field("axis").is_valid(), [DOCUMENTS.empty_table()]
        axes = from_column(sent.filter(is_term).sort_by("row")["axis"])
        for rows in sent.filter(~is_term).to_batches(WEIGHED_AT_ONCE):
            vectors = unit_rows(vocabulary.weigh(rows["tokens"]) @ axes)
            columns = [rows["id"], to_column(vectors), closest_topic(vectors, centres)]
            placed.append(pa.table(columns, schema=DOCUMENTS))
        return pa.concat_tables(placed)

    axes = fitted.space.axes
    terms = Parcels.of(engine, pa.table({"row": np.arange(len(axes)), "axis": to_column(axes)}))
    copies = terms.map(_as_sent).flat_map(lambda _, rows: ((task, rows) for task in range(tasks)))
    return Parcels(engine, read.kept.flat_map(deal).frame.union(copies.frame)).gather(
        tasks, fold_in
    )


def _as_sent(rows: pa.Table) -> pa.Table:
    return pa.concat_tables([SENT.empty_table(), rows], promote_options="default")
