"""Routes and single positions that sit in one cell: lists, shapes and encoded polylines."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays import ragged
from retrace.arrays.ragged import Ragged
from retrace.errors import InputError
from retrace.io import values
from retrace.io.formats.records import loads_or_none, table_of
from retrace.io.headers import guess_roles, listing
from retrace.io.threads import on_all_cores
from retrace.io.values import NUMBER, Column, ParseOptions
from retrace.trips.reading import shapes
from retrace.trips.reading.time_columns import timestamp_columns
from retrace.trips.roles import ALIASES

_COORDINATE = rf"""["']?(?:{NUMBER}|null|NaN|nan|None)["']?"""
_ENCODED_NUMBER = "[_-~]{0,6}[?-^]"
# Ids, numbers and dates do not begin like this, and are spared the patterns of all the notations.
_COULD_BE_A_ROUTE = r"^([\[({\\_-~]|(?i:SRID|MULTI|LINE|POINT)|-?\d+\.\d+[, ]|[\w+/]{28})"
SLICE_ROWS = 2**15
_PUNCTUATION_TO_SPACES = bytes.maketrans(b"[](),;|\"'", b" " * 9)


class Routes(NamedTuple):
    offsets: np.ndarray
    first: np.ndarray
    second: np.ndarray
    last: np.ndarray
    """Each point's time or else any further number, such as a height."""
    unreadable: np.ndarray
    """An unreadable route has no points."""

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)


class Notation(NamedTuple):
    begins: str
    read: Callable[[Column, ParseOptions], Routes]
    lat_first: bool | None
    """None if the notation leaves it open."""


def notation_of(column: Column) -> Notation | None:
    """How a column writes its routes or, for the shapes of GIS tools, its routes or points."""
    if values.is_list(column):
        points = pc.list_flatten(column.slice(0, 0))
        if values.is_list(points):
            inner = pc.list_flatten(points)
            return PARTS if pa.types.is_nested(inner.type) and notation_of(points) else LISTS
        return OBJECTS if _names_a_position(points.type) else None
    if values.is_binary(column):
        return WKB if shapes.holds_wkb(column) else None
    if not values.is_text(column):
        return None
    head = values.to_text(values.sample(column, rows=20))
    head = pc.utf8_slice_codeunits(head.filter(pc.not_equal(head, "[]")), 0, 200)
    if not values.share_matching(head, _COULD_BE_A_ROUTE):
        return None
    shares = {kind: values.share_matching(head, kind.begins) for kind in WRITTEN}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] > (0.5 if best in (ENCODED, BASE64, HEX) else 0) else None


def point_notation_of(column: Column) -> Notation | None:
    """How a column with one position in each cell writes it."""
    if notation := notation_of(column):
        if notation not in SHAPES:
            return None
        return notation if read_routes(values.sample(column, rows=20)).sizes.max() == 1 else None
    if values.is_list(column):
        is_numbers = pa.types.is_floating(column.type.value_type)
        return (
            PAIR if is_numbers and set(_sizes(values.sample(column))) - {0} in ({2}, {3}) else None
        )
    if _names_a_position(column.type):
        return OBJECT
    if not values.is_text(column):
        return None
    return next((k for k in (PAIR, OBJECT) if values.share_matching(column, k.begins) > 0.5), None)


def _names_a_position(kind: pa.DataType) -> bool:
    names = [field.name for field in kind] if pa.types.is_struct(kind) else []
    return bool(names) and {"lon", "lat"} <= guess_roles(names, ALIASES, {}).keys()


def read_routes(column: Column, parse_options: ParseOptions = ParseOptions()) -> Routes:
    """A stretch of a file may hold no route at all. Its rows are then empty or unreadable."""
    notation = notation_of(column)
    return (notation.read if notation else _read_brackets)(column, parse_options)


def read_points(column: Column, parse_options: ParseOptions) -> np.ndarray:
    """The first, second and last number of each cell's position, as three rows. NaN if none."""
    notation, numbers = (
        notation_of(column) or point_notation_of(column),
        np.full((3, len(column)), np.nan),
    )

    def read(start: int) -> None:
        assert notation
        routes = notation.read(column.slice(start, SLICE_ROWS), parse_options)
        single = np.flatnonzero(routes.sizes == 1)
        numbers[:, start + single] = [axis[routes.offsets[single]] for axis in routes[1:4]]

    on_all_cores(read, range(0, len(column) if notation else 0, SLICE_ROWS))
    return numbers


