"""What a threshold would have caught and cost in the test part."""

import pandas as pd
import streamlit as st

from pages.widgets.common.drawing import show_chart
from pages.widgets.common.links import linked
from pages.widgets.common.text import exact_percent
from retrace.api.views.payments import (
    THRESHOLDS,
    USUAL_THRESHOLD,
    Evaluation,
    FraudModel,
    Outcome,
    cost_curve,
)

KEY = "threshold"


def ask_threshold() -> float:
    return st.select_slider(
        "Raise an alert from a fraud probability of",
        THRESHOLDS,
        USUAL_THRESHOLD,
        exact_percent,
        **linked(KEY, USUAL_THRESHOLD),
    )


def show_threshold(model: FraudModel, evaluation: Evaluation, threshold: float) -> None:
    has_amounts = bool(model.layout.roles.amount)
    results, costs = st.columns(2, gap="medium")
    with results:
        _show_outcome(evaluation.outcomes[threshold], evaluation.days, has_amounts)
    with costs:
        left, right = st.columns(2)
        review = left.number_input("Cost of a review", 0.0, 1e12, 5.0, 1.0, **linked("review", 5.0))
        usual_miss = None if has_amounts else 100.0
        miss = right.number_input(
            "Cost of a missed fraud",
            0.0,
            1e12,
            usual_miss,
            10.0,
            placeholder="Its amount",
            **linked("miss", usual_miss),
        )
        cheapest = evaluation.cheapest(review, miss)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(
                f"The cheapest threshold is **{exact_percent(cheapest.threshold)}**: it costs "
                f"{cheapest.cost(review, miss):,.0f}, against "
                f"{evaluation.outcomes[threshold].cost(review, miss):,.0f} now.",
                width="stretch",
            )
            adopted = {KEY: cheapest.threshold}
            st.button("Use it", on_click=st.session_state.update, args=[adopted])
        show_chart(cost_curve(evaluation, review, miss, threshold), "Cost by threshold", "costs")


def _show_outcome(outcome: Outcome, days: float | None, has_amounts: bool) -> None:
    with st.container(horizontal=True):
        if days:
            st.metric("Alerts per day", f"{outcome.alerts / days:,.1f}", border=True)
        else:
            st.metric("Alerts", f"{outcome.alerts:,.0f}", border=True)
        if has_amounts:
            st.metric("Money caught", f"{outcome.money_caught:,.0f}", border=True)
            st.metric("Money missed", f"{outcome.money_missed:,.0f}", border=True)
    counts = [[outcome.caught, outcome.missed], [outcome.false_alarms, outcome.passed]]
    matrix = pd.DataFrame(counts, ["Fraud", "Honest"], ["Alert", "No alert"])
    st.table(matrix.map("{:,.0f}".format))
    recall = outcome.caught / (outcome.caught + outcome.missed)
    right = (
        f", and {outcome.caught / outcome.alerts:.0%} of them are right" if outcome.alerts else ""
    )
    st.caption(f"In the test part, the alerts catch {recall:.0%} of frauds{right}.")
