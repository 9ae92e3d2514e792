"""pydeck maps of trips. They contact no other host unless given a street map's style URL."""

from collections.abc import Sequence

import numpy as np
import pydeck
from pydeck.types import String

from core.palette import BLUE, GREEN, ORANGE, rgba
from core.ragged import Ragged, from_arrow
from core.trips.cells import Grid
from core.trips.dataset import Dataset
from core.trips.geometry import Traces, unwrapped
from core.trips.streets import View, street_picture

HEIGHT_PX = 460
MAX_ROUTE_POINTS = 2_000
MAX_CELLS = 3_000
WHITE = [255, 255, 255]


def overview_map(dataset: Dataset, rows: Sequence[int], style_url: str | None) -> pydeck.Deck:
    """The whole city, with some trips drawn over it."""
    view = View.of_busiest_city(dataset.traces)
    routes = [_route(dataset, row, view) for row in rows]
    return _deck(dataset.traces, view, [_lines("routes", routes, ORANGE, 2)], style_url)


def pair_map(
    dataset: Dataset, pair: tuple[int, int], grid: Grid, style_url: str | None
) -> pydeck.Deck:
    sets = from_arrow(grid.sets(dataset.trips.take(pair))["tokens"])
    view = view_of(dataset.traces, pair)
    shared = grid.outlines(np.intersect1d(sets.row(0), sets.row(1)))[:MAX_CELLS]
    shared[:, ::2] = unwrapped(shared[:, ::2], view.lon)
    cells = pydeck.Layer(
        "SolidPolygonLayer",
        [{"corners": [[w, s], [e, s], [e, n], [w, n]]} for w, s, e, n in shared.round(6).tolist()],
        id="shared-cells",
        get_polygon="corners",
        get_fill_color=rgba(GREEN, 55),
    )
    return _deck(dataset.traces, view, [cells, *_two_routes(dataset, pair, view)], style_url)


def view_of(traces: Traces, rows: Sequence[int]) -> View:
    axes = (Ragged(traces.offsets, axis) for axis in (traces.lon, traces.lat))
    return View.around(*(np.concatenate([axis.row(row) for row in rows]) for axis in axes))


def _route(dataset: Dataset, row: int, view: View) -> dict[str, object]:
    offsets, lon, lat, _ = dataset.traces
    count = min(MAX_ROUTE_POINTS, offsets[row + 1] - offsets[row])
    fixes = np.linspace(offsets[row], offsets[row + 1] - 1, count).round().astype(int)
    path = np.column_stack([unwrapped(lon[fixes], view.lon), lat[fixes]]).round(6).tolist()
    return {"path": path, "label": f"Trip {dataset.trips['trip_id'][row]}"}


def _two_routes(dataset: Dataset, pair: tuple[int, int], view: View) -> list[pydeck.Layer]:
    """The second is thinner and on top, so both show where they coincide."""
    first, second = (_route(dataset, row, view) for row in pair)
    ends = [
        {
            "place": route["path"][position],  # type: ignore[index]
            "label": f"{end} of {route['label']}",
            "fill": WHITE if end == "Start" else rgba(colour),
            "line": rgba(colour),
            "radius": radius,
        }
        for route, colour, radius in ((first, BLUE, 9), (second, ORANGE, 5))
        for end, position in (("Start", 0), ("End", -1))
    ]
    markers = pydeck.Layer(
        "ScatterplotLayer",
        ends,
        id="ends",
        get_position="place",
        get_fill_color="fill",
        get_line_color="line",
        get_radius="radius",
        radius_units=String("pixels"),
        stroked=True,
        line_width_min_pixels=2.5,
        pickable=True,
    )
    return [_lines("first", [first], BLUE, 7), _lines("second", [second], ORANGE, 3), markers]


def _lines(name: str, routes: list[dict[str, object]], colour: str, width_px: int) -> pydeck.Layer:
    return pydeck.Layer(
        "PathLayer",
        routes,
        id=name,
        get_path="path",
        get_color=rgba(colour),
        get_width=width_px,
        width_units=String("pixels"),
        joint_rounded=True,
        pickable=True,
    )


def _deck(
    traces: Traces, view: View, layers: list[pydeck.Layer], style_url: str | None
) -> pydeck.Deck:
    camera = pydeck.ViewState(view.lon, view.lat, view.zoom(HEIGHT_PX - 70))
    # The template is not escaped, but the values put into it are.
    common = {"initial_view_state": camera, "tooltip": {"text": "{label}"}}
    if style_url:
        return pydeck.Deck(layers, map_provider="maplibre", map_style=style_url, **common)
    bounds = view.bounds(scale=2.0)
    picture = String(street_picture(traces, bounds))
    streets = pydeck.Layer("BitmapLayer", id="streets", image=picture, bounds=bounds)
    return pydeck.Deck([streets, *layers], map_provider=None, **common)
