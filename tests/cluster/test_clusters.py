"""Real servers, and real faults. Starting Spark is the cost, so the tests of a class share it."""

import os
import resource
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest

from retrace.errors import LOST, RetraceError
from retrace.settings.trips import ScanSettings
from retrace.store.folders import WorkspaceFolder
from retrace.trips.cleaned import Trips
from retrace.trips.scan.job import scan_trips
from tests.builders import need, quietly
from tests.cluster import app as inside
from tests.cluster.work import JOBS, city
from tests.support import clusters, commands
from tests.support.clusters import wait_until

TOKEN = "open-sesame"
TOLERANCE = 1e-4
QUICK_EXECUTORS = {"spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}

# The first test also compiles every kernel, and runs every job on embedded Spark.
pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def expected(engine, tmp_path_factory):
    return {name: job(engine, tmp_path_factory.mktemp(name)) for name, job in JOBS.items()}


@pytest.fixture(scope="module")
def machine(expected, tmp_path_factory):
    machine = clusters.Machine(tmp_path_factory.mktemp("machine"))
    machine.take_compiled_kernels()
    return machine


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """It is switched from one Spark to the next, as on the Engine page."""
    with closing(inside.App(tmp_path_factory.mktemp("app"))) as app:
        yield app


@pytest.fixture(scope="module")
def oldest_spark():
    folder = os.environ.get("RETRACE_OLDEST_SPARK")
    need(folder, "RETRACE_OLDEST_SPARK names no folder")
    return Path(folder, "pyspark").resolve()


@pytest.fixture(scope="module")
def oldest_app(oldest_spark, tmp_path_factory):
    with closing(inside.App(tmp_path_factory.mktemp("oldest"), oldest_spark)) as app:
        yield app


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return commands.write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def store(app):
    return WorkspaceFolder(app.folder / "workspace").runs


@pytest.fixture
def held_scan(app, tmp_path):
    """A scan in the middle of its search, with a task on every core."""

    def start(tasks):
        (gate := tmp_path / "gate").mkdir()
        job = app.call(inside.start_scan, city(), gate)
        wait_until(lambda: len(list(gate.iterdir())) == tasks, "the search to begin")
        return job, gate

    yield start
    shutil.rmtree(tmp_path / "gate", ignore_errors=True)


def check(url, **variables):
    command = [sys.executable, "-m", "retrace", "engine", "check", "--spark", url]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)


def assert_same(found, expected):
    assert found.schema == expected.schema
    assert len(found) == len(expected) > 0
    for name, column in zip(found.column_names, found.columns, strict=True):
        if pa.types.is_floating(column.type) and name not in ("similarity", "distance"):
            assert column.to_pylist() == pytest.approx(expected[name].to_pylist(), abs=TOLERANCE)
        else:
            assert column.to_pylist() == expected[name].to_pylist(), name


def assert_scan_works(app, store, job=None):
    state, run = app.call(inside.outcome, job or app.call(inside.start_scan, city()))
    assert state == "finished", run
    assert len(store.get(run).table("signals")) >= 20
    assert "Traceback" not in app.log.read_text()


def assert_all_end(processes):
    def are_gone():
        _, alive = psutil.wait_procs(processes, 0)
        return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)

    wait_until(are_gone, "Spark's processes to end", 60)


class Remote:
    """What must hold on every kind of cluster."""

    @pytest.mark.parametrize("job", JOBS)
    def test_a_job_gives_the_same_results(self, cluster, app, expected, job, tmp_path):
        assert_same(app.call(inside.run, job, tmp_path), expected[job])

    def test_the_workers_run_the_code_that_was_sent(self, cluster, app):
        alone = subprocess.run(
            [cluster.machine.python, "-Ic", "import retrace"], capture_output=True
        )
        assert b"A stranger" in alone.stderr
        file = app.call(inside.code_on_the_workers).as_py()
        assert ".zip/retrace" in file

    def test_the_check_names_what_workers_lack(self, cluster, app):
        assert [worker.lacks for worker in app.call(inside.workers)] == [[]]
        (record,) = cluster.machine.site.glob("numba-*.dist-info")
        hidden = record.rename(record.with_name("hidden"))
        try:
            (worker,) = app.call(inside.workers)
        finally:
            hidden.rename(record)
        assert worker.remedy.startswith(f"{cluster.machine.python}3 -m pip install numba==")

    def test_an_output_is_refused_until_its_folder_is_empty(self, cluster, app, tmp_path):
        (out := tmp_path / "o[2].parquet").mkdir()
        (out / "_notes.txt").touch()
        with pytest.raises(RetraceError, match="exists already"):
            app.call(inside.write_rows, out)
        (out / "_notes.txt").unlink()
        app.call(inside.write_rows, out)
        assert len(pq.read_table(out)) == 3

    def test_a_job_can_be_cancelled(self, cluster, app, held_scan):
        job, _ = held_scan(self.cores)
        app.call(inside.cancel, job)
        assert app.call(inside.outcome, job)[0] == "cancelled"


class TestStandalone(Remote):
    cores = 2

    @pytest.fixture(scope="class")
    @staticmethod
    def cluster(machine, app):
        with clusters.standalone(machine, workers=2) as cluster:
            app.call(inside.use, cluster.url, QUICK_EXECUTORS)
            yield cluster

    def test_a_job_outlives_a_killed_worker(self, cluster, app, store, held_scan):
        job, gate = held_scan(2)
        cluster.servers[0].kill()
        shutil.rmtree(gate)
        assert_scan_works(app, store, job)

    def test_a_job_with_no_worker_left_says_so(self, cluster, app):
        app.call(inside.set_in_session, "spark.retrace.workerWaitSeconds", "1")
        for server in cluster.servers:
            server.kill()
        state, message = app.call(inside.outcome, app.call(inside.start_scan, city()))
        assert (state, message[:28]) == ("failed", "No worker has taken the job.")


