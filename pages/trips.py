from dataclasses import replace

import streamlit as st

from core.trips.scan.run import ScanRun
from pages.widgets.in_place import ask_source
from pages.widgets.jobs import follow_job, go_to
from pages.widgets.pairs import ask_pair_settings, offer_pairs, show_pairs
from pages.widgets.runs import run_bar
from pages.widgets.scan import ask_scan_settings, show_scan
from pages.widgets.text import plain_errors
from pages.widgets.trip_jobs import (
    offer_demo,
    open_run,
    start_pairs_in_place,
    start_scan,
    start_scan_in_place,
)
from pages.widgets.upload import upload_other_trips, upload_trips


def offer_in_place() -> None:
    panel = st.expander("Too large to upload? Have Spark read a path or table", on_change="rerun")
    if not panel.open:
        return
    with panel, plain_errors():
        if chosen := ask_source():
            source, out = chosen
            with st.container(horizontal=True, vertical_alignment="bottom"):
                scan = st.button("Scan for fraud", type="primary", icon=":material/search:")
                scan_settings = ask_scan_settings()
            if scan:
                go_to(job=start_scan_in_place(source, scan_settings, out).id)
            st.divider()
            pair_settings = ask_pair_settings()
            if st.button("Find similar trips", icon=":material/compare_arrows:"):
                go_to(job=start_pairs_in_place(source, pair_settings, out).id)


PURPOSE = "Find the trips whose GPS trace is a replay of an earlier one, or physically impossible."

if run_id := run_bar("trips", "Trips", PURPOSE):
    with plain_errors():
        run = open_run(run_id)
    show_scan(run) if isinstance(run, ScanRun) else show_pairs(run)
    st.stop()

follow_job()
if not (uploaded := upload_trips()):
    offer_demo("Or try a simulated city")
    offer_in_place()
    st.stop()

dataset = uploaded
with st.bottom, st.container(horizontal=True, vertical_alignment="bottom"):
    scan = st.button("Scan for fraud", type="primary", icon=":material/search:")
    scan_settings = ask_scan_settings()
if scan:
    go_to(job=start_scan(dataset.name, lambda: dataset, scan_settings).id)
listing = st.expander("Or list the trips whose routes overlap", on_change="rerun")
if listing.open:
    with listing, plain_errors():
        pair_settings = ask_pair_settings()
        compared = dataset
        if others := upload_other_trips():
            pair_settings = replace(pair_settings, against_from=len(dataset.trips))
            compared = dataset.followed_by(others)
        offer_pairs("Find similar trips", compared, pair_settings)
