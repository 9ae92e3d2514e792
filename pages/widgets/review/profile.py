"""All that a fleet knows of one trip, person, device or card."""

import streamlit as st

from pages.widgets.common.drawing import show_chart, show_map
from pages.widgets.common.text import plain
from pages.widgets.review.listing import case_table
from pages.widgets.trips.case import streets_near
from retrace.api.fleets import Fleet
from retrace.api.views.cases import FRAUD, MOST_DAYS, Found, Profile, timeline_figure
from retrace.api.views.trips import FLAGGED, Backdrop, View, flagged_routes, traces_of

MAPPED_TRIPS = 200
PER_THOUSAND = st.column_config.NumberColumn(format="%.1f")


def show_profile(fleet: Fleet, found: Found) -> None:
    profile, what = fleet.profile(found), "Trips" if found.has_trips else "Payments"
    st.subheader(f"{plain(found.role.capitalize())} {plain(found.id)}", anchor=False)
    with st.container(horizontal=True):
        latest = f"Those of its latest {MOST_DAYS} days."
        st.metric(what, f"{len(profile.timeline):,}", border=True, help=latest)
        st.metric("Cases", f"{len(profile.cases):,}", border=True, help="Of all days.")
        st.metric("Confirmed as fraud", f"{(profile.cases.verdict == FRAUD).sum():,}", border=True)
        st.metric(
            "Money at risk", f"{profile.money_at_risk:,.0f}", border=True, help="Its open cases."
        )
    left, right = st.columns(2, gap="medium") if found.has_trips else [st.container()] * 2
    with right:
        show_chart(timeline_figure(profile.timeline, FLAGGED), f"{what} over time", "timeline")
        if len(peers := profile.peers[profile.peers.own > 0]):
            headers = {"own": f"In 1,000 of its {what.lower()}", "fleet": "In 1,000 of the fleet's"}
            table = peers.rename(columns=headers).rename_axis("Signal")
            st.dataframe(
                table, column_config=dict.fromkeys(table, PER_THOUSAND), alt="Signals against peers"
            )
        else:
            st.caption(f"None of these {what.lower()} is flagged.")
        _links(fleet, profile)
    if len(profile.cases):
        ticked = case_table(
            profile.cases[:MAPPED_TRIPS],
            f"cases of {found.role} {found.id}",
            selection_mode="single-row",
        )
        st.caption("Tick a case to open it.")
        for row in ticked["rows"]:
            st.switch_page(
                "pages/review.py",
                query_params={"fleet": fleet.name, "case": profile.cases.index[row]},
            )
    if found.has_trips:
        with left:
            _map(fleet, profile)


def _map(fleet: Fleet, profile: Profile) -> None:
    assert profile.found.rows is not None
    trips, timeline = profile.found.rows[-MAPPED_TRIPS:], profile.timeline[-MAPPED_TRIPS:]
    traces = traces_of(trips)
    view = View.of_busiest_city(traces) if len(trips) > 1 else View.of(traces)
    streets = streets_near(fleet.queue().fleet, trips["order_ms"][-1].as_py())
    layers = flagged_routes(trips, (timeline.probability >= FLAGGED).to_numpy(), view)
    show_map(Backdrop(streets, view).deck(layers), "The latest trips, with flagged ones in orange")


def _links(fleet: Fleet, profile: Profile) -> None:
    if (links := profile.links).empty:
        return
    ticked = st.dataframe(
        links.assign(role=links.role.str.capitalize()),
        hide_index=True,
        column_config={"role": "Linked", "id": "Id", "how": "How", "rows": "Times"},
        height=min(200, 35 * len(links) + 38),
        key=f"links of {profile.found.role} {profile.found.id}",
        on_select="rerun",
        selection_mode="single-row",
        alt="Linked people. Tick one to open their profile.",
    )
    for row in ticked.selection.rows:
        query = {"fleet": fleet.name, "id": links.id[row], "as": links.role[row]}
        st.switch_page("pages/search.py", query_params=query)
