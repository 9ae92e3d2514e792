from dataclasses import replace
from typing import Any

import streamlit as st

from pages.widgets.common.files import ask_parse_options
from pages.widgets.common.fleets import ask_fleet
from pages.widgets.common.jobs import action_bar, follow_job, start_job
from pages.widgets.common.locations import ask_headers, offer_location
from pages.widgets.common.runs import run_bar
from pages.widgets.common.settings import ask
from pages.widgets.common.text import plain_errors
from pages.widgets.trips.jobs import offer_demo, open_run
from pages.widgets.trips.pairs import ask_pair_settings, offer_pairs, show_pairs
from pages.widgets.trips.scan import show_scan
from pages.widgets.trips.upload import upload_other_trips, upload_trips
from retrace.api.views.files import Location
from retrace.api.views.trips import Dataset, ScanRun
from retrace.settings.trips import ScanSettings, TripColumns


def offer_scan(name: object, trips: Dataset | Location, **options: Any) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        scan = st.button("Scan for fraud", type="primary", icon=":material/search:")
        days, is_dry = ask(ScanSettings, "history_days", width=220), ask(ScanSettings, "dry_run")
        fleet, settings = ask_fleet(), ScanSettings(days, is_dry)
    if scan:
        start_job(
            "trips",
            f"Scanning {name}",
            lambda workspace: workspace.fleet(fleet).scan(trips, settings, **options),
        )


def set_up(dataset: Dataset) -> None:
    with action_bar():
        offer_scan(dataset.name, dataset)
    listing = st.expander("Or list the trips whose routes overlap", on_change="rerun")
    if listing.open:
        with listing, plain_errors():
            pair_settings = ask_pair_settings()
            compared = dataset
            if others := upload_other_trips():
                pair_settings = replace(pair_settings, against_from=len(dataset.trips))
                compared = dataset.followed_by(others)
            offer_pairs("Find similar trips", compared, pair_settings)


def set_up_location(place: Location, out: Location | None) -> None:
    with st.popover("Columns and dates"):
        columns, reading = TripColumns(**ask_headers(TripColumns)), ask_parse_options("location")
    options: dict[str, Any] = {"columns": columns, "reading": reading, "out": out}
    offer_scan(place, place, **options)
    st.divider()
    settings = ask_pair_settings()
    if st.button("Find similar trips", icon=":material/compare_arrows:"):
        start_job(
            "trips",
            f"Listing similar trips in {place}",
            lambda workspace: workspace.trips.pairs(place, settings.join, settings.grid, **options),
        )


PURPOSE = "Scan trips for copied or forged traces, inflated bills, farms, detours and fake GPS."

run_id = run_bar("trips", "Trips", PURPOSE)
with follow_job():
    if run_id:
        with plain_errors():
            run = open_run(run_id)
        show_scan(run) if isinstance(run, ScanRun) else show_pairs(run)
    elif uploaded := upload_trips():
        set_up(uploaded)
    else:
        offer_demo("Or try a simulated city")
        offer_location(set_up_location, "scores.parquet")
