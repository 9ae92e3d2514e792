"""One suspected payment on the review desk."""

from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets.common.drawing import show_chart
from pages.widgets.common.text import percent, plain
from retrace.api.views.cases import FiledCase
from retrace.api.views.payments import figures, noun, timeline
from retrace.api.views.storage import FleetFolder


def show_payment_case(fleet: FleetFolder, case: FiledCase) -> None:
    signal = case.signals[0]
    if not signal.snapshots:
        st.info("The payments that this case showed have been erased.")
        return
    payment: dict[str, Any] = dict(signal.snapshots[0], probability=signal.score)
    colour = "red" if signal.score >= case.threshold else "gray"
    st.subheader(
        f"{case.subject.capitalize()} {plain(case.label)} :{colour}-badge[{percent(signal.score)}]",
        anchor=False,
    )
    evidence, history = st.columns([2, 3], gap="medium")
    with evidence:
        st.markdown(plain(" ".join(each.reason for each in case.signals)))
        details = pd.DataFrame(payment["details"].items(), columns=["Column", "Value"])
        st.dataframe(details, hide_index=True, placeholder="", alt="The payment's columns")
    entities = [name for name, entity in payment["entities"].items() if entity]
    if not entities or pd.isna(payment["time"]):
        history.caption("A timeline needs a time, and a card or another entity.")
        return
    labels = [plain(f"Timeline of the {noun(name)}") for name in entities]
    for tab, entity in zip(history.tabs(labels, on_change="rerun"), entities, strict=True):
        if tab.open:
            with tab:
                figure = figures.timeline(timeline(fleet, payment, entity), payment)
                show_chart(figure, "The payments before and after this one", "timeline")
                st.caption("A larger dot has a higher fraud probability.")
