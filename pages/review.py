import streamlit as st

from pages.widgets.common.fleets import fleet_names
from pages.widgets.common.jobs import go_to
from pages.widgets.common.runs import badged, offer_runs
from pages.widgets.common.title import title_bar
from pages.widgets.review.cases import open_run, review_fleet
from pages.widgets.trips.jobs import offer_demo
from retrace.api.views.app import services
from retrace.api.views.payments import SCORES

KINDS = ("scan", SCORES)

store, names, run = services().store, fleet_names(), None
if run_id := st.query_params.get("run"):
    stored = store.runs.get(run_id)
    bar = title_bar(badged(stored.metadata["name"], stored))
    if stored.metadata["kind"] not in KINDS or stored.held:
        st.error("Only a stored scan of trips or a list of scored payments has cases to review.")
        st.stop()
    name = (run := open_run(stored)).fleet
    if bar.button("All cases", help="All cases of this run's fleet", icon=":material/inbox:"):
        go_to(fleet=name)
elif names:
    bar = title_bar("Review")
    name = st.query_params["fleet"] = st.query_params.get("fleet", names[0])
    if name not in names:
        names.append(name)
        st.warning("There is no such fleet.")
    names.sort()
    chosen = bar.selectbox(
        "Fleet", names, names.index(name), label_visibility="collapsed", width=180
    )
    if chosen != name:
        go_to(fleet=chosen)
else:
    title_bar("Review", "Record a verdict on each flagged trip or payment. None is flagged yet.")
    st.page_link("pages/trips.py", label="Upload trips", icon=":material/upload:")
    st.page_link("pages/payments.py", label="Upload payments", icon=":material/upload:")
    offer_demo("Or try a simulated city")
    st.stop()

with bar:
    offer_runs(KINDS, run_id, "Runs")
review_fleet(store.fleets[name], run, bar)
