"""A trained model: its evaluation, a threshold, a what-if form, and scoring."""

from functools import partial

import pandas as pd
import streamlit as st

from pages.widgets.common.downloads import download
from pages.widgets.common.drawing import show_chart
from pages.widgets.common.files import ask_parse_options
from pages.widgets.common.findings import show_findings
from pages.widgets.common.links import show_tabs
from pages.widgets.common.locations import offer_location
from pages.widgets.common.text import plain
from pages.widgets.payments.jobs import offer_retraining, start_scoring
from pages.widgets.payments.threshold import ask_threshold, show_threshold
from pages.widgets.payments.upload import show_left_out, upload_payments
from pages.widgets.payments.what_if import show_what_if
from retrace.api.views.files import Location, RawTable, findings_by_cause
from retrace.api.views.payments import LIKELY, Evaluation, FraudModel
from retrace.api.views.payments import model_figures as figures

MEASURES = {
    "AUC": "The chance that a fraud scores above an honest payment. Guessing gives 0.5.",
    "Average precision": "The share of alerts that are right, averaged over all thresholds. "
    "Guessing gives the share of frauds.",
}
TRIAL_COLUMNS = {"log_loss": "Log loss", "auc": "AUC", "average_precision": "Average precision"}


def show_model(model: FraudModel) -> None:
    evaluation, metadata = _evaluation_of(model.stored.id, model), model.stored.metadata
    _headline(evaluation)
    st.caption(f"Chosen on validation: {metadata['trials'][0]['recipe']}.")
    if caution := evaluation.caution():
        st.warning(caution, icon=":material/casino:")
    if comparison := evaluation.comparison():
        st.info(plain(comparison), icon=":material/compare_arrows:")
    with st.container(horizontal=True, vertical_alignment="center"):
        buttons = st.container(horizontal=True, width="content")
        threshold = ask_threshold()
    with buttons:
        if st.button("Score these payments", type="primary", icon=":material/gavel:"):
            start_scoring(model.name, None, model, threshold=threshold)
        offer_retraining(model)
        download("Download the model", model.zipped, "model.zip")
    views = {
        "Evaluation": lambda: _curves(model, evaluation),
        "Threshold": lambda: show_threshold(model, evaluation, threshold),
        "What if": lambda: show_what_if(model, threshold),
        "Score a file": lambda: _offer_scoring(model, threshold),
        "Training": lambda: _training(model, evaluation),
    }
    show_tabs(views)


@st.cache_resource(max_entries=4, show_spinner=False)
def _evaluation_of(run_id: str, _model: FraudModel) -> Evaluation:
    return Evaluation(_model)


def _headline(evaluation: Evaluation) -> None:
    def metric(label: str, value: str, below: str) -> None:
        meaning = MEASURES.get(label)
        st.metric(label, value, below, "off", delta_arrow="off", border=True, help=meaning)

    ranking, (auc, precision) = evaluation.ranking, evaluation.intervals
    predicted, observed = evaluation.likely_frauds()
    with st.container(horizontal=True):
        metric("AUC", f"{ranking.auc:.3f}", "95%: {:.3f} to {:.3f}".format(*auc))
        metric(
            "Average precision",
            f"{ranking.average_precision:.3f}",
            "95%: {:.3f} to {:.3f}".format(*precision),
        )
        metric("Frauds in the test", f"{evaluation.frauds:,}", f"{ranking.precision[-1]:.2%} of it")
        metric(
            f"Frauds scored above {LIKELY:.0%}", f"{observed:,.0f}", f"{predicted:,.0f} predicted"
        )


def _curves(model: FraudModel, evaluation: Evaluation) -> None:
    ranking, drivers = evaluation.ranking, model.stored.metadata["drivers"]
    charts = {
        "ROC curve": figures.roc_curve(ranking),
        "Precision and recall": figures.precision_recall_curve(ranking),
        "Calibration, with 95% intervals": figures.calibration_curve(ranking),
        "What drives the model": figures.pull_bars(drivers, "Mean push towards fraud (log-odds)"),
    }
    slots = [*st.columns(2, gap="medium"), *st.columns(2, gap="medium")]
    for slot, (title, figure) in zip(slots, charts.items(), strict=True):
        with slot:
            st.markdown(f"**{title}**")
            show_chart(figure, title, title)


def _offer_scoring(model: FraudModel, threshold: float) -> None:
    label = "Payments with the same columns. Labels may be blank."
    st.caption(f"Their history is that of the fleet {plain(model.fleet)}, which they then join.")
    if raw := upload_payments(label, "score"):
        _score(model, threshold, raw)
    else:
        offer_location(partial(_score, model, threshold), "scores.parquet")


def _score(
    model: FraudModel, threshold: float, given: RawTable | Location, out: Location | None = None
) -> None:
    with st.popover("Dates and decimals"):
        parse_options = ask_parse_options("scored payments")

    if st.button("Score them", type="primary", icon=":material/search:"):
        name = str(given) if isinstance(given, Location) else given.name
        start_scoring(name, given, model, reading=parse_options, threshold=threshold, out=out)


def _training(model: FraudModel, evaluation: Evaluation) -> None:
    metadata = model.stored.metadata
    lines = [
        *evaluation.parts(),
        f"Verdicts used as labels: {metadata['verdicts']:,}",
        f"Label delay: {model.settings.label_delay}",
        f"Features: {len(model.classifier.encoder.columns):,}",
        f"Run time: {metadata['seconds']:.1f} s",
    ]
    st.markdown("\n".join(f"- {plain(line)}" for line in lines))
    show_left_out(model.layout)
    st.dataframe(
        pd.DataFrame(metadata["trials"]),
        hide_index=True,
        height="content",
        column_config={"recipe": "Tried on the validation part, the best first"}
        | {
            name: st.column_config.NumberColumn(label, format="%.4f")
            for name, label in TRIAL_COLUMNS.items()
        },
        alt="The models that were tried",
    )
    st.caption("The best was tested once, and then refitted on all three parts.")
    show_findings(findings_by_cause(model.stored.table("unread"), "cause", "Read as blank"))
