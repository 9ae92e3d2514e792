"""The top of a tool's page: its title, and the way to its stored runs."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator
from streamlit.navigation.page import StreamlitPage

from core.services import services
from pages.widgets.jobs import KINDS_OF_RUN, go_to
from pages.widgets.text import plain


def require_run(page: StreamlitPage) -> None:
    """End any page whose run has been deleted, though a cache may still hold it."""
    if (run_id := st.query_params["run"]) and run_id not in services().workspace.runs:
        st.title(page.title, anchor=False)
        st.info("This run is not stored. If it was deleted, the verdicts on its cases were kept.")
        st.button("Continue", on_click=st.query_params.clear, type="primary")
        st.stop()


def run_bar(page: str) -> tuple[str | None, DeltaGenerator]:
    """The run that the URL names, and a place for the title."""
    kinds = KINDS_OF_RUN[page]
    run_id = st.query_params.get("run")
    with st.container(horizontal=True, vertical_alignment="center"):
        heading = st.container()
        history = st.popover(
            "Stored runs", key=f"runs {run_id}", on_change="rerun", icon=":material/history:"
        )
        if history.open:
            runs = services().workspace.runs.newest_first(*kinds)
            history.caption(f"{len(runs):,} stored")
            for stored in runs:
                name = f"{kinds[stored.facts['kind']]} {plain(stored.facts['name'])}"
                if history.button(
                    f"{name}, {stored.created:%d %b %H:%M} UTC", key=stored.id, type="tertiary"
                ):
                    go_to(run=stored.id)
        if run_id and st.button("New upload", icon=":material/upload:"):
            go_to()
    return run_id, heading
