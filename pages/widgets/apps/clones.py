"""Cloned descriptions in groups, with their differences."""

import pyarrow as pa
import streamlit as st

from pages.widgets.apps.reading import ask_text, choose_from, list_documents, marked
from pages.widgets.common.downloads import download_csv
from pages.widgets.common.text import plain
from retrace.api.views.text import CloneRun, differences

SHOWN_GROUPS, SHOWN_APPS, TOP = 2000, 8, 10


def show_clones(run: CloneRun) -> None:
    left, right = st.columns([2, 3], gap="medium")
    with left:
        threshold = run.stored.metadata["settings"]["threshold"]
        st.markdown(f"**{len(run.groups):,} groups** share {threshold:.0%} of their words or more.")
        groups = run.groups[:SHOWN_GROUPS]
        if groups:
            texts = run.documents.rows["text"].take([group[0] for group in groups])
            table = pa.table({"apps": [len(group) for group in groups], "text": texts})
            chosen = choose_from(table, f"clones {run.stored.id}", apps="Apps", text="Description")
            if len(run.groups) > SHOWN_GROUPS:
                st.caption(f"These are the {SHOWN_GROUPS:,} largest. The downloads have them all.")
            with st.container(horizontal=True):
                download_csv("Groups", run.members, "clone-groups")
                download_csv("Pairs", run.listing, "clones")
        label = "Or find the apps that share most words with a text"
        text = ask_text(label, "", "words")
    with right:
        if text.strip():
            list_documents(run.nearest(text, TOP), "similarity")
        elif groups:
            _show_group(run.documents.listing(groups[chosen]))


def _show_group(members: pa.Table) -> None:
    st.caption("Highlighted: where each differs from the first, and the first from the second.")
    rows = members[:SHOWN_APPS].to_pylist()
    for number, row in enumerate(rows):
        with st.container(border=True):
            st.markdown(f"**{plain(row['name'])}** :gray[{plain(row['id'])}]")
            other = rows[0 if number else 1]["description"]
            st.markdown(marked(differences(row["description"], other)))
    if len(members) > SHOWN_APPS:
        st.caption(f"And {len(members) - SHOWN_APPS:,} more, which the downloads list.")
