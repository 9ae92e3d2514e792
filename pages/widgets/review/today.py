"""A team's day on the home page: what arrived, what is open, and what is mine."""

import pandas as pd
import streamlit as st

from pages.widgets.common.text import plain, show_error
from pages.widgets.review.names import reviewer
from retrace.api.fleets import Fleet
from retrace.api.views.app import services
from retrace.api.views.cases import ages_days
from retrace.errors import DamagedError
from retrace.settings.cases import OPEN

MOST_FLEETS = 4


def show_today() -> None:
    workspace = services().workspace
    for name in [fleet.name for fleet in workspace.store.fleets][:MOST_FLEETS]:
        with st.container(border=True):
            try:
                _show_fleet(workspace.fleet(name))
            except DamagedError as error:
                show_error(error)


def _show_fleet(fleet: Fleet) -> None:
    cases, deliveries = fleet.queue().cases(), fleet.deliveries().to_pandas()
    waiting, query = cases[cases.status == OPEN], {"fleet": fleet.name}
    arrived = deliveries[deliveries.created > pd.Timestamp.now("UTC") - pd.Timedelta(days=1)]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"Fleet {plain(fleet.name)}", anchor=False, width=220)
        about = "New trips and payments of the last 24 hours."
        st.metric("Arrived today", f"{arrived.added.sum():,}", help=about)
        st.metric("Open cases", f"{len(waiting):,}")
        st.metric("New today", f"{(ages_days(waiting) < 1).sum():,}")
        st.metric("Mine", f"{(waiting.owner == reviewer()).sum():,}")
        with st.container(width=150, gap=None):
            st.page_link(
                "pages/review.py", label="Next case", icon=":material/gavel:", query_params=query
            )
            st.page_link(
                "pages/cases.py", label="All open", icon=":material/inbox:", query_params=query
            )
            mine = query | {"owner": reviewer()}
            st.page_link(
                "pages/cases.py",
                label="Mine",
                icon=":material/person:",
                query_params=mine,
                disabled=not reviewer(),
            )
