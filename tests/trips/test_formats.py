"""Trips written in every format come back as they were."""

import gzip
import json
import re
from datetime import datetime

import numpy as np
import polyline
import pyarrow as pa
import pytest

from retrace.cli import main
from retrace.errors import RetraceError
from retrace.io.sources import sources_at
from retrace.io.tables import read_groups, read_path
from retrace.settings.reading import ReadOptions
from retrace.trips import dataset as datasets
from retrace.trips.columns import Reading
from retrace.trips.dataset import load_trips
from retrace.trips.geometry import DEGREE_M
from tests.builders import NOON, counts, dataset_from, dataset_of, trip
from tests.io.writers import as_csv, as_parquet, workbook, zipped
from tests.trips.written import (
    assert_read_back,
    fix_rows,
    load,
    moment,
    objects,
    pairs,
    random_trips,
    read_back,
    routes,
)


def lists(write):
    return lambda trips: as_csv(
        [["id", "lon", "lat", "t"], *([n, *map(write, zip(*f, strict=True))] for n, f in trips)]
    )


def features(trips):
    for name, fixes in trips:
        line = {"type": "LineString", "coordinates": [[x, y, 12.5] for x, y, _ in fixes]}
        about = {"name": name, "coordTimes": [moment(t) for *_, t in fixes]}
        yield {"type": "Feature", "properties": about, "geometry": line}


def point_features(trips):
    for name, fixes in trips:
        for x, y, t in fixes:
            point = {"type": "Point", "coordinates": [x, y]}
            yield {"type": "Feature", "properties": {"trip": name, "ts": t}, "geometry": point}


def gpx(trips):
    def points(fixes):
        return "".join(
            f'<trkpt lat="{y}" lon="{x}"><time>{moment(t)}</time></trkpt>' for x, y, t in fixes
        )

    tracks = "".join(
        f"<trk><name>{name}</name><trkseg>{points(fixes[:2])}</trkseg>"
        f"<trkseg>{points(fixes[2:])}</trkseg></trk>"
        for name, fixes in trips
    )
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1">{tracks}</gpx>'


def plt(fixes):
    rows = [f"{y},{x},0,492,39744.12,{moment(t, '%Y-%m-%d,%H:%M:%S')}" for x, y, t in fixes]
    return "\r\n".join(
        ["Geolife trajectory", "WGS 84", "Feet", "3", "0,2,255,a,0,0,2,8", "0", *rows]
    )


def halves(trips):
    write = fix_rows("trip time lon lat", lambda name, x, y, t: [name, t, x, y])
    return zipped(
        {
            "a.csv": write([(name, fixes[:2]) for name, fixes in trips]),
            "b.csv": write([(name, fixes[1:]) for name, fixes in trips]),
        }
    )


