"""The caller's own SparkSession. Retrace never stops it, and puts back every setting it changes."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from retrace.engine.link import SESSION_SETTINGS, Shared, is_connect
from retrace.engine.shipping import cores_of_server, share_through_server, ship_code

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class BorrowedLink:
    def __init__(self, spark: "SparkSession") -> None:
        self.spark = spark
        self._context = None if is_connect(spark) else spark.sparkContext
        self._has_code = False

    @contextmanager
    def configured(self) -> Iterator[None]:
        """The session has the settings that jobs rely on until the block ends."""
        conf, context = self.spark.conf, self._context
        with ExitStack() as undo:
            for name, value in SESSION_SETTINGS.items():
                if (before := conf.get(name, None)) is not None:
                    undo.callback(conf.set, name, before)
                else:
                    undo.callback(conf.unset, name)
                conf.set(name, value)
            if context and str(context.master).startswith("local"):
                undo.callback(setattr, context, "pythonExec", context.pythonExec)
                context.pythonExec = sys.executable
            elif not self._has_code:
                ship_code(self.spark)
                self._has_code = True
            yield

    def is_alive(self) -> bool:
        return True

    def cores(self) -> int:
        return self._context.defaultParallelism if self._context else cores_of_server(self.spark)

    def share(self, value: Shared) -> Callable[[], Shared]:
        return (lambda: value) if self._context else share_through_server(self.spark, value)

    def tag(self, job_id: str) -> None:
        """Only the web app's jobs are tagged, and it has a session of its own."""

    def interrupt(self, job_id: str) -> None:
        """The caller interrupts their own session."""

    def close(self) -> None:
        """The session stays the caller's."""


def running_session() -> "SparkSession | None":
    """A session that this process has started by other means than Retrace."""
    if not (sql := sys.modules.get("pyspark.sql")) or not (
        spark := sql.SparkSession.getActiveSession()
    ):
        return None
    return spark if not is_connect(spark) and spark.sparkContext.appName != "Retrace" else None
