"""A fleet's deliveries and its retention period."""

import pandas as pd
import streamlit as st

from pages.widgets.common.access import user_name
from pages.widgets.common.settings import ask
from pages.widgets.common.text import plain
from pages.widgets.storage.actions import WHEN, confirm, offer, size_text
from retrace.api.views.app import services
from retrace.settings.trips import RetentionSettings

HEADERS = {"first": "From (UTC)", "last": "To (UTC)", "created": "Delivered (UTC)"}


def show_fleets(fleets: pd.DataFrame) -> None:
    if fleets.empty:
        st.info("No fleet has any trip or payment yet.")
        return
    fleets = fleets.set_index("fleet").sort_index()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Fleet", fleets.index, width=220)
        deliveries = services().workspace.fleet(name).deliveries().to_pandas()
        now = int(fleets.retention_days[name])
        days = ask(RetentionSettings, "days", value=now, key=f"days {name} {now}", width=160)
        if offer("Set retention", "schedule", days != now):
            _confirm_retention(name, days)
        st.caption(f"Its history and cases take {size_text(fleets['bytes'][name])}.")
    ticked = st.dataframe(
        deliveries.rename(columns=lambda column: HEADERS.get(column, column.capitalize())),
        hide_index=True,
        column_config=dict.fromkeys(HEADERS.values(), WHEN),
        placeholder="",
        key=f"deliveries {name} {hash(tuple(deliveries.delivery))}",
        on_select="rerun",
        selection_mode="single-row",
        alt="The fleet's deliveries",
    ).selection.rows
    with st.container(horizontal=True, vertical_alignment="center"):
        if offer("Withdraw", "undo", bool(ticked)):
            _confirm_withdrawal(name, deliveries.iloc[ticked[0]])
        st.caption("Tick a delivery that should never have been made.")


@st.dialog("Withdraw this delivery?")
def _confirm_withdrawal(fleet: str, delivery: pd.Series) -> None:
    def withdraw() -> str:
        services().workspace.fleet(fleet).withdraw(int(delivery.delivery), by=user_name())
        return f"Withdrew delivery {delivery.delivery}."

    st.markdown(
        f"The {delivery.holds} that only **{plain(delivery['name'])}** brought leave the history, "
        "and the cases that rest on them close. Whatever it corrected gets its earlier version "
        "back. Every verdict is kept."
    )
    confirm("Withdraw it", withdraw)


@st.dialog("Set the retention period?")
def _confirm_retention(fleet: str, days: int) -> None:
    def keep() -> str:
        services().workspace.fleet(fleet).keep_for(days, by=user_name())
        return f"The fleet {fleet} keeps its data " + (
            f"for {days:,} days." if days else "for ever."
        )

    deleted = (
        f"Trips and payments from over **{days:,} days** before today are deleted now, and before "
        "each later job, with their runs and undecided cases. Decided cases keep their evidence."
    )
    st.markdown(deleted if days else "Nothing more will be deleted for its age.")
    confirm("Set it", keep)
