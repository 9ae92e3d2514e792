"""A stand-in for the web app: a process of its own, with one engine that outlives its jobs.

The functions below run in that process, through `App.call`.
"""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

import psutil
import pyarrow as pa

import retrace
from retrace.cases.verdicts import FRAUD, Subject
from retrace.engine.address import Address
from retrace.engine.batches import Batches
from retrace.engine.releases import spark_home
from retrace.engine.workers import inspect_workers, version_mismatch
from retrace.io.locations import Location
from retrace.server.services import services
from retrace.settings.trips import ScanSettings
from retrace.trips.cleaned import Trips
from retrace.trips.detectors.replay import detector, search
from retrace.trips.scan.job import scan_trips
from tests.cluster.work import JOBS
from tests.support import commands


class App:
    def __init__(self, folder, other_pyspark=None):
        """`other_pyspark` is the folder of a PySpark to use in place of the installed one."""
        self.folder, self.log = folder, folder / "stderr"
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.process = psutil.Process(self.call(begin, folder, other_pyspark))

    def call(self, function, *arguments):
        return self._pool.submit(function, *arguments).result()

    @property
    def jvm(self):
        (jvm,) = [child for child in self.process.children() if child.name() == "java"]
        return jvm

    def close(self):
        self._pool.shutdown(cancel_futures=True)


def begin(folder, other_pyspark):
    if other_pyspark:
        sys.path.insert(0, str(other_pyspark.parent))
        assert spark_home() == other_pyspark
    os.environ.update(RETRACE_WORKSPACE=str(folder / "workspace"), RETRACE_SPARK="local[1]")
    os.dup2(os.open(folder / "stderr", os.O_WRONLY | os.O_CREAT), 2)
    os.chdir(folder)
    return os.getpid()


def use(url, settings):
    if (address := Address(url, settings)) != services().engine.address:
        services().jobs.switch_engine(address)
    return services().engine.cores


def run(name, folder):
    return JOBS[name](services().engine, folder)


def command(name, inputs, folder):
    """With an input that Spark reads itself."""
    with patch("retrace.io.inputs.LOCAL_BYTES", 0):
        return commands.run(name, inputs.as_uri(), folder, "--spark", services().engine.address.url)


def write_rows(folder):
    Location(f"file://{folder}").write(services().engine.spark.range(3))


def mismatch():
    return version_mismatch(services().engine)


def workers():
    return inspect_workers(services().engine)


def code_on_the_workers():
    def locate(_):

        return pa.table({"file": [retrace.__file__]})

    return (
        Batches.of(pa.table({"n": [1]}))
        .distribute(services().engine)
        .map(locate)
        .collect()["file"][0]
    )


def start_scan(dataset, gate=None):
    """With a gate, each task of the search leaves its process id there, and waits until it goes."""

    def held(rows, task):
        if gate.exists():
            Path(gate, str(os.getpid())).touch()
        while gate.exists():
            time.sleep(0.05)
        return search.match_block(rows, task)

    def work(progress):
        settings = ScanSettings(history_days=0)
        return scan_trips(
            Trips.of(dataset), settings, shared.engine, shared.store, progress
        ).stored.id

    shared, detector.match_block = services(), held if gate else search.match_block
    return shared.jobs.start("Scan", work).id


def outcome(job_id):
    job = services().jobs.get(job_id)
    job.wait()
    detector.match_block = search.match_block
    return job.state, job.result or job.message


def cancel(job_id):
    services().jobs.get(job_id).cancel()


def set_in_session(name, value):
    services().engine.spark.conf.set(name, value)


def give_verdict(key):
    services().store.verdicts.record([Subject(key, "A trip", 0.9)], FRAUD, "", "Ana")
