"""What a live request may hold, and its limits."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    RootModel,
    StringConstraints,
    ValidationError,
    model_validator,
)

from retrace.errors import InputError
from retrace.trips.scan.period import EARLIEST_MS, YEAR_MS

MOST_FIXES, MOST_FIELDS, LONGEST_TEXT = 20_000, 500, 200
SHOWN_FAULTS = 5
PER_FIX = ("lat", "t", "accuracy", "altitude", "speed", "mock")


def _believable(start: datetime) -> datetime:
    start = start if start.tzinfo else start.replace(tzinfo=UTC)
    if not EARLIEST_MS <= 1000 * start.timestamp() <= 1000 * time.time() + YEAR_MS:
        raise ValueError("it must be after 2000, and less than a year ahead")
    return start.astimezone(UTC)


Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_TEXT)
]
Longitudes = Annotated[
    list[Annotated[float, Field(ge=-180, le=180)]],
    Field(min_length=1, max_length=MOST_FIXES, fail_fast=True),
]
Latitudes = Annotated[
    list[Annotated[float, Field(ge=-90, le=90)]], Field(max_length=MOST_FIXES, fail_fast=True)
]
Times = Annotated[
    list[Annotated[float, Field(ge=-1e6, le=1e10)]], Field(max_length=MOST_FIXES, fail_fast=True)
]
Readings = Annotated[list[float | None], Field(max_length=MOST_FIXES, fail_fast=True)]
Flags = Annotated[list[bool | None], Field(max_length=MOST_FIXES, fail_fast=True)]


class Trip(BaseModel):
    """One finished trip. A list has an entry for each fix."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    trip_id: Name
    driver_id: Name | None = None
    rider_id: Name | None = None
    start_time: Annotated[datetime, AfterValidator(_believable)] = Field(
        description="ISO 8601. A time with no offset is UTC."
    )
    lon: Longitudes
    lat: Latitudes
    t: Times = Field(description="Seconds since the start, or since 1970.")
    fare: float | None = None
    bonus: float | None = None
    surge: float | None = None
    tariff: Name | None = None
    billed_m: float | None = None
    billed_s: float | None = None
    device_id: Name | None = None
    accuracy: Readings | None = None
    altitude: Readings | None = None
    speed: Readings | None = None
    mock: Flags | bool | None = None
    has_trace: bool = Field(True, description="False if the two fixes are only its ends.")

    @model_validator(mode="after")
    def _has_one_of_each(self) -> Self:
        for name in PER_FIX:
            if isinstance(cells := getattr(self, name), list) and len(cells) != len(self.lon):
                raise ValueError(f"{name} has {len(cells)} entries, and lon has {len(self.lon)}")
        if not self.has_trace and len(self.lon) != 2:
            raise ValueError("has_trace is false, so lon must have two entries")
        return self


Cell = Annotated[str, StringConstraints(max_length=LONGEST_TEXT)] | bool | int | float | datetime


class Payment(RootModel[dict[Name, Cell | None]]):
    """The columns that the model was trained on. A cell may be null."""

    root: dict[Name, Cell | None] = Field(max_length=MOST_FIELDS)


def checked(kind: type[BaseModel], item: Mapping[str, Any], place: str = "") -> dict[str, Any]:
    """The item as plain data. An error names each field at fault, but never quotes its value."""
    try:
        return kind.model_validate(item).model_dump(exclude_none=kind is Trip)
    except ValidationError as error:
        faults = {
            ".".join(map(str, it["loc"][: 2 if kind is Trip else 1])): it["msg"]
            for it in reversed(error.errors()[:SHOWN_FAULTS])
        }
        texts = [f"{name}: {text}" if name else text for name, text in reversed(faults.items())]
        raise InputError(f"{place}{'; '.join(texts).replace('Value error, ', '')}.") from None
