"""Asks Spark's workers what they are and what they have installed."""

import json
import sys
from dataclasses import dataclass
from importlib import metadata

from retrace.engine import releases
from retrace.engine.session import Engine
from retrace.errors import install_command

LIBRARIES = [
    "numba",
    "numpy",
    "pandas",
    "platformdirs",
    "polyline",
    "pyarrow",
    "pyproj",
    "rjieba",
    "scipy",
    "shapely",
    "threadpoolctl",
]
"""What the code that runs on workers imports. Spark brings PySpark itself."""
PROBES_PER_CORE = 2


@dataclass(frozen=True)
class Worker:
    """One machine's Python."""

    host: str
    python: str
    cores: int
    memory_bytes: int
    versions: dict[str, str | None]

    @property
    def lacks(self) -> list[str]:
        """Libraries that are missing, or of another feature release than the app's."""
        wanted = {name: metadata.version(name) for name in self.versions}
        return [
            f"{name}=={wanted[name]}"
            for name, version in self.versions.items()
            if (version or "").split(".")[:2] != wanted[name].split(".")[:2]
        ]

    @property
    def remedy(self) -> str:
        return install_command(self.python, *self.lacks)


def inspect_workers(engine: Engine) -> list[Worker]:
    """A report from each worker that a few tasks for each core happen to reach."""
    from pyspark.sql.functions import udf

    # Spark 3.5 imports distutils, which only setuptools provides from Python 3.12 on.
    needs_distutils = engine.spark.version.startswith("3.") and sys.version_info >= (3, 12)
    libraries = LIBRARIES + ["setuptools"] * needs_distutils

    def probe(_: int) -> str:
        """It must run where nothing is installed, so it is sent whole and uses no Arrow."""
        import os
        import socket
        import time

        time.sleep(0.1)  # Or one quick worker would take all the tasks.
        found = {name: next(iter(metadata.distributions(name=name)), None) for name in libraries}
        versions = {name: library and library.version for name, library in found.items()}
        memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        report = [socket.gethostname(), sys.executable, os.cpu_count(), memory_bytes, versions]
        return json.dumps(report)

    tasks = PROBES_PER_CORE * engine.cores
    probes = engine.spark.range(tasks, numPartitions=tasks).select(udf(probe, useArrow=False)("id"))
    return [Worker(*json.loads(answer)) for answer in sorted({row[0] for row in probes.collect()})]


def version_mismatch(engine: Engine) -> str | None:
    """Names a Spark of another release than this process's, with the command that matches it."""
    if releases.release_of(version := engine.spark.version) != releases.installed_release():
        return releases.mismatch(str(engine.address), version)
    return releases.unused_home() if engine.has_own_driver else None


def size_of(engine: Engine) -> dict[str, str]:
    """Spark's cores and Java memory, as text for people. It runs no job."""
    spark = engine.spark
    is_one_jvm = (spark.conf.get("spark.master", None) or "").startswith("local")
    memory = spark.conf.get(f"spark.{'driver' if is_one_jvm else 'executor'}.memory", "1g")
    label = "Java memory" if is_one_jvm else "Java memory per executor"
    return {"Cores": str(engine.cores), label: str(memory), "Spark": spark.version}
