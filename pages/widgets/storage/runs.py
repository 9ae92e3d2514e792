"""The datasets, runs and indexes, and deleting them."""

from pathlib import Path

import pandas as pd
import streamlit as st

from pages.widgets.common.access import user_name
from pages.widgets.common.runs import run_name
from pages.widgets.common.text import show_error
from pages.widgets.storage.actions import WHEN, confirm, offer, size_text
from retrace.api.views.app import services
from retrace.api.views.storage import DATASET, INDEX, RUN, Item, storage
from retrace.errors import RetraceError

HEADINGS = {DATASET: "Datasets", RUN: "Runs", INDEX: "Indexes"}
COLUMNS = {
    "Size": st.column_config.NumberColumn(format="bytes", width="small"),
    "Stored (UTC)": WHEN,
}


def show_items(items: list[Item]) -> None:
    if not items:
        st.info("No dataset or run is stored.")
        return
    with st.container():
        for item in items:
            if item.damage:
                show_error(item.damage)
    chosen = _choose(items)
    with st.container(horizontal=True, vertical_alignment="center"):
        if offer("Delete", "delete", bool(chosen)):
            _confirm(storage.with_dependants(chosen, items))
        st.caption("Tick what to delete. A dataset takes its runs and indexes with it.")


def total(items: list[Item]) -> str:
    return size_text(sum(item.size_bytes for item in items))


def _table_of(items: list[Item]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Name": run_name(item.stored) if item.sort == RUN else item.name,
            "What": item.sort.title() + " (damaged)" * bool(item.damage),
            "Size": item.size_bytes,
            "Stored (UTC)": item.stored.created,
        }
        for item in items
    )


def _delete(going: list[Item]) -> str:
    if services().jobs.running() and any(item.sort == DATASET for item in going):
        raise RetraceError("A running job may need that dataset. Delete it when the job has ended.")
    gone = storage.delete(services().store, {item.folder for item in going}, user_name())
    return f"Deleted. {total(gone)} freed."


@st.dialog("Delete for good?", width="medium")
def _confirm(going: list[Item]) -> None:
    st.dataframe(_table_of(going), hide_index=True, column_config=COLUMNS, alt="What will go")
    st.markdown(
        f"This frees **{total(going)}**. Every fleet keeps its history, cases and verdicts."
    )
    confirm("Delete for good", lambda: _delete(going))


def _choose(items: list[Item]) -> set[Path]:
    # A tick is a row number, so ticks are dropped when anyone changes the rows.
    key = f"stored {hash(tuple(item.folder for item in items))}"
    ticked = st.dataframe(
        _table_of(items),
        hide_index=True,
        column_config=COLUMNS,
        key=key,
        on_select="rerun",
        alt="Datasets, runs and indexes",
    )
    return {items[row].folder for row in ticked.selection.rows}
