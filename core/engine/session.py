"""One Spark session per process, started in the background."""

import atexit
import os
import shutil
import socket
import sys
import tempfile
import threading
import warnings
import zipfile
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import psutil

from core.engine.java import java_environment, log_file
from core.errors import RetraceError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

USUAL_PORTS = {"sc": 15002, "spark": 7077}
CONNECT_TIMEOUT_S = 10
PACKAGE = Path(__file__).parent.parent

SESSION_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    # A row is a whole parcel of several megabytes, so a batch needs only one.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "1",
    # Otherwise small inputs are embedded in the query plan, and copied with it.
    "spark.sql.execution.arrow.localRelationThreshold": "0",
    "spark.sql.adaptive.enabled": "false",
}
CLASSIC_SETTINGS = {
    "spark.app.name": "Retrace",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.maxResultSize": "0",
    "spark.scheduler.mode": "FAIR",
}
JVM_OPTIONS = [
    # Parcels die young, and a small nursery keeps the JVM from touching its whole heap.
    "-XX:+UseSerialGC -Xmn256m",
    # The optimising compiler would spend seconds on start-up code. This keeps it for hot loops.
    "-XX:Tier4InvocationThreshold=200000 -XX:Tier4MinInvocationThreshold=50000",
    "-XX:Tier4CompileThreshold=400000 -XX:Tier4BackEdgeThreshold=400000",
]
EMBEDDED_SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.shuffle.compress": "false",
    "spark.python.unix.domain.socket.enabled": "true",
    "spark.driver.extraJavaOptions": " ".join(JVM_OPTIONS),
}


class Engine:
    """A Spark address, and the session to it once that has started."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._lock = threading.Lock()
        self._session: Future[SparkSession] | None = None

    def warm_up(self) -> "Future[SparkSession]":
        """Start the session unless it is up or on its way. A failed start is tried again."""
        with self._lock:
            if self._session is None or (self._session.done() and self._session.exception()):
                self._session = Future()
                threading.Thread(target=self._start, args=[self._session], daemon=True).start()
            return self._session

    @property
    def spark(self) -> "SparkSession":
        return self.warm_up().result()

    @property
    def is_ready(self) -> bool:
        session = self._session
        return session is not None and session.done() and not session.exception()

    @property
    def cores(self) -> int:
        """Spark Connect does not tell its cores, so a cluster's are read from its settings."""
        if self.url.startswith("local"):
            return self.spark.sparkContext.defaultParallelism
        return int(self.spark.conf.get("spark.default.parallelism", None) or 2)

    def tag(self, job_id: str) -> None:
        """Mark all that the calling thread runs from now on."""
        if self.url.startswith("sc://"):
            self.spark.addTag(job_id)
        else:  # A classic session's own tags cannot be interrupted from another thread.
            self.spark.sparkContext.addJobTag(job_id)

    def interrupt(self, job_id: str) -> None:
        if self.url.startswith("sc://"):
            self.spark.interruptTag(job_id)
        else:
            self.spark.sparkContext.cancelJobsWithTag(job_id)

    def _start(self, session: "Future[SparkSession]") -> None:
        try:
            session.set_result(_open_session(self.url))
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            where = self.url.partition(";")[0]  # What follows may hold a token.
            advice = f"Check the address; Spark's own log is {log_file()}."
            session.set_exception(
                RetraceError(f"Spark did not start at {where}: {cause}. {advice}")
            )


def _open_session(url: str) -> "SparkSession":
    from pyspark.sql import SparkSession

    # Only Arrow crosses into Spark, so its doubts about pandas 3 do not apply.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    _check_reachable(url)
    builder = SparkSession.Builder().config(map=dict(SESSION_SETTINGS))
    if url.startswith("sc://"):
        return _with_code(builder.remote(url).create())
    os.environ.update(java_environment())
    builder = builder.master(url).config(map=dict(CLASSIC_SETTINGS))
    heap_mb = max(1024, psutil.virtual_memory().total // 4 // 2**20)
    builder = builder.config("spark.driver.memory", f"{heap_mb}m")
    if not url.startswith("local"):
        return _with_code(builder.getOrCreate())
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    builder = builder.config("spark.executorEnv.PYTHONPATH", str(PACKAGE.parent))
    return builder.config(map=dict(EMBEDDED_SETTINGS)).getOrCreate()


def _check_reachable(url: str) -> None:
    """Spark's own clients try again for minutes."""
    address = urlsplit(url)
    if address.scheme in USUAL_PORTS and "," not in address.netloc:
        port = address.port or USUAL_PORTS[address.scheme]
        socket.create_connection((address.hostname, port), CONNECT_TIMEOUT_S).close()


def _with_code(spark: "SparkSession") -> "SparkSession":
    """Remote workers have the libraries but not Retrace."""
    folder = tempfile.mkdtemp(prefix="retrace-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    archive = Path(folder) / "retrace.zip"
    with zipfile.ZipFile(archive, "w") as bundle:
        for path in PACKAGE.rglob("*.py"):
            bundle.write(path, path.relative_to(PACKAGE.parent))
    spark.addArtifacts(str(archive), pyfile=True)
    return spark
