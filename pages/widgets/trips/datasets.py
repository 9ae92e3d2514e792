"""Choosing among the stored datasets."""

import streamlit as st

from pages.widgets.common.jobs import go_to
from pages.widgets.common.title import title_bar
from pages.widgets.trips.jobs import open_dataset
from retrace.api.views.app import services
from retrace.api.views.storage import StoredFolder
from retrace.api.views.trips import Dataset, demo_dataset
from retrace.settings.trips import DemoSettings


def choose_dataset(title: str, purpose: str) -> Dataset:
    """Draw the page's title. With nothing stored, the page ends with the ways to get a dataset."""
    workspace = services().store
    names = {stored.id: _name(stored) for stored in workspace.datasets.newest_first()}
    top = title_bar(title, purpose)
    if not names:
        st.caption("This page works on trips that you have scanned or listed before.")
        st.page_link("pages/trips.py", label="Upload trips", icon=":material/upload:")
        if st.button("Or try a simulated city", icon=":material/play_arrow:"):
            with st.spinner("Simulating a city"):
                demo_dataset(DemoSettings()).save(workspace)
            st.rerun()
        st.stop()
    usual = st.session_state.get("dataset seen last")
    wanted = st.query_params.get("dataset") or (usual if usual in names else next(iter(names)))
    chosen = top.selectbox(
        "Dataset",
        names,
        list(names).index(wanted) if wanted in names else None,
        names.__getitem__,
        label_visibility="collapsed",
        width=460,
    )
    if not chosen:
        st.info("This dataset is not stored. If it was deleted, choose another.")
        st.stop()
    if chosen != wanted:
        go_to(dataset=chosen)
    if "dataset" not in st.query_params:
        st.query_params["dataset"] = chosen
    st.session_state["dataset seen last"] = chosen
    return open_dataset(chosen)


def _name(stored: StoredFolder) -> str:
    facts = stored.metadata
    return f"{facts['name']} ({facts['trips']:,} trips, {stored.created:%d %b %H:%M:%S})"
