"""Acts that cannot be undone: an operator confirms each one."""

from collections.abc import Callable

import streamlit as st

from pages.widgets.common.access import is_operator
from pages.widgets.common.text import plain, show_error
from retrace.errors import RetraceError, describe

WHEN = st.column_config.DatetimeColumn(format="D MMM YYYY, HH:mm")


def size_text(size_bytes: float) -> str:
    thousands = 1 + int(size_bytes >= 1e6) + int(size_bytes >= 1e9)
    return f"{size_bytes / 1000**thousands:,.1f} {'KMG'[thousands - 1]}B"


def offer(label: str, icon: str, is_possible: bool = True) -> bool:
    """The button that leads to a confirmation."""
    pressed = st.button(
        label, icon=f":material/{icon}:", disabled=not (is_possible and is_operator())
    )
    return pressed and is_possible and is_operator()


def confirm(label: str, act: Callable[[], str]) -> None:
    """The buttons of a dialog. `act` says what it did, which the page then shows."""
    with st.container(horizontal=True):
        agreed, kept = st.button(label, type="primary"), st.button("Keep")
    try:
        if agreed and is_operator():
            with st.spinner("Working"):
                st.session_state.outcome = act()
    except (RetraceError, OSError) as error:
        show_error(describe(error))
    else:
        if agreed or kept:
            st.rerun()


def say_outcome() -> None:
    place = st.container()  # It is always there, so that the tabs below keep their place.
    if outcome := st.session_state.pop("outcome", None):
        place.success(plain(outcome), icon=":material/check:")
