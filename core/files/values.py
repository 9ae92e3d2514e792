"""Turns raw cells into text, numbers and times. An unreadable cell becomes null or NaN."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core import ragged
from core.errors import RetraceError
from core.ragged import Ragged

Column: TypeAlias = pa.Array | pa.ChunkedArray
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
DAY_AND_MONTH = r"^(\d{1,2})[./-](\d{1,2})[./-]\d{2}"
ZONE = r"\d:\d\d(?:[.,]\d+)?\s*(?:Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d(?::?\d\d)?)$"
# A smaller number is not a date (it would be before 1973) but a count of seconds.
EARLIEST_EPOCH_S = 1e8


@dataclass(frozen=True)
class Spelling:
    """What a file cannot always show by itself. None means: tell from the values, or ask."""

    decimal: str | None = None
    day_first: bool | None = None
    timezone: str | None = None

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            message = f"{self.timezone} is not a time zone. Use a name such as Asia/Shanghai."
            raise RetraceError(message) from None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Spelling":
        day_first = {"day-first": True, "month-first": False}.get(options.get("dates") or "")
        return cls(options.get("decimal"), day_first, options.get("timezone"))

    def options(self) -> dict[str, str | None]:
        """As the command line and remembered mappings name them."""
        dates = {True: "day-first", False: "month-first", None: None}[self.day_first]
        return {"decimal": self.decimal, "dates": dates, "timezone": self.timezone}


def is_list(column: Column) -> bool:
    return hasattr(column.type, "value_field")


def is_text(column: Column) -> bool:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def holds_lists(column: Column) -> bool:
    return is_list(column) or any_starts_with(column, r"\s*\[")


def any_starts_with(column: Column, pattern: str) -> bool:
    if not is_text(column):
        return False
    sample = column.slice(0, 1000).cast(pa.string())
    return bool(pc.any(pc.match_substring_regex(sample, f"^{pattern}")).as_py())


def to_text(column: Column) -> Column:
    """Trimmed, and null if empty. Lists and objects are written as JSON."""
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        written = [cell and _as_json(cell) for cell in column.to_pylist()]
        text = pa.array([cell or None for cell in written], pa.string())
        return pa.chunked_array([text]) if isinstance(column, pa.ChunkedArray) else text
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    empty = pc.equal(text, "")
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text


def _as_json(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return json.dumps(cell, ensure_ascii=False, default=str)


def to_numbers(column: Column, decimal: str | None = None) -> np.ndarray:
    try:
        return ragged.to_numpy(column.cast(pa.float64(), safe=False))
    except pa.ArrowInvalid:
        text = pc.utf8_normalize(to_text(column), "NFKC")  # Full-width digits, odd spaces.
    text = pc.replace_substring_regex(text, r"[\x{2212}\p{Pd}]", "-")
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    text = pc.replace_substring_regex(text, r"[\s'\x{2019}°元\p{Sc}]|\b[A-Z]{3}\b", "")
    if (decimal or _decimal_mark(text)) == ",":
        text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    text = pc.replace_substring(text, ",", "")
    readable = pc.match_substring_regex(text, f"^{NUMBER}$")
    return ragged.to_numpy(pc.if_else(readable, text, None).cast(pa.float64()))


def _decimal_mark(text: Column) -> str:
    def telling(mark: str, other: str) -> int:
        pattern = rf"\d[{mark}](\d\d?|\d{{4,}})$|[{other}]\d+[{mark}]\d+$|^-?0[{mark}]"
        return pc.sum(pc.match_substring_regex(text, pattern)).as_py() or 0

    commas, points = telling(",", "."), telling(".", ",")
    unclear = text.filter(pc.match_substring_regex(text, r"^-?\d{1,3},\d{3}$"))
    if len(unclear) and not commas and not points:
        raise RetraceError(
            f"The comma in {unclear[0]} may mark decimals or thousands. "
            "Choose the decimal mark (--decimal)."
        )
    return "," if commas > points else "."


def to_seconds(column: Column, spelling: Spelling) -> np.ndarray:
    """Seconds since 1970, from timestamps, epochs in any unit, or dates as people write them."""
    if pa.types.is_duration(column.type):
        return to_numbers(column.cast(pa.duration("us"), safe=False).cast(pa.int64())) / 1e6
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return _epoch_seconds(pd.DatetimeIndex(column.to_pandas()), spelling)
    if is_text(column) or (
        pa.types.is_integer(column.type) and 19e12 < (pc.max(column).as_py() or 0) < 21e12
    ):
        column = to_text(column)
        is_date = pc.match_substring_regex(
            column, r"\d[-/年]\d|\d\.\d+\.\d|\d:\d|\pL{3}|^(19|20)\d{12}$"
        )
        if (pc.mean(is_date).as_py() or 0) > 0.5:
            codes, spellings = pd.factorize(column.to_pandas())
            return np.append(_parse_dates(spellings, spelling), np.nan)[codes]
    numbers = to_numbers(column, spelling.decimal)
    if _are_spreadsheet_days(numbers[np.isfinite(numbers)]):
        days = pd.to_datetime(numbers, unit="D", origin="1899-12-30")
        return _epoch_seconds(days.round("100ms"), spelling)
    for _unit in ("milliseconds", "microseconds", "nanoseconds"):
        numbers = np.where(numbers > EARLIEST_EPOCH_S * 1000, numbers / 1000, numbers)
    return numbers


def _are_spreadsheet_days(numbers: np.ndarray) -> bool:
    """Days since 1900, from 1982 to 2064. A count of seconds would stop at milliseconds."""
    in_range = len(numbers) and numbers.min() > 30_000 and numbers.max() < 60_000
    return bool(in_range and (abs(numbers - numbers.round(3)) > 1e-7).any())


def _parse_dates(text: pd.Index, spelling: Spelling) -> np.ndarray:
    text = text.str.replace("[年月]", "-", regex=True).str.replace("日", " ")
    zoned = np.asarray(text.str.contains(ZONE))
    # A time of day alone would be given today's date.
    dated = np.asarray(text.str.contains(r"\d{4}|\d[-/.]\w+[-/.]\d"))
    if zoned.any() and (dated & ~zoned).any() and not spelling.timezone:
        raise RetraceError(
            f"{text[zoned][0]} has a time zone and {text[dated & ~zoned][0]} has none. "
            "Name the zone of the times without one (--timezone)."
        )
    seconds = np.full(len(text), np.nan)
    day_first = _is_day_first(text) if spelling.day_first is None else spelling.day_first
    for style in ("ISO8601", "mixed"):  # The second reads anything, a hundred times slower.
        for has_zone in (True, False):
            chosen = dated & (zoned == has_zone) & np.isnan(seconds)
            times = pd.to_datetime(
                text[chosen], format=style, dayfirst=day_first, utc=has_zone, errors="coerce"
            )
            seconds[chosen] = _epoch_seconds(times, spelling)
    return seconds


def _is_day_first(text: pd.Index) -> bool:
    short = text[text.str.match(DAY_AND_MONTH)]
    first, second = short.str.extract(DAY_AND_MONTH).astype(int).to_numpy().T
    day_first, month_first = (first > 12).any(), (second > 12).any()
    if day_first == month_first and (first != second).any():
        raise RetraceError(
            f"In dates such as {short[first != second][0]}, the day or the month may come first. "
            "Choose which (--dates day-first or --dates month-first)."
        )
    return bool(day_first)


def _epoch_seconds(times: pd.DatetimeIndex, spelling: Spelling) -> np.ndarray:
    if times.tz is None:
        times = times.tz_localize(
            spelling.timezone or "UTC", ambiguous=True, nonexistent="shift_forward"
        )
    return np.where(times.isna(), np.nan, times.as_unit("us").asi8 / 1e6)


def to_lists(column: Column) -> Column:
    """A list column as it is, or text such as `[1.5, 2]` split into its items."""
    if is_list(column):
        return column
    items = pc.utf8_trim(to_text(column), "[] \t\r\n")
    items = pc.replace_substring_regex(items, r"""["']""", "")
    return pc.split_pattern(pc.if_else(pc.equal(items, ""), None, items), ",")


def to_number_lists(column: Column) -> Ragged:
    lists = to_lists(column)
    sizes = pc.list_value_length(lists).fill_null(0).to_numpy()
    items = pc.list_flatten(lists)
    numbers = to_numbers(to_text(items) if is_text(items) else items, decimal=".")
    return Ragged(ragged.offsets_of(sizes), numbers)
