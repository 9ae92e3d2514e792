"""Dates and times, as seconds since 1970."""

from contextlib import suppress
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.errors import UnclearError
from retrace.io.values.cells import Column, is_text, sample, share_matching, to_codes, to_text
from retrace.io.values.numbers import EITHER_MARK, to_numbers
from retrace.io.values.options import ParseOptions
from retrace.settings.reading import DATE_ORDERS

DAY_AND_MONTH = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b"
YEAR_MONTH_DAY = r"\d\d[./-](0?[1-9]|1[0-2])[./-](0[1-9]|[12]\d|3[01])"
_THREE_NUMBERS = r"^(?P<date>\d{1,2}[./-]\d{1,2}[./-](?:\d{4}|\d{2}))\b"
_ORDERS = {"day-first": r"\3-\2-\1", "month-first": r"\3-\1-\2", "year-first": r"\1-\2-\3"}
ZONE = r"\d:\d\d(?:[.,]\d+)?\s*(?:[AP]M\s*)?(?:Z|UTC|GMT|(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?)$|\dZ$"
WRITTEN = r"\d[-/年]\d|\d\.\d\d?\.\d|\d:\d|[A-Za-z]{3}.*\d|\dT\d{4}"
COMPACT = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d[0-5]\d([0-5]\d)?)?$"
TIME_OF_DAY = r"(?i)^\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?$"
DAY_SHARE_OR_DIGITS = r"^(0([.,]\d+)?|\d{4,6})$"
# A smaller number is not a date (it would be before 1973) but a count of seconds.
EARLIEST_EPOCH_S = 1e8
CHINESE = {
    "[年月]": "-",
    "日 ?": " ",
    "[时分\uff1a]": ":",
    ":?秒$|:$": "",
    "上午 ?(.*)": r"\1 AM",
    "下午 ?(.*)": r"\1 PM",
}
# The last reads anything, a hundred times slower.
STYLES = ["ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "mixed"]


def holds_dates(column: Column) -> bool:
    """Written as such, that is. A number may be a date too."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return True
    if not is_text(column) and not pa.types.is_integer(column.type):
        return False
    return share_matching(column, WRITTEN) > 0.5 or share_matching(column, COMPACT) > 0.9


def holds_times_of_day(column: Column) -> bool:
    return pa.types.is_time(column.type) or (
        is_text(column) and share_matching(column, TIME_OF_DAY) > 0.5
    )


def to_seconds_of_day(column: Column) -> np.ndarray:
    codes, spellings = to_codes(column)
    dated = pc.binary_join_element_wise("1970-01-01", spellings, " ")
    return np.append(_parse_dates(pd.Index(dated.to_pandas()), ParseOptions()), np.nan)[codes]


def as_times_of_day(column: Column) -> Column:
    """As times of day, if they are numbers: shares of a day, or 83015 for 8:30:15."""
    if pa.types.is_temporal(column.type) or share_matching(column, DAY_SHARE_OR_DIGITS) < 1:
        return column
    numbers = to_numbers(column, EITHER_MARK)
    hours, minutes, seconds = numbers // 10_000, numbers // 100 % 100, numbers % 100
    if not (numbers >= 1).any():
        seconds = numbers * 86_400
    elif not ((numbers < 1_000) | (hours > 23) | (minutes > 59) | (seconds > 59)).any():
        seconds = 3600 * hours + 60 * minutes + seconds
    else:
        return column
    known = np.isfinite(seconds)
    milliseconds = np.where(known, seconds * 10, 0).round().astype(np.int32) * 100 % 86_400_000
    return pa.array(milliseconds, pa.time32("ms"), mask=~known)


def with_day(days: Column, times_of_day: Column) -> Column:
    """Dates and times of day from two columns, as the text of one."""
    if not holds_dates(days):  # A spreadsheet's day numbers, or epochs.
        seconds = to_seconds(days, ParseOptions())
        days = pa.array(seconds, mask=~(seconds > EARLIEST_EPOCH_S)).cast(pa.int64(), safe=False)
        days = days.cast(pa.timestamp("s")).cast(pa.date32())
    # A workbook writes a day as its midnight.
    days = pc.replace_substring_regex(to_text(days), r"[ T]0?0:00(:00[.0]*)?Z?$", "")
    return pc.binary_join_element_wise(days, to_text(times_of_day), " ")


def to_seconds(column: Column, parse_options: ParseOptions) -> np.ndarray:
    """Epoch seconds from timestamps, epochs in any unit, or dates as people write them."""
    if pa.types.is_duration(column.type):
        return to_numbers(column.cast(pa.duration("us"), safe=False).cast(pa.int64())) / 1e6
    if holds_dates(column):
        return _from_dates(column, parse_options)
    numbers = to_numbers(column, parse_options.decimal)
    if _are_spreadsheet_days(numbers, parse_options):
        days = pd.to_datetime(numbers, unit="D", origin="1899-12-30", errors="coerce")
        seconds = _epoch_seconds(days.round("100ms"), parse_options)
        if is_text(column) and len(others := np.flatnonzero(np.isnan(numbers))):
            # A spreadsheet leaves as text the dates that it does not understand.
            seconds[others] = _from_dates(column.take(others), parse_options)
        return seconds
    for _unit in ("milliseconds", "microseconds", "nanoseconds"):
        if not (finer := numbers > EARLIEST_EPOCH_S * 1000).any():
            break
        numbers = np.where(finer, numbers / 1000, numbers)
    numbers[abs(numbers) > EARLIEST_EPOCH_S * 1000] = np.nan
    return numbers


def _are_spreadsheet_days(numbers: np.ndarray, parse_options: ParseOptions) -> bool:
    """Days since 1900, from 1982 to 2064. A count of seconds would stop at milliseconds."""
    if (numbers[:1000] < 30_000).any() or ((numbers < 30_000) | (numbers > 60_000)).any():
        return False
    return parse_options.day_numbers or bool((abs(numbers - numbers.round(3)) > 1e-7).any())


def _from_dates(column: Column, parse_options: ParseOptions) -> np.ndarray:
    if is_text(column):
        for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                sample(column).cast(kind)  # A cast that fails still goes through every cell.
                column = column.cast(kind)
                break
    if pa.types.is_temporal(column.type):
        return _epoch_seconds(
            pd.DatetimeIndex(column.to_pandas(date_as_object=False)), parse_options
        )
    codes, spellings = to_codes(column)
    seconds = _parse_dates(pd.Index(spellings.to_pandas()), parse_options)
    epochs = pc.match_substring_regex(spellings, r"^(1\d{9}(\d{3})?|[345]\d{4}\.\d+)$").to_numpy(
        False
    )
    if epochs.any():  # From another file, most likely, or a spreadsheet's day numbers.
        seconds[epochs] = to_seconds(
            to_text(spellings.filter(epochs)).cast(pa.float64()), parse_options
        )
    return np.append(seconds, np.nan)[codes]


def _parse_dates(text: pd.Index, parse_options: ParseOptions) -> np.ndarray:
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC")
        for written, meant in CHINESE.items():
            text = text.str.replace(written, meant, regex=True)
    # To the parser that reads anything, GMT+8 means eight hours behind.
    text = text.str.replace(r"(?:UTC|GMT)([-+])", r"\1", regex=True).str.strip()
    zoned = np.asarray(text.str.contains(ZONE))
    # A time of day alone would be given today's date.
    dated = np.asarray(text.str.contains(r"\d{4}|\d[-/. ]\w+[-/. ]\d"))
    if zoned.any() and (dated & ~zoned).any() and not parse_options.timezone:
        doubt = (
            f"{text[zoned][0]} has a time zone and {text[dated & ~zoned][0]} has none, "
            "so it may be in any."
        )
        raise UnclearError(doubt, "timezone", {})
    text = _year_first(text, parse_options)
    seconds = np.full(len(text), np.nan)
    for style in STYLES:
        for has_zone in (True, False):
            if (chosen := dated & (zoned == has_zone) & np.isnan(seconds)).any():
                try:
                    times = pd.to_datetime(
                        text[chosen], format=style, utc=has_zone, errors="coerce"
                    )
                except (
                    ValueError
                ):  # Zones of a spelling that ZONE does not know, and all different.
                    continue
                seconds[chosen] = _epoch_seconds(times, parse_options)
    return seconds


def settle_dates(column: Column, said: ParseOptions) -> ParseOptions:
    """With the order of day, month and year settled.

    What the dates show counts for more than what was said, perhaps of another file.
    """
    if not is_text(column) or not share_matching(column, DAY_AND_MONTH):
        return said
    found = pc.extract_regex(to_text(column), _THREE_NUMBERS).drop_null()
    dates = pc.struct_field(found, "date").unique().to_pandas()
    first, second, third = dates.str.extract(DAY_AND_MONTH).astype(int).to_numpy().T
    orders = [order for order in _ORDERS if order != "year-first"]
    if (first > 12).any() != (second > 12).any():
        orders = ["day-first" if (first > 12).any() else "month-first"]
    told = said.options()["dates"]
    if dates.str.fullmatch(YEAR_MONTH_DAY).all():
        orders += ["year-first"] if told == "year-first" or _seem_year_first(first, third) else []
    if told in orders or len(orders) == 1:
        order = told if told in orders else orders[0]
        return replace(said, day_first=order == "day-first", year_first=order == "year-first")
    if "year-first" not in orders and (first == second).all():
        return replace(said, year_first=False)
    example = dates[first != (third if "year-first" in orders else second)].iloc[0]
    parts = " or the ".join(order.partition("-")[0] for order in orders)
    doubt = f"In dates such as {example}, the {parts} may come first."
    raise UnclearError(doubt, "dates", {order: DATE_ORDERS[order] for order in orders})


def _seem_year_first(first: np.ndarray, third: np.ndarray) -> bool:
    """Whether the first numbers make likelier years than the last: fewer, or else later ones."""
    if first.max() > date.today().year % 100:
        return False
    if third.max() > date.today().year % 100 + 1:
        return True
    return bool((np.ptp(first), -first.max()) < (np.ptp(third), -third.max()))


def _year_first(text: pd.Index, said: ParseOptions) -> pd.Index:
    if not len(short := text[text.str.match(DAY_AND_MONTH)]):
        return text
    order = settle_dates(pa.array(short), said).options()["dates"] or "month-first"
    text = text.str.replace(DAY_AND_MONTH, _ORDERS[order], regex=True)
    text = text.str.replace(r"^([0-6]\d-\d)", r"20\1", regex=True)
    return text.str.replace(r"^([7-9]\d-\d)", r"19\1", regex=True)


def _epoch_seconds(times: pd.DatetimeIndex, parse_options: ParseOptions) -> np.ndarray:
    if times.tz is None and parse_options.timezone:
        times = times.tz_localize(
            parse_options.timezone, ambiguous=True, nonexistent="shift_forward"
        )
    seconds = times.as_unit("us").asi8 / 1e6
    seconds[times.isna()] = np.nan
    return seconds
