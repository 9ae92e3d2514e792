"""What a trip was billed and what its phone reported, as a few numbers for each trip."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays import ragged
from retrace.arrays.ragged import Ragged
from retrace.errors import UnclearError
from retrace.io import values
from retrace.io.values import Column

DETAILS = pa.schema(
    {
        "billed_m": "float32",
        "billed_s": "float32",
        "bonus": "float32",
        "surge": "float32",
        "tariff": "string",
        "device_id": "string",
        # Accuracy, altitude and speed keep the file's units.
        "accuracy_min": "float32",
        "accuracy_max": "float32",
        "altitude_missing": "float32",  # The share of the fixes that have none.
        "altitude_range": "float32",
        "speed_mean": "float32",
        "mock_share": "float32",
    }
)
BILLED = {"distance": "billed_m", "duration": "billed_s", "bonus": "bonus", "surge": "surge"}
NAMED = {"tariff": "tariff", "device": "device_id"}
MEASURED = ("accuracy", "altitude", "speed", "mock")
YES, NO = "1 1.0 true t yes y mock mocked 是", "0 0.0 false f no n 否"
UNIT = r"(?i)(\d)\s*(km/?h|mph|m/s|kms?|mi(les?)?|m|ft|s(ecs?)?|mins?|x|公里|千米|米|秒|分钟)$"
HOURS_MINUTES_SECONDS = r"^\d+:\d\d:\d\d(\.\d+)?$"


def read_details(
    cells: Mapping[str, pa.ChunkedArray], fixes: Ragged, decimal: str | None
) -> dict[str, pa.Array]:
    """The columns of `DETAILS` that the table has. `fixes` lists the rows of each trip.

    Billed distances and durations are still in the file's units.
    """
    found: dict[str, np.ndarray] = {}
    for role in BILLED.keys() & cells.keys():  # It may stand on one fix only, or run up.
        numbers = numbers_of(role, cells[role], decimal)
        found[BILLED[role]] = per_trip(np.fmax, Ragged(fixes.offsets, numbers[fixes.values]))
    for role in [role for role in MEASURED if role in cells]:
        if values.holds_lists(cells[role]) and len(fixes.values) == len(fixes.offsets) - 1:
            lists = values.to_lists(cells[role].take(fixes.values))
            sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
            readings = Ragged(ragged.offsets_of(sizes), numbers_of(role, pc.list_flatten(lists)))
        else:
            readings = Ragged(fixes.offsets, numbers_of(role, cells[role], decimal)[fixes.values])
        found |= _summary(role, readings)
    with np.errstate(over="ignore"):
        found = {name: numbers.astype(np.float32) for name, numbers in found.items()}
    columns = {name: pa.array(each, mask=~np.isfinite(each)) for name, each in found.items()}
    for role in NAMED.keys() & cells.keys():
        codes, names = values.to_codes(cells[role])
        codes = codes[fixes.values]
        last = per_trip(
            np.fmax, Ragged(fixes.offsets, np.where(codes < 0, -1, np.arange(len(codes))))
        )
        chosen = np.append(codes, -1)[np.nan_to_num(last, nan=-1).astype(int)]
        columns[NAMED[role]] = names.take(pa.array(chosen, mask=chosen < 0))
    return columns


def with_all_details(trips: pa.Table) -> pa.Table:
    """The same trips, with nulls for the columns of `DETAILS` that they lack."""
    for field in DETAILS:
        if field.name not in trips.column_names:
            trips = trips.append_column(field, pa.nulls(len(trips), field.type))
    return trips


def can_be_read(role: str, column: pa.ChunkedArray) -> bool:
    """Whether a column holds what its role needs, or else nothing at all."""
    if role in NAMED:
        return not pa.types.is_nested(column.type)
    some = values.sample(column)
    if role in MEASURED and values.holds_lists(some):
        some = pc.list_flatten(values.to_lists(some))
    if pa.types.is_nested(some.type) or pa.types.is_binary(some.type):
        return False
    return bool(np.isfinite(numbers_of(role, some)).any()) or not values.to_text(some).drop_null()


def numbers_of(role: str, column: Column, decimal: str | None = None) -> np.ndarray:
    """NaN for a cell that cannot be read. A flag is 1 or 0."""
    if role == "mock":
        codes, words = values.to_codes(column)
        meanings = dict.fromkeys(YES.split(), 1.0) | dict.fromkeys(NO.split(), 0.0)
        known = [meanings.get(word.lower(), np.nan) for word in words.to_pylist()]
        return np.array([*known, np.nan])[codes]
    if pa.types.is_duration(column.type):
        return values.to_seconds(column, values.ParseOptions())
    if role == "duration" and is_written_as_time(column):
        return values.to_seconds_of_day(column)
    if values.is_text(column) and values.share_matching(column, UNIT):
        column = pc.replace_substring_regex(values.to_text(column), UNIT, r"\1")
    try:
        return values.to_numbers(column, decimal)
    except UnclearError:  # Such as 1,234. If that has decimals, all are off by the same factor.
        return values.to_numbers(column, ".")


def is_written_as_time(column: Column) -> bool:
    return pa.types.is_time(column.type) or (
        values.is_text(column) and values.share_matching(column, HOURS_MINUTES_SECONDS) > 0.5
    )


def per_trip(edge: np.ufunc, numbers: Ragged) -> np.ndarray:
    """The least, the greatest or the sum of each trip's numbers. NaN if it has none."""
    filled = numbers.sizes > 0
    results = np.full(len(filled), np.nan)
    results[filled] = edge.reduceat(numbers.values, numbers.offsets[:-1][filled])
    return results


def _summary(role: str, readings: Ragged) -> dict[str, np.ndarray]:
    offsets, numbers = readings
    # Phones write 0 for an accuracy or altitude that they lack, and -1 for an accuracy or speed.
    unknown = {"accuracy": numbers <= 0, "altitude": numbers == 0}.get(role, numbers < 0)
    known = Ragged(offsets, np.where(unknown | ~np.isfinite(numbers), np.nan, numbers))
    low, high = per_trip(np.fmin, known), per_trip(np.fmax, known)
    count = per_trip(np.add, Ragged(offsets, np.isfinite(known.values).astype(float)))
    if role == "accuracy":
        return {"accuracy_min": low, "accuracy_max": high}
    if role == "altitude":
        missing = np.nan_to_num(1 - count / readings.sizes, nan=1)
        return {
            "altitude_missing": missing,
            "altitude_range": np.where(count > 1, high - low, np.nan),
        }
    total = per_trip(np.add, Ragged(offsets, np.nan_to_num(known.values)))
    mean = total / np.where(count > 0, count, np.nan)
    return {"mock_share" if role == "mock" else "speed_mean": mean}
