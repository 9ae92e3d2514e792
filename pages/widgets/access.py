"""Who is at this browser."""

import streamlit as st

from core.access import access


def user_name() -> str:
    """The signed-in name. It is empty where the app is one person's, and nobody signs in."""
    return str(st.user.get("retrace_name") or "")


def is_operator() -> bool:
    return access().is_operator(user_name())
