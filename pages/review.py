import streamlit as st

from pages.widgets.common.fleets import fleet_bar
from pages.widgets.common.jobs import go_to
from pages.widgets.common.runs import badged, offer_runs
from pages.widgets.common.title import title_bar
from pages.widgets.review.cases import open_run, review_fleet
from retrace.api.views.app import services
from retrace.api.views.payments import SCORES

KINDS = ("scan", SCORES)

run = None
if run_id := st.query_params.get("run"):
    stored = services().store.runs.get(run_id)
    bar = title_bar(badged(stored.metadata.get("title") or stored.metadata["name"], stored))
    if stored.metadata["kind"] not in KINDS or stored.held:
        st.error("Only a stored scan of trips or a list of scored payments has cases to review.")
        st.stop()
    name = (run := open_run(stored)).fleet
    if bar.button("All cases", help="All cases of this run's fleet", icon=":material/inbox:"):
        go_to(fleet=name)
else:
    purpose = "Record a verdict on each flagged trip or payment. None is flagged yet."
    fleet, bar = fleet_bar("Desk", purpose)
    name = fleet.name
with bar:
    offer_runs(KINDS, run_id, "Runs")
review_fleet(name, run, bar)
