import streamlit as st

from core.services import services
from pages.widgets.jobs import follow_job, go_to
from pages.widgets.pairs import ask_pair_settings, show_pairs
from pages.widgets.text import plain, plain_errors
from pages.widgets.trip_jobs import open_run, start_demo, start_pairs
from pages.widgets.upload import upload_trips

run_id = st.query_params.get("run")
with st.container(horizontal=True, vertical_alignment="center"):
    heading = st.container()
    with st.popover("Stored runs", icon=":material/history:"):
        for stored in services().workspace.runs.newest_first()[:30]:
            label = f"{plain(stored.facts['name'])}, {stored.created:%d %b %H:%M} UTC"
            if st.button(label, key=f"open {stored.id}", type="tertiary"):
                go_to(run=stored.id)
    if run_id and st.button("New upload", icon=":material/upload:"):
        go_to()

if run_id:
    with plain_errors():
        run = open_run(run_id)
    badge = " :gray-badge[Simulated data]" if run.dataset.simulated else ""
    heading.title(plain(run.dataset.name) + badge, anchor=False)
    show_pairs(run)
    st.stop()

heading.title("Trips", anchor=False)
follow_job()
if dataset := upload_trips():
    settings = ask_pair_settings()
    if st.button("Find similar trips", type="primary"):
        go_to(job=start_pairs(dataset, settings).id)
elif st.button("Or try a simulated city", icon=":material/play_arrow:"):
    go_to(job=start_demo().id)
