"""What Prometheus can read of the service."""

import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retrace.api.live import Live

FLAGGED = 0.5


class Metrics:
    def __init__(self, live: Live) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        common: dict[str, Any] = {"namespace": "retrace", "registry": registry}
        self.requests = Counter("requests", "Requests answered.", ["route", "status"], **common)
        self.seconds = Histogram("request_seconds", "Time to answer.", ["route"], **common)
        self.scored = Counter("scored", "Trips or payments scored.", ["subject"], **common)
        self.flags = Counter("flags", "Trips or payments flagged.", ["detector"], **common)
        Gauge("ready", "1 if it can score at once.", **common).set_function(lambda: live.is_ready)
        age = Gauge("newest_trip_age_seconds", "Since the fleet's latest trip began.", **common)
        age.set_function(lambda: time.time() - (live.newest_trip_s or math.nan))

    def count(self, subject: str, replies: Iterable[Mapping[str, Any]]) -> None:
        for reply in replies:
            self.scored.labels(subject).inc()
            if "model" in reply:
                self.flags.labels("model").inc(reply["case_id"] is not None)
            for name in reply:
                if name.startswith("score_"):
                    is_flagged = min(reply[name] or 0, reply["fraud_probability"]) >= FLAGGED
                    self.flags.labels(name.removeprefix("score_")).inc(is_flagged)


class Timing:
    """Middleware. It labels a request by its route, since a path may hold anything."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        await self._app(scope, receive, counting)
