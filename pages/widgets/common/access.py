"""Who is at this browser."""

import time
from urllib.parse import unquote

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from pages.widgets.common.text import plain
from pages.widgets.common.title import title_bar
from retrace.api.views.app import access


def user_name() -> str:
    """The signed-in name. It is empty where the app is one person's, and nobody signs in."""
    return unquote(str(st.user.get("retrace_name") or ""))


def is_operator() -> bool:
    return access().is_operator(user_name())


def require_sign_in() -> None:
    """The server's gate sees only new requests, so this ends a tab that outlasts its sign-in."""
    until = float(str(st.user.get("retrace_until") or "inf"))
    if access().shared and (not user_name() or until < time.time()):
        st.info("Your sign-in has ended. Reload the page to sign in again.", icon=":material/lock:")
        st.stop()


def account_pages() -> list[StreamlitPage]:
    page = st.Page(_account, title="Account", icon=":material/person:", url_path="account")
    return [page] if access().shared else []


def _account() -> None:
    title_bar("Account")
    st.markdown(f"You are signed in as **{plain(user_name())}**. This name goes on your verdicts.")
    if is_operator():
        st.markdown(
            "As an operator, you can change the engine, name model folders and delete data."
        )
    if access().oidc:
        st.button("Sign out", on_click=st.logout, icon=":material/logout:")