UNTIMED = {
    "JSON pairs": routes(lambda fixes: json.dumps(pairs(fixes))),
    "tuples, latitude first": routes(lambda fixes: str([(y, x) for x, y, _ in fixes])),
    "semicolons": routes(lambda fixes: ";".join(f"{x},{y}" for x, y, _ in fixes)),
    "KML's pairs": routes(lambda fixes: " ".join(f"{x},{y}" for x, y, _ in fixes)),
    "WKT's pairs": routes(lambda fixes: ", ".join(f"{x} {y}" for x, y, _ in fixes)),
    "WKT": routes(lambda fixes: f"LINESTRING({', '.join(f'{x} {y}' for x, y, _ in fixes)})"),
    "EWKT with heights": routes(
        lambda fixes: (
            f"SRID=4326;MultiLineString Z (({','.join(f'{x} {y} 7' for x, y, _ in fixes)}))"
        )
    ),
    "GeoJSON in a cell": routes(
        lambda fixes: json.dumps({"type": "LineString", "coordinates": pairs(fixes)})
    ),
    "encoded": routes(lambda fixes: polyline.encode(pairs(fixes), geojson=True)),
    "encoded, six decimals": routes(lambda fixes: polyline.encode(pairs(fixes), 6, geojson=True)),
    "Parquet": lambda trips: as_parquet([{"id": n, "path": pairs(f)} for n, f in trips]),
}
TIMED = {
    "triples": routes(json.dumps),
    "objects in a cell": routes(lambda fixes: json.dumps(objects(fixes))),
    "JSON Lines": lambda trips: "\n".join(
        json.dumps({"id": name, "points": objects(fixes)}) for name, fixes in trips
    ),
    "nested JSON": lambda trips: json.dumps(
        [{"trip": {"id": name}, "at": fix} for name, fixes in trips for fix in objects(fixes)]
    ),
    "GeoJSON lines": lambda trips: json.dumps({"features": list(features(trips))}),
    "GeoJSON points": lambda trips: json.dumps({"features": list(point_features(trips))}),
    "GPX": gpx,
    "PLT": lambda trips: zipped({f"7/Trajectory/{name}.plt": plt(fixes) for name, fixes in trips}),
    "Excel": lambda trips: workbook(
        {
            "轨迹": [["订单号", "时间", "经度", "纬度"]]
            + [[n, datetime.fromisoformat(moment(t)[:-1]), x, y] for n, f in trips for x, y, t in f]
        }
    ),
    "Excel of 1904, date and time apart": lambda trips: workbook(
        {
            "fixes": [["trip", "date", "time", "lon", "lat"]]
            + [
                [name, at.date(), at.time(), x, y]
                for name, fixes in trips
                for x, y, t in fixes
                for at in [datetime.fromisoformat(moment(t)[:-1])]
            ]
        },
        date_1904=True,
    ),
    "day numbers and time apart": fix_rows(
        "trip date time x y",
        lambda name, x, y, t: [name, t // 86400 + 25569, moment(t, "%H:%M:%S"), x, y],
    ),
    "PostgreSQL's arrays": lists(lambda cells: "{" + ",".join(map(str, cells)) + "}"),
    "NumPy's arrays": lists(lambda cells: str(np.array(cells))),
    "times with an offset under any header": fix_rows(
        "trip when x y", lambda n, x, y, t: [n, moment(t, "%F %T+00:00"), x, y]
    ),
    "shares of a day": fix_rows(
        "trip date time x y", lambda n, x, y, t: [n, t // 86400 + 25569, t % 86400 / 86400, x, y]
    ),
    "dates and times as digits": fix_rows(
        "trip date time x y", lambda n, x, y, t: [n, *moment(t, "%Y%m%d %H%M%S").split(), x, y]
    ),
    "times under any header": fix_rows("trip when x y", lambda n, x, y, t: [n, moment(t), x, y]),
    "epochs under any header": fix_rows("trip x y logged", lambda *fix: fix),
    "times beside the start": lambda trips: as_csv(
        [["trip", "start_time", "x", "y", "when"]]
        + [[n, moment(f[0][2]), x, y, moment(t, "%d %b %Y %X")] for n, f in trips for x, y, t in f]
    ),
    "lists of seconds under any header": lambda trips: "\n".join(
        json.dumps(
            {"id": name, "began": moment(fixes[0][2]), "states": [1] * len(fixes)}
            | {"km": [0.2 * at for at in range(len(fixes))]}
            | dict(zip(["lngs", "lats"], zip(*pairs(fixes), strict=True), strict=True))
            | {"gap": [t - fixes[0][2] for *_, t in fixes]}
        )
        for name, fixes in trips
    ),
    "date and time apart": fix_rows(
        "trip date time x y",
        lambda name, x, y, t: [name, moment(t, "%d.%m.%Y"), moment(t, "%I:%M:%S %p"), x, y],
    ),
    "spaces and no header": fix_rows("", lambda name, x, y, t: [name, t, y, x], delimiter=" "),
    "gzip": lambda trips: gzip.compress(fix_rows("id x y ts", lambda *fix: fix)(trips)),
    "split over two files": halves,
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", UNTIMED | TIMED)
def test_random_trips_come_back_from_every_format(kind, seed):
    trips = random_trips(seed)
    assert_read_back(load({"file": (UNTIMED | TIMED)[kind](trips)}), trips, kind in TIMED)


@pytest.mark.parametrize("kind", ["JSON pairs", "JSON Lines", "gzip"])
def test_the_size_of_the_slices_changes_nothing(kind, monkeypatch):
    files = {"file": (UNTIMED | TIMED)[kind](random_trips(0))}
    whole = load(files)
    monkeypatch.setattr(datasets, "SLICE_BYTES", 500)
    sliced = load(files)
    assert sliced.trips["lon"].num_chunks > 2
    assert (sliced.id, repr(sliced.trips.to_pylist())) == (whole.id, repr(whole.trips.to_pylist()))


@pytest.mark.parametrize("kind", ["JSON pairs", "WKT", "encoded", "objects in a cell"])
def test_a_route_that_was_cut_short_is_set_aside_and_the_rest_are_used(kind):
    *rows, last = (UNTIMED | TIMED)[kind](random_trips(0)).decode().splitlines()
    cut = last[:-3] + "_" + '"' * last.endswith('"')
    assert counts(dataset_from("\n".join([*rows, cut])).findings) == {"Unreadable route": 1}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("between", ["silence", "parked", "vacant"])
def test_fixes_with_no_trip_id_are_cut_into_the_trips_that_were_driven(between, seed):
    rows, wanted = [], {}
    for car in range(2):
        for _, fixes in random_trips(seed + 4 * car):
            wanted[f"{car}-{moment(fixes[0][2], '%Y%m%d-%H%M%S')}"] = fixes
            rows += [[car, *fix, 1] for fix in fixes]
            x, y, t = fixes[-1]
            if between != "silence":
                speed = 0.001 * (between == "vacant")
                rows += [[car, x + speed * n, y, t + 30 * n, 0] for n in range(1, 30)]
    header = ["plate", "lon", "lat", "time", "status" if between == "vacant" else "other"]
    shuffled = [rows[at] for at in np.random.default_rng(seed).permutation(len(rows))]
    found = dict(read_back(dataset_from(as_csv([header, *shuffled]))))
    assert found.keys() == wanted.keys()
    for name, fixes in wanted.items():
        np.testing.assert_array_equal(found[name], fixes)


def test_a_file_for_each_cab_names_its_driver():
    write = fix_rows("", lambda _, x, y, t: [y, x, t], delimiter=" ")
    dataset = load({f"cab{seed}.txt": write(random_trips(seed, 2)) for seed in (0, 4)})
    assert dataset.trips["driver_id"].to_pylist() == ["cab0", "cab0", "cab4", "cab4"]


def test_files_that_each_count_their_trips_from_one_are_not_merged():
    write = fix_rows("trip x y time", lambda *fix: fix)
    dataset = load({f"{seed}.csv": write(random_trips(seed)) for seed in (0, 1)})
    assert len(dataset.usable) == counts(dataset.findings)["Different trips with the same id"] == 16


def test_a_driver_and_a_fare_on_one_fix_only_belong_to_the_whole_trip():
    text = "trip,driver,t,x,y,fare\na,Li,0,10,50,\na,,30,10.001,50,\na,,60,10.002,50,¥12.50"
    (read,) = dataset_from(text).trips.to_pylist()
    assert (read["driver_id"], read["fare"], read["t"]) == ("Li", 12.5, [0, 30, 60])


def test_two_unnamed_columns_of_times_get_a_question_and_a_time_of_export_is_none():
    route = '"[[114,22],[114.1,22]]"'
    rows = [f"{n},{moment(NOON + n)},{moment(NOON + 9 * n)},{moment(NOON)},{route}" for n in (1, 2)]
    with pytest.raises(RetraceError, match=r"`time` asked or `time` came\)"):
        dataset_from("\n".join(["id,asked,came,exported,route", *rows]))


def test_altitudes_come_from_gpx_and_plt():
    heights = iter(range(10, 1000, 5))
    track = re.sub("<time>", lambda _: f"<ele>{next(heights)}</ele><time>", gpx(random_trips(0, 1)))
    fixes = random_trips(0, 1)[0][1]
    assert load({"a": track}).trips["altitude_range"].to_pylist() == [5 * (len(fixes) - 1)]
    assert load({"a": plt(fixes).replace(",492,", ",-777,", 1)}).trips[
        "altitude_missing"
    ].to_pylist() == [pytest.approx(1 / len(fixes))]


def test_times_of_day_with_no_date_are_a_clock_with_no_start():
    (read,) = dataset_from("trip,time,x,y\na,8:00:00,10,50\na,8:00:30,10.001,50").trips.to_pylist()
    assert (read["start"], np.diff(read["t"])) == (None, [30])


def test_gcj02_is_moved_onto_the_street_map_in_china_only_and_keeps_its_keys():
    # Tiananmen, as a Chinese map gives it.
    text = 'id,lonlat\na,"[[116.39747,39.908823],[116.4,39.91]]"\nb,"[[10,50],[10.1,50]]"'
    plain, moved = dataset_from(text), dataset_from(text, gcj02=True)
    lon, lat = moved.traces.lon, moved.traces.lat
    assert DEGREE_M * np.hypot(lon[0] - 116.391229, lat[0] - 39.907422) < 1
    assert (lon[2], lat[2]) == (10, 50)
    assert (moved.trips["key"], moved.id != plain.id) == (plain.trips["key"], True)


def test_a_trip_past_the_limit_of_fixes_is_set_aside():
    trips = [trip("long", [(x, 0) for x in range(100_001)]), trip("short", [(0, 0), (99, 0)])]
    assert counts(dataset_of(pa.Table.from_pylist(trips)).findings) == {
        "More than 100,000 fixes": 1
    }


def test_a_command_remembers_an_answer_until_told_to_forget(tmp_path, capsys):
    (tmp_path / "rome.csv").write_text('id,route\na,"[[41.9,12.5],[41.91,12.5]]"')
    places = ["--out", str(tmp_path / "out.csv"), "--workspace", str(tmp_path / "workspace")]

    def run(*options):
        code = main(["trips", "hash", str(tmp_path / "rome.csv"), *places, *options])
        return code, "Remembered for these columns: --order lat-lon" in capsys.readouterr().err

    runs = [run(), run("--order", "lat-lon"), run(), run("--forget"), run()]
    assert runs == [(1, False), (0, False), (0, True), (1, False), (1, False)]


def test_a_command_reads_a_folder_and_lists_what_it_left_out(tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "a.csv").write_bytes(UNTIMED["WKT"](random_trips(0)) + b"short")
    (logs / "b.gpx").write_text(gpx(random_trips(4)))
    (logs / "cabs.txt").write_text("cab,colour\n1,red")
    out, bad, workspace = (str(tmp_path / name) for name in ("out.csv", "bad.csv", "workspace"))
    options = ["--out", out, "--bad-rows", bad, "--workspace", workspace]
    assert main(["trips", "hash", str(logs), *options]) == 0
    listed = read_path(tmp_path / "bad.csv").table.select(["file", "line", "finding"]).to_pylist()
    assert [tuple(row.values()) for row in listed[:3]] == [
        ("logs/a.csv", "10", "Rows with too many or too few cells"),
        ("logs/cabs.txt", "", "Files with no GPS positions"),
        ("logs/a.csv", "2", "Different trips with the same id"),
    ]


@pytest.mark.parametrize(
    ("name", "trips"),
    {
        "encoded_polyline_nyc.csv": 197,
        "geojson_linestring_coordtimes.json": 1,
        "gpx_car_visnjan.gpx": 1,
        "gpx_multi_track.gpx": 4,
        "gpx_no_times.gpx": 8,
        "plt": 3,
        "points_geolife_semicolon.csv": 5,
        "porto_excel_mangled_ids.csv": 1264,
        "porto_train_1500.csv": 1500,
        "wkt_geolife_triplegs.csv": 56,
        "wkt_porto_semicolon.csv": 999,
    }.items(),
)
def test_real_files_give_the_trips_that_they_hold(real_data, name, trips):
    assert len(load_real(real_data, name).trips) == trips


def test_real_runs_of_an_occupied_cab_are_its_trips(real_data):
    occupied = np.loadtxt(real_data / "trips/formats/new_abboip.txt")[:, 2]
    runs = np.count_nonzero(np.diff(occupied, prepend=0) == 1)
    assert len(load_real(real_data, "new_abboip.txt").trips) == runs


@pytest.mark.parametrize(
    "name",
    [
        "points_beijing_tdrive.csv",
        "points_shenzhen_status.csv",
        "tdrive_no_header.txt",
        "xlsx_chinese_headers_harvester.xlsx",
        "xlsx_named_as_csv_china_taxi.csv",
    ],
)
def test_real_logs_are_cut_into_timed_trips_with_a_driver(real_data, name):
    trips = load_real(real_data, name).usable
    assert len(trips) >= len(trips["driver_id"].unique())
    assert (trips["driver_id"].null_count, set(trips["clock"].to_pylist())) == (0, {"recorded"})


def test_a_real_file_with_only_a_header_says_so(real_data):
    with pytest.raises(RetraceError, match="no rows"):
        load_real(real_data, "header_only.csv")


def load_real(real_data, name):
    (raw,) = read_groups(sources_at([real_data / "trips/formats" / name]), ReadOptions())
    return load_trips([(raw, Reading())])
