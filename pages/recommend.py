import streamlit as st

from pages.widgets.files import upload_table
from pages.widgets.jobs import follow_job
from pages.widgets.recommend.jobs import open_run, open_sample
from pages.widgets.recommend.lists import show_run
from pages.widgets.recommend.setup import set_up
from pages.widgets.runs import run_bar
from pages.widgets.text import plain_errors, titled

run_id, heading = run_bar("recommend")
if run_id:
    with plain_errors():
        run = open_run(run_id)
    heading.title(titled(run.stored.facts["name"], run.stored.facts["simulated"]), anchor=False)
    show_run(run)
    st.stop()

heading.title("Recommend", anchor=False)
follow_job()
if raw := upload_table("Clicks, ratings, or a bare log of users and items", "interactions"):
    with plain_errors():
        set_up(raw)
else:
    st.markdown(
        "Pick candidates for each user, give each a probability, and list the most probable. "
        "Users with attributes and items with titles can be added next."
    )
    if st.button("Or try a simulated video service", icon=":material/play_arrow:"):
        open_sample()
