"""Starts the jobs on descriptions, and reopens their runs."""

from functools import partial

import streamlit as st

from core.engine.jobs import Progress
from core.engine.places import Place
from core.engine.session import Engine
from core.errors import RetraceError
from core.lsh.in_place import KEPT_PAIRS
from core.lsh.join import JoinSettings
from core.services import services
from core.text import clones, concepts, word_vectors
from core.text.clones import CloneRun, find_clones
from core.text.clones_in_place import clones_in_place
from core.text.concepts import ConceptRun, ConceptSettings, find_concepts
from core.text.concepts_in_place import concepts_in_place
from core.text.corpus import Corpus
from core.text.documents import Documents, prepare
from core.text.in_place import Source
from core.text.recipe import Recipe
from core.text.word_vectors import WordRun, train_words
from core.text.words_in_place import words_in_place
from core.words.vectors import WordSettings
from core.workspace.store import Workspace
from pages.widgets.descriptions.settings import Settings
from pages.widgets.in_place import say_in_place
from pages.widgets.jobs import Run, start_job
from pages.widgets.text import plain

RUNS = {concepts.KIND: ConceptRun, clones.KIND: CloneRun, word_vectors.KIND: WordRun}
DOING = {
    ConceptSettings: "Finding the concepts in",
    JoinSettings: "Finding the clones in",
    WordSettings: "Training word vectors on",
}


def start(source: Documents | tuple[Corpus, Recipe], settings: Settings) -> None:
    """Run the job that the settings are for, and follow it."""

    def work(engine: Engine, workspace: Workspace, progress: Progress) -> Run:
        documents = (
            prepare(*source, engine, workspace, progress) if isinstance(source, tuple) else source
        )
        if isinstance(settings, ConceptSettings):
            return find_concepts(documents, settings, engine, workspace, progress)
        if isinstance(settings, JoinSettings):
            return find_clones(documents, settings, engine, workspace, progress)
        return train_words(documents, settings, workspace, progress)

    name = source[0].name if isinstance(source, tuple) else source.name
    start_job("apps", f"{DOING[type(settings)]} {name}", work)


def start_in_place(source: Source, settings: Settings, out: Place | None) -> None:
    title = f"{DOING[type(settings)]} {source.place}"
    if isinstance(settings, ConceptSettings):
        start_job("apps", title, partial(concepts_in_place, source, settings, out=out))
    elif isinstance(settings, JoinSettings):
        start_job("apps", title, partial(clones_in_place, source, settings, out=out))
    else:
        start_job("apps", title, partial(words_in_place, source, settings, out=out))


def open_sample() -> None:
    # A few hundred short texts hold no more concepts than this.
    start((Corpus.sample(), Recipe()), ConceptSettings(concepts=40, topics=20))


@st.cache_resource(max_entries=6, show_spinner=False)
def open_run(run_id: str) -> object:
    stored = services().workspace.runs.get(run_id)
    if stored.facts["kind"] not in RUNS:
        raise RetraceError("That run is not about app descriptions.")
    return RUNS[stored.facts["kind"]](stored)


@st.cache_resource(max_entries=2, show_spinner="Opening the run")
def open_documents(run_id: str) -> Documents:
    open_run(run_id)
    return Documents.of_run(services().workspace.runs.get(run_id))


def explain_extent(run_id: str, documents: Documents) -> None:
    """Says so if the views show only some of the apps, or if Spark wrote the results."""
    facts = services().workspace.runs.get(run_id).facts.get("in_place", {})
    if len(documents) < documents.total or facts.get("pairs", 0) > KEPT_PAIRS:
        kept = f"{len(documents):,} of the {documents.total:,} apps: an even sample"
        if "pairs" in facts:
            listed = min(KEPT_PAIRS, facts["pairs"])
            kept += f", and those in the {listed:,} most similar of {facts['pairs']:,} pairs"
        say_in_place("descriptions", kept, facts.get("output"))
    elif facts.get("output"):
        st.info(f"Spark wrote the results to {plain(facts['output'])}.")


def run_of_kind(kind: str, run_id: str) -> object:
    """This run if it is of that kind, or else the latest such run on the same documents."""
    runs = services().workspace.runs
    own = runs.get(run_id)
    for stored in [own, *runs.newest_first(kind)]:
        if (stored.facts["kind"], stored.facts["documents"]) == (kind, own.facts["documents"]):
            return open_run(stored.id)
    return None
