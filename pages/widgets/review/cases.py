"""A fleet's standing cases on the review desk: all of them, or those that one run raised."""

from functools import partial

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.widgets.common.text import plain
from pages.widgets.payments import jobs as payment_jobs
from pages.widgets.payments.case import show_payment_case
from pages.widgets.review.desk import record, review
from pages.widgets.review.presses import TOOLBAR_KEY
from pages.widgets.review.queue import IN_URL, leave_case, narrowed, show_tools
from pages.widgets.trips import jobs as trip_jobs
from pages.widgets.trips.case import show_trip_case
from pages.widgets.trips.scan import MAX_RINGS, people_of, ring_name
from retrace.api.views.app import services
from retrace.api.views.cases import (
    CLOSED,
    PAYMENT,
    SIMULATED,
    VERDICTS,
    subjects_of,
    with_verdicts,
)
from retrace.api.views.payments import LOWEST_EXPLAINED, ScoreRun
from retrace.api.views.storage import FleetFolder, StoredFolder
from retrace.api.views.trips import FLAGGED, Ring, ScanRun, find_rings


def open_run(stored: StoredFolder) -> ScanRun | ScoreRun:
    is_scan = stored.metadata["kind"] == "scan"
    run = trip_jobs.open_run(stored.id) if is_scan else payment_jobs.open_run(stored.id)
    assert isinstance(run, ScanRun | ScoreRun)
    return run


def review_fleet(fleet: FleetFolder, run: ScanRun | ScoreRun | None, bar: DeltaGenerator) -> None:
    standing, rings = _cases_of(fleet.name, fleet.changed_ns, run.id if run else None, fleet, run)
    cases = with_verdicts(standing, services().store.verdicts)
    ring_cases = {ring_name(rings, number): ring.cases for number, ring in enumerate(rings, 1)}
    usual = float(cases.threshold.min()) if len(cases) else FLAGGED
    with bar.popover("Filters", icon=":material/filter_list:"):
        label = "Lowest fraud probability"
        lowest = st.slider(label, LOWEST_EXPLAINED, 1.0, usual, 0.01, key="lowest", **IN_URL)
        is_wanted = cases.probability >= (
            min(lowest, 0.999) if lowest != usual else cases.threshold
        )
        queue = cases[is_wanted & cases.is_current & (cases.status != CLOSED)]
        queue = narrowed(queue, cases, "Kind", "kind")
        queue = narrowed(queue, cases, "Driver", "driver_id")
        if ring := st.selectbox("Ring", ring_cases, None, key="ring", placeholder="Any", **IN_URL):
            queue = queue[queue.index.isin(ring_cases[ring])]
    with bar:
        show_tools(cases, bool(len(cases)) and cases.index[0].startswith(SIMULATED))
    if ring and len(undecided := queue[queue.verdict.isna()]):
        _offer_bulk_verdicts(ring, undecided)
    review(cases, queue, partial(_show_case, fleet, cases))


@st.cache_resource(max_entries=8, show_spinner=False)
def _cases_of(
    name: str,
    changed_ns: int,
    run_id: str | None,
    _fleet: FleetFolder,
    _run: ScanRun | ScoreRun | None,
) -> tuple[pd.DataFrame, list[Ring]]:
    if _run is None:
        cases = _fleet.cases.frame()
        return cases, find_rings(cases[cases.is_current])[:MAX_RINGS]
    rings = people_of(_run.id, _run)[1] if isinstance(_run, ScanRun) else []
    return _fleet.cases.some(_run.cases.index), rings


def _offer_bulk_verdicts(ring: str, undecided: pd.DataFrame) -> None:
    key = f"{TOOLBAR_KEY} ring"
    with st.container(horizontal=True, vertical_alignment="center", border=True, key=key):
        st.markdown(f"**{ring}.** Mark all {len(undecided)} undecided as:")
        for verdict in VERDICTS:
            decided = (subjects_of(undecided), verdict, leave_case)
            # With the ring in its key, a late press cannot decide another ring.
            st.button(f"All {verdict}", f"{verdict} {ring}", on_click=record, args=decided)


def _show_case(fleet: FleetFolder, cases: pd.DataFrame, case_id: str) -> None:
    row, filed = cases.loc[case_id], fleet.cases.get(case_id)
    if isinstance(row.closed_because, str) and not row.signals:
        st.info(f"This case is closed. {plain(row.closed_because)}", icon=":material/block:")
    (show_payment_case if filed.subject == PAYMENT else show_trip_case)(fleet, filed)
