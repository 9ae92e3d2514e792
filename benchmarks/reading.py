"""Ten million fixes in a CSV file, against PyArrow's bare read and a sort; then other formats.

python -m benchmarks.reading [FOLDER [PART ...]]

The generated files are kept in the folder for the next run. A part is `csv` or `formats`.
"""

import gzip
import json
import resource
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polyline
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pyogrio
import shapely
import xlsxwriter

from benchmarks.common import heading, row, timed
from retrace.io.sources import sources_at
from retrace.io.tables import read_groups
from retrace.settings.reading import ReadOptions
from retrace.trips.columns import Reading
from retrace.trips.dataset import load_trips
from retrace.trips.reading.joining import holding_trips

FIXES, FIXES_A_TRIP, TRIPS_A_CAR = 10_000_000, 50, 40
WARM_UP_FIXES = 5_000
OTHER_FIXES = (100_000, 1_000_000)


def simulated_log(fixes: int) -> pa.Table:
    """Random walks with a fix every 15 s, trip after trip."""
    rng, trips = np.random.default_rng(0), fixes // FIXES_A_TRIP
    trip, step = np.divmod(np.arange(fixes), FIXES_A_TRIP)
    starts = 1_700_000_000 + 3600 * (np.arange(trips) % TRIPS_A_CAR) + rng.integers(0, 1800, trips)

    def walk(centre: float) -> np.ndarray:
        steps = rng.normal(0, 0.0007, (trips, FIXES_A_TRIP)).cumsum(axis=1)
        return (rng.normal(centre, 0.05, (trips, 1)) + steps).ravel().round(6)

    ids = {"trip_id": 10**12 + trip, "driver_id": trip // TRIPS_A_CAR}
    return pa.table(ids | {"time": starts[trip] + 15 * step, "lon": walk(114), "lat": walk(22.6)})


def as_people_log_it(log: pa.Table) -> pa.Table:
    """Text ids, Chinese plates and dates written out, in the order of time."""
    written = {
        "trip_id": pc.binary_join_element_wise("T", log["trip_id"].cast("str"), ""),
        "driver_id": pc.binary_join_element_wise("粤B", log["driver_id"].cast("str"), ""),
        "time": log["time"].cast(pa.timestamp("s")),
    }
    return pa.table(written | {"lon": log["lon"], "lat": log["lat"]}).sort_by("time")


def shuffled(log: pa.Table) -> pa.Table:
    return log.take(np.random.default_rng(1).permutation(len(log)))


LAYOUTS: dict[str, Callable[[pa.Table], pa.Table]] = {
    "Numbers only, trip after trip": lambda log: log,
    "Numbers only, shuffled": shuffled,
    "Text ids and dates, in order of time": as_people_log_it,
    "The same with no trip id": lambda log: as_people_log_it(log).drop_columns("trip_id"),
}


def write_csv(table: pa.Table, path: Path) -> None:
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def write_others(folder: Path, fixes: int) -> None:
    folder.mkdir(parents=True)
    log = simulated_log(fixes)
    write_csv(log, folder / "fixes.csv")
    text = (folder / "fixes.csv").read_bytes()
    (folder / "fixes.csv.gz").write_bytes(gzip.compress(text, 1))
    (folder / "decimal-commas.csv").write_bytes(text.replace(b",", b";").replace(b".", b","))
    pq.write_table(log, folder / "fixes.parquet")
    (folder / "fixes.jsonl").write_text("\n".join(map(json.dumps, log.to_pylist())))
    lines = np.column_stack([log["lon"], log["lat"]]).reshape(-1, FIXES_A_TRIP, 2).tolist()
    notations: dict[str, Callable[[list[list[float]]], str]] = {
        "json-routes": json.dumps,
        "wkt": lambda line: f"LINESTRING({','.join(f'{x} {y}' for x, y in line)})",
        "hex-wkb": lambda line: shapely.LineString(line).wkb_hex,
        "encoded-polylines": partial(polyline.encode, geojson=True),
    }
    for name, write in notations.items():
        pyarrow.csv.write_csv(pa.table({"route": list(map(write, lines))}), folder / f"{name}.csv")
    wkb = pa.table({"route": shapely.to_wkb(shapely.linestrings(lines))})
    pq.write_table(wkb, folder / "geoparquet.parquet")
    layer = {"geometry_name": "route", "geometry_type": "LineString", "crs": "EPSG:4326"}
    pyogrio.write_arrow(wkb, folder / "lines.gpkg", **layer)
    places = shapely.to_wkt(shapely.points(log["lon"], log["lat"]))
    write_csv(log.drop_columns(["lon", "lat"]).append_column("at", [places]), folder / "points.csv")
    (folder / "two-tables").mkdir()
    write_csv(log.drop_columns("driver_id"), folder / "two-tables/fixes.csv")
    trips = log.group_by(["trip_id", "driver_id"]).aggregate([])
    write_csv(trips, folder / "two-tables/trips.csv")
    with xlsxwriter.Workbook(folder / "fixes.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate(
            [log.column_names, *zip(*log.to_pydict().values(), strict=True)]
        ):
            sheet.write_row(number, 0, cells)
    shapes = [{"type": "LineString", "coordinates": line} for line in lines]
    features = [{"type": "Feature", "geometry": shape} for shape in shapes]
    (folder / "lines.geojson").write_text(json.dumps({"features": features}))
    points = ("".join(f'<trkpt lon="{x}" lat="{y}"/>' for x, y in line) for line in lines)
    tracks = "".join(f"<trk><trkseg>{track}</trkseg></trk>" for track in points)
    (folder / "tracks.gpx").write_text(f"<gpx>{tracks}</gpx>")


def generate(folder: Path) -> None:
    if not (folder / "others").exists():
        log = simulated_log(FIXES)
        for name, lay_out in LAYOUTS.items():
            write_csv(lay_out(log), folder / f"{name}.csv")
            write_csv(lay_out(log[:WARM_UP_FIXES]), folder / f"{name}.small")
        for fixes in (WARM_UP_FIXES, *OTHER_FIXES):
            write_others(folder / f"others/{fixes}", fixes)


def bare(path: Path) -> int:
    table = pyarrow.csv.read_csv(path)
    return len(table.sort_by([(table.column_names[0], "ascending"), ("time", "ascending")]))


def retrace(path: Path) -> int:
    tables = holding_trips(read_groups(sources_at([path]), ReadOptions()))
    return len(load_trips([(raw, Reading()) for raw in tables]).trips)


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def measure(read: Callable[[Path], int], warm_up: Path, *paths: Path) -> list[tuple[float, float]]:
    """Each file's seconds, and the peak gigabytes so far, once compiled code is loaded."""
    return [(timed(partial(read, path))[1], peak_gb()) for path in (warm_up, *paths)]


def large_csv(folder: Path, pool: Executor) -> None:
    heading("10M fixes", "File", "MB", "PyArrow", "Retrace", "Ratio", "Peak GB")
    for name in LAYOUTS:
        paths = folder / f"{name}.small", folder / f"{name}.csv"
        bare_s, _ = pool.submit(measure, bare, *paths).result()[1]
        own_s, peak = pool.submit(measure, retrace, *paths).result()[1]
        times = f"{bare_s:.1f} s", f"{own_s:.1f} s", f"{own_s / bare_s:.2f}"
        row(name, f"{paths[1].stat().st_size / 1e6:.0f}", *times, f"{peak:.1f}")


def formats(folder: Path, pool: Executor) -> None:
    sizes = [f"{unit} for {fixes:,}" for fixes in OTHER_FIXES for unit in ("Seconds", "MB")]
    heading("Formats", "File", *sizes)
    folders = [folder / f"others/{fixes}" for fixes in (WARM_UP_FIXES, *OTHER_FIXES)]
    for name in sorted(path.name for path in folders[0].iterdir()):
        paths = (each / name for each in folders)
        (_, idle), *results = pool.submit(measure, retrace, *paths).result()
        row(name, *(c for s, peak in results for c in (f"{s:.2f}", f"{1000 * (peak - idle):.0f}")))


PARTS = {"csv": large_csv, "formats": formats}


def main(folder: Path, parts: list[str]) -> None:
    # A process for each task, so that each has its own peak.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(generate, folder).result()
        for part in parts or PARTS:
            PARTS[part](folder, pool)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch), sys.argv[2:])
