"""Choosing a fleet, so that a typo cannot start an empty history unnoticed."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.widgets.common.jobs import go_to
from pages.widgets.common.text import plain
from pages.widgets.common.title import title_bar
from pages.widgets.trips.jobs import offer_demo
from retrace.api.fleets import Fleet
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


def fleet_bar(title: str, purpose: str) -> tuple[Fleet, DeltaGenerator]:
    """The title, and the fleet that the URL names. With no fleet, the page ends there."""
    if not (names := fleet_names()):
        title_bar(title, purpose)
        st.page_link("pages/trips.py", label="Upload trips", icon=":material/upload:")
        st.page_link("pages/payments.py", label="Upload payments", icon=":material/upload:")
        offer_demo("Or try a simulated city")
        st.stop()
    bar, usual = title_bar(title), st.session_state.get("fleet seen last")
    name = st.query_params.get("fleet") or (usual if usual in names else names[0])
    options = sorted(names)
    at = options.index(name) if name in options else None
    chosen = bar.selectbox("Fleet", options, at, label_visibility="collapsed", width=170)
    if not chosen:
        st.warning(f"There is no fleet {plain(name)}. Choose another.")
        st.stop()
    if chosen != name:
        go_to(fleet=chosen)
    st.query_params["fleet"] = st.session_state["fleet seen last"] = name
    return services().workspace.fleet(name), bar
