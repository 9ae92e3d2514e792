"""App descriptions: concepts, search, clones and word vectors."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import pyarrow.compute as pc

from retrace.api.context import Context, log_rejected, logger
from retrace.api.workspace import Workspace
from retrace.io.bundled import DATA
from retrace.io.inputs import Data, Input, read
from retrace.io.outputs import Destination, Output, as_output
from retrace.io.tables import read_path
from retrace.lsh.join import JoinPlan
from retrace.settings.reading import ReadOptions
from retrace.settings.similarity import JoinSettings
from retrace.settings.text import ConceptSettings, TextColumns, TextSettings, WordSettings
from retrace.store.portable import open_folder
from retrace.store.runs import Run
from retrace.text import clones, concepts, word_vectors
from retrace.text.cleaning import MALFORMED, UNSAMPLED, funnel
from retrace.text.clones import CloneRun
from retrace.text.concepts import ConceptRun
from retrace.text.corpus import settle_columns
from retrace.text.descriptions import Descriptions, prepare
from retrace.text.documents import Documents
from retrace.text.outputs import check_folder_output
from retrace.text.recipe import Recipe
from retrace.text.word_vectors import WordRun

TextRun = TypeVar("TextRun", bound=Run)


@dataclass(frozen=True)
class TextTool:
    """`words` says how descriptions are cleaned and cut. `apps` may be a run's `documents`."""

    workspace: Workspace

    def concepts(
        self,
        apps: Data,
        settings: ConceptSettings = ConceptSettings(),
        *,
        words: TextSettings | Recipe = TextSettings(),
        columns: TextColumns = TextColumns(),
        reading: ReadOptions = ReadOptions(),
        out: Destination | None = None,
    ) -> ConceptRun:
        """Finds concepts, topics and misfits. `out` is a folder, and the run can `search`."""
        with self.workspace.job(apps) as job:
            output = _folder(job, out, concepts.KIND, concepts.MODEL_FILE)
            ready = _read(job, apps, words, columns, reading)
            return _logged(concepts.find_concepts(ready, settings, *job.where, output))

    def clones(
        self,
        apps: Data,
        settings: JoinSettings = JoinSettings(),
        *,
        words: TextSettings | Recipe = TextSettings(),
        columns: TextColumns = TextColumns(),
        reading: ReadOptions = ReadOptions(),
        out: Destination | None = None,
    ) -> CloneRun:
        """Lists the pairs and groups of descriptions that have nearly the same words."""
        with self.workspace.job(apps) as job:
            plan, output = JoinPlan.of(settings, clones.THRESHOLD), job.begin(out, apps)
            ready = _read(job, apps, words, columns, reading)
            return _logged(clones.find_clones(ready, plan, *job.where, output))

    def word_vectors(
        self,
        apps: Data,
        settings: WordSettings = WordSettings(),
        *,
        words: TextSettings | Recipe = TextSettings(),
        columns: TextColumns = TextColumns(),
        reading: ReadOptions = ReadOptions(),
        out: Destination | None = None,
    ) -> WordRun:
        """Trains Word2Vec on the descriptions. `out` is a folder."""
        with self.workspace.job(apps) as job:
            output = _folder(job, out, word_vectors.KIND, word_vectors.MODEL_FILE)
            ready = _read(job, apps, words, columns, reading)
            return _logged(word_vectors.train_words(ready, settings, *job.where, output))

    def open(self, folder: str | os.PathLike[str]) -> ConceptRun:
        """The concepts that were written to a folder."""
        return ConceptRun(open_folder(Path(folder), concepts.KIND))

    def sample(self) -> Descriptions:
        """A few hundred model-written descriptions of finance apps, ready for any of the jobs."""
        with self.workspace.job() as job:
            source = Input.of(read_path(DATA / "app_descriptions.csv"))
            return replace(prepare(source, {}, Recipe(), *job.where), model_written=True)


def _folder(job: Context, out: Destination | None, kind: str, model_file: str) -> Output | None:
    if output := None if out is None else as_output(out):
        check_folder_output(output, kind, model_file, job.engine)
    job.engine.start_if_named()
    return output


def _read(
    job: Context,
    data: Data,
    words: TextSettings | Recipe,
    columns: TextColumns,
    options: ReadOptions,
) -> Descriptions:
    if isinstance(data, Documents | Descriptions):
        return Descriptions.of(data)
    recipe, source = Recipe.of(words), read(data, options, job.engine)
    log_rejected(source.head.rejected)
    with job.remembering("text", source.head, columns, options) as (named, _):
        chosen = named.named_columns()
        found = settle_columns(source.head, chosen)
    logger.info("Columns: %s", ", ".join(f"{name} (`{role}`)" for role, name in found.items()))
    sample = words.sample if isinstance(words, TextSettings) else None
    return replace(prepare(source, chosen, recipe, *job.where), sample=sample)


def _logged(run: TextRun) -> TextRun:
    dropped = run.stored.table("dropped")
    log_rejected(dropped.filter(~pc.field("cause").isin([MALFORMED, UNSAMPLED])))
    for step, left in list(funnel(len(run.stored.table("descriptions", ["id"])), dropped).items())[
        1:
    ]:
        logger.info(
            "%s, %s %s",
            step,
            f"{left:,}",
            "in the stored run" if step.startswith(UNSAMPLED) else "left",
        )
    return run
