"""Scores the requests that arrive together as one batch, and refuses those that would wait long."""

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from retrace.errors import InputError, RetraceError, explain

Item = dict[str, Any]
MOST_WAITING_ITEMS, MOST_BATCHED_ITEMS = 1_000, 100
# A request waits longer while the history is being read, which is no overload.
LONGEST_WAIT_S, UNREADY_WAIT_S, IDLE_S = 2.0, 120.0, 0.5
logger = logging.getLogger("retrace")


class OverloadedError(RetraceError):
    """Nothing was scored or stored, and the same request may be sent again."""


class Request(NamedTuple):
    items: Sequence[Item]
    is_dry: bool
    answer: Future[list[Item]]


class Batcher:
    """One thread that calls `score`. It calls `prepare` first, and whenever it is idle."""

    def __init__(
        self,
        score: Callable[[Sequence[Item], bool], list[Item]],
        prepare: Callable[[], None],
        is_ready: Callable[[], bool],
    ) -> None:
        self._score, self._prepare, self._is_ready = score, prepare, is_ready
        self._queue: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._waiting, self._last_fault = 0, ""
        threading.Thread(target=self._work, daemon=True).start()

    async def submit(self, items: Sequence[Item], is_dry: bool) -> list[Item]:
        if self._waiting + len(items) > MOST_WAITING_ITEMS:
            raise OverloadedError("Too many requests are waiting. Send this one again shortly.")
        self._waiting += len(items)
        self._queue.put(request := Request(items, is_dry, Future()))
        try:
            answer, deadline = (
                asyncio.wrap_future(request.answer),
                time.monotonic() + UNREADY_WAIT_S,
            )
            while not answer.done() and time.monotonic() < deadline:
                was_ready = self._is_ready()
                await asyncio.wait([answer], timeout=LONGEST_WAIT_S)
                if was_ready and self._is_ready():
                    break
            if request.answer.cancel():  # It cannot be cancelled once it is being scored.
                raise OverloadedError("The service is busy or not ready. Send this again shortly.")
            return await answer
        finally:
            self._waiting -= len(items)

    def _work(self) -> None:
        while True:
            if self._queue.empty():
                self._prepare_quietly()
            requests = self._next_requests()
            for is_dry in (False, True):
                if alike := [request for request in requests if request.is_dry == is_dry]:
                    self._answer(alike)

    def _next_requests(self) -> list[Request]:
        requests: list[Request] = []
        try:
            while sum(len(request.items) for request in requests) < MOST_BATCHED_ITEMS:
                request = self._queue.get(block=not requests, timeout=IDLE_S)
                if request.answer.set_running_or_notify_cancel():
                    requests.append(request)
        except queue.Empty:
            pass
        return requests

    def _answer(self, requests: Sequence[Request]) -> None:
        try:
            items = [item for request in requests for item in request.items]
            replies = iter(self._score(items, requests[0].is_dry))
        except Exception as error:
            # One bad request must not fail those that happened to arrive with it.
            if len(requests) > 1 and (isinstance(error, InputError) or not explain(error)):
                for request in requests:
                    self._answer([request])
            else:
                for request in requests:
                    request.answer.set_exception(error)
        else:
            for request in requests:
                request.answer.set_result([next(replies) for _ in request.items])

    def _prepare_quietly(self) -> None:
        try:
            self._prepare()
        except Exception as error:
            if (fault := loggable(error)) != self._last_fault:
                logger.warning("%s", fault)
            self._last_fault = fault
            time.sleep(IDLE_S)


def loggable(error: Exception) -> str:
    """An unexpected error's own text may quote a trace, so only its kind and place are told."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    place = f" in {last.tb_frame.f_globals['__name__']}:{last.tb_lineno}" if last else ""
    return explain(error) or f"Retrace failed with {type(error).__name__}{place}."
