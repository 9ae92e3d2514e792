"""Starts the jobs on payments, and reopens their runs."""

from collections.abc import Callable

import streamlit as st

from core.engine.jobs import Progress
from core.errors import RetraceError
from core.fraud import training
from core.fraud.payments import Payments
from core.fraud.sample import sample_payments
from core.fraud.scoring import ScoreRun, score
from core.fraud.settings import TrainSettings
from core.fraud.stored import MODEL, SCORES, FraudModel, PaymentRun
from core.services import services


def start_training(name: str, read: Callable[[], Payments], settings: TrainSettings) -> None:
    engine, workspace = services().engine, services().workspace

    def work(progress: Progress) -> PaymentRun:
        progress(0.02, "Reading the payments")
        payments = read()
        previous = training.latest_like(payments, workspace)
        return training.train(payments, settings, engine, workspace, progress, previous)

    _start(f"Training on {name}", work)


def start_scoring(
    name: str, read: Callable[[], Payments], model: FraudModel, threshold: float
) -> None:
    engine, workspace = services().engine, services().workspace
    _start(
        f"Scoring {name}",
        lambda progress: score(read(), model, engine, workspace, progress, threshold),
    )


def offer_retraining(model: FraudModel) -> None:
    engine, workspace = services().engine, services().workspace
    purpose = "Adds the payments scored since, takes verdicts as labels, and compares the models."
    if model.stored.facts["in_place"]:
        st.caption("Spark read these payments where they lie. Train again from the command line.")
    elif st.button("Train again with verdicts", help=purpose, icon=":material/model_training:"):
        _start(
            f"Training again on {model.stored.facts['name']}",
            lambda progress: training.retrain(model, engine, workspace, progress),
        )


def open_sample() -> None:
    start_training("simulated payments", sample_payments, TrainSettings())


def offer_sample(label: str) -> None:
    if st.button(label, icon=":material/play_arrow:"):
        open_sample()


@st.cache_resource(max_entries=4, show_spinner=False)
def open_run(run_id: str) -> FraudModel | ScoreRun:
    stored = services().workspace.runs.get(run_id)
    if stored.facts["kind"] not in (MODEL, SCORES):
        raise RetraceError("That run is not about payments.")
    return FraudModel(stored) if stored.facts["kind"] == MODEL else ScoreRun(stored)


def _start(title: str, work: Callable[[Progress], PaymentRun]) -> None:
    job = services().jobs.start(title, lambda progress: work(progress).stored.id)
    st.switch_page("pages/payments.py", query_params={"job": job.id})
