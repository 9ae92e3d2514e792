"""The views of one set of descriptions. A view whose job has not run offers to run it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import streamlit as st

from pages.widgets.apps.clones import show_clones
from pages.widgets.apps.concepts import show_concepts, show_map, show_topics
from pages.widgets.apps.jobs import run_of_kind, start
from pages.widgets.apps.search import show_misfits, show_search
from pages.widgets.apps.settings import JOBS
from pages.widgets.apps.words import show_words
from pages.widgets.common.downloads import download_csv
from pages.widgets.common.drawing import show_chart
from pages.widgets.common.links import linked
from retrace.api.views.app import services
from retrace.api.views.text import Documents, clones, concepts, funnel, funnel_chart, word_vectors


class View(NamedTuple):
    kind: str
    show: Callable[[Any], None]


VIEWS = {
    "Map": View(concepts.KIND, show_map),
    "Concepts": View(concepts.KIND, show_concepts),
    "Topics": View(concepts.KIND, show_topics),
    "Search": View(concepts.KIND, show_search),
    "Misfits": View(concepts.KIND, show_misfits),
    "Clones": View(clones.KIND, show_clones),
    "Word vectors": View(word_vectors.KIND, show_words),
}


def show_views(run_id: str, documents: Documents) -> None:
    own_kind = services().store.runs.get(run_id).metadata["kind"]
    first = next(name for name, view in VIEWS.items() if view.kind == own_kind)
    bar = st.container(horizontal=True, vertical_alignment="center")
    name = bar.segmented_control(
        "View",
        VIEWS,
        default=first,
        required=True,
        label_visibility="collapsed",
        **linked("view", first),
    )
    view = VIEWS[name]
    bar.space("stretch")
    cleaning = bar.popover(f"{len(documents):,} apps", icon=":material/mop:", on_change="rerun")
    if cleaning.open:
        with cleaning, st.container(width=520):
            steps = funnel(len(documents), documents.dropped)
            show_chart(funnel_chart(steps), "Rows left after each rule", "funnel")
            download_csv("Dropped rows", lambda: documents.dropped, "dropped-rows")
    if run := run_of_kind(view.kind, run_id):
        with bar.popover("Run again", icon=":material/settings:"):
            _offer(view.kind, documents)
        view.show(run)
    else:
        st.markdown(f"These descriptions have no {view.kind} on record yet.")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            _offer(view.kind, documents)


def _offer(kind: str, documents: Documents) -> None:
    label, ask = JOBS[kind]
    settings = ask()
    if st.button(label, type="primary"):
        start(documents.name, documents, settings)
