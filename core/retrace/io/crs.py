"""Coordinate reference systems. A column carries its own in its field, as GeoArrow has it."""

import json
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from retrace.errors import InputError

if TYPE_CHECKING:
    from pyproj import Transformer

GEOARROW = b"ARROW:extension:metadata"
WGS_84 = re.compile(r"(?i)(urn:ogc:def:crs:)?(EPSG:[\d.]*:?4326|OGC:[\d.]*:?CRS84)")
# PROJ also takes strings such as `+init=FILE`, which name other files.
CODE_OR_DEFINITION = re.compile(r"(?i)[a-z]+:[\w.:,]+$|\d+$|[A-Z]+\s*\[|\{")
NAMES_A_FILE = re.compile(r"(?i)PARAMETERFILE|PROJ-based|grids|\binit=|\bfile\b")


def with_crs(table: pa.Table, column: str, crs: str | dict[str, Any] | None) -> pa.Table:
    if not crs or column not in table.column_names:
        return table
    field = table.field(column).with_metadata({GEOARROW: json.dumps({"crs": crs})})
    return table.set_column(table.column_names.index(column), field, table[column])


def crs_of(field: pa.Field) -> str | None:
    """None for WGS-84 degrees, and for a column that states no system."""
    stated = (field.metadata or {}).get(GEOARROW, b"")
    crs = json.loads(stated).get("crs") if b'"crs"' in stated else None
    if isinstance(crs, dict):
        code = crs.get("id")
        crs = f"{code['authority']}:{code['code']}" if code else json.dumps(crs)
    return None if not crs or WGS_84.fullmatch(crs) else crs


def to_degrees(east: np.ndarray, north: np.ndarray, crs: str) -> tuple[np.ndarray, np.ndarray]:
    """WGS-84 longitudes and latitudes. (0, 0) stands for no position in any system, and stays."""
    if WGS_84.fullmatch(crs):
        return east, north
    known = (east != 0) | (north != 0)
    lon, lat = np.zeros((2, len(east)))
    lon[known], lat[known] = _transformer(crs).transform(east[known], north[known])
    return lon, lat


@lru_cache(maxsize=64)
def _transformer(crs: str) -> "Transformer":
    from pyproj import CRS, Transformer
    from pyproj.exceptions import ProjError

    try:
        if CODE_OR_DEFINITION.match(crs) and not NAMES_A_FILE.search(crs):
            return Transformer.from_crs(CRS(crs), "OGC:CRS84", always_xy=True)
    except ProjError:
        pass
    raise InputError(
        f"The coordinate system {crs[:80]} is unknown, or needs other files. "
        "Name it by a code such as EPSG:3857 (`crs`)."
    )
