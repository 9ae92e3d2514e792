"""Search by meaning, and the apps that do not fit their category."""

import numpy as np
import streamlit as st

from pages.widgets.apps.reading import ask_text, choose_from, list_documents, show_document
from pages.widgets.common.downloads import download_csv
from pages.widgets.common.text import plain
from retrace.api.views.text import ConceptRun

TOP = 10


def show_search(run: ConceptRun) -> None:
    example = " ".join(run.topics["topic"][0].as_py().split(", ")[:2])
    label = "A word, a phrase, a whole new description, or an app's id"
    if not (text := ask_text(label, example, "search", icon=":material/search:").strip()):
        return
    answer = run.search(text, TOP)
    left, right = st.columns([3, 1], gap="medium")
    with left:
        if (position := run.position_of(text)) is not None:
            show_document(run.documents.listing(np.array([position])).to_pylist()[0])
        st.markdown("**Closest in meaning**")
        list_documents(answer.documents, "similarity", answer.words)
    with right:
        for title, found in {
            "Suggested categories": answer.tags,
            "Related terms": answer.words,
        }.items():
            if found:
                st.markdown(f"**{title}**")
                st.markdown(
                    "  \n".join(f"`{fit:.2f}` {plain(name)}" for name, fit in found.items())
                )


def show_misfits(run: ConceptRun) -> None:
    if len(run.categories.names) < 2:
        st.info("Finding misfits takes a category column with two categories of four apps or more.")
        return
    if not len(misfits := run.misfits):
        st.success("Every app reads most like its own category.")
        return
    left, right = st.columns([3, 2], gap="medium")
    with left:
        apps = "app reads" if len(misfits) == 1 else "apps read"
        st.markdown(f"**{len(misfits):,} {apps} like another category.** The worst come first.")
        fit = "The higher, the less it reads like its own category. The worst come first."
        chosen = choose_from(
            misfits.select(["name", "category", "reads_like", "misfit", "words"]),
            f"misfits {run.stored.id}",
            name="App",
            category="Listed as",
            reads_like="Reads like",
            misfit=st.column_config.NumberColumn("Misfit", help=fit, format="%.2f"),
            words="Telling words",
        )
        download_csv("Misfits", lambda: misfits, "misfits")
    with right:
        row = misfits.slice(chosen, 1).to_pylist()[0]
        listed, other = plain(row["category"]), plain(row["reads_like"])
        st.markdown(f"Listed as **{listed}**, but reads like **{other}**.")
        show_document(row, row["words"])
