"""The allow-list and the watch-list."""

from functools import partial

import streamlit as st

from pages.widgets.review.work import act
from retrace.api.fleets import Fleet
from retrace.settings.cases import ALLOW, ROLES, WATCH, ListEntry

MEANINGS = {ALLOW: "Allow: never flag", WATCH: "Watch: open a case"}
HEADERS = {
    "role": "Who",
    "until": "Last day",
    "added": "Added (UTC)",
    "suppressed": "Cases suppressed",
}


def show_lists(fleet: Fleet) -> None:
    with st.form("entry"), st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "List", MEANINGS, format_func=MEANINGS.__getitem__, key="entry list", width=200
        )
        st.selectbox(
            "Who", ROLES, format_func=lambda it: ROLES[it].capitalize(), key="entry role", width=120
        )
        st.text_input("Id", key="entry id", width=150)
        st.text_input("Reason", key="entry reason", placeholder="Such as: a test driver")
        st.date_input("Last day (optional)", None, key="entry until", width=160)
        st.form_submit_button(
            "Add", on_click=partial(act, partial(_add, fleet), done="The entry is added.")
        )
    if (entries := fleet.lists.entries().to_pandas()).empty:
        st.info("Both lists are empty.")
        return
    shown = entries.assign(role=entries.role.map(ROLES), added=entries.added.str[:10]).drop(
        columns="entry"
    )
    ticked = st.dataframe(
        shown.rename(columns=lambda it: HEADERS.get(it, it.capitalize())),
        hide_index=True,
        placeholder="",
        key=f"entries {fleet.name} {hash(tuple(entries.entry))}",
        on_select="rerun",
        selection_mode="single-row",
        alt="The lists' entries",
    ).selection.rows
    remove = partial(
        act, fleet.lists.remove, *entries.entry[ticked].tolist(), done="The entry is removed."
    )
    st.button("Remove", on_click=remove, icon=":material/delete:", disabled=not ticked)


def _add(fleet: Fleet, by: str) -> None:
    typed = {name: st.session_state[f"entry {name}"] for name in ListEntry.__annotations__}
    fleet.lists.add(ListEntry(**typed), by=by)
