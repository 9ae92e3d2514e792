"""One suspected trip, driver or pair on the review desk."""

import streamlit as st

from pages.widgets.common.downloads import download
from pages.widgets.common.drawing import show_map, street_map_switch
from pages.widgets.common.evidence import show_evidence
from pages.widgets.common.text import percent, plain
from retrace.api.views.app import services
from retrace.api.views.cases import Evidence, FiledCase, FiledSignal, Map
from retrace.api.views.storage import FleetFolder
from retrace.api.views.trips import (
    DAY_MS,
    FLAGGED,
    Backdrop,
    Case,
    Traces,
    View,
    cars,
    one_over_others,
    traces_of,
    trips_near,
)

STREETS_MS = 90 * DAY_MS
"""Streets hardly change, so the cases of this long a time share one set of them."""


def show_trip_case(fleet: FleetFolder, filed: FiledCase) -> None:
    case, (strongest, *others) = Case.of_fleet(fleet, filed), filed.signals
    with st.container(horizontal=True, vertical_alignment="center"):
        badges = " ".join(map(_badge, filed.signals))
        st.subheader(f"{plain(case.title)} {badges}", anchor=False, width="stretch")
        style_url = street_map_switch()
        trail = services().workspace.desk.trail
        download(
            "Export case",
            lambda: case.to_html(trail(case.id).to_pandas()),
            f"{case.id}.html",
            "tertiary",
        )
    streets = streets_near(fleet, filed.time_ms)
    for signal in (strongest, *others):
        pieces = case.evidence_of(signal)
        has_map = any(isinstance(piece, Map) for piece in pieces)
        routes, evidence = st.columns(2, gap="medium") if has_map else [st.container()] * 2
        evidence.markdown(plain(signal.reason))
        for number, piece in enumerate(pieces):
            with routes if isinstance(piece, Map) else evidence:
                _show(piece, f"{case.id} {signal.detector} {number}", streets, style_url)
        if signal is strongest and filed.driver_id:
            query = {"fleet": fleet.name, "id": filed.driver_id, "as": "driver"}
            label = f"Profile of driver {plain(filed.driver_id)}"
            evidence.page_link(
                "pages/search.py", label=label, icon=":material/person:", query_params=query
            )


def _badge(signal: FiledSignal) -> str:
    colour = "red" if signal.score >= FLAGGED else "gray"
    return f":{colour}-badge[{plain(signal.kind)}, {percent(signal.score)}]"


def streets_near(fleet: FleetFolder, time_ms: int | None) -> Traces:
    return _streets(fleet.name, fleet.edition[0], (time_ms or 0) // STREETS_MS, fleet)


@st.cache_resource(max_entries=8, show_spinner=False)
def _streets(name: str, edition: object, stretch: int, _fleet: FleetFolder) -> Traces:
    return traces_of(trips_near(_fleet, stretch * STREETS_MS + STREETS_MS // 2))


def _show(piece: Evidence, key: str, streets: Traces, style_url: str | None) -> None:
    if isinstance(piece, Map):
        _show_cars(piece, Backdrop(streets, View.of(traces_of(piece.drawn)), style_url), key)
    else:
        show_evidence(piece, key)


@st.fragment
def _show_cars(routes: Map, backdrop: Backdrop, key: str) -> None:
    map_key = (
        f"map {key.partition(' ')[2]}"  # Without the case, so that the next one reuses the map.
    )
    layers = one_over_others(routes.drawn, backdrop.view)
    if not len(routes.moments_s):
        show_map(backdrop.deck(layers), "The routes", map_key)
        colours, (own, *rest) = ("orange", "blue"), routes.names
        names = [own, *(rest if len(rest) < 2 else [f"{len(rest)} others"])]
        st.caption(
            ", ".join(f":{it}[**{plain(name)}**]" for it, name in zip(colours, names, strict=False))
        )
        return
    canvas = st.container()
    last = max(0.1, round(routes.moments_s[-1] / 60, 1))
    first, *others = (
        f":{colour}[**{plain(name.lower())}**]"
        for name, colour in zip(routes.names, ("orange", "blue", "gray"), strict=False)
    )
    label = f"Minutes into {first}" + f", beside {' and '.join(others)}" * bool(others)
    minutes = st.slider(label, 0.0, last, round(last / 2, 1), 0.1, "%.1f", key=f"time {key}")
    with canvas:
        layers += cars(routes.positions_at(60 * minutes), routes.names)
        show_map(backdrop.deck(layers), "Both routes, and the cars", map_key)
