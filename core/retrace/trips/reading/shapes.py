"""Points and lines as GIS tools and databases write them in a cell, parsed by Shapely."""

import base64
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from retrace.io import values
from retrace.io.crs import to_degrees
from retrace.io.values import Column

# Only points and lines reach Shapely. It ends the process on collections that nest too deep.
WKT = r"(?i)^(SRID=\d+;)?\s*(MULTI)?(LINESTRING|POINT)[\sZM]*(\(|EMPTY)"
GEOJSON = r'(?s)^\{.*("(Multi)?(LineString|Point)"|"coordinates"\s*:\s*\[\s*\[)'
KINDS = (1, 2, 4, 5)  # WKB's numbers for a point, a line, and several of either.
# A byte order, and the kind with ISO's or PostGIS's marks for heights, measures and an SRID.
_CODES = [kind + iso for kind, iso in product(KINDS, range(0, 4000, 1000))]
_CODES += [kind | flags << 29 for kind, flags in product(KINDS, range(1, 8))]
WKB_HEADERS = {b"\0" + code.to_bytes(4, "big") for code in _CODES}
WKB_HEADERS |= {b"\1" + code.to_bytes(4, "little") for code in _CODES}
_HEX = "|".join(sorted(header.hex() for header in WKB_HEADERS))
_BASE64 = "|".join(sorted({re.escape(base64.b64encode(each)[:6].decode()) for each in WKB_HEADERS}))
HEX_WKB = rf"(?i)^(\\{{1,2}}x|0x)?({_HEX})[0-9a-f]{{32}}"
BASE64_WKB = rf"^({_BASE64})[\w+/]{{22}}"
_FOUR_NUMBERS = r"\[([^][,]+,[^][,]+),[^][,]+(,[^][,]+)\]"


class Shapes(NamedTuple):
    sizes: np.ndarray
    points: np.ndarray
    """A row for each point: x, y, and its measure or else its height."""
    unreadable: np.ndarray


def holds_wkb(column: Column) -> bool:
    cells = values.sample(column, rows=5).drop_null().to_pylist()
    return any(cell[:5] in WKB_HEADERS for cell in cells)


def from_wkb(column: Column) -> Shapes:
    return _from_bytes(column.to_pylist())


def from_hex(column: Column) -> Shapes:
    digits = pc.replace_substring_regex(values.to_text(column), r"^(\\{1,2}x|0x)", "")
    return _from_bytes([_decoded(bytes.fromhex, cell) for cell in digits.to_pylist()])


def from_base64(column: Column) -> Shapes:
    cells = values.to_text(column).to_pylist()
    return _from_bytes([_decoded(base64.b64decode, cell) for cell in cells])


def _decoded(decode: Callable[[str], bytes], cell: str | None) -> bytes | None:
    with suppress(ValueError):
        return None if cell is None else decode(cell)
    return b"?"


def _from_bytes(cells: list[bytes | None]) -> Shapes:
    import shapely

    known = np.array([cell if cell and cell[:5] in WKB_HEADERS else None for cell in cells], object)
    shapes = shapely.from_wkb(known, on_invalid="ignore")
    return _of(shapes, np.fromiter(map(bool, cells), bool), shapely.get_srid(shapes))


def from_wkt(column: Column) -> Shapes:
    import shapely

    text = values.to_plain_text(column)
    stated = pc.struct_field(pc.extract_regex(text, r"(?i)^SRID=(?P<code>\d{1,9});"), "code")
    known = pc.if_else(pc.match_substring_regex(text, WKT), text, None)
    bare = pc.replace_substring_regex(known, r"(?i)^SRID=\d+;", "") if stated.drop_null() else known
    with np.errstate(all="ignore"):
        shapes = shapely.from_wkt(bare.to_numpy(zero_copy_only=False), on_invalid="ignore")
    return _of(shapes, np.asarray(text.is_valid()), np.asarray(stated.cast("int32").fill_null(0)))


def from_geojson(column: Column) -> Shapes:
    import shapely

    text = values.to_plain_text(column)
    known = pc.if_else(pc.match_substring(text, "Collection"), None, text)
    # Shapely takes three numbers at most, and a time stands after the height.
    known = pc.replace_substring_regex(known, _FOUR_NUMBERS, r"[\1\2]")
    known = pc.replace_substring_regex(
        known, r'^\{(\s*"coordinates"[^"]*)$', r'{"type":"LineString",\1'
    )
    shapes = shapely.from_geojson(known.to_numpy(zero_copy_only=False), on_invalid="ignore")
    return _of(shapes, np.asarray(text.is_valid()), np.zeros(len(text), int))


def _of(shapes: np.ndarray, filled: np.ndarray, srids: np.ndarray) -> Shapes:
    """In WGS-84, where a cell names its system."""
    import shapely

    shapes[shapely.get_dimensions(shapes) > 1] = None  # An area is no route.
    sizes = shapely.get_num_coordinates(shapes)
    points = shapely.get_coordinates(shapes, include_z=True, include_m=True)
    points[:, 2] = np.where(np.isnan(points[:, 3]), points[:, 2], points[:, 3])
    for srid in np.unique(srids[srids > 0]):
        chosen = np.repeat(srids == srid, sizes)
        x, y = points[chosen, :2].T
        points[chosen, 0], points[chosen, 1] = to_degrees(x, y, f"EPSG:{srid}")
    return Shapes(sizes, points[:, :3], filled & shapely.is_missing(shapes))
