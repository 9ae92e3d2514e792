"""One Spark session per process, started in the background and again whenever it is lost."""

import logging
import threading
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING

from retrace.engine import defaults
from retrace.engine.address import Address
from retrace.engine.borrowed import BorrowedLink, running_session
from retrace.engine.link import Link, Shared
from retrace.engine.releases import check_python
from retrace.errors import EngineError, RetraceError, cause_of

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Engine:
    """Where jobs run: a Spark address and its session, once that has started, or the caller's.

    With neither, small jobs run in this process, and embedded Spark starts only if it is needed.
    """

    def __init__(
        self, spark: "str | SparkSession | None" = None, settings: Mapping[str, str] | None = None
    ) -> None:
        url = spark if isinstance(spark, str) else defaults.EMBEDDED
        self.address = Address(url, defaults.spark_settings() if settings is None else settings)
        self.is_named = spark is not None
        session = None if isinstance(spark, str) else spark or running_session()
        self._borrowed = BorrowedLink(session) if session else None
        self._lock = threading.Lock()
        self._opening: Future[Link] | None = None
        self._thread = threading.local()
        if self._borrowed:
            self._opening = Future()
            self._opening.set_result(self._borrowed)

    def for_a_job(self) -> AbstractContextManager[None]:
        """Wraps each job. The caller's session has Retrace's settings only meanwhile."""
        return self._borrowed.configured() if self._borrowed else nullcontext()

    def start_if_named(self) -> None:
        """A Spark that was named is always used, so it can start while the input is read."""
        if self.is_named:
            self.warm_up()

    @property
    def has_local_workers(self) -> bool:
        """Whether workers find the code that this process has compiled."""
        return not self._borrowed and self.address.kind == "embedded"

    @property
    def has_own_driver(self) -> bool:
        """Whether Retrace starts the driver, so that what it holds in memory ends with Retrace."""
        return not self._borrowed and self.address.kind != "connect"

    def warm_up(self) -> "Future[Link]":
        """Start the session unless it is up or on its way. A failed or lost one is tried again."""
        with self._lock:
            if self._opening and (not self._opening.done() or self.is_alive()):
                return self._opening
            return self._reopen()

    def switch(self, address: Address) -> None:
        """Leave the present Spark for another. Whatever still runs on it fails."""
        with self._lock:
            self.address = address
            self._reopen()

    @property
    def spark(self) -> "SparkSession":
        return self._link().spark

    @property
    def cores(self) -> int:
        return self._link().cores()

    @property
    def is_starting(self) -> bool:
        return self._opening is not None and not self._opening.done()

    @property
    def is_ready(self) -> bool:
        """Whether the last start succeeded. Unlike `is_alive`, this asks Spark nothing."""
        return self._opened is not None

    @property
    def failure(self) -> BaseException | None:
        """Why the last start did not succeed."""
        opening = self._opening
        return opening.exception() if opening and opening.done() else None

    def is_alive(self) -> bool:
        link = self._opened
        return link is not None and link.is_alive()

    def share(self, value: Shared) -> Callable[[], Shared]:
        """What a kernel calls to get a value that may be too large to be sent within it."""
        return self._link().share(value) if self.is_ready else lambda: value

    def tag(self, job_id: str) -> None:
        """Mark all that the calling thread runs from now on."""
        self._thread.job_id = job_id
        if link := self._opened:
            with suppress(Exception):  # If Spark is gone, the next session is marked instead.
                link.tag(job_id)

    def interrupt(self, job_id: str) -> None:
        if link := self._opened:
            link.interrupt(job_id)

    @property
    def _opened(self) -> Link | None:
        opening = self._opening
        return opening.result() if opening and opening.done() and not opening.exception() else None

    def _link(self) -> Link:
        link = self.warm_up().result()
        if job_id := getattr(self._thread, "job_id", None):
            link.tag(job_id)
        return link

    def _reopen(self) -> "Future[Link]":
        before, opening = self._opening, Future[Link]()
        self._opening = opening
        threading.Thread(target=_start, args=[self.address, before, opening], daemon=True).start()
        return opening


def _start(address: Address, before: "Future[Link] | None", opening: "Future[Link]") -> None:
    try:
        if before and not before.exception():
            before.result().close()
        opening.set_result(_open(address))
    except RetraceError as error:
        opening.set_exception(error)
    except Exception as error:
        message = f"Spark did not start at {address}: {cause_of(error)}"
        if address.kind != "connect":
            from retrace.engine.java import log_file

            message += f" Its own log is {log_file()}."
        opening.set_exception(EngineError(address.redact(message)))


def _open(address: Address) -> Link:
    # Only Arrow crosses into Spark, so its doubts about pandas 3 do not apply.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    check_python()
    address.check_reachable()
    if address.kind == "connect":
        from retrace.engine.connect import ConnectLink as Opened
    else:
        from retrace.engine.classic import ClassicLink as Opened  # type: ignore[assignment]
    # These print a failed query's stack as JSON, on top of raising it.
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        logging.getLogger(name).disabled = True
    return Opened(address)
