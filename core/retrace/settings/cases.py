"""The filters of the queue, and the rules and lists that analysts write. All are plain data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from retrace.errors import SettingError
from retrace.settings.base import Settings, setting

STATES = OPEN, IN_REVIEW, WAITING, ESCALATED, DECIDED, APPEALED = (
    "open",
    "in review",
    "waiting for information",
    "escalated",
    "decided",
    "appealed",
)
ORDERS = {"loss": "Largest expected loss", "probability": "Most probable", "age": "Oldest"}
NOBODY = "(nobody)"
TRIPS, PAYMENTS = "trips", "payments"
ROLES = {"driver_id": "driver", "rider_id": "rider", "device_id": "device", "card": "card"}
"""The columns that name somebody or something, each with its word."""
SCORED = ("replay", "overlap", "invented", "padded", "fare", "device")
_SHARED = {"hour": "Hour of the day (UTC)", "fraud_probability": "Fraud probability"}
COLUMNS = {
    TRIPS: {
        "length_m": "Length (m)",
        "duration_s": "Duration (s)",
        "fare": "Fare",
        "bonus": "Bonus",
        "billed_m": "Billed distance (m)",
        "billed_s": "Billed time (s)",
        **_SHARED,
        **{f"score_{name}": f"Score of the {name} detector" for name in SCORED},
        **{name: ROLES[name].capitalize() for name in ("driver_id", "rider_id", "device_id")},
    },
    PAYMENTS: {"amount": "Amount", **_SHARED, "card": "Card"},
}
"""What a rule may ask about."""
OPERATORS = {
    "<": "under",
    "<=": "at most",
    ">": "over",
    ">=": "at least",
    "=": "is",
    "!=": "is not",
}
MODES = OFF, SHADOW, LIVE = "off", "shadow", "live"
LISTS = ALLOW, WATCH = "allow", "watch"
LONGEST_NAME = 80


@dataclass(frozen=True)
class QueueFilter(Settings):
    """Which cases are wanted, and in which order. What is left out narrows nothing."""

    kind: str | None = setting(None, "Kind")
    owner: str | None = setting(None, "Owner", f"A reviewer, or {NOBODY}.")
    state: str | None = setting(None, "State", choices=STATES)
    driver_id: str | None = setting(None, "Driver", "A driver's id.", option="driver-id")
    min_age_days: int | None = setting(None, "Days open, at least", low=0)
    min_amount: float | None = setting(None, "Amount, at least", low=0)
    sort: str = setting("loss", "Order", choices=ORDERS)


@dataclass(frozen=True)
class Condition:
    """Such as `Condition("length_m", "<", 500)`. A blank cell meets no condition."""

    column: str
    operator: str
    value: float | str

    def __post_init__(self) -> None:
        if self.operator not in OPERATORS:
            raise SettingError(f"An operator is one of {', '.join(OPERATORS)}.")
        if self.column in ROLES:
            if self.operator not in ("=", "!=") or not str(self.value).strip():
                raise SettingError(f"A {ROLES[self.column]} can only be, or not be, a given id.")
            object.__setattr__(self, "value", str(self.value).strip())
            return
        try:
            object.__setattr__(self, "value", number := float(self.value))
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise SettingError(f"{self.value} is no number. Write one such as 500 or 0.5.")


@dataclass(frozen=True)
class Rule:
    """Hits each trip or payment that meets all conditions.

    With `per`, it instead hits each driver, rider, device or card that has `more_than` so many of
    those in one day (UTC).
    """

    name: str
    conditions: Sequence[Condition] = ()
    per: str | None = None
    more_than: int = 0
    about: str = TRIPS

    def __post_init__(self) -> None:
        object.__setattr__(self, "conditions", tuple(self.conditions))
        object.__setattr__(self, "name", " ".join(self.name.split()))
        if not 0 < len(self.name) <= LONGEST_NAME:
            raise SettingError(f"Give the rule a name of at most {LONGEST_NAME} letters.")
        if not (known := COLUMNS.get(self.about)):
            raise SettingError(f"A rule is about {' or '.join(COLUMNS)}.")
        if unknown := [it.column for it in self.conditions if it.column not in known]:
            raise SettingError(
                f"{self.about.capitalize()} have no {unknown[0]}, but {', '.join(known)}."
            )
        if self.per and self.per not in known.keys() & ROLES.keys():
            raise SettingError(f"A rule counts per {', '.join(it for it in ROLES if it in known)}.")
        if not (self.conditions or (self.per and self.more_than > 0)):
            raise SettingError(
                f"Without a condition or a count, the rule would hit all {self.about}."
            )

    def __str__(self) -> str:
        conditions = " and ".join(
            f"{_in_sentence(COLUMNS[self.about][it.column])} {OPERATORS[it.operator]} "
            + (it.value if isinstance(it.value, str) else f"{it.value:,.10g}")
            for it in self.conditions
        )
        rows = f"{self.about} with {conditions}" if conditions else self.about
        if not self.per:
            return rows.capitalize()[0] + rows[1:]
        return f"More than {self.more_than:,} {rows}, of one {ROLES[self.per]} in a day"


@dataclass(frozen=True)
class ListEntry:
    """Somebody who is never to be flagged (`allow`), or always to be looked at (`watch`)."""

    list: str
    role: str
    """`driver_id`, `rider_id`, `device_id` or `card`."""
    id: str
    reason: str
    until: date | None = None
    """The last day (UTC) whose trips or payments it covers."""

    def __post_init__(self) -> None:
        if self.list not in LISTS or self.role not in ROLES:
            raise SettingError(f"A list is {' or '.join(LISTS)}, of a {', '.join(ROLES)}.")
        object.__setattr__(self, "id", str(self.id).strip())
        if not (self.id and self.reason.strip()):
            raise SettingError("An entry needs an id and a reason.")


def _in_sentence(label: str) -> str:
    return label[0].lower() + label[1:]
