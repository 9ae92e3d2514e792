"""Says in plain words what raised a payment's probability."""

import calendar
import math
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from retrace.payments.features import OF
from retrace.payments.layout import Layout
from retrace.payments.roles import ID_WORDS, words_of
from retrace.payments.table import own
from retrace.settings.payments import UNITS_S

MOST_REASONS = 3
LEAST_LOG_ODDS = 0.1
NOTHING_STANDS_OUT = "Nothing sets it apart from a typical payment."
PACE, USUAL = "Pace of the {who}", "Amount against the {who}'s habit"
RECENT, KNOWN = "Recent amounts of the {who}", "Known fraud of the {who}"
# For each measure: its topic, what to say of a value, and what to say when there is none.
WORDING = {
    "count": (PACE, "The {who} has {payments} on record in the {period} before", ""),
    "since last": (
        PACE,
        "The {who}'s last payment was {span} earlier",
        "The {who} has no recent payment on record",
    ),
    "meetings": ("Familiar {who}", "The {first} has {payments} on record with this {who}", ""),
    "times usual": (USUAL, "The amount is {ratio} the {who}'s usual", ""),
    "deviations": (USUAL, "The amount is {size:.1f} deviations {side} the {who}'s usual", ""),
    "times record": (USUAL, "The amount is {ratio} the {who}'s earlier largest", ""),
    "mean": (RECENT, "The {who}'s payments averaged {value:,.2f} in the {period} before", ""),
    "largest": (RECENT, "The {who}'s largest payment in the {period} before was {value:,.2f}", ""),
    "spike": (
        RECENT,
        "The {who} saw {ratio} its usual amount in the {period} before",
        "",
    ),
    "rate": (
        KNOWN,
        "{value:.0%} of the {who}'s payments in the last labelled {period} were fraud",
        "",
    ),
    "frauds": (KNOWN, "The {who} had {payments} marked as fraud in the last labelled month", ""),
    "since first fraud": (KNOWN, "The {who}'s recent known frauds began {span} earlier", ""),
    "since fraud": (KNOWN, "The {who}'s last known fraud was {span} earlier", ""),
    "since honest": (KNOWN, "The {who}'s last payment known to be honest was {span} earlier", ""),
    "streak": (KNOWN, "The {who}'s labels end in a run of {payments} marked as fraud", ""),
    "streak age": (KNOWN, "The {who}'s labelled payments have all been fraud for {span}", ""),
    "streak size": (KNOWN, "The {who}'s latest frauds were {ratio} its usual amount", ""),
    "amount": ("Amount", "The amount is {value:,.2f}", "The amount is blank"),
    "hour": ("Time of day", "It was made at {clock} UTC", "The time is blank"),
    "weekday": ("Day of the week", "It was made on a {weekday}", ""),
    "number": ("{name}", "{name} is {value:,.6g}", "{name} is blank"),
    "category": ("{name}", "{name} is {value}", "{name} is blank"),
    "date": ("{name}", "{name} was {value:,.0f} days earlier", "{name} is blank"),
}
FIELDS = {
    "payments": lambda value: (
        f"{value:,.0f} payment{'s' * (value != 1)}" if value else "no payment"
    ),
    "span": lambda value: span(value),
    "ratio": lambda value: f"{value:,.1f} times" if value >= 1 else f"{value:.0%} of",
    "size": abs,
    "side": lambda value: "above" if value >= 0 else "below",
    "clock": lambda value: f"{int(value):02}:{int(value * 60) % 60:02}",
    "weekday": lambda value: calendar.day_name[int(value)],
}


class Phrase(NamedTuple):
    topic: str
    with_value: str
    without: str
    names: dict[str, str]

    def say(self, value: float | str | None) -> str:
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return self.without.format_map(self.names)
        used = {name: FIELDS[name](value) for name in FIELDS if f"{{{name}" in self.with_value}
        return self.with_value.format(value=value, **self.names, **used)


class Explainer:
    """Features that say much the same share a topic, and a topic gives one reason at most."""

    def __init__(self, layout: Layout, features: list[str]) -> None:
        self._features = features
        self._phrases = [_phrase(name, layout) for name in features]
        self.topics, self._topic = np.unique(
            [phrase.topic for phrase in self._phrases], return_inverse=True
        )

    def by_topic(self, contributions: np.ndarray) -> np.ndarray:
        return contributions @ np.eye(len(self.topics))[self._topic]

    def reasons(self, featured: pa.Table, contributions: np.ndarray) -> tuple[list[str], list[str]]:
        """Each row's sentences, and the topic of its first."""
        totals = self.by_topic(contributions)
        leading = np.argsort(-totals, axis=1, kind="stable")[:, :MOST_REASONS]
        sayable = np.column_stack(
            [
                ~np.asarray(featured[name].is_null(nan_is_null=True)) | bool(phrase.without)
                for name, phrase in zip(self._features, self._phrases, strict=True)
            ]
        )
        sentences = np.full(leading.shape, "", object)
        for place, topic in enumerate(leading.T):
            own_topic = sayable & (self._topic == topic[:, None])
            feature = np.where(own_topic, contributions, -np.inf).argmax(axis=1)
            least = np.maximum(LEAST_LOG_ODDS, totals.max(axis=1) / 10) if place else 0
            counts = own_topic.any(axis=1) & (totals[np.arange(len(topic)), topic] > least)
            for index in np.unique(feature[counts]):
                rows = np.flatnonzero(counts & (feature == index))
                values = featured[self._features[index]].take(rows).to_pylist()
                sentences[rows, place] = [f"{self._phrases[index].say(v)}." for v in values]
        joined = [" ".join(filter(None, row)) or NOTHING_STANDS_OUT for row in sentences.tolist()]
        return joined, self.topics[leading[:, 0]].tolist()


def noun(entity: str) -> str:
    """`CARD_ID` is a card."""
    return " ".join(word for word in words_of(entity) if word not in ID_WORDS) or entity


def span(seconds: float) -> str:
    unit = next((u for u in ("days", "hours", "minutes") if seconds >= 2 * UNITS_S[u]), "seconds")
    return "1 second" if round(seconds) == 1 else f"{seconds / UNITS_S[unit]:,.0f} {unit}"


def _phrase(feature: str, layout: Layout) -> Phrase:
    columns = {own(header): header for header in layout.features}
    if feature in columns:
        measure, names = str(layout.features[columns[feature]]), {"name": columns[feature]}
    else:
        measure, _, entity = feature.partition(OF)
        names = {"who": noun(entity), "first": noun("".join(layout.roles.entities[:1]))}
        if periodic := re.fullmatch(r"(\w+) (hour|day|week|month)", measure):
            measure, names["period"] = periodic.groups()
    topic, with_value, without = WORDING[measure]
    return Phrase(topic.format_map(names), with_value, without, names)
