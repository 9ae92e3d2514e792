"""How a file writes its numbers and dates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from retrace.errors import InputError


@dataclass(frozen=True)
class ParseOptions:
    """What a file cannot always show by itself. None means: tell from the values, or ask."""

    decimal: str | None = None
    day_first: bool | None = None
    timezone: str | None = None
    year_first: bool = False
    """Whether 24/01/05 is a day of 2024."""
    day_numbers: bool = True
    """Whether numbers such as 45322 may be a spreadsheet's days, rather than seconds."""

    def __post_init__(self) -> None:
        try:
            ZoneInfo(self.timezone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            message = f"{self.timezone} is not a time zone. Use a name such as Asia/Shanghai."
            raise InputError(message) from None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ParseOptions":
        dates = options.get("dates")
        day_first = {"day-first": True, "month-first": False}.get(dates or "")
        return cls(
            options.get("decimal"), day_first, options.get("timezone"), dates == "year-first"
        )

    def options(self) -> dict[str, str | None]:
        """The choices by the names that commands and remembered mappings use."""
        dates = {True: "day-first", False: "month-first", None: None}[self.day_first]
        dates = "year-first" if self.year_first else dates
        return {"decimal": self.decimal, "dates": dates, "timezone": self.timezone}
