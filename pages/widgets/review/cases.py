"""A fleet's standing cases on the review desk: all of them, or those that one run raised."""

from functools import partial

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.widgets.common.jobs import go_to
from pages.widgets.common.text import plain
from pages.widgets.payments import jobs as payment_jobs
from pages.widgets.payments.case import show_payment_case
from pages.widgets.review.desk import record, review, show_precision
from pages.widgets.review.filters import IN_URL, ask_filters, leave_case
from pages.widgets.review.names import ask_name
from pages.widgets.review.presses import TOOLBAR_KEY
from pages.widgets.review.work import show_work
from pages.widgets.trips import jobs as trip_jobs
from pages.widgets.trips.case import show_trip_case
from pages.widgets.trips.scan import MAX_RINGS, people_of, ring_name
from retrace.api.views.app import services
from retrace.api.views.cases import (
    CLOSED,
    FILTERED,
    PAYMENT,
    SIMULATED,
    SUPPRESSED,
    UNFLAGGED,
    VERDICTS,
    FleetQueue,
    narrowed,
    subjects_of,
)
from retrace.api.views.payments import LOWEST_EXPLAINED, ScoreRun
from retrace.api.views.storage import FleetFolder, StoredFolder
from retrace.api.views.trips import Ring, ScanRun, find_rings
from retrace.settings.cases import DECIDED, OPEN

LISTED = ["status", "label", "probability", "verdict"]


def open_run(stored: StoredFolder) -> ScanRun | ScoreRun:
    is_scan = stored.metadata["kind"] == "scan"
    run = trip_jobs.open_run(stored.id) if is_scan else payment_jobs.open_run(stored.id)
    assert isinstance(run, ScanRun | ScoreRun)
    return run


def review_fleet(name: str, run: ScanRun | ScoreRun | None, bar: DeltaGenerator) -> None:
    panel = bar.popover("Filters", icon=":material/filter_list:")
    with panel:
        about = "Leave it empty for the flagged cases. A lower one adds cases that are not flagged."
        lowest = st.number_input(
            "Lowest fraud probability",
            LOWEST_EXPLAINED,
            1.0,
            None,
            0.05,
            key="lowest",
            help=about,
            **IN_URL,
        )
    source = services().workspace.fleet(name).queue()
    if run or lowest:
        source = _other_queue(name, run.id if run else None, run)
    cases, fleet = source.cases(), source.fleet
    rings = (
        people_of(run.id, run)[1]
        if isinstance(run, ScanRun)
        else _rings(name, fleet.edition[0], cases)
    )
    ring_cases = {ring_name(rings, number): ring.cases for number, ring in enumerate(rings, 1)}
    with panel:
        wanted = ask_filters(cases)
        ring = st.selectbox("Ring", ring_cases, None, key="ring", placeholder="Any", **IN_URL)
    is_shown = cases.status.isin([OPEN, DECIDED, *[UNFLAGGED] * bool(lowest)])
    is_shown &= cases.probability >= min(lowest or 0, 0.999)
    is_shown &= cases.index.isin(ring_cases[ring]) if ring else True
    queue = narrowed(cases[[*FILTERED, *LISTED]][is_shown], wanted)
    with bar:
        results = st.popover(
            "Precision", key="precision", on_change="rerun", icon=":material/target:"
        )
        if results.open:
            with results:
                show_precision(cases, bool(len(cases)) and cases.index[0].startswith(SIMULATED))
        ask_name()
    group = ring or (wanted.driver_id and f"Driver {wanted.driver_id}")
    if group and len(undecided := cases.loc[queue.index[queue.status != DECIDED]]):
        _offer_bulk_verdicts(group, undecided)
    is_chosen = bool(wanted.owner or wanted.state or group)
    review(source, cases, queue, is_chosen, partial(_show_case, fleet, bool(group)))


@st.cache_resource(max_entries=8, show_spinner=False)
def _other_queue(name: str, run_id: str | None, _run: ScanRun | ScoreRun | None) -> FleetQueue:
    """A run's cases, or all of a fleet's with those that are not flagged."""
    store = services().store
    return FleetQueue(
        store.fleets[name], store.verdicts, 0, list(_run.cases.index) if _run else None
    )


@st.cache_resource(max_entries=8, show_spinner=False)
def _rings(name: str, edition: object, _cases: pd.DataFrame) -> list[Ring]:
    return find_rings(_cases[_cases.is_current], MAX_RINGS)


def _offer_bulk_verdicts(group: str, undecided: pd.DataFrame) -> None:
    key = f"{TOOLBAR_KEY} group"
    with st.container(horizontal=True, vertical_alignment="center", border=True, key=key):
        st.markdown(f"**{plain(group)}.** Mark all {len(undecided)} undecided as:")
        for verdict in VERDICTS:
            decided = (subjects_of(undecided), verdict, leave_case)
            # With the group in its key, a late press cannot decide another group.
            st.button(f"All {verdict}", f"{verdict} {group}", on_click=record, args=decided)


def _show_case(fleet: FleetFolder, is_grouped: bool, cases: pd.DataFrame, case_id: str) -> None:
    case, filed = cases.loc[case_id], fleet.cases.get(case_id)
    with st.container():
        show_work(case_id, case)
        if case.status in (CLOSED, DECIDED) and not case.signals and pd.notna(case.closed_because):
            st.info(
                f"It is no longer flagged. {plain(case.closed_because)}", icon=":material/block:"
            )
        elif case.status == SUPPRESSED:
            st.info("The allow-list holds this case back.", icon=":material/block:")
    is_on_payments = filed.subject in (PAYMENT, "card")
    (show_payment_case if is_on_payments else show_trip_case)(fleet, filed)
    theirs = cases.status[cases.driver_id == filed.driver_id].drop(case_id, errors="ignore")
    if (count := int((theirs == OPEN).sum())) and not is_grouped:
        label = f"Review together with this driver's {count:,} other open case{'s' * (count > 1)}"
        if st.button(label, icon=":material/group_work:"):
            go_to(fleet=fleet.name, driver=filed.driver_id or "", case=case_id)
