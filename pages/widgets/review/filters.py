"""The filters of the queue and the desk. They live in the URL, so a link shows the same cases."""

from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets.common.settings import ask
from retrace.api.views.app import services
from retrace.settings.cases import NOBODY, STATES, QueueFilter

KEYS = ("fleet", "kind", "owner", "state", "driver", "days", "amount", "sort")
"""What a link between the queue and the desk carries along."""


def leave_case() -> None:
    st.query_params.pop("case", None)


IN_URL: dict[str, Any] = {"bind": "query-params", "on_change": leave_case}


def ask_filters(cases: pd.DataFrame, **look: Any) -> QueueFilter:
    def choose(label: str, options: list[str]) -> str | None:
        # What a link asks for stays on offer, or its empty queue would look like the whole one.
        linked = st.query_params.get(key := label.lower(), "")
        options += [linked] * bool(linked and linked not in options and key != "state")
        return st.selectbox(label, options, None, key=key, placeholder="Any", **IN_URL, **look)

    kinds = sorted({kind for each in cases.kinds.unique() for kind in each.split("; ")})
    return QueueFilter(
        choose("Kind", kinds),
        choose("Owner", [NOBODY, *services().workspace.desk.reviewers()]),
        choose("State", list(STATES)),
        ask(QueueFilter, "driver_id", key="driver", placeholder="Any", help=None, **IN_URL, **look),
        ask(QueueFilter, "min_age_days", key="days", placeholder="Any", **IN_URL, **look),
        ask(QueueFilter, "min_amount", key="amount", placeholder="Any", **IN_URL, **look),
        ask(QueueFilter, "sort", key="sort", **IN_URL, **look),
    )


def linked_filters() -> dict[str, str]:
    return {key: st.query_params[key] for key in KEYS if key in st.query_params}
