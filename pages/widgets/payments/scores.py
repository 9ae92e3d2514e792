"""Scored payments: the most probable, the way to the desk, and the export."""

import streamlit as st

from pages.widgets.common.downloads import download_csv
from pages.widgets.common.findings import show_findings
from pages.widgets.common.jobs import go_to
from pages.widgets.common.locations import say_partial
from pages.widgets.common.tables import WRAPPING_ROW_PX, probability_column
from pages.widgets.common.text import exact_percent, plain
from pages.widgets.payments.jobs import offer_retraining
from retrace.api.views.app import services
from retrace.api.views.files import findings_by_cause
from retrace.api.views.payments import ScoreRun, model_behind

LISTED_ROWS = 1_000


def show_scores(run: ScoreRun) -> None:
    metadata, has_amounts = run.stored.metadata, bool(run.layout.roles.amount)
    flagged = run.cases[run.cases.probability >= metadata["threshold"]]
    with st.container(horizontal=True):
        st.metric("Payments scored", f"{metadata['rows']:,}", border=True)
        which = (
            f"From {exact_percent(metadata['threshold'])} up. Payments with a label need no review."
        )
        st.metric("To review", f"{len(flagged):,}", border=True, help=which)
        if has_amounts:
            at_risk = (flagged.amount.abs() * flagged.probability).sum()
            weighted = "Their amounts, each times its probability."
            st.metric("Money at risk", f"{at_risk:,.0f}", border=True, help=weighted)
        st.metric("Run time", f"{metadata['seconds']:.1f} s", border=True)
    for warning in run.warnings():
        st.warning(plain(warning), icon=":material/history:")
    if whole := metadata.get("in_place"):
        say_partial("payments", "the likeliest cases", whole["output"])
    with st.container(horizontal=True):
        if st.button("Review the cases", type="primary", icon=":material/gavel:"):
            _review(run)
        download_csv("Export these" if whole else "Export CSV", lambda: run.scores, "scores")
        if model := model_behind(run, services().store):
            offer_retraining(model)
            if st.button("Open the model", icon=":material/monitoring:"):
                go_to(run=model.stored.id)
    if flagged.empty:
        st.info("No payment that awaits a label reaches the threshold.")
    else:
        listed = flagged.head(LISTED_ROWS)
        chosen = st.dataframe(
            listed[["label", *["amount"] * has_amounts, "probability", "reasons"]],
            hide_index=True,
            column_config={
                "label": st.column_config.Column("Payment", width=110),
                "amount": st.column_config.NumberColumn("Amount", format="%,.2f", width=90),
                "probability": probability_column("Fraud probability"),
                "reasons": st.column_config.Column("Why", width=720),
            },
            row_height=WRAPPING_ROW_PX,
            on_select="rerun",
            selection_mode="single-row",
            alt="The most probable payments",
        )
        st.caption(f"The {len(listed):,} most probable. Tick one to open its case.")
        for row in chosen.selection.rows:
            _review(run, case=listed.index[row])
    show_findings(findings_by_cause(run.stored.table("unread"), "cause", "Read as blank"))


def _review(run: ScoreRun, **query: str) -> None:
    st.switch_page("pages/review.py", query_params={"run": run.stored.id, **query})
