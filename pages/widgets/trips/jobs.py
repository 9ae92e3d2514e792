"""Starts the jobs on trips, and reopens their runs."""

import streamlit as st

from pages.widgets.common.jobs import start_job
from retrace.api.demo import open_demo
from retrace.api.views.app import services
from retrace.api.views.trips import Dataset, PairRun, PairSettings, ScanRun


def start_pairs(dataset: Dataset, settings: PairSettings) -> None:
    title = f"Listing similar trips in {dataset.name}"
    start_job("trips", title, lambda workspace: workspace.trips.pairs_again(dataset, settings))


def open_sample() -> None:
    start_job("trips", "Scanning a simulated city", open_demo)


def offer_demo(label: str) -> None:
    if st.button(label, icon=":material/play_arrow:"):
        open_sample()


@st.cache_resource(max_entries=4, show_spinner="Opening the run")
def open_run(run_id: str) -> PairRun | ScanRun:
    stored = services().store.runs.get(run_id)
    dataset = open_dataset(stored.metadata["dataset"])
    return (
        ScanRun(stored, dataset) if stored.metadata["kind"] == "scan" else PairRun(stored, dataset)
    )


@st.cache_resource(max_entries=4, show_spinner=False)
def open_dataset(dataset_id: str) -> Dataset:
    return Dataset.load(services().store, dataset_id)
