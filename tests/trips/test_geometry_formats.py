"""Positions as GIS tools, databases and devices write them."""

import base64
import json
import sqlite3

import numpy as np
import polyline
import pyarrow as pa
import pyogrio
import pytest
import shapely

from retrace.errors import RetraceError
from retrace.io.sources import sources_at
from retrace.io.tables import read_groups
from retrace.settings.reading import ReadOptions
from tests.builders import counts
from tests.io.writers import as_csv, as_parquet, zipped
from tests.trips.written import (
    assert_read_back,
    fix_rows,
    load,
    moment,
    pairs,
    random_trips,
    routes,
)

EARTH_M = 6_378_137


def mercator(x, y):
    """EPSG:3857, by the textbook's formula."""
    return EARTH_M * np.radians(x), EARTH_M * np.arcsinh(np.tan(np.radians(y)))


def measured(fixes, move=lambda x, y: (x, y)):
    points = ",".join("{} {} {}".format(*move(x, y), t) for x, y, t in fixes)
    return shapely.from_wkt(f"LINESTRING M ({points})")


def ewkb(shape, srid):
    return shapely.to_wkb(shapely.set_srid(shape, srid), hex=True, include_srid=True)


def points(write):
    return fix_rows("trip time place", lambda name, x, y, t: [name, t, write(x, y)])


def point_records(write):
    return lambda trips: [
        {"trip": name, "time": t, "place": write(x, y)} for name, f in trips for x, y, t in f
    ]


def geoparquet(trips):
    shapes = [measured(fixes, mercator).wkb for _, fixes in trips]
    about = {"columns": {"g": {"crs": {"id": {"authority": "EPSG", "code": 3857}}}}}
    table = pa.table({"id": [name for name, _ in trips], "g": shapes})
    return as_parquet(table.replace_schema_metadata({"geo": json.dumps(about)}))


def projected_geojson(trips):
    def feature(name, fixes):
        line = {"type": "LineString", "coordinates": [[*mercator(x, y), 0, t] for x, y, t in fixes]}
        return {"type": "Feature", "id": name, "geometry": line}

    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}
    return json.dumps({"crs": crs, "features": [feature(*trip) for trip in trips]})


def kml(trips):
    def track(name, fixes):
        times = "".join(f"<when>{moment(t)}</when>" for *_, t in fixes)
        places = "".join(f"<gx:coord>{x} {y} 9</gx:coord>" for x, y, _ in fixes)
        return f"<Placemark><name>{name}</name><gx:Track>{times}{places}</gx:Track></Placemark>"

    spaces = 'xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2"'
    return f"<kml {spaces}><Document>{''.join(track(*trip) for trip in trips)}</Document></kml>"


def sexagesimal(degrees, sides):
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    return f"{minutes // 60:.0f}°{minutes % 60:.0f}'{seconds:.4f}\"{sides[degrees < 0]}"


FORMS = {
    "hex EWKB": routes(lambda fixes: ewkb(measured(fixes), 4326)),
    "hex EWKB in metres": routes(lambda fixes: ewkb(measured(fixes, mercator), 3857)),
    "bytea": routes(
        lambda f: "\\x" + shapely.to_wkb(measured(f), byte_order=0, flavor="iso").hex()
    ),
    "base64": routes(lambda fixes: base64.b64encode(measured(fixes).wkb).decode()),
    "EWKT in metres": routes(lambda fixes: f"SRID=3857;{measured(fixes, mercator).wkt}"),
    "measures since the start": lambda trips: as_csv(
        [["id", "start", "shape"]]
        + [[n, f[0][2], measured([(x, y, t - f[0][2]) for x, y, t in f]).wkt] for n, f in trips]
    ),
    "GeoJSON cells with times": routes(
        lambda f: json.dumps({"type": "LineString", "coordinates": [[x, y, 0, t] for x, y, t in f]})
    ),
    "GeoParquet in metres": geoparquet,
    "GeoJSON in metres": projected_geojson,
    "KML": kml,
    "WKT points": points(lambda x, y: f"POINT ({x} {y})"),
    "EWKB points": points(lambda x, y: ewkb(shapely.Point(mercator(x, y)), 3857)),
    "GeoJSON points": points(lambda x, y: shapely.to_geojson(shapely.Point(x, y))),
    "pairs, latitude first": points(lambda x, y: f"{y:.5f}, {x:.5f}"),
    "objects": points(lambda x, y: json.dumps({"lat": y, "lng": x})),
    "structs": lambda trips: as_parquet(point_records(lambda x, y: {"x": x, "y": y})(trips)),
    "MongoDB": lambda trips: json.dumps(
        point_records(lambda x, y: {"type": "Point", "coordinates": [x, y]})(trips)
    ),
    "E7": fix_rows(
        "trip time longitudeE7 latitudeE7",
        lambda n, x, y, t: [n, t, round(x * 1e7), round(y * 1e7)],
    ),
    "semicircles": fix_rows(
        "trip time position_long position_lat",
        lambda n, x, y, t: [n, t, round(x * 2**31 / 180), round(y * 2**31 / 180)],
    ),
    "minutes and seconds": fix_rows(
        "trip time lon lat", lambda n, x, y, t: [n, t, sexagesimal(x, "EW"), sexagesimal(y, "NS")]
    ),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", FORMS)
def test_random_trips_come_back_from_every_form(form, seed):
    trips = random_trips(seed)
    assert_read_back(load({"file": FORMS[form](trips)}), trips, degrees=1e-7)


def write_layer(path, trips, **options):
    lines = [shapely.LineString([mercator(*fix) for fix in pairs(f)]).wkb for _, f in trips]
    table = pa.table({"trip_id": [name for name, _ in trips], "shape": lines})
    options |= {"geometry_name": "shape", "geometry_type": "LineString", "crs": "EPSG:3857"}
    pyogrio.write_arrow(table, path, **options)


@pytest.mark.parametrize("name", ["trips.gpkg", "trips.shp", "trips.fgb"])
def test_a_gis_file_is_read_in_its_own_coordinate_system(tmp_path, name):
    write_layer(tmp_path / name, trips := random_trips(1), SPATIAL_INDEX=name == "trips.gpkg")
    files = {source.name: source.content for source in sources_at([tmp_path / name])}
    assert_read_back(load({"upload.zip": zipped(files)}), trips, timed=False, degrees=1e-7)


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE VIEW other AS SELECT * FROM trips",
        "INSERT INTO sqlite_master VALUES ('table', 'other', 'other', 0, "
        '\'CREATE VIRTUAL TABLE other USING VirtualText("other.csv", "UTF-8")\')',
    ],
)
def test_a_geopackage_that_refers_to_other_data_is_refused(tmp_path, statement):
    write_layer(path := tmp_path / "trips.gpkg", random_trips(0))
    database = sqlite3.connect(path)
    database.executescript(f"PRAGMA writable_schema = ON; {statement}")
    database.close()
    with pytest.raises(RetraceError, match="other, which is a view or a link"):
        read_groups(sources_at([path]), ReadOptions())


