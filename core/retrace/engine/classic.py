"""A session whose driver is a JVM of our own: embedded Spark, or a cluster's client."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from py4j.protocol import Py4JError
from pyspark.sql import SparkSession

from retrace.engine.address import ANSWER_S, Address
from retrace.engine.jvm import LOOPBACK, Jvm
from retrace.engine.link import SESSION_SETTINGS, Shared
from retrace.engine.releases import possible_mismatch
from retrace.engine.shipping import ship_code
from retrace.errors import EngineError, for_the_user

WORKER_WAIT = "spark.retrace.workerWaitSeconds"
NO_WORKER = (
    "No worker has taken the job. They are down, busy or too small, or cannot reach this machine "
    f"(spark.driver.host). To wait longer, raise {WORKER_WAIT}."
)
SETTINGS = {
    "spark.app.name": "Retrace",
    "spark.submit.deployMode": "client",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.maxResultSize": "0",
    "spark.scheduler.mode": "FAIR",
    WORKER_WAIT: "60",
}
ON_LOOPBACK = {"spark.driver.bindAddress": LOOPBACK, "spark.driver.host": LOOPBACK}
BY_KIND = {
    "embedded": ON_LOOPBACK
    | {
        "spark.shuffle.compress": "false",
        "spark.python.unix.domain.socket.enabled": "true",
        "spark.python.daemon.module": "retrace.engine.daemon",
        "spark.executorEnv.PYTHONPATH": str(Path(__file__).parents[2]),
    },
    "yarn": {  # Hadoop would look for its resource manager for a quarter of an hour.
        "spark.hadoop.yarn.resourcemanager.connect.max-wait.ms": "2000",
        "spark.hadoop.yarn.resourcemanager.connect.retry-interval.ms": "1000",
        "spark.hadoop.ipc.client.connect.max.retries": "1",
    },
}


class ClassicLink:
    def __init__(self, address: Address) -> None:
        settings = SESSION_SETTINGS | SETTINGS | BY_KIND.get(address.kind, {})
        if any(host in (LOOPBACK, "localhost") for host, _ in address.endpoints):
            settings |= ON_LOOPBACK
        settings |= {"spark.master": address.url, **address.settings}
        started, opened = time.monotonic(), threading.Event()
        self._jvm = Jvm.running(settings)
        self._is_unanswered = False
        if address.kind == "standalone":
            threading.Thread(target=self._await_master, args=[started, opened], daemon=True).start()
        try:
            self.spark = SparkSession.Builder().config(map=dict(settings)).getOrCreate()
        except Exception:
            self.close()
            if self._is_unanswered:
                silence = address.unreachable("no Spark master answers there")
                raise EngineError(f"{silence} {possible_mismatch()}") from None
            raise
        finally:
            opened.set()
        self._context = context = self.spark.sparkContext
        self._scala = context._jsc.sc()
        # It would print a traceback when the JVM ends.
        vars(context._accumulatorServer)["handle_error"] = lambda *_: None
        if context.master != address.url and not (address.kind == "embedded" and self._is_local):
            raise EngineError(f"This process already runs Spark at {context.master}.")
        python = context.getConf().get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON")
        context.pythonExec = sys.executable if self._is_local else python or "python3"
        if not self._is_local:
            ship_code(self.spark)
        if address.kind == "standalone":
            threading.Thread(target=self._watch_workers, daemon=True).start()

    def is_alive(self) -> bool:
        try:
            return self._jvm.is_alive and not self._scala.isStopped()
        except (Py4JError, OSError):
            return False

    def cores(self) -> int:
        return self._context.defaultParallelism

    def share(self, value: Shared) -> Callable[[], Shared]:
        return lambda: value  # PySpark broadcasts a large kernel by itself.

    def tag(self, job_id: str) -> None:
        # A classic session's own tags cannot be interrupted from another thread.
        self._context.addJobTag(job_id)
        # Spark is fair only between pools. Within one, a long job would hold up all later ones.
        self._context.setLocalProperty("spark.scheduler.pool", job_id)

    def interrupt(self, job_id: str) -> None:
        self._context.cancelJobsWithTag(job_id)

    def close(self) -> None:
        self._jvm.end()

    @property
    def _is_local(self) -> bool:
        return str(self._context.master).startswith("local")

    def _await_master(self, started: float, opened: threading.Event) -> None:
        """Spark gives a silent port a minute. A JVM that is merely slow to start is not idle."""
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._jvm.process.pid)
            while not opened.wait(0.1):
                if time.monotonic() > started + ANSWER_S and process.cpu_percent(1) < 3:
                    self._is_unanswered = not opened.is_set()
                    if self._is_unanswered:
                        self._jvm.process.kill()
                    return

    def _watch_workers(self) -> None:
        """With no executor, Spark would keep a job waiting for ever and tell only its log."""
        served = time.monotonic()
        with suppress(Py4JError, OSError):
            while self.is_alive():
                waiting = self._context.statusTracker().getActiveJobsIds()
                if not waiting or self._scala.getExecutorIds().nonEmpty():
                    served = time.monotonic()
                elif time.monotonic() > served + float(self.spark.conf.get(WORKER_WAIT) or 0):
                    for job in waiting:
                        self._scala.cancelJob(job, for_the_user(NO_WORKER))
                time.sleep(1)
