"""The name that goes on a reviewer's verdicts and other acts."""

from urllib.parse import quote, unquote

import streamlit as st

from pages.widgets.common.access import user_name
from pages.widgets.review.session import desk_session

NAME_COOKIE = "retrace_reviewer"
YEAR_S = 365 * 24 * 3600


def reviewer() -> str:
    return user_name() or str(st.session_state.get("reviewer", _remembered_name())).strip()


def ask_name() -> None:
    """Asks for a name where nobody signs in. A cookie keeps it, as a link must not pass it on."""
    if user_name():
        return
    label = "Your name"
    with st.container(width=170, gap=None):
        name = st.text_input(
            label,
            _remembered_name(),
            key="reviewer",
            on_change=lambda: desk_session().report(""),
            placeholder=label,
            label_visibility="collapsed",
            icon=":material/person:",
            persist_state="session",
            max_chars=80,
        ).strip()
        if name or _remembered_name():
            cookie = f"{NAME_COOKIE}={quote(name)}; max-age={YEAR_S}; path=/; samesite=lax"
            st.html(f"<script>document.cookie = '{cookie}'</script>", unsafe_allow_javascript=True)


def _remembered_name() -> str:
    return unquote(st.context.cookies.get(NAME_COOKIE, ""))
