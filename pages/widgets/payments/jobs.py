"""Starts the jobs on payments, and reopens their runs."""

from typing import Any

import streamlit as st

from pages.widgets.common.jobs import start_job
from retrace.api.views.app import services
from retrace.api.views.payments import (
    MODEL,
    SCORES,
    FraudModel,
    ScoreRun,
    sample_payments,
)
from retrace.errors import RetraceError
from retrace.settings.payments import TrainSettings


def start_training(name: object, payments: object, settings: TrainSettings, **options: Any) -> None:
    title = f"Training on {name}"
    start_job(
        "payments", title, lambda workspace: workspace.payments.train(payments, settings, **options)
    )


def start_scoring(name: object, payments: object, model: FraudModel, **options: Any) -> None:
    """Starts scoring these payments or, given None, those that the model learnt from."""
    start_job(
        "payments",
        f"Scoring {name}",
        lambda workspace: workspace.payments.score(payments, model, **options),
    )


def offer_retraining(model: FraudModel) -> None:
    purpose = "Adds the payments scored since, takes verdicts as labels, and compares the models."
    if st.button("Train again with verdicts", help=purpose, icon=":material/model_training:"):
        start_job(
            "payments",
            f"Training again on {model.name}",
            lambda workspace: workspace.payments.retrain(model),
        )


def open_sample() -> None:
    title = "Training on simulated payments"
    start_job("payments", title, lambda workspace: workspace.payments.train(sample_payments()))


def offer_sample(label: str) -> None:
    if st.button(label, icon=":material/play_arrow:"):
        open_sample()


@st.cache_resource(max_entries=4, show_spinner=False)
def open_run(run_id: str) -> FraudModel | ScoreRun:
    stored = services().store.runs.get(run_id)
    if stored.metadata["kind"] not in (MODEL, SCORES):
        raise RetraceError("That run is not about payments.")
    return FraudModel(stored) if stored.metadata["kind"] == MODEL else ScoreRun(stored)
