"""The service over HTTP on six million trips and payments, and its flags beside the scan's.

Name parts to run only those: `agreement`, `trips`, `payments`. RETRACE_LOAD_SECONDS sets how long
the load lasts.
"""

import asyncio
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.common import CITIES, heading, real_trips, row
from benchmarks.history import write_month
from retrace import PaymentDemoSettings, Workspace
from retrace.io.raw import RawTable
from retrace.io.values import ParseOptions
from retrace.payments.filing import deliver
from retrace.payments.table import read_payments
from retrace.trips.scan.thresholds import FLAGGED
from tests.support.live import TOKEN, as_json, running_service

LOAD_S = int(os.environ.get("RETRACE_LOAD_SECONDS", 300))
ONE_BY_ONE, LIVE_TRIPS, CARDS = 300, 2_000, 86_000


def agreement(folder: Path) -> None:
    """Each city's latest trips, with planted fraud of all kinds, after its earlier ones."""
    flags = ("Flagged by both", "Only live", "Only by the scan", "Honest, live", "Honest, scan")
    heading("Sent one by one", "City", "Trips", *flags)
    for city in CITIES:
        trips = pq.read_table(real_trips(f"mixed/{city}")).sort_by("start_time")
        names = ["trip_id", "driver_id", "start_time", "lon", "lat", "t"]
        earlier, latest = trips.select(names)[:-LIVE_TRIPS], trips.select(names)[-LIVE_TRIPS:]
        Workspace(folder / city).fleet().scan(earlier)
        nightly = Workspace(shutil.copytree(folder / city, folder / f"{city} by night"))
        by_scan = nightly.fleet().scan(latest).scores["fraud_probability"].to_numpy() >= FLAGGED
        fleet = Workspace(folder / city).fleet()
        replies = pd.DataFrame(map(fleet.score_one, latest.to_pylist()))
        live = replies.fraud_probability.to_numpy() >= FLAGGED
        truth = pd.read_csv(real_trips("mixed/x").with_name(f"{city}_truth.csv"), dtype=str)
        is_honest = ~replies.trip_id.isin(truth.trip_id).to_numpy()
        counts = (
            live & by_scan,
            live & ~by_scan,
            by_scan & ~live,
            live & is_honest,
            by_scan & is_honest,
        )
        row(city, len(latest), *(each.sum() for each in counts))


async def _load(port: int, path: str, bodies: Sequence[bytes], rate: float) -> np.ndarray:
    """Each request's seconds since it was due, or NaN if refused. None waits for another."""
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
    head = f"POST {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n".encode()

    async def send(body: bytes, due: float) -> float:
        while idle and idle[-1][0].at_eof():
            idle.pop()[1].close()
        reader, writer = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
        try:
            writer.write(b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body))
            reply = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(reply.split(b"content-length:")[1].split()[0]))
        except (EOFError, OSError, IndexError):
            return np.nan
        idle.append((reader, writer))
        return time.perf_counter() - due if reply[9:12] == b"200" else np.nan

    started, sending = time.perf_counter(), []
    for number, body in enumerate(bodies):
        await asyncio.sleep((due := started + number / rate) - time.perf_counter())
        sending.append(asyncio.create_task(send(body, due)))
    return np.array(await asyncio.gather(*sending))


def _memory_gb(process: psutil.Process) -> tuple[str, str]:
    """Its own, and that with the pages of the index file, which the system may take back."""
    memory = process.memory_info()
    return f"{(memory.rss - memory.shared) / 1e9:.2f}", f"{memory.rss / 1e9:.2f}"


def _peak_gb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def measure(workspace: Path, path: str, items: pa.Table, rate: int) -> None:
    bodies = [json.dumps(it).encode() for it in as_json(items[: 2 * ONE_BY_ONE + rate * LOAD_S])]
    starts_s = []
    for is_timed in (False, True):  # The first start builds the index.
        started = time.perf_counter()
        with running_service(workspace, workspace.with_name("log"), 900) as (client, process):
            starts_s.append(time.perf_counter() - started)
            if not is_timed:
                peak_gb = _peak_gb(process.pid)
                continue
            heading(
                path,
                "Load",
                "Median ms",
                "99th percentile ms",
                "Refused",
                "Own GB",
                "With index GB",
            )
            loads = [("The first request", 1, 1), ("10 a second", ONE_BY_ONE, 10)]
            loads += [
                (f"{rate} a second, part {n} of 3", rate * LOAD_S // 3, rate) for n in (1, 2, 3)
            ]
            for name, count, pace in loads:
                ms = 1000 * asyncio.run(
                    _load(client.base_url.port or 0, path, bodies[:count], pace)
                )
                del bodies[:count]
                times = (f"{it:.0f}" for it in np.nanpercentile(ms, [50, 99]))
                row(name, *times, np.isnan(ms).sum(), *_memory_gb(psutil.Process(process.pid)))
    first_s, next_s = starts_s
    print(f"\nReady after {first_s:.0f} s and {peak_gb:.1f} GB at first, and then {next_s:.1f} s.")


def trips(folder: Path) -> None:
    if not (folder / "month").exists():
        write_month(folder)
    day = pq.read_table(folder / "day.parquet").drop_columns(["source_trip_id", "disguise"])
    measure(folder / "month", "/v1/trips/score", day, 100)


def write_payments(folder: Path) -> None:
    """The model learns from a small town, and the fleet has a large one's payments."""
    workspace = Workspace(folder / "payments")
    model = workspace.payments.train(workspace.payments.simulate())
    workspace.fleet().withdraw(1)
    every = workspace.payments.simulate(PaymentDemoSettings(cards=CARDS))
    stored, new = every[:6_000_000], every[6_000_000:].drop_columns("is_fraud")
    with (fleet := workspace.store.fleets["main"]).in_turn():
        read = read_payments(RawTable.of("Earlier", stored), model.layout, ParseOptions())
        deliver(read, fleet, workspace.engine)
    pq.write_table(new, folder / "new.parquet")


def payments(folder: Path) -> None:
    if not (folder / "payments").exists():
        write_payments(folder)
    measure(folder / "payments", "/v1/payments/score", pq.read_table(folder / "new.parquet"), 500)


PARTS: dict[str, Callable[[Path], None]] = {it.__name__: it for it in (agreement, trips, payments)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
