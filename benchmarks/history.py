"""A fleet's nightly use: day by day beside one scan of all days, and one day against a month.

Name parts to run only those: `day_by_day`, `month`.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.common import cost_of_command, heading, row
from benchmarks.scale import TRUTH, san_francisco
from retrace import DemoSettings, Workspace
from retrace.arrays.tables import replaced
from retrace.settings.cases import TRIPS
from retrace.trips.scan.delivery import receive
from retrace.trips.scan.thresholds import FLAGGED
from retrace.trips.simulator.fleet import simulate_fleet

DAYS, TRIPS_A_DAY, LATE_TRIPS = 31, 200_000, 2_000


def day_by_day(folder: Path) -> None:
    def open_cases(name: str, deliveries: list[pa.Table]) -> set[str]:
        workspace = Workspace(folder / name)
        for each in deliveries:
            workspace.fleet().scan(each)
        return set(workspace.cases()["id"].to_pylist())

    city = san_francisco()
    day = city["start_time"].to_numpy().astype("datetime64[D]")
    days = [city.filter(day == one) for one in np.unique(day)]
    at_once = open_cases("whole", [city])
    heading("Day by day", "Days", "Open in both", "Only daily", "Only at once")
    shuffled = [days[at] for at in np.random.default_rng(0).permutation(len(days))]
    for order, deliveries in (("in order", days), ("shuffled", shuffled)):
        daily = open_cases(order, deliveries)
        counts = (f"{len(ids):,}" for ids in (daily & at_once, daily - at_once, at_once - daily))
        row(f"{len(days)}, {order}", *counts)


def write_month(folder: Path) -> None:
    """A simulated week, stretched over a month. All but its last day and a few trips are stored."""
    trips = simulate_fleet(DemoSettings(DAYS * TRIPS_A_DAY, fix_every_s=60, replay_share=0.0035))
    start_s = trips["start_time"].cast(pa.int64()).to_numpy()
    start_s = start_s[0] + (start_s - start_s[0]) * DAYS // 7
    trips = replaced(trips, start_time=pa.array(start_s, trips["start_time"].type))
    *days, last = (trips.slice(day * TRIPS_A_DAY, TRIPS_A_DAY) for day in range(DAYS))
    pq.write_table(last, folder / "day.parquet")
    pq.write_table(days[5][:LATE_TRIPS], folder / "late.parquet")
    days[5] = days[5][LATE_TRIPS:]
    workspace = Workspace(folder / "month")
    fleet = workspace.store.fleets["main"]
    for day in days:  # Stored without being judged, which would take half an hour.
        with fleet.in_turn(), fleet.history(TRIPS).revising() as revision:
            receive(workspace.trips.read(day).batches, None, fleet, 0, workspace.engine).write(
                "day", revision
            )
            with fleet.committing(revision):
                pass


def scan_against_month(folder: Path) -> None:
    heading(
        "Against a month of history",
        "Delivery",
        "Seconds",
        "Peak GB",
        "Honest flagged",
        "Replays found",
    )
    workspace, out = shutil.copytree(folder / "month", folder / "copy"), folder / "out.parquet"
    for name, file in (("The next day", "day.parquet"), ("25 days late", "late.parquet")):
        seconds, peak, _ = cost_of_command(
            "trips", "scan", folder / file, "--out", out, "--workspace", workspace
        )
        scores, truth = pq.read_table(out), pq.read_table(folder / file, columns=[TRUTH])[0]
        flagged = scores["fraud_probability"].to_numpy() >= FLAGGED
        right = pc.equal(scores["matched_trip_id"], truth).fill_null(False).to_numpy()
        planted = truth.is_valid().to_numpy()
        recall = f"{(right & flagged).sum():,} of {planted.sum():,}"
        row(
            f"{name}, {len(truth):,} trips",
            f"{seconds:.1f}",
            f"{peak:.1f}",
            (flagged & ~planted).sum(),
            recall,
        )
    shutil.rmtree(workspace)


def month(folder: Path) -> None:
    write_month(folder)
    scan_against_month(folder)


PARTS: dict[str, Callable[[Path], None]] = {part.__name__: part for part in (day_by_day, month)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
