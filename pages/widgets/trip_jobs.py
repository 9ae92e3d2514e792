"""Starts the jobs on trips, and reopens their runs."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from core.engine.jobs import Job, Progress
from core.engine.places import Place
from core.errors import RetraceError
from core.services import services
from core.trips.dataset import Dataset
from core.trips.demo.fleet import DemoSettings, demo_dataset
from core.trips.in_place import Source
from core.trips.pairs import PairRun, PairSettings, find_pairs
from core.trips.pairs_in_place import pairs_in_place
from core.trips.scan.job import ScanSettings, scan_in_place, scan_trips
from core.trips.scan.run import ScanRun


def start_pairs(dataset: Dataset, settings: PairSettings) -> Job:
    shared = services()

    def work(progress: Progress) -> str:
        return find_pairs(dataset, settings, shared.engine, shared.workspace, progress).stored.id

    return shared.jobs.start(f"Listing similar trips in {dataset.name}", work)


def start_scan(name: str, make_dataset: Callable[[], Dataset], settings: ScanSettings) -> Job:
    shared = services()

    def work(progress: Progress) -> str:
        progress(0.02, "Getting the trips ready")
        run = scan_trips(make_dataset(), settings, shared.engine, shared.workspace, progress)
        return run.stored.id

    return shared.jobs.start(f"Scanning {name}", work)


def start_scan_in_place(source: Source, settings: ScanSettings, out: Place | None) -> Job:
    shared = services()
    scan = partial(scan_in_place, source, settings, shared.engine, shared.workspace, out=out)
    return shared.jobs.start(f"Scanning {source.name}", lambda progress: scan(progress).stored.id)


def start_pairs_in_place(source: Source, settings: PairSettings, out: Place | None) -> Job:
    shared, title = services(), f"Listing similar trips in {source.name}"
    find = partial(pairs_in_place, source, settings, shared.engine, shared.workspace, out=out)
    return shared.jobs.start(title, lambda progress: find(progress).stored.id)


def open_sample() -> None:
    settings = ScanSettings(fleet="simulated", history_days=0)
    job = start_scan("a simulated city", partial(demo_dataset, DemoSettings()), settings)
    st.switch_page("pages/trips.py", query_params={"job": job.id})


def offer_demo(label: str) -> None:
    if st.button(label, icon=":material/play_arrow:"):
        open_sample()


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
