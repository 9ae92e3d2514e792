"""One suspected trip, driver or pair on the review desk."""

import streamlit as st

from pages.widgets.common.downloads import download
from pages.widgets.common.drawing import show_chart, show_map, street_map_switch
from pages.widgets.common.text import percent, plain
from retrace.api.views.app import services
from retrace.api.views.cases import Chart, Evidence, FiledCase, FiledSignal, Map, Table
from retrace.api.views.storage import FleetFolder
from retrace.api.views.trips import (
    DAY_MS,
    FLAGGED,
    Backdrop,
    Case,
    Traces,
    View,
    cars,
    driver_history,
    figures,
    one_over_others,
    traces_of,
)


def show_trip_case(fleet: FleetFolder, filed: FiledCase) -> None:
    case, (strongest, *others) = Case.of_fleet(fleet, filed), filed.signals
    with st.container(horizontal=True, vertical_alignment="center"):
        badges = " ".join(map(_badge, filed.signals))
        st.subheader(f"{plain(case.title)} {badges}", anchor=False, width="stretch")
        style_url = street_map_switch()
        history = services().store.verdicts.history
        download(
            "Export case", lambda: case.to_html(history(case.id)), f"{case.id}.html", "tertiary"
        )
    streets = _streets(fleet.name, fleet.changed_ns, (filed.time_ms or 0) // DAY_MS, case)
    for signal in (strongest, *others):
        pieces = case.evidence_of(signal)
        has_map = any(isinstance(piece, Map) for piece in pieces)
        routes, evidence = st.columns(2, gap="medium") if has_map else [st.container()] * 2
        evidence.markdown(plain(signal.reason))
        for number, piece in enumerate(pieces):
            with routes if isinstance(piece, Map) else evidence:
                _show(piece, f"{case.id} {signal.detector} {number}", streets, style_url)
        if signal is strongest and filed.driver_id:
            with evidence:
                _driver(fleet, filed.driver_id, filed.time_ms)


def _badge(signal: FiledSignal) -> str:
    colour = "red" if signal.score >= FLAGGED else "gray"
    return f":{colour}-badge[{signal.kind}, {percent(signal.score)}]"


@st.cache_resource(max_entries=8, show_spinner=False)
def _streets(fleet: str, changed_ns: int, day: int, _case: Case) -> Traces:
    return _case.streets()


def _show(piece: Evidence, key: str, streets: Traces, style_url: str | None) -> None:
    if isinstance(piece, Map):
        _show_cars(piece, Backdrop(streets, View.of(traces_of(piece.drawn)), style_url), key)
    elif isinstance(piece, Chart):
        show_chart(
            figures.chart_figure(piece),
            f"{piece.y_title} by {piece.x_title.lower()}",
            f"{piece.y_title} {key}",
        )
    elif isinstance(piece, Table):
        columns = {
            name: st.column_config.Column(help=text) for name, text in piece.explanations.items()
        }
        st.dataframe(piece.rows, hide_index=True, column_config=columns, alt="The trips compared")
    else:
        st.caption(plain(piece.text))


@st.fragment
def _show_cars(routes: Map, backdrop: Backdrop, key: str) -> None:
    map_key = (
        f"map {key.partition(' ')[2]}"  # Without the case, so that the next one reuses the map.
    )
    layers = one_over_others(routes.drawn, backdrop.view)
    if not len(routes.moments_s):
        show_map(backdrop.deck(layers), "The routes", map_key)
        colours = ("orange", "blue")
        st.caption(
            ", ".join(
                f":{it}[**{plain(name)}**]" for it, name in zip(colours, routes.names, strict=False)
            )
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


def _driver(fleet: FleetFolder, driver: str, time_ms: int | None) -> None:
    panel = st.expander(
        f"Other trips of driver {plain(driver)}", key="driver_history", on_change="rerun"
    )
    if panel.open:
        with panel:
            history = driver_history(fleet, driver, time_ms)
            flagged = (history.probability >= FLAGGED).sum()
            st.caption(f"{flagged:,} of their {len(history):,} trips within a month are flagged.")
            if len(history):
                show_chart(figures.driver_history(history), "The driver's trips", "history")
