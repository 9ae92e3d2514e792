import streamlit as st

from pages.widgets.descriptions.jobs import open_documents, open_sample
from pages.widgets.descriptions.setup import set_up
from pages.widgets.descriptions.views import show_views
from pages.widgets.files import upload_table
from pages.widgets.jobs import follow_job
from pages.widgets.runs import run_bar
from pages.widgets.text import plain, plain_errors

run_id, heading = run_bar("apps")
if run_id:
    with plain_errors():
        documents = open_documents(run_id)
        badge = " :gray-badge[Model-written sample]" * documents.model_written
        heading.title(plain(documents.name) + badge, anchor=False)
        show_views(run_id, documents)
    st.stop()

heading.title("App descriptions", anchor=False)
follow_job()
if raw := upload_table("A table with a row for each app, in Chinese or English", "descriptions"):
    with plain_errors():
        set_up(raw)
else:
    st.markdown(
        "Find the concepts in store listings, search them by meaning, and catch apps that hide in "
        "the wrong category or copy another's text."
    )
    if st.button("Or try sample finance apps", icon=":material/play_arrow:"):
        open_sample()
