"""The scan: its settings, and a finished run."""

import pandas as pd
import streamlit as st

from pages.widgets.common.downloads import download_csv
from pages.widgets.common.drawing import show_chart
from pages.widgets.common.findings import show_findings
from pages.widgets.common.links import linked, show_tabs
from pages.widgets.common.locations import say_partial
from pages.widgets.common.tables import probability_column
from pages.widgets.common.text import plain
from pages.widgets.trips.pairs import offer_pairs
from retrace.api.views.trips import (
    FLAGGED,
    JUDGED,
    PairSettings,
    Ring,
    ScanRun,
    fare_at_risk,
    figures,
    find_rings,
    rank_drivers,
)

FLAGGED_ROWS = 1_000
MAX_RINGS = 50
MOSTLY_JUDGED = 0.5
"""Below this share of judged trips, the headline is a warning."""


@st.cache_resource(max_entries=4, show_spinner=False)
def people_of(run_id: str, _run: ScanRun) -> tuple[pd.DataFrame, list[Ring]]:
    return rank_drivers(_run), find_rings(_run.cases, MAX_RINGS)


@st.cache_resource(max_entries=4, show_spinner=False)
def _fare_at_risk_of(run_id: str, _run: ScanRun) -> float | None:
    return fare_at_risk(_run)


def ring_name(rings: list[Ring], number: int) -> str:
    ring = rings[number - 1]
    return f"Ring {number}: {len(ring.drivers)} drivers, {len(ring.cases)} trips"


def show_scan(run: ScanRun) -> None:
    drivers, rings = people_of(run.stored.id, run)
    judged = run.statuses.get(JUDGED, 0)
    if run.share_judged < MOSTLY_JUDGED:
        st.warning(plain(run.headline()), icon=":material/warning:")
    else:
        st.markdown(plain(run.headline()))
    with st.container(horizontal=True):
        st.metric("Trips scanned", f"{run.scanned:,}", border=True)
        flagged = f"{run.count_flagged():,}" + f" of {judged:,} judged" * bool(judged)
        st.metric(
            "Flagged",
            flagged if judged or run.count_flagged() else "None judged",
            border=True,
            help="Fraud is likelier than not.",
        )
        st.metric("Drivers flagged", f"{len(drivers):,}", border=True)
        if (fares := _fare_at_risk_of(run.stored.id, run)) is not None:
            st.metric("Fare at risk", f"{fares:,.0f}", border=True)
        st.metric("Run time", f"{run.stored.metadata['seconds']:.1f} s", border=True)
    if damage := run.damage():
        st.warning(plain(damage), icon=":material/warning:")
    st.caption(plain(" ".join([f"Fleet {run.fleet}.", run.coverage(), *run.notes])))
    if whole := run.stored.metadata.get("in_place"):
        say_partial("trips", "the suspects and a sample", whole["output"])
    with st.container(horizontal=True):
        if not run.is_dry and st.button(
            "Review the cases", type="primary", icon=":material/gavel:"
        ):
            _review(run)
        download_csv(
            "Export these" if not run.is_complete else "Export CSV", lambda: run.scores, "scan"
        )
        download_csv("Export drivers", lambda: run.drivers, "drivers")
        if run.is_complete and not run.is_dry:
            _offer_pairs(run)

    views = {
        "Flagged trips": lambda: _flagged_trips(run),
        "Drivers": lambda: _drivers(run, drivers),
        "Rings": lambda: _rings(run, rings),
    }
    show_tabs(views)
    show_findings(run.findings)


def _offer_pairs(run: ScanRun) -> None:
    panel = st.popover("List similar trips", on_change="rerun", icon=":material/compare_arrows:")
    if panel.open:
        with panel:
            offer_pairs("Find similar trips", run.dataset, PairSettings())


def _review(run: ScanRun, **query: str) -> None:
    if run.is_dry:
        st.info("A dry run opens no case. Scan the file again without it.")
        return
    st.switch_page("pages/review.py", query_params={"run": run.stored.id, **query})


def _flagged_trips(run: ScanRun) -> None:
    flagged = run.cases[run.cases.probability >= FLAGGED].head(FLAGGED_ROWS)
    if flagged.empty:
        st.info("No trip is flagged." if run.share_judged else "No trace could be judged.")
        return
    chosen = st.dataframe(
        flagged[["label", "driver_id", "probability", "reasons"]],
        hide_index=True,
        column_config={
            "label": "Trip or driver",
            "driver_id": "Driver",
            "probability": probability_column("Fraud probability"),
            "reasons": st.column_config.Column("Why", width=760),
        },
        placeholder="",
        on_select="rerun",
        selection_mode="single-row",
        alt="Flagged trips, the most probable first",
    )
    st.caption(f"The {len(flagged):,} most probable. Tick one to open it on the review desk.")
    for row in chosen.selection.rows:
        _review(run, case=flagged.index[row])


def _drivers(run: ScanRun, drivers: pd.DataFrame) -> None:
    chosen = st.dataframe(
        drivers.rename_axis("Driver"),
        column_config={
            "flagged": "Flagged trips",
            "trips": "All trips",
            "share": st.column_config.ProgressColumn("Share flagged", format="percent"),
            "fare_at_risk": st.column_config.NumberColumn("Fare at risk", format="%.2f"),
        },
        on_select="rerun",
        selection_mode="single-row",
        alt="Drivers by flagged trips",
    )
    st.caption("Tick a driver to review their cases.")
    for row in chosen.selection.rows:
        _review(run, driver=drivers.index[row])


def _rings(run: ScanRun, rings: list[Ring]) -> None:
    if not rings:
        st.info("No drivers share traces with each other.")
        return
    choice, graph = st.columns([1, 2], gap="medium")
    number = choice.selectbox(
        "Ring",
        range(1, len(rings) + 1),
        format_func=lambda n: ring_name(rings, n),
        **linked("graph", 1),
    )
    choice.caption(
        "An arrow runs from whose trace it was to who reused it. Thicker means more trips."
    )
    if choice.button("Review this ring", icon=":material/hub:"):
        _review(run, ring=ring_name(rings, number))
    with graph:
        show_chart(figures.ring_graph(rings[number - 1]), plain(ring_name(rings, number)), "ring")
