"""Positions as WGS-84 degrees, from whatever unit and coordinate system they are written in."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.errors import UnclearError
from retrace.io import values
from retrace.io.crs import to_degrees
from retrace.io.values import Column
from retrace.settings.trips import POSITION_UNITS
from retrace.trips.geometry import DEGREE_M
from retrace.trips.reading.order import ON_LAND, place, share_on_land

PER_DEGREE = {"e5": 1e5, "e6": 1e6, "e7": 1e7, "semicircles": 2**31 / 180}
UNIT_IN_HEADER = {"e5": r"e5\b", "e6": r"e6\b|micro|polyline_?6", "e7": r"e7\b"}
UNIT_IN_HEADER |= {"semicircles": "semicircle|^position_l"}  # As Garmin's FIT files have it.
# No grid of metres reaches this far north.
BEYOND_ANY_GRID = 2e7
# Read with a decimal too few, a route is ten times as large.
LONG_STEP_M, LONG_ROUTE_M = 400, 30_000
SEXAGESIMAL = (
    r"(?i)^(?P<before>[-NSEW]?) ?(?P<degrees>[\d.]+) ?[°º]? ?"
    r"(?:(?P<minutes>[\d.]+) ?['\x{2032}\x{2019}] ?)?"
    r"""(?:(?P<seconds>[\d.]+) ?(?:["\x{2033}\x{201d}]|'') ?)?(?P<after>[NSEW]?)$"""
)


class Frame(NamedTuple):
    """How the numbers of a table's positions are to be understood. By default, as degrees."""

    unit: str | None = None
    crs: str | None = None

    def degrees(self, east: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.unit:
            east, north = east / PER_DEGREE[self.unit], north / PER_DEGREE[self.unit]
        return to_degrees(east, north, self.crs) if self.crs else (east, north)


def read_axis(column: Column) -> np.ndarray:
    """Longitudes or latitudes, written as numbers or as in 8°36'37.0"W."""
    if not values.any_starts_with(column, r"([NSEW] ?\d|.*(\d ?[NSEW]$|[°º] ?\d))"):
        return values.to_numbers(column, values.EITHER_MARK)
    text = pc.replace_substring(values.to_text(column), ",", ".")
    parts = pa.table(pc.extract_regex(text, SEXAGESIMAL).flatten(), ["before", *"dms", "after"])
    minutes, seconds = (np.nan_to_num(values.to_numbers(parts[name])) for name in "ms")
    sides = pc.binary_join_element_wise(parts["before"], parts["after"], "").fill_null("")
    signs = np.where(pc.match_substring_regex(sides, "(?i)[-SW]"), -1, 1)
    return signs * (values.to_numbers(parts["d"]) + minutes / 60 + seconds / 3600)


def unit_of_integers(
    east: np.ndarray, north: np.ndarray, header: str, said: str | None
) -> str | None:
    """The unit of positions that are whole numbers too large for degrees, or else None."""
    east, north = _known(east, north)
    if not len(east) or (east % 1).any() or np.median(np.hypot(east, north)) < 1000:
        return None
    if unit := said or _unit_in(header):
        return unit
    fitting = _units_on_land(east, north, ["e5", "e6", "e7"])
    if len(fitting) > 1:
        doubt = f"Positions such as {east[0]:.0f}, {north[0]:.0f} are not in degrees."
        raise _question(doubt, east, north, fitting)
    return fitting[0] if fitting and np.median(abs(north)) > BEYOND_ANY_GRID else None


def unit_of_polylines(
    offsets: np.ndarray, east: np.ndarray, north: np.ndarray, header: str, said: str | None
) -> str:
    """Google keeps five decimals, and OSRM and Valhalla may keep six. Nothing says which."""
    if not len(east):
        return "e5"
    if 2 * np.count_nonzero((abs(east) > 180e5) | (abs(north) > 90e5)) > len(east):
        return said if said and said != "e5" else "e6"
    if unit := said or _unit_in(header):
        return unit
    fitting = _units_on_land(east, north, ["e5", "e6"])
    if len(fitting) < 2:
        return next(iter(fitting), "e5")
    route = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    steps_m = steps_in_metres(east / 1e5, north / 1e5) * (np.diff(route) == 0)
    lengths_m = np.bincount(route[1:], steps_m)
    if np.median(steps_m) <= LONG_STEP_M and np.median(lengths_m) <= LONG_ROUTE_M:
        return "e5"
    raise _question("The encoded polylines may have five decimals or six.", east, north, fitting)


def steps_in_metres(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    return DEGREE_M * np.hypot(np.diff(lon) * np.cos(np.radians(lat[1:])), np.diff(lat))


def _known(east: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    known = np.isfinite(east + north) & ((east != 0) | (north != 0))
    return east[known], north[known]


def _unit_in(header: str) -> str | None:
    named = (unit for unit, word in UNIT_IN_HEADER.items() if re.search(word, header, re.I))
    return next(named, None)


def _units_on_land(east: np.ndarray, north: np.ndarray, units: list[str]) -> list[str]:
    return [unit for unit in units if share_on_land(*Frame(unit).degrees(east, north)) > ON_LAND]


def _question(doubt: str, east: np.ndarray, north: np.ndarray, units: list[str]) -> UnclearError:
    places = {
        unit: place(east[0] / PER_DEGREE[unit], north[0] / PER_DEGREE[unit]) for unit in units
    }
    answers = {unit: f"{POSITION_UNITS[unit]}: {places[unit]}" for unit in units}
    where = ", or ".join(f"at {places[unit]} with {POSITION_UNITS[unit].lower()}" for unit in units)
    return UnclearError(f"{doubt} The first lies {where}.", "position_unit", answers)
