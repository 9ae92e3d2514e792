"""Choosing a fleet, so that a typo cannot start an empty history unnoticed."""

import streamlit as st

from pages.widgets.common.text import plain
from retrace.api.views.app import services
from retrace.api.views.storage import MAIN, SIMULATED


def fleet_names(with_simulated: bool = True) -> list[str]:
    """The one that changed last is first."""
    return [it.name for it in services().store.fleets if with_simulated or it.name != SIMULATED]


def ask_fleet() -> str:
    """For a job that adds to a fleet. It offers the one that was used last."""
    known = fleet_names(with_simulated=False)
    # The key keeps the choice, and the order must not change under it when a colleague scans.
    offered = sorted(known) or [MAIN]
    st.session_state.setdefault("fleet to add to", (known or offered)[0])
    chosen = st.selectbox(
        "Fleet",
        offered,
        key="fleet to add to",
        help="Its earlier data is the history. Type another name to start a new fleet.",
        accept_new_options=True,
        persist_state="session",
        width=200,
    )
    name = (chosen or "").strip() or offered[0]
    if known and name not in known:
        st.markdown(
            f":orange-badge[:material/warning: {plain(name)} is a new fleet, with no history]"
        )
    return name
