"""What each column of a training file is for. A model keeps this, to read later files alike."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.errors import InputError
from retrace.io import values
from retrace.io.headers import find_header
from retrace.io.values import ParseOptions
from retrace.payments import cells
from retrace.payments.labels import FRAUD, HONEST, read_labels
from retrace.payments.leaks import gives_label_away
from retrace.payments.roles import Roles, count_distinct, find_roles, names_an_id, words_of
from retrace.settings.payments import DAY_S, PaymentColumns

Kind = Literal["number", "category", "date"]
SURVEYED_PER_CLASS = 20_000
ROWS_TO_TELL = 20
CODES = {"mcc", "zip", "zipcode", "postcode", "code", "bin"}
LEAK, AN_ID, RESTATES_TIME = "gives the label away", "is an id or free text", "restates the time"
BY_CHOICE = "was not wanted"


@dataclass(frozen=True)
class Layout:
    roles: Roles
    features: dict[str, Kind]
    """The columns without a role that the model learns from. A date enters as the days since."""
    left_out: dict[str, str]
    """The other columns, and why."""
    fraud_values: list[str]
    timezone: str | None
    has_dates: bool = False
    """Otherwise its times count seconds, and a later file's 45322 is no spreadsheet's day."""

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Layout":
        return replace(cls(**saved), roles=Roles(**saved["roles"]))


def survey(table: pa.Table, choices: PaymentColumns, parse_options: ParseOptions) -> Layout:
    roles = find_roles(table, choices)
    labels = read_labels(table[roles.label], roles.label, choices.fraud_value)
    rows, weights = _sample(labels, roles.label)
    sample, is_fraud = table.take(rows).combine_chunks(), labels[rows] == FRAUD
    times = read_times(sample, roles, parse_options)
    ignored = {find_header(table.column_names, name) for name in choices.ignore}
    kept = {find_header(table.column_names, name) for name in choices.keep}
    features: dict[str, Kind] = {}
    left_out = dict.fromkeys(sorted(ignored), BY_CHOICE)
    for name in table.column_names:
        if name in roles.columns or name in ignored:
            continue
        with cells.in_column(name):
            kind = _kind(name, sample[name], parse_options, roles)
            column = read_feature(sample[name], kind, times, parse_options)
        if name not in kept and gives_label_away(column, is_fraud, weights):
            left_out[name] = LEAK
        elif name not in kept and (cause := _why_useless(name, kind, column, times, len(table))):
            left_out[name] = cause
        else:
            features[name] = kind
    if not (features or roles.amount or roles.time):
        causes = "".join(f" {name!r} {cause}." for name, cause in left_out.items())
        raise InputError(f"No column is left to learn from.{causes} Add or keep one (`keep`).")
    fraud_values, has_dates = list(choices.fraud_value), (times > values.EARLIEST_EPOCH_S).any()
    return Layout(roles, features, left_out, fraud_values, parse_options.timezone, bool(has_dates))


def time_column(table: pa.Table, roles: Roles) -> values.Column:
    if not roles.clock:
        return table[roles.time]
    days = values.to_text(table[roles.time])
    return pc.coalesce(values.with_day(table[roles.time], table[roles.clock]), days)


def read_times(table: pa.Table, roles: Roles, parse_options: ParseOptions) -> np.ndarray:
    if not roles.time:
        return np.full(len(table), np.nan)
    with cells.in_column(roles.time):
        return cells.seconds(time_column(table, roles), parse_options)


def read_feature(
    column: values.Column, kind: Kind, times: np.ndarray, parse_options: ParseOptions
) -> pa.Array:
    if kind == "category":
        return cells.categories(column).combine_chunks()
    if kind == "date":
        return pa.array((times - cells.seconds(column, parse_options)) / DAY_S, from_pandas=True)
    return pa.array(cells.numbers(column, parse_options), from_pandas=True)


def _sample(labels: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Labelled rows from all over the file, in order, and how many each stands for."""
    honest, frauds = (np.flatnonzero(labels == label) for label in (HONEST, FRAUD))
    if not (len(honest) and len(frauds)):
        raise InputError(
            f"The label column {name!r} marks {len(frauds):,} rows as fraud and {len(honest):,} as "
            "honest, and training needs both. A blank label counts as unknown. Fill in the labels, "
            "name the value that means fraud (`fraud_value`), or choose another column (`label`)."
        )
    steps = np.array([-(-len(rows) // SURVEYED_PER_CLASS) for rows in (honest, frauds)])
    rows = np.sort(np.concatenate([honest[:: steps[HONEST]], frauds[:: steps[FRAUD]]]))
    return rows, steps[labels[rows]].astype(float)


def _kind(name: str, column: values.Column, parse_options: ParseOptions, roles: Roles) -> Kind:
    if pa.types.is_nested(column.type):
        return "category"
    if cells.holds_dates(column):
        return "date" if roles.time else "category"
    if CODES & set(words_of(name)[-1:]):
        return "category"
    filled = cells.text(column).drop_null()
    readable = ~np.isnan(cells.numbers(filled, parse_options))
    return "number" if len(filled) and readable.mean() > 0.9 else "category"


def _why_useless(
    name: str, kind: Kind, column: pa.Array, times: np.ndarray, file_rows: int
) -> str | None:
    filled = column.drop_null()
    if not len(filled):
        return "is empty"
    if names_an_id(words_of(name)):
        return AN_ID
    if len(filled) < ROWS_TO_TELL:
        return None
    if kind == "category":
        return AN_ID if count_distinct(filled) > len(filled) / 2 else None
    numbers = column.to_numpy(zero_copy_only=False)
    if kind == "date":
        return "lies after the payment" if (numbers < -1).sum() > len(filled) / 10 else None
    if _rises_with(numbers, times):
        return RESTATES_TIME
    return AN_ID if _counts_rows(filled.to_numpy(), file_rows) else None


def _rises_with(numbers: np.ndarray, times: np.ndarray) -> bool:
    known = ~np.isnan(numbers + times)
    steps = np.diff(numbers[known][np.lexsort((numbers[known], times[known]))])
    return bool((steps >= 0).all() and (steps > 0).sum() > 2 and np.ptp(times[known]) > 0)


def _counts_rows(numbers: np.ndarray, file_rows: int) -> bool:
    """Whole numbers that never repeat, and that run in order or leave few gaps."""
    if (numbers % 1).any() or len(np.unique(numbers)) < len(numbers):
        return False
    return bool((np.diff(numbers) > 0).all() or np.ptp(numbers) < 2 * file_rows)
