import time

import psutil
import pyarrow as pa
import pytest

from benchmarks.browser import free_port
from core.engine.jobs import Jobs, wait_for_spark
from core.engine.parcels import Parcels
from core.engine.session import Engine
from core.errors import RetraceError

TABLE = pa.table({"number": [1, 2, 3]})


def test_cancel_stops_spark_and_the_next_job_runs(engine, tmp_path):
    def stall(table):
        (tmp_path / "started").touch()
        time.sleep(600)

    def work(progress):
        wait_for_spark(engine, progress, 0)
        progress(0.5, "Stalling")
        Parcels.of(engine, TABLE).map(stall).collect()

    job = Jobs(engine).start("Stall", work)
    while not (tmp_path / "started").exists():
        assert not job.wait(0.1), job.message
    job.cancel()
    assert job.wait(60)
    assert job.state == "cancelled"
    # The stalled tasks held every core, so this runs only if they were killed.
    assert Parcels.of(engine, TABLE).map(lambda table: table).collect() == TABLE


def test_a_failed_job_keeps_its_message(engine):
    def work(progress):
        raise RetraceError("No trips.")

    job = Jobs(engine).start("Fail", work)
    job.wait()
    assert (job.state, job.message) == ("failed", "No trips.")


def test_an_unreachable_server_is_reported_without_its_token():
    with pytest.raises(RetraceError, match="did not start") as failure:
        Engine(f"sc://127.0.0.1:{free_port()}/;token=secret").warm_up().result(15)
    assert "secret" not in str(failure.value)


def test_embedded_spark_listens_on_loopback_only(engine):
    Parcels.of(engine, TABLE).map(lambda table: table).collect()
    sockets = [s for child in psutil.Process().children(True) for s in child.net_connections()]
    addresses = {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"}
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