class TestConnect(Remote):
    cores = 3

    @pytest.fixture(scope="class")
    @staticmethod
    def cluster(machine, app):
        with clusters.connect_server(machine, 3, TOKEN) as cluster:
            assert app.call(inside.use, cluster.url, {}) == 3
            yield cluster

    @pytest.mark.parametrize("name", commands.COMMANDS)
    def test_a_command_gives_the_same_results(self, cluster, app, inputs, name, tmp_path):
        expected = commands.run(name, str(inputs), tmp_path / "here")
        commands.assert_same(app.call(inside.command, name, inputs, tmp_path / "there"), expected)

    def test_a_wrong_token_is_refused_and_not_repeated(self, cluster):
        url = cluster.url.replace(TOKEN, "open-barley")
        (message,) = check(url).stderr.splitlines()
        assert "did not accept the token" in message
        assert "barley" not in message

    def test_a_killed_server_fails_the_job_and_serves_the_next(
        self, cluster, app, store, held_scan
    ):
        before, (server,) = store.newest_first(), cluster.servers
        job, _ = held_scan(3)
        server.kill()
        server.start()
        assert app.call(inside.outcome, job) == ("failed", LOST)
        assert store.newest_first() == before
        server.wait()
        assert_scan_works(app, store)
        stored = [path.read_bytes() for path in app.folder.rglob("*") if path.is_file()]
        assert not any(TOKEN.encode() in content for content in stored)


class TestOldestStandalone(Remote):
    cores = 1

    @pytest.fixture(scope="class")
    @staticmethod
    def app(oldest_app):
        return oldest_app

    @pytest.fixture(scope="class")
    @staticmethod
    def cluster(machine, app, oldest_spark):
        with clusters.standalone(machine.with_spark(oldest_spark), workers=1) as cluster:
            app.call(inside.use, cluster.url, QUICK_EXECUTORS)
            yield cluster

    def test_the_newest_client_is_told_what_to_install(self, cluster, oldest_spark):
        (message,) = check(cluster.url, SPARK_HOME=str(oldest_spark)).stderr.splitlines()
        assert "answers only its own version" in message
        assert "pip install pyspark==3.5." in message

    def test_a_spark_home_of_another_release_is_passed_over(self, oldest_spark):
        done = check("local[1]", SPARK_HOME=str(oldest_spark))
        assert done.returncode == 0, done.stderr
        assert "SPARK_HOME has Spark 3.5." in done.stdout


class TestOldestConnectClient:
    """Its server is the newest, because PySpark 3.5 comes without one."""

    @pytest.fixture(scope="class")
    @staticmethod
    def app(machine, oldest_app):
        with clusters.connect_server(machine, 2) as cluster:
            oldest_app.call(inside.use, cluster.url, {})
            yield oldest_app
            oldest_app.close()

    @pytest.mark.parametrize("job", ["scan_from_path_to_path", "large_value"])
    def test_a_job_gives_the_same_results(self, app, expected, job, tmp_path):
        assert_same(app.call(inside.run, job, tmp_path), expected[job])

    def test_the_check_names_the_servers_version(self, app):
        assert f"pip install pyspark=={pyspark.__version__}" in app.call(inside.mismatch)


class TestEmbedded:
    @pytest.fixture(autouse=True)
    def embedded(self, app):
        app.call(inside.use, "local[2]", {})

    def test_a_killed_jvm_fails_the_job_and_starts_again_for_the_next(self, app, store, held_scan):
        before, (job, _) = store.newest_first(), held_scan(2)
        python_workers = app.jvm.children(recursive=True)
        app.jvm.kill()
        assert app.call(inside.outcome, job) == ("failed", LOST)
        assert store.newest_first() == before
        assert_all_end(python_workers)
        assert_scan_works(app, store)

    def test_a_killed_python_worker_fails_the_job_and_not_the_next(self, app, store, held_scan):
        job, gate = held_scan(2)
        psutil.Process(int(next(gate.iterdir()).name)).kill()
        state, message = app.call(inside.outcome, job)
        assert (state, message[:19]) == ("failed", "A Spark worker died")
        assert_scan_works(app, store)

    @pytest.mark.parametrize("writer", ["process", "jvm"])
    def test_a_write_that_fails_stores_no_run(self, app, store, writer):
        assert_scan_works(app, store)
        before, process = store.newest_first(), getattr(app, writer)
        limits = process.rlimit(resource.RLIMIT_FSIZE)
        process.rlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        try:
            state, message = app.call(inside.outcome, app.call(inside.start_scan, city()))
        finally:
            process.rlimit(resource.RLIMIT_FSIZE, limits)
        assert state == "failed"
        assert message.endswith(": File too large.")
        assert sorted(path.name for path in store.folder.iterdir()) == sorted(r.id for r in before)
        assert_scan_works(app, store)

    def test_a_killed_app_leaves_no_jvm_and_loses_no_verdict(self, app, store, held_scan, engine):
        before = store.newest_first()
        held_scan(2)
        app.call(inside.give_verdict, "trip-1")
        spark = [app.jvm, *app.jvm.children(recursive=True)]
        app.process.kill()
        assert_all_end(spark)
        workspace = WorkspaceFolder(app.folder / "workspace")
        assert workspace.runs.newest_first() == before
        assert len(workspace.verdicts.history("trip-1")) == 1
        assert (
            scan_trips(Trips.of(city()), ScanSettings(), engine, workspace, quietly).count_flagged()
            >= 20
        )
