import streamlit as st

from pages.widgets.common.files import upload_table
from pages.widgets.common.jobs import follow_job
from pages.widgets.common.locations import offer_location
from pages.widgets.common.runs import run_bar
from pages.widgets.common.text import plain, plain_errors
from pages.widgets.recommend.jobs import open_run, open_sample
from pages.widgets.recommend.lists import show_run
from pages.widgets.recommend.setup import set_up, set_up_location

PURPOSE = "List the items that each user is most likely to want, and see why each one is listed."
WANTED = "Clicks, ratings, or a bare log of users and items"

run_id = run_bar("recommend", "Recommend", PURPOSE)
with follow_job(), plain_errors():
    if run_id:
        run = open_run(run_id)
        if run.extent:
            st.info(plain(run.extent))
        for cause, count in run.left_out.items():
            st.caption(f"{cause}: {count:,} left out.")
        show_run(run)
    elif raw := upload_table(WANTED, "interactions"):
        set_up(raw)
    else:
        if st.button("Or try a simulated video service", icon=":material/play_arrow:"):
            open_sample()
        offer_location(set_up_location, "lists.parquet")
