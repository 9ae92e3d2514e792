"""Real Spark servers on loopback, for the benchmarks and the tests.

Their Python has the workers' libraries, a stranger's `retrace` and no SQLite. They share no folder.
"""

import copy
import os
import shutil
import subprocess
import sysconfig
import time
import venv
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import psutil
import pyspark
from packaging.requirements import Requirement

from retrace.arrays.jit import CACHE
from retrace.engine import jvm
from retrace.engine.java import java_environment
from retrace.engine.workers import LIBRARIES
from tests.support.browser import free_port

SPARK_HOME = Path(pyspark.__file__).parent
DEPLOY = "org.apache.spark.deploy"
START_S = 120


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = START_S) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout_s} s for {what}")
        time.sleep(0.05)


class Machine:
    """What a cluster's administrator would have set up."""

    spark_home = SPARK_HOME

    def __init__(self, folder: Path) -> None:
        self.folder, self.python = folder, folder / "python/bin/python"
        venv.create(folder / "python", symlinks=True)
        base = {"base": str(folder / "python"), "platbase": str(folder / "python")}
        self.site = Path(sysconfig.get_path("purelib", "venv", base))
        for library in _with_requirements(LIBRARIES):
            for name in {file.parts[0] for file in library.files or []} - {"..", "__pycache__"}:
                if not (self.site / name).exists():
                    (self.site / name).symlink_to(str(library.locate_file(name)))
        (self.site / "retrace").mkdir()
        (self.site / "retrace/__init__.py").write_text("raise ImportError('A stranger')")
        (self.site / "no_sqlite.pth").write_text("import sys; sys.modules['_sqlite3'] = None")

    def with_spark(self, home: Path) -> "Machine":
        other = copy.copy(self)
        other.spark_home = home
        return other

    def take_compiled_kernels(self) -> None:
        """As after its first job, which would spend half a minute on them."""
        shutil.copytree(CACHE, self.folder / "kernels" / CACHE.name, dirs_exist_ok=True)

    def environment(self, home: Path) -> dict[str, str]:
        kept = {
            name: value for name, value in os.environ.items() if name.startswith("RETRACE_JAVA")
        }
        own = {
            "PATH": f"{self.python.parent}:{os.environ['PATH']}",
            "JAVA_HOME": os.environ.get("JAVA_HOME", ""),
            "HOME": str(home),
            "NUMBA_CACHE_DIR": str(self.folder),
            "SPARK_HOME": str(self.spark_home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(home),
            "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
            "-Dspark.master.rest.enabled=false",
        }
        return kept | own | java_environment() | {"RETRACE_JAVA_LOG": str(home / "log")}


def _with_requirements(names: Iterable[str]) -> Iterator[metadata.Distribution]:
    for library in map(metadata.distribution, names):
        yield library
        needs = map(Requirement, library.requires or [])
        always = [need for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
        yield from _with_requirements(need.name for need in always)


class Server:
    """One of Spark's daemons. `ready` is what its log says once it serves."""

    def __init__(self, machine: Machine, name: str, command: list[str], ready: str) -> None:
        self.home = machine.folder / name
        self._machine, self._command, self._ready = machine, command, ready
        self.start()

    def start(self) -> None:
        self.home.mkdir(exist_ok=True)
        (self.home / "log").write_text("")
        self.process = psutil.Popen(
            [str(self._machine.spark_home / "bin/spark-class"), *self._command],
            cwd=self.home,
            env=self._machine.environment(self.home),
            stdout=subprocess.DEVNULL,
        )

    def wait(self) -> None:
        log = self.home / "log"
        wait_until(lambda: self._ready in log.read_text() or self.process.poll(), self._ready)
        if self.process.poll():
            raise RuntimeError(f"{self.home.name} did not start:\n{log.read_text()[-2000:]}")

    def kill(self) -> None:
        """As when its machine loses power: executors and Python workers go too."""
        if self.process.poll() is None:
            for process in [self.process, *self.process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()


@dataclass(frozen=True)
class Cluster:
    url: str
    machine: Machine
    servers: list[Server]
    """Those that run tasks."""


@contextmanager
def standalone(machine: Machine, workers: int) -> Iterator[Cluster]:
    """A master, and workers of one core each."""
    port, listen = free_port(), ["--host", "127.0.0.1", "--webui-port", "0"]
    url = f"spark://127.0.0.1:{port}"
    with ExitStack() as stack:
        command = [f"{DEPLOY}.master.Master", *listen, "--port", str(port)]
        master = Server(machine, "master", command, "New state: ALIVE")
        stack.callback(master.kill)
        master.wait()
        servers = []
        for name in (f"worker-{number}" for number in range(workers)):
            size = ["--cores", "1", "--memory", "4g", "--work-dir", str(machine.folder / name)]
            command = [f"{DEPLOY}.worker.Worker", *listen, *size, url]
            servers.append(Server(machine, name, command, "Successfully registered with master"))
            stack.callback(servers[-1].kill)
        for server in servers:
            server.wait()
        yield Cluster(url, machine, servers)


@contextmanager
def connect_server(machine: Machine, cores: int, token: str = "") -> Iterator[Cluster]:
    port = free_port()
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.extraJavaOptions": " ".join(jvm.OPTIONS),
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    } | ({"spark.connect.authenticate.token": token} if token else {})
    command = [
        *(f"{DEPLOY}.SparkSubmit", "--master", f"local[{cores}]", "--driver-memory", "2g"),
        *("--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
        *(f"--conf={name}={value}" for name, value in settings.items()),
    ]
    server = Server(machine, "connect", command, "Spark Connect server started")
    try:
        server.wait()
        # To any other name than localhost, the client sends a token only over TLS.
        url = f"sc://localhost:{port}" + f"/;token={token}" * bool(token)
        yield Cluster(url, machine, [server])
    finally:
        server.kill()
