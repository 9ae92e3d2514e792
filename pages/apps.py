import streamlit as st

from pages.widgets.apps.jobs import explain_extent, open_documents, open_sample
from pages.widgets.apps.setup import set_up, set_up_location
from pages.widgets.apps.views import show_views
from pages.widgets.common.files import upload_table
from pages.widgets.common.jobs import follow_job
from pages.widgets.common.locations import offer_location
from pages.widgets.common.runs import run_bar
from pages.widgets.common.text import plain_errors

PURPOSE = "Search app descriptions by meaning, and catch clones and apps in the wrong category."
WANTED = "A table with a row for each app, in Chinese or English"

run_id = run_bar("apps", "App descriptions", PURPOSE)
with follow_job(), plain_errors():
    if run_id:
        documents = open_documents(run_id)
        explain_extent(run_id, documents)
        show_views(run_id, documents)
    elif raw := upload_table(WANTED, "descriptions"):
        set_up(raw)
    else:
        if st.button("Or try sample finance apps", icon=":material/play_arrow:"):
            open_sample()
        offer_location(set_up_location, "concepts, s3a://bucket/clones.csv")
