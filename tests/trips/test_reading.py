import json
import re

import numpy as np
import pytest

from retrace.errors import RetraceError
from retrace.io.tables import read_path
from retrace.io.values import ParseOptions
from retrace.trips.columns import Reading
from retrace.trips.dataset import Dataset, load_trips
from tests.builders import NOON, counts, dataset_from, dataset_of, trip

FIXES = """trip_id,driver,time,lon,lat
007,João,2023-11-14 22:13:20,114.01,22.51
1372636858620000589,Li,2023-11-14 22:13:30,114.1,22.6
007,João,2023-11-14 22:14:20,114.02,22.52
1372636858620000589,Li,2023-11-14 22:14:00,114.101,22.601
"""
LINE = [(x, 0) for x in range(0, 3000, 300)]


def essentials(dataset):
    return dataset.trips.select(["trip_id", "driver_id", "start", "lon", "lat", "t", "key"])


def test_fixes_are_gathered_into_trips_and_ids_stay_text():
    trips = dataset_from(FIXES).trips.to_pydict()
    assert trips["trip_id"] == ["007", "1372636858620000589"]
    assert trips["t"] == [[0, 60], [0, 30]]
    assert trips["start"][0].timestamp() == NOON


@pytest.mark.parametrize(
    "saved",
    [
        FIXES.encode("utf-8-sig"),
        FIXES.encode("utf-16"),
        FIXES.encode("cp1252"),
        FIXES.replace("ã", "a\N{COMBINING TILDE}", 1),
        FIXES.replace("\n", "\r"),
        FIXES.replace("007,", "007.0,", 1),
        FIXES + "  \nTotal,,,456.2,90.2\n",
        FIXES.replace("114.01", "\uff11\uff11\uff14.01"),
        re.sub(
            r"2023-11-14 22:(..):(..)",
            lambda t: f"{45244 + (79200 + 60 * int(t[1]) + int(t[2])) / 86400:.8f}",
            FIXES,
        ),
        FIXES.replace("\n", "\r\n\r\n"),
        FIXES.replace(",", "\t"),
        FIXES.replace(",", ", "),
        FIXES.replace(",", ";").replace(".", ","),
        "Trips of November,,,,\n,,,,\n" + FIXES,
        "Trips of November\n" + FIXES,
        FIXES.replace("trip_id,driver,time,lon,lat", "Trip ID,DRIVER,Time,Longitude,Lat (deg)"),
        FIXES.replace("trip_id,driver,time,lon,lat", "订单号,司机,时间,经度,纬度").encode(
            "gb18030"
        ),
        FIXES.replace("2023-11-14", "14/11/2023"),
        FIXES.replace("2023-11-14", "11/14/23"),
        FIXES.replace("2023-11-14 22:", "2023-11-15T06:").replace("0,114", "0+08:00,114"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert essentials(dataset_from(saved)) == essentials(dataset_from(FIXES))


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_fixes_and_lists_in_text_give_the_trips_that_were_written(seed):
    rng = np.random.default_rng(seed)
    trips = [trip(f"t{n}", rng.uniform(0, 900, (rng.integers(2, 9), 2))) for n in range(20)]
    lists = [
        f"{t['trip_id']};d;{NOON};" + ";".join(json.dumps(t[name]) for name in ("lon", "lat", "t"))
        for t in trips
    ]
    fixes = [
        f"{t['trip_id']},d,{(NOON + seconds) * 1000:.0f},{lon},{lat}"
        for t in trips
        for lon, lat, seconds in zip(t["lon"], t["lat"], t["t"], strict=True)
    ]
    wanted = essentials(dataset_of(trips)).sort_by("trip_id")
    for lines in (["id;taxi;start;lon;lat;t", *lists], ["id,taxi,t,x,y", *rng.permutation(fixes)]):
        assert essentials(dataset_from("\n".join(lines))).sort_by("trip_id") == wanted


@pytest.mark.parametrize(
    "route", ["[[114.1,22.5],[114.11,22.51]]", "[(22.5, 114.1), (22.51, 114.11)]"]
)
def test_a_route_is_found_by_its_values_and_in_the_only_possible_order(route):
    assert dataset_from(f'id,gps\na,"{route}"').trips["lon"].to_pylist() == [[114.1, 114.11]]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (FIXES.replace("2023-11-14", "2/6/13"), "`dates`"),
        (FIXES.replace(":20,", ":20Z,"), "`timezone`"),
        (FIXES.replace("lon,lat", "lat,lon"), "swapped"),
        (FIXES.replace("lon,lat", "a,b"), "`route`"),
        ("taxi,time,x,y\na,8:00:00,114,22\na,8:00:05,114.2,22\na,8:00:10,114,22", "`day`"),
        (FIXES.replace("trip_id,driver", "a,b"), "`id`"),
        (FIXES.replace("2023-11-14 22", "at "), "not a date"),
        ('time,route\n08:30,"[[114,22],[114.1,22]]"', "`day`"),
        ('route\n"[[12.5,41.9],[12.51,41.9]]"', "`order` lon-lat or `order` lat-lon"),
        ('a,b\n"[[114,22],[114.1,22]]","[[115,22],[115.1,22]]"', "`route` a or `route` b"),
        ("order_id,trip_id,x,y\n1,1,114,22\n1,2,114.1,22", "`id` trip_id or `id` order_id"),
        ("id,lon,lat\n", "no rows"),
        ("", "empty"),
        (b"PAR1 and nothing more", "damaged"),
    ],
)
def test_an_unclear_or_unusable_file_gets_a_message_that_names_the_way_out(text, advice):
    with pytest.raises(RetraceError, match=advice):
        dataset_from(text)


def test_the_user_settles_what_is_unclear():
    parse_options = ParseOptions(day_first=True, timezone="Asia/Shanghai")
    start = dataset_from(FIXES.replace("2023-11-14", "2/6/13"), parse_options=parse_options).trips[
        "start"
    ]
    assert start[0].as_py().isoformat() == "2013-06-02T14:13:20+00:00"


def test_fixes_may_carry_the_trips_start_and_their_own_seconds():
    text = f"id,start_time,t,lon,lat\na,{NOON},30,10.001,50\na,{NOON},0,10,50"
    (read,) = dataset_from(text).trips.to_pylist()
    assert (read["start"].timestamp(), read["t"], read["lon"]) == (NOON, [0, 30], [10, 10.001])


def test_one_date_on_every_fix_is_a_start_and_no_clock():
    (read,) = dataset_from(
        "id,date,lon,lat\na,2023-11-14,10,50\na,2023-11-14,10.1,50"
    ).trips.to_pylist()
    assert (read["start"].day, read["clock"]) == (14, "none")


def test_with_no_ids_equal_rows_are_one_trip_only_if_they_have_a_start():
    route = '"[[114,22],[114.1,22]]"'
    assert len(dataset_from(f"time,route\n{NOON},{route}\n{NOON},{route}").usable) == 1
    assert dataset_from(f"route\n{route}\n{route}").usable["trip_id"].to_pylist() == ["2", "3"]


def test_bad_rows_are_counted_with_their_line_and_the_rest_is_used():
    dataset = dataset_from(FIXES + "a,b\n\n,Li,2023-11-14 22:14:00,114.1,22.6\n")
    assert dataset.rejected["line"].to_pylist() == [6, 8]
    assert len(dataset.usable) == 2


def test_an_id_used_again_another_day_is_another_trip():
    dataset = dataset_from(FIXES + FIXES.partition("\n")[2].replace("-14", "-15"))
    assert len(dataset.usable) == counts(dataset.findings)["Different trips with the same id"] == 4


def test_cleaning_accounts_for_every_trip_and_fix():
    untidy = trip("untidy", [*LINE[::-1], LINE[0]], seconds=[*range(540, -1, -60), 0])
    untidy["lon"][3] = untidy["lat"][3] = 0.0
    wild = trip("wild", [(90_000, 0), *LINE[1:5], (0, 9_000), *LINE[6:]])
    lopsided = trip("lopsided", LINE) | {"lat": [50.0]}
    others = [trip("one", LINE[:1]), trip("none", []), trip("twice", LINE), trip("twice", LINE)]
    dataset = dataset_of([untidy, wild, lopsided, *others])
    assert counts(dataset.findings) == {
        "Fixes with no valid position or time": 1,
        "Repeated fixes": 1,
        "Fixes too far from the rest": 2,
        "Trips with fixes out of order": 1,
        "Unreadable route": 1,
        "Only one usable GPS fix": 1,
        "No usable GPS fix": 1,
        "Same row exported twice": 1,
    }
    assert len(dataset.trips) == 7
    assert dataset.usable["trip_id"].to_pylist() == ["untidy", "wild", "twice"]
    assert dataset.trips["t"][1].as_py() == [60, 120, 180, 240, 360, 420, 480, 540]
    assert np.all(np.diff(dataset.trips["lon"][0].as_py()) > 0)


def test_a_dataset_is_stored_once_and_comes_back_whole(workspace):
    dataset = dataset_from(FIXES)
    assert dataset.save(workspace) == dataset_from(FIXES).save(workspace)
    assert (
        Dataset.load(workspace, dataset.save(workspace)).trips.to_pylist()
        == dataset.trips.to_pylist()
    )


def test_no_real_trip_is_lost_or_merged(real_data):
    assert (
        len(load_trips([(read_path(real_data / "trips/porto.parquet"), Reading())]).trips) == 6645
    )
