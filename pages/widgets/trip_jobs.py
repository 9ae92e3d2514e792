"""Starts the jobs on trips, and reopens their runs."""

import streamlit as st

from core.engine.jobs import Job, Progress
from core.errors import RetraceError
from core.services import services
from core.trips.dataset import Dataset
from core.trips.demo.fleet import DemoSettings, demo_dataset
from core.trips.pairs import PairRun, PairSettings, find_pairs
from core.trips.scan.job import ScanSettings, scan_trips
from core.trips.scan.run import ScanRun


def start_pairs(dataset: Dataset, settings: PairSettings | None = None) -> Job:
    shared, chosen = services(), settings or PairSettings()

    def work(progress: Progress) -> str:
        return find_pairs(dataset, chosen, shared.engine, shared.workspace, progress).stored.id

    return shared.jobs.start(f"Listing similar trips in {dataset.name}", work)


def start_scan(dataset: Dataset | None, settings: ScanSettings) -> Job:
    """With no dataset, scans the simulated city."""
    shared = services()

    def work(progress: Progress) -> str:
        progress(0.02, "Simulating a city" if dataset is None else "Starting")
        trips = dataset or demo_dataset(DemoSettings())
        return scan_trips(trips, settings, shared.engine, shared.workspace, progress).stored.id

    return shared.jobs.start(f"Scanning {dataset.name if dataset else 'a simulated city'}", work)


def open_demo() -> None:
    job = start_scan(None, ScanSettings(fleet="simulated", history_days=0))
    st.switch_page("pages/trips.py", query_params={"job": job.id})


def offer_demo(label: str) -> None:
    if st.button(label, icon=":material/play_arrow:"):
        open_demo()


@st.cache_resource(max_entries=4, show_spinner="Opening the run")
def open_run(run_id: str) -> PairRun | ScanRun:
    stored = services().workspace.runs.get(run_id)
    dataset = open_dataset(stored.facts["dataset"])
    return ScanRun(stored, dataset) if stored.facts["kind"] == "scan" else PairRun(stored, dataset)


def open_scan(run_id: str) -> ScanRun:
    if not isinstance(run := open_run(run_id), ScanRun):
        raise RetraceError("That run is a list of similar trips. Only a scan has cases to review.")
    return run


@st.cache_resource(max_entries=4, show_spinner=False)
def open_dataset(dataset_id: str) -> Dataset:
    return Dataset.load(services().workspace, dataset_id)
