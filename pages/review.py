from functools import partial
from typing import Any

import streamlit as st

from core.services import services
from core.trips.scan.probability import FLAGGED
from core.workspace.desk import subjects_of, with_verdicts
from core.workspace.verdicts import VERDICTS
from pages.widgets.desk import record, review, reviewer_name, show_precision
from pages.widgets.scan import people_of, ring_name
from pages.widgets.text import plain_errors, titled
from pages.widgets.trip_case import show_trip_case
from pages.widgets.trip_jobs import offer_demo, open_scan

workspace = services().workspace
run_id = st.query_params.get("run") or next(
    (run.id for run in workspace.runs.newest_first("scan")), None
)
if not run_id:
    st.title("Review", anchor=False)
    st.markdown("There is nothing to review yet. Scan some trips first.")
    st.page_link("pages/trips.py", label="Upload trips", icon=":material/upload:")
    offer_demo("Or try a simulated city")
    st.stop()

st.query_params["run"] = run_id
with plain_errors():
    run = open_scan(run_id)
cases = queue = with_verdicts(run.cases, workspace.verdicts)
_, rings = people_of(run_id, run)
ring_cases = {ring_name(rings, number): ring.cases for number, ring in enumerate(rings, 1)}


def leave_case() -> None:
    st.query_params.pop("case", None)


with st.container(horizontal=True, vertical_alignment="center"):
    st.title(titled(run.dataset.name, run.dataset.simulated), anchor=False, width="stretch")
    with st.popover("Filters", icon=":material/filter_list:"):
        in_url: dict[str, Any] = {"bind": "query-params", "on_change": leave_case}
        lowest = st.slider(
            "Lowest fraud probability", 0.05, 1.0, FLAGGED, 0.05, key="lowest", **in_url
        )
        queue = queue[queue.probability >= min(lowest, 0.999)]
        for label, column in (("Kind", "kind"), ("Driver", "driver_id")):
            options = sorted(cases[column].dropna().unique())
            if chosen := st.selectbox(
                label, options, None, key=label.lower(), placeholder="Any", **in_url
            ):
                queue = queue[queue[column] == chosen]
        if ring := st.selectbox("Ring", ring_cases, None, key="ring", placeholder="Any", **in_url):
            queue = queue[queue.index.isin(ring_cases[ring])]
    results = st.popover("Precision", key="precision", on_change="rerun", icon=":material/target:")
    if results.open:
        with results:
            show_precision(cases, run.subject_prefix)
    reviewer_name()

if ring and len(undecided := queue[queue.verdict.isna()]):
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.markdown(f"**{ring}.** Mark all {len(undecided)} undecided as:")
        for verdict in VERDICTS:
            decided = (subjects_of(undecided), verdict, leave_case)
            st.button(f"All {verdict}", on_click=record, args=decided)

review(cases, queue, partial(show_trip_case, run))
