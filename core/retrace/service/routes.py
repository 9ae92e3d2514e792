"""The routes of the service."""

import logging
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.requests import ClientDisconnect, HTTPConnection

from retrace import __version__
from retrace.api.live import MOST_VERDICTS, Live, Payment, Trip, checked_items
from retrace.errors import InputError, MissingError, RetraceError
from retrace.service import description
from retrace.service.batching import Batcher, OverloadedError, loggable
from retrace.service.guards import Bodies, check_token, read_items
from retrace.service.metrics import Metrics, Timing

DryRun = Annotated[bool | None, Query(description="Judge it, and store nothing.")]
OPTIONS = {"dry_run"}
logger = logging.getLogger("retrace")


def create_app(live: Live, token: str, app_url: str) -> FastAPI:
    """`app_url` is where people open the web app."""
    # FastAPI's own pages would load scripts from elsewhere.
    app = FastAPI(title="Retrace", version=__version__, docs_url=None, redoc_url=None)
    metrics, bodies = Metrics(live), Bodies()
    trips = Batcher(live.score_checked_trips, live.prepare_trips, lambda: live.is_ready)
    payments = Batcher(live.score_checked_payments, live.prepare_payments, lambda: live.is_ready)

    class Token(HTTPBearer):
        async def __call__(self, request: HTTPConnection) -> None:
            check_token(token, request)

    async def score(
        batcher: Batcher, kind: type[BaseModel], request: Request, is_dry: bool
    ) -> Response:
        if unknown := sorted(request.query_params.keys() - OPTIONS):
            raise InputError(f"{unknown[0]}: this route's only option is dry_run.")
        size = bodies.reserve(request)
        try:
            sent = await read_items(request)
            items = sent if isinstance(sent, list) else [sent]
            is_dry |= _asks_for_dry_run(items)
            replies = await batcher.submit(checked_items(kind, items), is_dry) if items else []
        except ClientDisconnect:
            return Response(status_code=400)
        finally:
            bodies.release(size)
        if not is_dry:
            metrics.count(kind.__name__.lower(), replies)
        replies = [reply | {"case_url": link_to(reply["case_id"])} for reply in replies]
        return JSONResponse(replies if isinstance(sent, list) else replies[0])

    def link_to(case_id: str | None) -> str | None:
        query = case_id and urlencode({"fleet": live.name, "case": case_id})
        return query and f"{app_url.rstrip('/')}/review?{query}"

    guarded = APIRouter(dependencies=[Depends(Token())])

    @guarded.post(
        "/v1/trips/score", **description.scoring(Trip, description.TRIP, description.TripScore)
    )
    async def score_trips(request: Request, dry_run: DryRun = None) -> Response:
        """Judges a trip or a list of them, and adds them and their cases to the fleet."""
        return await score(trips, Trip, request, bool(dry_run))

    @guarded.post(
        "/v1/payments/score",
        **description.scoring(Payment, description.PAYMENT, description.PaymentScore),
    )
    async def score_payments(request: Request, dry_run: DryRun = None) -> Response:
        """Scores a payment or a list of them with the fleet's newest model."""
        return await score(payments, Payment, request, bool(dry_run))

    @guarded.get("/v1/cases/{case_id}", response_model=description.CaseState)
    def get_case(case_id: str) -> dict[str, Any]:
        """Whether a case is still open, and its verdict if it has one."""
        return live.case(case_id) | {"case_url": link_to(case_id)}

    @guarded.get("/v1/verdicts", response_model=description.Verdicts)
    def list_verdicts(
        cursor: Annotated[int, Query(ge=0, lt=2**63)] = 0,
        limit: Annotated[int, Query(ge=1, le=MOST_VERDICTS)] = MOST_VERDICTS,
    ) -> dict[str, Any]:
        """The fleet's verdicts after a cursor, the oldest first."""
        return live.verdicts(cursor, limit)

    @guarded.get("/metrics", response_class=Response)
    async def get_metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Whether the process answers."""
        return {"status": "alive"}

    @app.get("/ready", responses={503: {"description": "It is reading the fleet's history."}})
    async def ready() -> dict[str, str]:
        """Whether it can score at once."""
        if not live.is_ready:
            raise OverloadedError("The service is reading the fleet's history.")
        return {"status": "ready"}

    app.include_router(guarded)
    for fault in (RetraceError, RequestValidationError, Exception):
        app.add_exception_handler(fault, _refusal)
    app.add_middleware(Timing, metrics)
    return app


def _asks_for_dry_run(items: list[Any]) -> bool:
    """One that asks in the body must not be stored either."""
    asked = [item.pop("dry_run", False) for item in items if isinstance(item, dict)]
    if any(not isinstance(each, bool) or each != asked[0] for each in asked):
        raise InputError("dry_run: it must be true or false, and the same for all items.")
    return any(asked)


async def _refusal(_request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = InputError(
            "; ".join(f"{it['loc'][-1]}: {it['msg']}" for it in error.errors()) + "."
        )
    if isinstance(error, InputError | MissingError):
        return JSONResponse({"detail": str(error)}, 422 if isinstance(error, InputError) else 404)
    if not isinstance(error, OverloadedError):
        logger.warning("%s", loggable(error))
    if isinstance(error, RetraceError):
        return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})
    return JSONResponse({"detail": loggable(error)}, 500)
