from datetime import UTC, date, datetime, timedelta

import streamlit as st

from pages.widgets.common.downloads import download
from pages.widgets.common.evidence import show_evidence
from pages.widgets.common.fleets import fleet_bar
from pages.widgets.common.text import plain

SAMPLE_TRIPS = 50

fleet, bar = fleet_bar(
    "Overview", "The backlog, the money and the team. No fleet has any case yet."
)
today = datetime.now(UTC).date()
with bar:
    first, last = (
        st.date_input(
            label,
            day,
            date(2001, 1, 1),
            key=label.lower(),
            label_visibility="collapsed",
            width=130,
            bind="query-params",
        )
        for label, day in (("From", today - timedelta(29)), ("To", today))
    )
    report = fleet.overview(first, last)
    download("Export", report.to_html, f"overview-{first}-{last}.html")

with st.container(horizontal=True):
    for name, figure in report.figures.items():
        st.metric(name, f"{figure:,.0f}", border=True)
columns = st.columns(2, gap="large")
for number, (heading, pieces) in enumerate(report.sections.items()):
    with columns[number % 2]:
        st.subheader(plain(heading), anchor=False)
        for place, piece in enumerate(pieces):
            show_evidence(piece, f"{heading} {place}")

with (
    columns[1],
    st.popover("Send a random sample to review", icon=":material/casino:"),
    st.form("sample", border=False),
):
    count = st.number_input("Unflagged trips of this period", 1, 1_000, SAMPLE_TRIPS)
    if st.form_submit_button("Send them"):
        if fleet.sample(count, first, last):
            st.switch_page(
                "pages/cases.py", query_params={"fleet": fleet.name, "kind": "Random sample"}
            )
        st.info("The fleet has no unflagged trip in this period.")
