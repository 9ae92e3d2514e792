"""The map of the documents, the concepts and the topics."""

import numpy as np
import streamlit as st

from pages.widgets.apps.reading import choose_from, list_documents, show_document
from pages.widgets.common.downloads import download_csv
from pages.widgets.common.drawing import show_chart
from pages.widgets.common.links import link_position, linked, linked_position
from retrace.api.views.text import (
    MAP_POINTS,
    ConceptRun,
    commonest,
    document_map,
    explained_chart,
    poles_chart,
)

TERMS, DOCUMENTS, COLOURED = 10, 5, 12


def show_map(run: ConceptRun) -> None:
    left, right = st.columns([3, 2], gap="medium")
    with left:
        controls = st.container(horizontal=True, vertical_alignment="bottom")
        choices = ["Category", "Topic"][not run.categories.names :]
        colour = controls.radio(
            "Colour by", choices, horizontal=True, **linked("colour", choices[0])
        )
        if colour == "Category":
            labels = run.categories.main()
        else:
            labels = np.array(run.topics["topic"].to_pylist())[run.places["topic"].to_numpy()]
        with controls.popover("Choose which", type="tertiary"):
            names = commonest(labels)
            look = linked(f"coloured by {colour.lower()}", names[:COLOURED])
            coloured = st.multiselect(
                "Coloured", names, names[:COLOURED], max_selections=16, **look
            )
        event = st.plotly_chart(
            document_map(run.places, run.documents.rows["title"], labels, coloured),
            config={"displayModeBar": False},
            on_select="rerun",
            selection_mode="points",
            alt="A map of the descriptions, on which those that read alike lie close",
            key=f"map {run.stored.id}",
        )
        if len(run.documents) > MAP_POINTS:
            st.caption(f"A random {MAP_POINTS:,} of the {len(run.documents):,} apps.")
    with right:
        position = linked_position("app", run.id, len(run.documents))
        for point in event.selection.points[:1]:
            position = int(point["customdata"])
        link_position("app", position)
        if position is None:
            st.info("Click a point to read that app.", icon=":material/ads_click:")
            return
        show_document(run.documents.listing(np.array([position])).to_pylist()[0])
        st.markdown("**Most like it**")
        list_documents(run.similar_to(position, DOCUMENTS), "similarity")


def show_concepts(run: ConceptRun) -> None:
    concepts = run.concepts
    left, middle, right = st.columns([4, 3, 5], gap="medium")
    with left:
        total = concepts["explained"].to_numpy().sum()
        st.markdown(f"**{len(concepts):,} concepts** explain {total:.0%} of the term weights.")
        concept = choose_from(
            concepts.select(["concept", "explained", "top_terms"]),
            f"concepts {run.stored.id}",
            concept=st.column_config.NumberColumn("No.", width=45),
            explained=st.column_config.NumberColumn("Share", format="percent", width=65),
            top_terms="Top terms",
        )
        download_csv("Concepts", lambda: concepts, "concepts")
    poles = {sign: run.space.pole(concept, sign, TERMS) for sign in (1, -1)}
    with middle:
        show_chart(poles_chart(poles[1], poles[-1]), "The concept's heaviest terms", "poles")
        show_chart(explained_chart(concepts, concept), "What each concept explains", "explained")
    with right:
        for sign, title in {1: ":blue[Top apps]", -1: ":orange[At the opposite pole]"}.items():
            if len(top := run.top_documents(concept, sign, DOCUMENTS)):
                st.markdown(f"**{title}**")
                list_documents(top, "weight", poles[sign])


def show_topics(run: ConceptRun) -> None:
    left, right = st.columns([2, 3], gap="medium")
    with left:
        st.markdown(f"**{len(run.topics):,} topics**, each named by its typical words.")
        topic = choose_from(run.topics, f"topics {run.stored.id}", topic="Topic", apps="Apps")
        download_csv("Each app's topic", run.topic_of_each, "topics")
    with right:
        st.markdown("**Its most typical apps**")
        words = run.topics["topic"][topic].as_py().split(", ")
        list_documents(run.typical_of_topic(topic, 2 * DOCUMENTS), "similarity", words)
