from dataclasses import replace

import streamlit as st

from core.trips.scan.run import ScanRun
from pages.widgets.jobs import follow_job, go_to
from pages.widgets.pairs import ask_pair_settings, offer_pairs, show_pairs
from pages.widgets.runs import run_bar
from pages.widgets.scan import ask_scan_settings, show_scan
from pages.widgets.text import plain_errors, titled
from pages.widgets.trip_jobs import offer_demo, open_run, start_scan
from pages.widgets.upload import upload_other_trips, upload_trips

KINDS = {"scan": "Scan of", "pairs": "Similar trips in"}

run_id, heading = run_bar(KINDS)
if run_id:
    with plain_errors():
        run = open_run(run_id)
    heading.title(titled(run.dataset.name, run.dataset.simulated), anchor=False)
    show_scan(run) if isinstance(run, ScanRun) else show_pairs(run)
    st.stop()

heading.title("Trips", anchor=False)
follow_job()
if not (dataset := upload_trips()):
    offer_demo("Or try a simulated city")
    st.stop()

with st.bottom, st.container(horizontal=True, vertical_alignment="bottom"):
    scan = st.button("Scan for fraud", type="primary", icon=":material/search:")
    scan_settings = ask_scan_settings()
if scan:
    go_to(job=start_scan(dataset, scan_settings).id)
listing = st.expander("Or list the trips whose routes overlap", on_change="rerun")
if listing.open:
    with listing, plain_errors():
        pair_settings = ask_pair_settings()
        if others := upload_other_trips():
            pair_settings = replace(pair_settings, against_from=len(dataset.trips))
            dataset = dataset.followed_by(others)
        offer_pairs("Find similar trips", dataset, pair_settings)
