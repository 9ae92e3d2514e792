"""pydeck maps of trips."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pydeck
from pydeck.types import String

from retrace.arrays.ragged import from_arrow
from retrace.io.charts import BLUE, GREEN, GREY, ORANGE, rgba
from retrace.settings.trips import Grid
from retrace.trips.cells import cell_outlines, cell_sets
from retrace.trips.geometry import Traces, traces_of, unwrapped
from retrace.trips.streets import View, street_picture

HEIGHT_PX = 420
MAX_ROUTE_POINTS = 2_000
MAX_CELLS = 3_000
WHITE = [255, 255, 255]
CARS = [(ORANGE, 8), (BLUE, 15), (GREY, 11)]
Place = Sequence[float]


@dataclass(frozen=True)
class Backdrop:
    """A view, and the streets under it. No other host is contacted unless there is a style URL."""

    city: Traces
    view: View
    style_url: str | None = None

    @cached_property
    def _streets(self) -> pydeck.Layer:
        bounds = self.view.bounds(scale=1.8)
        picture = String(street_picture(self.city, bounds))
        return pydeck.Layer("BitmapLayer", id="streets", image=picture, bounds=bounds)

    def deck(self, layers: list[pydeck.Layer]) -> pydeck.Deck:
        camera = pydeck.ViewState(self.view.lon, self.view.lat, self.view.zoom(HEIGHT_PX - 60))
        # The template is not escaped, but the values put into it are.
        common = {"initial_view_state": camera, "tooltip": {"text": "{label}"}}
        if self.style_url:
            return pydeck.Deck(layers, map_provider="maplibre", map_style=self.style_url, **common)
        return pydeck.Deck([self._streets, *layers], map_provider=None, **common)


def many_routes(trips: pa.Table, view: View) -> list[pydeck.Layer]:
    return [_lines("routes", _paths(trips, view), ORANGE, 2)]


def one_over_others(trips: pa.Table, view: View) -> list[pydeck.Layer]:
    """The first route in orange, on top of any others in blue."""
    if len(trips) == 2:
        return two_routes(trips.take([1, 0]), view)
    paths = _paths(trips, view)
    return [_lines("others", paths[1:], BLUE, 3), _lines("first", paths[:1], ORANGE, 3)]


def flagged_routes(trips: pa.Table, is_flagged: np.ndarray, view: View) -> list[pydeck.Layer]:
    """The flagged ones in orange, on top of the others in blue."""
    usual, flagged = (_paths(trips.filter(chosen), view) for chosen in (~is_flagged, is_flagged))
    return [_lines("usual", usual, BLUE, 2), _lines("flagged", flagged, ORANGE, 3)]


def two_routes(trips: pa.Table, view: View) -> list[pydeck.Layer]:
    """Blue, then orange: thinner and on top, so that both show where they coincide."""
    (first_label, first), (second_label, second) = paths = _paths(trips, view)
    ends = [
        _dot(
            path[position],
            f"{label}: {end}",
            WHITE if end == "start" else rgba(colour),
            rgba(colour),
            radius,
        )
        for label, path, colour, radius in (
            (first_label, first, BLUE, 8),
            (second_label, second, ORANGE, 4),
        )
        for end, position in (("start", 0), ("end", -1))
    ]
    return [
        _lines("first", paths[:1], BLUE, 7),
        _lines("second", paths[1:], ORANGE, 3),
        _dots("ends", ends),
    ]


def cars(places: Sequence[Place], labels: Sequence[str]) -> list[pydeck.Layer]:
    """Orange, blue and perhaps grey. The first is the smallest and on top."""
    dots = [
        _dot(place, label, rgba(colour), WHITE, radius_px)
        for place, label, (colour, radius_px) in zip(places, labels, CARS, strict=False)
    ]
    return [_dots("cars", dots[::-1])]


def shared_cells(trips: pa.Table, grid: Grid, view: View) -> list[pydeck.Layer]:
    sets = from_arrow(cell_sets(grid, trips)["tokens"])
    return cells(cell_outlines(grid, np.intersect1d(sets.row(0), sets.row(1))), view)


def cells(outlines: np.ndarray, view: View) -> list[pydeck.Layer]:
    outlines = outlines[:MAX_CELLS]
    outlines[:, ::2] = unwrapped(outlines[:, ::2], view.lon)
    squares = [
        {"corners": [[w, s], [e, s], [e, n], [w, n]]} for w, s, e, n in outlines.round(6).tolist()
    ]
    fill = rgba(GREEN, 55)
    return [
        pydeck.Layer(
            "SolidPolygonLayer", squares, id="cells", get_polygon="corners", get_fill_color=fill
        )
    ]


def _paths(trips: pa.Table, view: View) -> list[tuple[str, list[Place]]]:
    offsets, lon, lat, _ = traces_of(trips)
    places = np.column_stack([unwrapped(lon, view.lon), lat]).round(6)
    paths = []
    for trip_id, first, end in zip(trips["trip_id"], offsets, offsets[1:], strict=False):
        fixes = np.linspace(first, end - 1, min(MAX_ROUTE_POINTS, end - first)).round().astype(int)
        paths.append((f"Trip {trip_id}", places[fixes].tolist()))
    return paths


def _lines(
    name: str, paths: list[tuple[str, list[Place]]], colour: str, width_px: int
) -> pydeck.Layer:
    return pydeck.Layer(
        "PathLayer",
        [{"label": label, "path": path} for label, path in paths],
        id=name,
        get_path="path",
        get_color=rgba(colour),
        get_width=width_px,
        width_units=String("pixels"),
        joint_rounded=True,
        pickable=True,
    )


def _dot(
    place: Place, label: str, fill: list[int], line: list[int], radius_px: int
) -> dict[str, object]:
    return {"place": list(place), "label": label, "fill": fill, "line": line, "radius": radius_px}


def _dots(name: str, dots: list[dict[str, object]]) -> pydeck.Layer:
    return pydeck.Layer(
        "ScatterplotLayer",
        dots,
        id=name,
        get_position="place",
        get_fill_color="fill",
        get_line_color="line",
        get_radius="radius",
        radius_units=String("pixels"),
        stroked=True,
        line_width_min_pixels=2.5,
        pickable=True,
    )
