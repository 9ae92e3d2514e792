"""What is chosen on a page is kept in its URL, so a reload or a shared link shows the same."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import streamlit as st
from streamlit.delta_generator import DeltaGenerator


def linked(name: str, default: object, **look: Any) -> dict[str, Any]:
    """The arguments that bind a widget to this parameter of the URL, and those in `look`.

    Streamlit would carry its value over to the next run that is opened, so it is reset there.
    """
    if _has_changed(name, st.query_params.get("run")):
        st.session_state[name] = default
    return {"key": name, "bind": "query-params"} | look


def show_tabs(
    views: Mapping[str, Callable[[], object]], place: DeltaGenerator | None = None
) -> None:
    """Tabs, of which only the open one is drawn."""
    tabs = (place or st).tabs(list(views), **linked("tab", next(iter(views))))
    for tab, show in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab:
                show()


def choose_row(table: pa.Table | pd.DataFrame, key: str, **look: Any) -> int:
    """The position of the selected row. One always is. `key` changes when the rows do."""
    row = linked_position("row", key, len(table)) or 0
    event = st.dataframe(
        table,
        key=key,
        hide_index=True,
        on_select="rerun",
        selection_mode="single-row-required",
        selection_default={"selection": {"rows": [row]}},
        **look,
    )
    row = min(next(iter(event.selection.rows), row), len(table) - 1)
    link_position("row", row or None)
    return row


def linked_position(name: str, among: str, count: int) -> int | None:
    """The position that the URL names, unless it was chosen among other things than these."""
    text = "" if _has_changed(name, among) else st.query_params.get(name, "")
    return int(text) - 1 if text.isdecimal() and 0 < int(text[:18]) <= count else None


def link_position(name: str, position: int | None) -> None:
    """For a selection in a table or a chart, which Streamlit cannot bind. The URL counts from 1."""
    set_parameter(name, None if position is None else str(position + 1))


def set_parameter(name: str, text: str | None) -> None:
    if text is None:
        st.query_params.pop(name, None)
    elif st.query_params.get(name) != text:
        st.query_params[name] = text


def _has_changed(name: str, subject: str | None) -> bool:
    """Whether this browser tab last used the parameter for something else."""
    before = st.session_state.get(f"subject of {name}", subject)
    st.session_state[f"subject of {name}"] = subject
    return bool(before != subject)
