"""Starts the jobs on trips, and reopens their runs."""

import streamlit as st

from core.engine.jobs import Job, Progress
from core.services import services
from core.trips.dataset import Dataset
from core.trips.pairs import PairRun, PairSettings, find_pairs


def start_pairs(dataset: Dataset, settings: PairSettings) -> Job:
    shared = services()

    def work(progress: Progress) -> str:
        return find_pairs(dataset, settings, shared.engine, shared.workspace, progress).stored.id

    return shared.jobs.start(f"Similar trips in {dataset.name}", work)


def start_demo() -> Job:
    shared = services()

    def work(progress: Progress) -> str:
        progress(0.05, "Simulating a city")
        from core.trips.demo.fleet import DemoSettings, demo_dataset

        dataset = demo_dataset(DemoSettings())
        return find_pairs(
            dataset, PairSettings(), shared.engine, shared.workspace, progress
        ).stored.id

    return shared.jobs.start("Similar trips in a simulated city", work)


@st.cache_resource(max_entries=4, show_spinner="Opening the run")
def open_run(run_id: str) -> PairRun:
    stored = services().workspace.runs.get(run_id)
    return PairRun(stored, _open_dataset(stored.facts["dataset"]))


@st.cache_resource(max_entries=4, show_spinner=False)
def _open_dataset(dataset_id: str) -> Dataset:
    return Dataset.load(services().workspace, dataset_id)