def test_no_file_can_name_another_to_be_read(tmp_path):
    write_layer(other := tmp_path / "other.gpkg", random_trips(0))
    source = f"<OGRVRTLayer name='trips'><SrcDataSource>{other}</SrcDataSource></OGRVRTLayer>"
    for start in ("<?xml version='1.0'?>", "fgb\x03"):
        with pytest.raises(RetraceError, match=r"not GPX|is empty"):
            load({"trips.vrt": f"{start}<OGRVRTDataSource>{source}</OGRVRTDataSource>"})
    text = projected_geojson(random_trips(0)).replace("urn:ogc:def:crs:EPSG::", f"+init={other}:")
    with pytest.raises(RetraceError, match="needs other files"):
        load({"trips.geojson": text})


def test_metres_with_no_system_are_refused_until_it_is_named():
    trips = random_trips(1)
    files = {"a": fix_rows("trip time x y", lambda n, x, y, t: [n, t, *mercator(x, y)])(trips)}
    with pytest.raises(RetraceError, match="`crs`"):
        load(files)
    assert_read_back(load(files, crs="EPSG:3857"), trips, degrees=1e-7)


def test_whole_numbers_get_a_question_unless_one_unit_alone_fits():
    def written(trips, scale):
        write = fix_rows(
            "trip time lon lat", lambda n, x, y, t: [n, t, round(x * scale), round(y * scale)]
        )
        return {"file": write(trips)}

    porto, shenzhen = random_trips(1), random_trips(0)
    assert_read_back(load(written(porto, 1e7)), porto)
    with pytest.raises(RetraceError, match="`position_unit` e6 or `position_unit` e7"):
        load(written(shenzhen, 1e6))
    assert_read_back(load(written(shenzhen, 1e6), position_unit="e6"), shenzhen)


def test_polylines_that_lie_on_land_with_five_decimals_and_with_six_get_a_question():
    lagos = [("a", [(3.38 + n / 2000, 6.52 + n / 1250, 0) for n in range(20)])]
    files = {"file": routes(lambda fixes: polyline.encode(pairs(fixes), 6, geojson=True))(lagos)}
    with pytest.raises(RetraceError, match=r"6\.52°N 3\.38°E with six decimals"):
        load(files)
    assert_read_back(load(files, position_unit="e6"), lagos, timed=False)


def test_the_two_ends_of_a_trip_may_be_points():
    rows = [
        ["id", "Pickup Centroid Location", "dropoff"],
        ["a", "POINT (10 50)", "POINT (10.1 50)"],
    ]
    assert load({"file": as_csv(rows)}).trips["lon"].to_pylist() == [[10, 10.1]]


def test_shapes_that_are_no_routes_are_set_aside_however_deep_they_nest():
    nested = "GEOMETRYCOLLECTION(" * 99_999 + "POINT(1 2)" + ")" * 99_999
    shapes = ["LINESTRING(10 50, 10.1 50)", "POLYGON((0 0, 1 0, 1 1, 0 0))", nested]
    dataset = load({"file": as_csv([["id", "shape"], *enumerate(shapes)])})
    assert counts(dataset.findings) == {"Unreadable route": 2}


@pytest.mark.parametrize(
    "name", ["postgis_dump.csv", "point_geometry.csv", "integer_degrees.csv", "two_tables"]
)
def test_reported_forms_of_one_fleet_give_the_same_trips(real_data, name):
    one, other = (
        load(dict(sources_at([real_data / "cases" / each]))).trips for each in (name, "clean.csv")
    )
    assert one.select(["trip_id", "driver_id", "key"]) == other.select(
        ["trip_id", "driver_id", "key"]
    )