def _of_points(sizes: np.ndarray, points: Ragged, unreadable: np.ndarray) -> Routes:
    padded = np.append(points.values, [np.nan, np.nan])
    first = np.where(points.sizes >= 2, points.offsets[:-1], len(points.values))
    last = np.where(points.sizes > 2, padded[points.offsets[1:] - 1], np.nan)
    return Routes(ragged.offsets_of(sizes), padded[first], padded[first + 1], last, unreadable)


def _of_shapes(parse: Callable[[Column], shapes.Shapes], begins: str = "") -> Notation:
    def read(column: Column, _spelling: ParseOptions) -> Routes:
        sizes, points, unreadable = parse(column)
        x, y, last = points.T.copy()
        return Routes(ragged.offsets_of(sizes), x, y, last, unreadable)

    return Notation(begins, read, False)


def _sizes(lists: Column) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def _read_lists(column: Column, _spelling: ParseOptions) -> Routes:
    points = values.to_number_lists(pc.list_flatten(column))
    return _of_points(_sizes(column), points, np.zeros(len(column), bool))


def _read_parts(column: Column, parse_options: ParseOptions) -> Routes:
    """Routes in several parts, as a MultiLineString has them."""
    parts = read_routes(pc.list_flatten(column), parse_options)
    offsets = parts.offsets[ragged.offsets_of(_sizes(column))]
    return parts._replace(offsets=offsets, unreadable=np.zeros(len(column), bool))


def _read_text(text: Column, pattern_for: Callable[[int], str]) -> Routes:
    """The pattern vouches for the punctuation, so only the numbers need to be picked out."""
    text = pa.chunked_array([text]) if isinstance(text, pa.Array) else text
    text = values.to_plain_text(text)
    empty = text.is_null().to_numpy()
    widths = np.where(empty, 2, 0)
    for width in (2, 3, 4):
        if not widths.all():
            fits = pc.match_substring_regex(text, f"^(?:{pattern_for(width)})$").fill_null(False)
            widths[fits.to_numpy() & (widths == 0)] = width
    text = pc.if_else(widths > 0, text, None).combine_chunks()
    valid, bounds, letters = text.buffers()
    spaced = pa.py_buffer(letters.to_pybytes().translate(_PUNCTUATION_TO_SPACES))
    text = pa.Array.from_buffers(text.type, len(text), [valid, bounds, spaced], offset=text.offset)
    numbers = values.to_number_lists(pc.ascii_split_whitespace(values.to_text(text)))
    sizes = numbers.sizes // np.maximum(1, widths)
    points = Ragged(ragged.offsets_of(np.repeat(widths, sizes)), numbers.values)
    return _of_points(sizes, points, widths == 0)


def _numbers(width: int, between: str) -> str:
    return rf"\s*{_COORDINATE}(?:{between}{_COORDINATE}){{{width - 1}}}\s*"


def _read_brackets(column: Column, _spelling: ParseOptions) -> Routes:
    def pattern_for(width: int) -> str:
        point = r"\s*[\[(]" + _numbers(width, r"\s*,\s*") + r"[\])]\s*"
        return rf"[\[(](?:{point}(?:,{point})*)?\s*[\])]"

    return _read_text(column, pattern_for)


def _read_bare(column: Column, _spelling: ParseOptions) -> Routes:
    """With commas within points and semicolons, bars or spaces between them, or the reverse."""

    def pattern_for(width: int) -> str:
        commas, spaces = _numbers(width, r"\s*,\s*"), _numbers(width, " +")
        return rf"{commas}(?:[;|\s]{commas})*[;|]?|{spaces}(?:[;|,]{spaces})*"

    return _read_text(column, pattern_for)


def _read_pair(column: Column, _spelling: ParseOptions) -> Routes:
    if values.is_list(column):
        points = values.to_number_lists(column)
        return _of_points(np.ones(len(column), int), points, np.zeros(len(column), bool))
    return _read_text(column, lambda width: r"[\[(]?" + _numbers(width, r"[\s,;]+") + r"[\])]?")


