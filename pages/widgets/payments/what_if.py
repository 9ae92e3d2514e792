"""A form that scores one payment as it is typed. It starts from the latest payment."""

import math
from datetime import UTC, datetime
from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets.common.drawing import show_chart
from pages.widgets.common.files import hold
from pages.widgets.common.links import linked
from pages.widgets.common.text import exact_percent, plain
from retrace.api.views.app import services
from retrace.api.views.payments import FraudModel, is_dated, latest_payment, own, pull_bars, what_if


@st.fragment
def show_what_if(model: FraudModel, threshold: float) -> None:
    form, result = st.columns(2, gap="medium")
    with form, st.container(horizontal=True):
        payment = _ask(model, latest_payment(model))
    answer = what_if(model, payment, services().store, threshold)
    with result:
        st.metric("Fraud probability", exact_percent(answer.probability), border=True)
        st.markdown(plain(answer.reasons) or "Little speaks against this payment.")
        pulls = pull_bars(answer.pulls, "Push towards fraud, against a typical payment (log-odds)")
        show_chart(pulls, "What moves this probability", "pulls")
        if model.layout.roles.entities:
            st.caption(f"Its history is {answer.earlier:,} earlier payments of the fleet.")


def _ask(model: FraudModel, usual: dict[str, Any]) -> dict[str, Any]:
    roles, payment = model.layout.roles, dict(usual)

    def look(name: str, default: object, width: int = 200) -> dict[str, Any]:
        return linked(f"if {name}", default, width=width)

    def number(label: str, name: str) -> float:
        own_look = look(name, at_first := None if pd.isna(usual[name]) else usual[name])
        # A number input can be emptied only if its own default is empty.
        hold(own_look["key"], at_first)
        typed = st.number_input(plain(label), value=None, step=1.0, format="%f", **own_look)
        return math.nan if typed is None else typed

    if roles.amount:
        payment["amount"] = number(roles.amount, "amount")
    if roles.time and is_dated(usual["time"]):
        start = datetime.fromtimestamp(usual["time"] // 1, UTC).replace(tzinfo=None)
        label, own_look = f"{plain(roles.time)} (UTC)", look("time", start, 250)
        when = st.datetime_input(label, start, step=1, **own_look)
        if when and when != start:  # Otherwise it keeps its fraction of a second.
            payment["time"] = when.replace(tzinfo=UTC).timestamp()
    elif roles.time:
        payment["time"] = number(roles.time, "time")
    for header in roles.entities:
        at_first = usual[name := own(header)] or ""
        payment[name] = st.text_input(plain(header), at_first, **look(name, at_first))
    for header, kind in model.layout.features.items():
        name = own(header)
        if (known := model.classifier.encoder.columns[name]) is None:
            payment[name] = number(f"Days since {header}" if kind == "date" else header, name)
        else:
            options = list(dict.fromkeys([*known, *filter(None, [usual[name]])]))
            own_look = look(name, usual[name])
            hold(own_look["key"], usual[name])
            payment[name] = st.selectbox(
                plain(header),
                options,
                None,
                placeholder="Blank",
                accept_new_options=True,
                **own_look,
            )
    return payment
