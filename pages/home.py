from importlib import import_module

import streamlit as st

from pages.widgets.common.title import title_bar
from retrace.api.views.app import load_libraries, services

# Each tool's title, icon and purpose, and the module whose `open_sample` starts its demo.
TOOLS = {
    "payments": (
        "Payments",
        "credit_card",
        "Train on labelled payments or claims, and give new ones a fraud probability with reasons.",
        "payments.jobs",
    ),
    "apps": (
        "Apps",
        "apps",
        "Search app descriptions by meaning, and catch clones and apps in the wrong category.",
        "apps.jobs",
    ),
    "recommend": (
        "Recommend",
        "recommend",
        "List the items that each user is most likely to want, and see why each one is listed.",
        "recommend.jobs",
    ),
}
MORE = {
    "cases": ("Queue", "inbox", "Work through the flagged trips and payments."),
    "nearest": ("Nearest", "near_me", "Look up the trips most like a given one."),
    "tuning": ("Tuning", "tune", "For data scientists: tune the search for similar trips."),
    "engine": ("Engine", "memory", "See Spark and its jobs, or connect to a cluster."),
    "storage": ("Storage", "database", "See what takes space, and delete it."),
}


def open_sample(module: str) -> None:
    load_libraries()
    import_module(f"pages.widgets.{module}").open_sample()


title_bar("Retrace", "Find fraud in trips and payments, see why, and work through it in one queue.")
today = st.container()

with st.container(border=True):
    st.subheader("See it work", anchor=False)
    st.markdown(
        "Scan a month of taxi trips in a **simulated** city, with planted fraud of every kind."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Start the demo", type="primary", icon=":material/play_arrow:"):
            open_sample("trips.jobs")
        st.page_link("pages/trips.py", label="Or upload your own trips", icon=":material/upload:")

for column, (page, (title, icon, purpose, module)) in zip(
    st.columns(len(TOOLS), border=True), TOOLS.items(), strict=True
):
    column.page_link(f"pages/{page}.py", label=f"**{title}**", icon=f":material/{icon}:")
    column.markdown(purpose)
    if column.button("Try the sample", key=page, icon=":material/play_arrow:"):
        open_sample(module)

for column, (page, (title, icon, purpose)) in zip(st.columns(len(MORE)), MORE.items(), strict=True):
    column.page_link(f"pages/{page}.py", label=f"**{title}**", icon=f":material/{icon}:")
    column.caption(purpose)


# Last, so that all the rest is painted before the numerical libraries have loaded.
if any(services().workspace.path.glob("fleets/*")):
    load_libraries()
    with today:
        import_module("pages.widgets.review.today").show_today()