def _read_encoded(column: Column, _spelling: ParseOptions) -> Routes:
    """As whole numbers, since the text does not say how many decimals it keeps."""
    import polyline  # Spark's workers need it only for such files.

    text = values.to_text(column).fill_null("")
    readable = pc.match_substring_regex(text, f"^(?:(?:{_ENCODED_NUMBER}){{2}})*$")
    routes = [polyline.decode(route, 0) for route in pc.if_else(readable, text, "").to_pylist()]
    numbers = np.fromiter(chain.from_iterable(chain.from_iterable(routes)), float).reshape(-1, 2)
    sizes = np.fromiter(map(len, routes), int)
    return _of_points(sizes, Ragged.of_matrix(numbers), ~np.asarray(readable))


def _read_objects(column: Column, parse_options: ParseOptions) -> Routes:
    """Points such as {"lat": 41.1, "lng": -8.6, "time": ...}."""
    parse_options = replace(parse_options, day_numbers=False)
    unreadable = np.zeros(len(column), bool)
    if values.is_list(column):
        fields = pc.list_flatten(column)
        sizes, points = _sizes(column), pa.table(fields.flatten(), fields.type.names)
    else:
        routes = [_objects_in(text) for text in values.to_text(column).fill_null("[]").to_pylist()]
        unreadable = np.array([route is None for route in routes])
        sizes = np.array([len(route or []) for route in routes])
        points = table_of("A route", [point for route in routes for point in route or []])
    roles = guess_roles(points.column_names, ALIASES, {})
    if not {"lon", "lat"} <= roles.keys():
        raise InputError(f"The route's points have no position: {listing(points.column_names)}.")
    lon, lat = (values.to_numbers(points[roles[role]], ".") for role in ("lon", "lat"))
    timed = [*filter(None, map(roles.get, ("time", "fix-times")))]
    time = next(iter(timed or timestamp_columns(points, roles, per_fix=False)), None)
    time = time or ("m" if "m" in points.column_names else None)  # GeoArrow's measure.
    seconds = values.to_seconds(points[time] if time else pa.nulls(len(lon)), parse_options)
    return Routes(ragged.offsets_of(sizes), lon, lat, seconds, unreadable)


def _read_object(column: Column, parse_options: ParseOptions) -> Routes:
    if values.is_text(column):
        listed = pc.binary_join_element_wise("[", values.to_text(column), "]", "")
    else:
        whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        listed = pa.ListArray.from_arrays(np.arange(len(column) + 1, dtype=np.int32), whole)
    return _read_objects(listed, parse_options)


def _objects_in(text: str) -> list[Any] | None:
    try:  # The second is as Python prints them.
        route = loads_or_none(text) or loads_or_none(text.replace("'", '"'))
    except RecursionError:
        return None
    return route if isinstance(route, list) else None


LISTS = Notation("", _read_lists, None)
OBJECTS = Notation(r"""(?i)^\[\s*\{[^}]*["'](lat|latitude|纬度)["']""", _read_objects, False)
# A word is a polyline too, but of a place near (0, 0) or of one point.
ENCODED = Notation(
    rf"^(?:[_-~]{{2,5}}[?-^]){{2}}(?:{_ENCODED_NUMBER}){{2,}}[_-~]*$", _read_encoded, True
)
PARTS = Notation("", _read_parts, False)
PAIR = Notation(
    r"^[\[(]?\s*-?\d+\.\d{3,}[\s,;]+-?\d+\.\d{3,}([\s,;]+[-.\d]+){0,2}\s*[\])]?$", _read_pair, None
)
OBJECT = Notation(OBJECTS.begins.replace(r"\[\s*", "", 1), _read_object, False)
WKB = _of_shapes(shapes.from_wkb)
HEX = _of_shapes(shapes.from_hex, shapes.HEX_WKB)
BASE64 = _of_shapes(shapes.from_base64, shapes.BASE64_WKB)
WKT = _of_shapes(shapes.from_wkt, shapes.WKT)
GEOJSON = _of_shapes(shapes.from_geojson, shapes.GEOJSON)
SHAPES = [WKB, HEX, BASE64, WKT, GEOJSON]
WRITTEN = [
    Notation(rf"^[\[(]\s*[\[(]\s*{_COORDINATE}", _read_brackets, None),
    Notation(r"^-?\d+\.\d+, ?-?\d+\.\d+(,[-.\d]+)*([;|]| -?\d+\.\d+,)", _read_bare, None),
    Notation(r"^-?\d+\.\d+ -?\d+\.\d+( [-.\d]+)*[;|,] ?-?\d+\.\d+ ", _read_bare, None),
    *SHAPES[1:],
    OBJECTS,
    ENCODED,
]
