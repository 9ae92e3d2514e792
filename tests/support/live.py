"""Requests from simulated trips, and the service as a process of its own."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import pyarrow as pa
import pyarrow.compute as pc

TOKEN = "a-secret-for-tests"
NAMES = ["trip_id", "driver_id", "rider_id", "start_time", "lon", "lat", "t", "fare", "device_id"]


def as_requested(trips: pa.Table) -> pa.Table:
    """Simulated trips in order of time, with a request's fields as their columns."""
    billed_m = pc.round(pc.multiply(trips["billed_km"], 1000))
    columns = {name: trips[name] for name in NAMES} | {
        "billed_m": billed_m,
        "mock": trips["is_mock"],
    }
    return pa.table(columns).sort_by("start_time")


def as_json(rows: pa.Table) -> list[dict[str, Any]]:
    return [
        {name: it.isoformat() if hasattr(it, "isoformat") else it for name, it in row.items()}
        for row in rows.to_pylist()
    ]


@contextmanager
def running_service(
    workspace: Path, log: Path, wait_s: float = 200
) -> Iterator[tuple[httpx.Client, subprocess.Popen]]:
    """It is ready when the block begins."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--port", str(port), "--workspace", str(workspace)]
    command = [sys.executable, "-m", "retrace", "serve", *options]
    headers, deadline = {"Authorization": f"Bearer {TOKEN}"}, time.monotonic() + wait_s
    with (
        log.open("ab") as output,
        subprocess.Popen(
            command, env=os.environ | {"RETRACE_API_TOKEN": TOKEN}, stdout=output, stderr=output
        ) as process,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False
        ) as client,
    ):
        try:
            while not _is_ready(client):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, "The service did not get ready."
                time.sleep(0.1)
            yield client, process
        finally:
            process.kill()


def _is_ready(client: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return client.get("/ready").is_success
    return False
