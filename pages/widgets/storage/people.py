"""Erasing a person, and the audit trail."""

import streamlit as st

from pages.widgets.common.access import user_name
from pages.widgets.common.text import plain
from pages.widgets.storage.actions import confirm, offer
from retrace.api.views.app import services
from retrace.api.views.storage import ROLES


def show_erasure() -> None:
    st.markdown(
        "Removes one person's id, trips and payments from every fleet, run and dataset. "
        "Other people's cases stand."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        role = st.selectbox("Who", ROLES, format_func=str.capitalize, width=160)
        person = st.text_input("Id", placeholder="Exactly as in the data", width=260).strip()
        if offer("Erase", "person_remove"):
            _confirm(role, person) if person else st.warning("Enter the id first.")


def show_audit() -> None:
    entries = services().workspace.audit().to_pandas().rename(columns=str.capitalize)
    if entries.empty:
        st.info("Nothing has been deleted, withdrawn, erased or restored.")
    else:
        st.dataframe(entries, hide_index=True, placeholder="", alt="The audit trail")


@st.dialog("Erase for good?")
def _confirm(role: str, person: str) -> None:
    def erase() -> str:
        counts = services().workspace.erase(**{role: person}, by=user_name())
        if not any(counts.values()):
            return f"No trip or payment has that {role}, so there was none to erase."
        return f"Erased {counts['trips']:,} trips and {counts['payments']:,} payments."

    st.markdown(
        f"All that this workspace has of the {role} **{plain(person)}** is deleted, with their own "
        "cases and the verdicts on those. Backups and exported files are not changed."
    )
    confirm("Erase for good", erase)
