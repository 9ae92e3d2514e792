"""The service's replies and examples, as its OpenAPI description gives them."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from retrace.api.live import MOST_ITEMS

TRIP = {
    "trip_id": "T-1042",
    "driver_id": "D-17",
    "start_time": "2026-03-09T08:15:00+01:00",
    "lon": [-8.6109, -8.6118, -8.6131, -8.6149, -8.6160],
    "lat": [41.1457, 41.1466, 41.1471, 41.1479, 41.1490],
    "t": [0, 15, 30, 45, 60],
    "fare": 4.5,
}
# These are the columns of the simulated payments. A model wants those that it was trained on.
PAYMENT = {
    "payment_id": "P-90211",
    "time": "2026-03-09T08:15:07Z",
    "card_id": "C0042",
    "terminal_id": "T0107",
    "gender": "female",
    "age": 34,
    "occupation": "student",
    "channel": "online",
    "amount": 129.9,
}
REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The body is not JSON."},
    401: {"description": "The token is missing or wrong."},
    413: {"description": "The body or the batch is past its limit."},
    422: {"description": "A field is missing or wrong. `detail` names it."},
    503: {"description": "It is busy, or the disk is full. Send the same request again."},
}


class Score(BaseModel):
    fraud_probability: float
    reasons: str
    kind: str | None
    case_id: str | None = Field(description="The case that it opened, if any.")
    case_url: str | None = Field(description="That case on the review desk.")


class TripScore(Score):
    """It also has a `score_NAME` for each detector, which is null where it could not judge."""

    model_config = ConfigDict(extra="allow")

    trip_id: str
    driver_id: str | None
    matched_trip_id: str | None
    status: str


class PaymentScore(Score):
    id: str
    model: str = Field(description="The run id of the model that scored it.")


class CaseState(BaseModel):
    """It also has the other columns of `retrace cases list`."""

    model_config = ConfigDict(extra="allow")

    case_id: str
    status: str = Field(description="open, decided, closed, suppressed or not flagged")
    state: str
    verdict: str | None = Field(description="fraud, legitimate or unsure")


class Verdict(BaseModel):
    cursor: int
    case_id: str
    id: str = Field(description="The trip's, payment's or driver's own.")
    verdict: str | None = Field(description="Null if an earlier verdict was taken back.")
    note: str
    reviewer: str
    at: datetime


class Verdicts(BaseModel):
    verdicts: list[Verdict]
    cursor: int = Field(description="Ask with this next.")
    has_more: bool


def scoring(item: type[BaseModel], example: dict[str, Any], reply: Any) -> dict[str, Any]:
    """A scoring route's options. It reads its own body, so that limits come before parsing."""
    one = item.model_json_schema()
    schema = {"oneOf": [one, {"type": "array", "items": one, "maxItems": MOST_ITEMS}]}
    examples = {"one": {"value": example}, "batch": {"value": [example]}}
    content = {"application/json": {"schema": schema, "examples": examples}}
    return {
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
        "response_model": reply | list[reply],
        "responses": REFUSALS,
    }
