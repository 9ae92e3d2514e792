"""Starts the jobs on descriptions, and reopens their runs."""

from collections.abc import Callable

import streamlit as st

from core.engine.jobs import Progress
from core.engine.places import Place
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
from core.text.documents import Documents, Recipe, prepare
from core.text.in_place import Source
from core.text.word_vectors import WordRun, train_words
from core.words.vectors import WordSettings
from pages.widgets.descriptions.settings import Settings
from pages.widgets.in_place import say_in_place
from pages.widgets.text import plain

RUNS = {concepts.KIND: ConceptRun, clones.KIND: CloneRun, word_vectors.KIND: WordRun}
DOING = {
    ConceptSettings: "Finding the concepts in",
    JoinSettings: "Finding the clones in",
    WordSettings: "Training word vectors on",
}


def start(source: Documents | tuple[Corpus, Recipe], settings: Settings) -> None:
    """Run the job that the settings are for, and follow it."""
    engine, workspace = services().engine, services().workspace

    def work(progress: Progress) -> str:
        documents = (
            prepare(*source, engine, workspace, progress) if isinstance(source, tuple) else source
        )
        if isinstance(settings, ConceptSettings):
            return find_concepts(documents, settings, engine, workspace, progress).stored.id
        if isinstance(settings, JoinSettings):
            return find_clones(documents, settings, engine, workspace, progress).stored.id
        return train_words(documents, settings, workspace, progress).stored.id

    _follow(source[0].name if isinstance(source, tuple) else source.name, settings, work)


def start_in_place(source: Source, settings: Settings, out: Place | None) -> None:
    engine, workspace = services().engine, services().workspace

    def work(progress: Progress) -> str:
        if isinstance(settings, ConceptSettings):
            return concepts_in_place(source, settings, engine, workspace, progress, out).stored.id
        assert isinstance(settings, JoinSettings)
        return clones_in_place(source, settings, engine, workspace, progress, out).stored.id

    _follow(str(source.place), settings, work)


def _follow(name: str, settings: Settings, work: Callable[[Progress], str]) -> None:
    job = services().jobs.start(f"{DOING[type(settings)]} {name}", work)
    st.switch_page("pages/apps.py", query_params={"job": job.id})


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
