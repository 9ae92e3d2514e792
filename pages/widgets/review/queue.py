"""The filters and tools above any review queue."""

from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets.review.desk import reviewer_name, show_precision


def leave_case() -> None:
    st.query_params.pop("case", None)


IN_URL: dict[str, Any] = {"bind": "query-params", "on_change": leave_case}


def narrowed(queue: pd.DataFrame, cases: pd.DataFrame, label: str, column: str) -> pd.DataFrame:
    options = sorted(cases[column].dropna().unique())
    chosen = st.selectbox(label, options, None, key=label.lower(), placeholder="Any", **IN_URL)
    return queue[queue[column] == chosen] if chosen else queue


def show_tools(cases: pd.DataFrame, simulated: bool) -> None:
    results = st.popover("Precision", key="precision", on_change="rerun", icon=":material/target:")
    if results.open:
        with results:
            show_precision(cases, simulated)
    reviewer_name()
