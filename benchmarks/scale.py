"""How the scan grows: with more cities, a denser city, a busier road, longer traces and workers.

Name parts to run only those: `cities`, `on_spark`, `density`, `five_million`, `hard_fleets`,
`all_detectors`, `workers`, `large_workers`. If RETRACE_BENCHMARK_INPUTS names a folder, simulated
inputs are kept there.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.common import cost_of_command, heading, real_trips, row, timed
from retrace import Workspace
from retrace.arrays import ragged
from retrace.settings.trips import DemoSettings
from retrace.trips.detectors.registry import DETECTORS
from retrace.trips.scan.thresholds import FLAGGED
from retrace.trips.simulator.fleet import simulate_fleet
from tests.support import clusters
from tests.support.hard_fleets import long_rounds, shuttle
from tests.support.planting import average_precision

CITIES = 11
# Whole degrees would put every city on the same cells. These steps do not.
STEP_EAST_DEGREES = 31.4159
ROW_GROUP = 50_000
TRUTH = "source_trip_id"
COSTS = ("Trips", "Seconds", "Processor seconds", "Peak GB", "GB in the app")
QUALITY = ("Average precision", "Recall", "Honest flagged")


def san_francisco(share: float = 1.0) -> pa.Table:
    """A random share of its trips, and the replays of those."""
    honest, replays = (
        pq.read_table(real_trips(name)) for name in ("san_francisco", "san_francisco_replays")
    )
    honest = honest.filter(np.random.default_rng(0).random(len(honest)) < share)
    replays = replays.filter(pc.is_in(replays[TRUTH], honest["trip_id"].combine_chunks()))
    both = [honest, replays.drop_columns("disguise")]
    return pa.concat_tables(both, promote_options="permissive")


def moved(city: pa.Table, place: int) -> pa.Table:
    """Along its parallel, so that no distance changes, and with trips and drivers of its own."""
    offsets, lon = ragged.from_arrow(city["lon"])
    lon = ((lon + place * STEP_EAST_DEGREES + 180) % 360 - 180).round(6)
    columns = {name: city[name] for name in city.column_names}
    for name in ("trip_id", "driver_id", TRUTH):
        columns[name] = pc.binary_join_element_wise(str(place), city[name].cast(pa.string()), "-")
    return pa.table(columns | {"lon": ragged.Ragged(offsets, lon).to_arrow()})


def write_cities(path: Path, count: int, share: float = 1.0) -> Path:
    """Interleaved, as a day's export is: every part of the file holds trips of every city."""
    city = san_francisco(share)
    with pq.ParquetWriter(path, moved(city[:1], 0).schema) as writer:
        for first in range(0, len(city), rows := ROW_GROUP // count):
            part = city[first : first + rows]
            writer.write_table(pa.concat_tables(moved(part, place) for place in range(count)))
    return path


def simulated(trips: int) -> pa.Table:
    """With a fix a minute, as in San Francisco."""
    return simulate_fleet(DemoSettings(trips, fix_every_s=60, replay_share=0.0035))


def kept(path: Path, make: Callable[[], pa.Table]) -> Path:
    """An input that is made only if it is not there yet."""
    if not path.exists():
        pq.write_table(make(), path, ROW_GROUP)
    return path


def scan(path: Path, *options: str, on_spark: bool = False) -> list[str]:
    """The whole command, as cells of COSTS and QUALITY. Only the replay detector is judged."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.parquet")
        source, target = (file.as_uri() if on_spark else file for file in (path, out))
        places, before = ["--out", target, "--workspace", folder], os.times()
        seconds, *gigabytes = cost_of_command("trips", "scan", source, *places, *options)
        processor_s = sum(os.times()[2:4]) - sum(before[2:4])
        scores = pq.read_table(out, columns=["line", "score_replay", "matched_trip_id"])
    scores, truth = scores.sort_by("line"), pq.read_table(path, columns=[TRUTH])[0]
    chance, planted = scores["score_replay"].fill_null(0).to_numpy(), truth.is_valid().to_numpy()
    right = pc.equal(scores["matched_trip_id"], truth).fill_null(False).to_numpy()
    quality = [
        f"{average_precision(pd.Series(planted), pd.Series(chance)):.3f}",
        f"{(right & (chance >= FLAGGED)).sum() / planted.sum():.3f}",
        f"{(~planted & (chance >= FLAGGED)).sum()}",
    ]
    # The time of Spark's processes is not counted, because the command does not wait for them.
    processor = "" if options or on_spark else f"{processor_s:.1f}"
    costs = [f"{seconds:.1f}", processor, *(f"{size:.1f}" for size in gigabytes)]
    return [f"{len(truth):,}", *costs, *quality]


def cities(folder: Path) -> None:
    heading("More cities", "Cities", *COSTS, *QUALITY)
    row(CITIES, *scan(write_cities(folder / "cities.parquet", CITIES)))


def on_spark(folder: Path) -> None:
    heading("Read and written by Spark", "Cities", *COSTS, *QUALITY)
    row(3, *scan(write_cities(folder / "cities.parquet", 3), on_spark=True))


def density(folder: Path) -> None:
    """The smallest file tells how long starting takes."""
    heading("One denser city", "City", *COSTS, *QUALITY)
    for share in (0.004, 0.25, 0.5, 1.0):
        row(f"{share:.1%} of San Francisco", *scan(write_cities(folder / "city.parquet", 1, share)))
    for trips in (250_000, 1_000_000):
        path = kept(folder / f"simulated_{trips}.parquet", partial(simulated, trips))
        row("Simulated", *scan(path))


def five_million(folder: Path) -> None:
    heading("One city of five million", *COSTS, *QUALITY)
    row(*scan(kept(folder / "simulated_5000000.parquet", partial(simulated, 5_000_000))))


def hard_fleets(folder: Path) -> None:
    heading("A busy route and long traces", "Fleet", *COSTS, *QUALITY)
    row("One shuttle route", *scan(kept(folder / "shuttle.parquet", partial(shuttle, 20_000))))
    path = kept(folder / "long.parquet", partial(long_rounds, 3_000, 5_000))
    row("5,000 fixes each", *scan(path))


def all_detectors(folder: Path) -> None:
    """In this process, so that no start-up hides the difference."""

    def seconds(path: Path, count: int) -> float:
        with patch("retrace.trips.scan.scores.DETECTORS", DETECTORS[:count]):
            return timed(lambda: Workspace(tempfile.mkdtemp(dir=folder)).fleet().scan(path))[1]

    heading("All detectors", "City", "Replay and overlap, s", "All, s", "Ratio")
    seconds(real_trips("porto"), len(DETECTORS))
    for city in ("porto", "shenzhen", "san_francisco"):
        two, every = (seconds(real_trips(city), count) for count in (2, len(DETECTORS)))
        row(city, f"{two:.1f}", f"{every:.1f}", f"{every / two:.2f}")


def _on_workers(folder: Path, path: Path, on_spark: bool) -> None:
    """One cluster, of which a run may use one worker or both."""
    heading("A standalone cluster", "Workers", "Trips", "Seconds", *QUALITY)
    with tempfile.TemporaryDirectory(dir=folder) as home:
        machine = clusters.Machine(Path(home, "machine"))
        machine.take_compiled_kernels()
        with clusters.standalone(machine, 2) as cluster:
            for cores in (1, 2):
                options = ["--spark", cluster.url, "--spark-conf", f"spark.cores.max={cores}"]
                cells = scan(path, *options, on_spark=on_spark)
                row(cores, *cells[:2], *cells[len(COSTS) :])


def workers(folder: Path) -> None:
    _on_workers(folder, write_cities(folder / "cities.parquet", 2, 0.5), on_spark=False)


def large_workers(folder: Path) -> None:
    """The workers also read the trips, and run every detector."""
    _on_workers(folder, write_cities(folder / "cities.parquet", 4), on_spark=True)


PARTS: dict[str, Callable[[Path], None]] = {
    part.__name__: part
    for part in (
        cities,
        on_spark,
        density,
        five_million,
        hard_fleets,
        all_detectors,
        workers,
        large_workers,
    )
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        cost_of_command("engine", "prepare")
        for name in sys.argv[1:] or PARTS:
            PARTS[name](Path(os.environ.get("RETRACE_BENCHMARK_INPUTS", scratch)))
