import streamlit as st

from core.fraud.stored import SCORES
from core.services import services
from pages.widgets.jobs import go_to
from pages.widgets.text import plain, plain_errors

KINDS = {"scan": "Trips of", SCORES: "Payments of"}

runs = services().workspace.runs
run_id = st.query_params.get("run") or next((run.id for run in runs.newest_first(*KINDS)), None)
if not run_id:
    from pages.widgets.trip_jobs import offer_demo

    st.title("Review", anchor=False)
    st.markdown("There is nothing to review yet. Scan some trips or score some payments first.")
    st.page_link("pages/trips.py", label="Upload trips", icon=":material/upload:")
    st.page_link("pages/payments.py", label="Upload payments", icon=":material/upload:")
    offer_demo("Or try a simulated city")
    st.stop()

st.query_params["run"] = run_id
with plain_errors():
    kind = runs.get(run_id).facts["kind"]
with st.container(horizontal=True, vertical_alignment="center"):
    title = st.container()
    others = st.popover("Runs", key=f"runs {run_id}", on_change="rerun", icon=":material/history:")
    bar = st.container(horizontal=True, vertical_alignment="center", width="content")
for run in runs.newest_first(*KINDS) if others.open else []:
    name = f"{KINDS[run.facts['kind']]} {plain(run.facts['name'])}, {run.created:%d %b %H:%M} UTC"
    if others.button(name, key=run.id, type="tertiary", disabled=run.id == run_id):
        go_to(run=run.id)

# Each desk loads its own libraries, and only when it is opened.
if kind == SCORES:
    from pages.widgets.payments.review import review_payments

    review_payments(run_id, title, bar)
elif kind == "scan":
    from pages.widgets.trip_review import review_trips

    review_trips(run_id, title, bar)
else:
    title.title("Review", anchor=False)
    st.error("Only a scan of trips or a list of scored payments has cases to review.")
