"""Tells longitude from latitude in a pair of numbers with no names.

`land.png` has a pixel for each quarter of a degree, set where NOAA's public-domain GLOBE elevation
model has land in or next to it, Antarctica aside.
"""

from functools import cache
from importlib.resources import files

import numpy as np

from retrace.errors import UnclearError

SAMPLE = 5_000
ON_LAND = 0.9


def is_lat_first(first: np.ndarray, second: np.ndarray) -> bool:
    """A latitude is within 90, and cars keep to land. If that settles nothing, the user must."""
    every = max(1, len(first) // SAMPLE)
    first, second = first[::every], second[::every]
    known = np.isfinite(first + second) & ((first != 0) | (second != 0))
    first, second = first[known], second[known]
    if not len(first):
        return False
    too_large = [np.mean(abs(axis) > 90) for axis in (first, second)]
    if max(too_large) > 0.1:
        return bool(too_large[1] > too_large[0])
    lon_first, lat_first = share_on_land(first, second), share_on_land(second, first)
    if abs(lon_first - lat_first) > 0.3 and max(lon_first, lat_first) > ON_LAND:
        return lat_first > lon_first
    a, b = first[0], second[0]
    raise UnclearError(
        f"In points such as {a:g}, {b:g}, the longitude or the latitude may come first.",
        "order",
        {
            "lon-lat": f"Longitude first: {place(a, b)}",
            "lat-lon": f"Latitude first: {place(b, a)}",
        },
    )


def place(lon: float, lat: float) -> str:
    return f"{abs(lat):.2f}°{'NS'[int(lat < 0)]} {abs(lon):.2f}°{'EW'[int(lon < 0)]}"


def share_on_land(lon: np.ndarray, lat: np.ndarray) -> float:
    height, width = _land().shape
    row = np.clip((90 - lat) / 180 * height, 0, height - 1).astype(int)
    column = np.clip((lon + 180) / 360 * width, 0, width - 1).astype(int)
    return float(np.mean(_land()[row, column] & (abs(lon) <= 180) & (abs(lat) <= 90)))


@cache
def _land() -> np.ndarray:
    from PIL import Image  # Spark's workers never get here, and need not have it.

    with files(__package__).joinpath("land.png").open("rb") as picture:
        return np.asarray(Image.open(picture), bool)
