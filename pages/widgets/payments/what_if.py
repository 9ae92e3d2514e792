"""A form that scores one payment as it is typed. It starts from the latest payment."""

import math
from datetime import UTC, datetime
from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets.common.drawing import show_chart
from pages.widgets.common.files import hold
from pages.widgets.common.text import plain
from retrace.api.views.app import services
from retrace.api.views.payments import FraudModel, is_dated, latest_payment, own, pull_bars, what_if


@st.fragment
def show_what_if(model: FraudModel) -> None:
    form, result = st.columns(2, gap="medium")
    with form, st.container(horizontal=True):
        payment = _ask(model, latest_payment(model))
    answer = what_if(model, payment, services().store)
    with result:
        st.metric("Fraud probability", f"{answer.probability:.1%}", border=True)
        st.markdown(plain(answer.reasons) or "Little speaks against this payment.")
        pulls = pull_bars(answer.pulls, "Push towards fraud, against a typical payment (log-odds)")
        show_chart(pulls, "What moves this probability", "pulls")
        if model.layout.roles.entities:
            st.caption(f"Its history is {answer.earlier:,} earlier payments of the fleet.")


def _ask(model: FraudModel, usual: dict[str, Any]) -> dict[str, Any]:
    roles, payment = model.layout.roles, dict(usual)

    def look(name: str) -> dict[str, Any]:
        return {"key": f"what if {model.stored.id} {name}", "width": 170}

    def number(label: str, name: str) -> float:
        key = look(name)["key"]
        # A number input can be emptied only if its own default is empty.
        hold(key, None if pd.isna(usual[name]) else usual[name])
        typed = st.number_input(plain(label), value=None, step=1.0, format="%f", **look(name))
        return math.nan if typed is None else typed

    if roles.amount:
        payment["amount"] = number(roles.amount, "amount")
    if roles.time and is_dated(usual["time"]):
        start = datetime.fromtimestamp(usual["time"], UTC).replace(tzinfo=None)
        when = st.datetime_input(f"{plain(roles.time)} (UTC)", start, step=60, **look("time"))
        payment["time"] = (when or start).replace(tzinfo=UTC).timestamp()
    elif roles.time:
        payment["time"] = number(roles.time, "time")
    for header in roles.entities:
        name = own(header)
        payment[name] = (
            st.text_input(plain(header), usual[name] or "", **look(name)).strip() or None
        )
    for header, kind in model.layout.features.items():
        name = own(header)
        if (known := model.classifier.encoder.columns[name]) is None:
            payment[name] = number(f"Days since {header}" if kind == "date" else header, name)
        else:
            start_at = known.index(usual[name]) if usual[name] in known else None
            payment[name] = st.selectbox(
                plain(header), known, start_at, placeholder="Another", **look(name)
            )
    return payment
