"""Starts and ends the process's one JVM. PySpark expects it to live for ever; Retrace does not."""

import atexit
import logging
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
from pyspark import SparkContext, java_gateway
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from retrace.engine.class_archive import ClassArchive
from retrace.engine.defaults import memory_bytes
from retrace.engine.java import SERIAL_COLLECTOR, java_environment, log_file
from retrace.engine.releases import spark_home
from retrace.engine.submit import submit_arguments

OPTIONS = [
    # Batches are short-lived, and a small nursery keeps the JVM from touching its whole heap.
    *SERIAL_COLLECTOR,
    "-Xmn256m",
    # The optimising compiler would spend seconds on start-up code. This keeps it for hot loops.
    "-XX:Tier4InvocationThreshold=200000 -XX:Tier4MinInvocationThreshold=50000",
    "-XX:Tier4CompileThreshold=400000 -XX:Tier4BackEdgeThreshold=400000",
]
LAST_WORDS = r'(?m)^(?:Exception in thread "main" \S+|Error): (.+)'
LOOPBACK, LOCAL_IP = "127.0.0.1", "SPARK_LOCAL_IP"
SUBMIT_ARGUMENTS = "PYSPARK_SUBMIT_ARGS"
SHUTDOWN_S = 10
IDLE_S = 20

# Py4J logs a traceback, partly to the root logger, for each call that finds the JVM gone.
logging.getLogger("py4j").setLevel(logging.CRITICAL)
logging.getLogger().addFilter(lambda record: "py4j" not in record.pathname)


class Jvm:
    """It ends with this process, however that ends."""

    _latest: "Jvm | None" = None

    @classmethod
    def running(cls, settings: Mapping[str, str]) -> "Jvm":
        """The process's JVM, started with these settings if there is none."""
        if cls._latest and not cls._latest.is_alive:
            cls._latest.end()
        cls._latest = cls._latest or cls(settings)
        return cls._latest

    def __init__(self, settings: Mapping[str, str]) -> None:
        os.environ.update(java_environment())
        # Spark removes its shuffle files, which hold users' data, only if it is not killed.
        self._scratch = Path(tempfile.mkdtemp(prefix="retrace-spark-"))
        atexit.register(shutil.rmtree, self._scratch, ignore_errors=True)
        self._archive = ClassArchive.for_this_spark(self._scratch)
        heap_gb = max(1, round(memory_bytes() / 4 / 2**30))
        usual = {
            "spark.driver.memory": f"{heap_gb}g",
            "spark.driver.defaultJavaOptions": " ".join([*OPTIONS, self._archive.java_option]),
            "spark.local.dir": str(self._scratch),
        }
        logged = log_file().stat().st_size if log_file().exists() else 0
        try:
            self.process = _launch(usual | dict(settings))
        except PySparkRuntimeError as error:  # It says only that the JVM has ended.
            with log_file().open("rb") as log:
                log.seek(logged)
                causes = re.findall(LAST_WORDS, log.read().decode(errors="replace"))
            raise ChildProcessError(causes[-1] if causes else "Java ended at once.") from error
        if settings["spark.master"].startswith("local"):
            threading.Thread(target=self._archive_when_idle, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def make_archive(self) -> bool:
        return self._archive.make(self.process.pid)

    def end(self) -> None:
        """End it if it runs, and make PySpark forget it."""
        self.process.terminate()
        try:
            self.process.wait(SHUTDOWN_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)
        if self is Jvm._latest:
            if context := SparkContext._active_spark_context:
                context._jsc = None  # Or it would ask the JVM to stop.
                context.stop()
            Jvm._latest = SparkContext._gateway = SparkContext._jvm = None
            SparkSession._instantiatedSession = SparkSession._activeSession = None

    def _archive_when_idle(self) -> None:
        """A command is never idle, and so never slowed. The web app soon is."""
        with suppress(OSError, psutil.Error):  # It would only have saved time.
            while self.is_alive and not self._archive.file.exists():
                if self._is_idle() and self.make_archive():
                    return

    def _is_idle(self) -> bool:
        """Whether this process and all below it use next to no processor for a while."""

        def used_s() -> float:
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            return sum(sum(member.cpu_times()[:2]) for member in family)

        before = used_s()
        time.sleep(IDLE_S)
        return abs(used_s() - before) < IDLE_S / 10


def _without_forking(
    command: list[str], preexec_fn: object = None, **options: Any
) -> subprocess.Popen[bytes]:
    """Starts Java in a session of its own, which shields it from Ctrl-C as `preexec_fn` would.

    PySpark's `preexec_fn` forces a full fork. OpenBLAS stops its threads at a fork, and a matrix
    product that is running on another thread then waits for them for ever.
    """
    return subprocess.Popen(command, start_new_session=True, **options)


def _launch(settings: Mapping[str, str]) -> subprocess.Popen[bytes]:
    # On loopback, Spark need not look up this machine's name, which may not resolve.
    is_hidden = settings.get("spark.driver.host") == LOOPBACK and LOCAL_IP not in os.environ
    variables = {"SPARK_HOME": str(spark_home())} | ({LOCAL_IP: LOOPBACK} if is_hidden else {})
    with submit_arguments(settings) as arguments:
        last_arguments = os.environ.get(SUBMIT_ARGUMENTS, "pyspark-shell")
        variables[SUBMIT_ARGUMENTS] = f"{shlex.join(arguments)} {last_arguments}"
        with _environment(variables), patch.object(java_gateway, "Popen", _without_forking):
            SparkContext._ensure_initialized()
    assert SparkContext._gateway
    return SparkContext._gateway.proc


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets environment variables until the block ends."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
