"""GPX, KML and GeoLife's PLT, as tables with a row per track and lists `lon` and `lat`.

GDAL is not used for these: it drops the times of a KML track, and is slower on GPX.
"""

import io
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

from retrace.errors import InputError
from retrace.io import limits
from retrace.io.formats.delimited import read_delimited
from retrace.io.formats.records import table_of
from retrace.io.raw import RawTable, rejections
from retrace.settings.reading import ReadOptions

PLT_TITLE_LINES, PLT_COLUMNS, PLT_NO_ALTITUDE = 6, 7, "-777"
TEXTS = pa.list_(pa.string())
PLACES = "Places that are no part of a track"


def is_xml(content: bytes) -> bool:
    return bool(re.match(rb"\s*<(\?xml|gpx|kml|!--)", content))


def read_xml(name: str, text: bytes, encoding: str) -> RawTable:
    if not (root := re.search(rb"<(?:\w+:)?(gpx|kml)\b", text[:65536])):
        raise InputError(f"{name} is XML, but not GPX or KML. Save it as GPX, GeoJSON or CSV.")
    limits.check_size(name, len(text), limits.MAX_DOCUMENT_MB)
    kind = root[1].decode().upper()
    try:
        table, places = (_read_gpx if kind == "GPX" else _read_kml)(name, text)
    except ElementTree.ParseError as error:
        raise InputError(f"{name} is not valid {kind}: {error}.") from error
    left_out = rejections(name, [None] * len(places), PLACES, places)
    return RawTable.of(name, table, f"{encoding} {kind}", rejected=[left_out])


def _elements(text: bytes, *tags: str) -> Iterator[tuple[Element, str, str]]:
    """Each with its namespace and tag, and freed once the next is asked for."""
    parser = ElementTree.XMLParser(encoding="utf-8")
    for _, element in ElementTree.iterparse(io.BytesIO(text.lstrip()), ["end"], parser):
        space, brace, tag = element.tag.rpartition("}")
        if tag in tags:
            yield element, space + brace, tag
            element.clear()


def _read_gpx(name: str, text: bytes) -> tuple[pa.Table, list[str]]:
    """A track's segments are one trip, and so is a planned route. Waypoints belong to none."""
    tracks: list[dict[str, Any]] = []
    places = []
    for element, space, tag in _elements(text, "trk", "rte", "wpt"):
        title = (element.findtext(f"{space}name") or "").strip()
        if tag == "wpt":
            places.append(title)
            continue
        points = list(element.iter(f"{space}{tag}pt"))
        lists = {axis: [point.get(axis) for point in points] for axis in ("lon", "lat")}
        for column, child in {"times": f"{space}time", "altitude": f"{space}ele"}.items():
            lists[column] = [point.findtext(child) for point in points]
        tracks.append({"track": title} | lists)
    schema = {"track": pa.string()} | dict.fromkeys(["lon", "lat", "times", "altitude"], TEXTS)
    if not any(any(track["altitude"]) for track in tracks):
        del schema["altitude"]  # The program that wrote the file keeps none.
    return pa.Table.from_pylist(_named(name, tracks), pa.schema(schema)), places


def _read_kml(name: str, text: bytes) -> tuple[pa.Table, list[str]]:
    """Lines and tracks are trips. With none, points are fixes. No link is followed."""
    tracks: list[dict[str, Any]] = []
    points: list[dict[str, Any]] = []
    for mark, space, _ in _elements(text, "Placemark"):
        record: dict[str, Any] = {"name": (mark.findtext(f"{space}name") or "").strip()}
        for field in [*mark.iter(f"{space}Data"), *mark.iter(f"{space}SimpleData")]:
            record[field.get("name", "")] = field.findtext(f"{space}value", field.text)
        times = [when.text for when in mark.iter(f"{space}when")]
        fixes = [(fix.text or "").split() for fix in mark.iterfind(".//{*}coord")]
        for line in mark.iterfind(f".//{space}LineString/{space}coordinates"):
            fixes += [fix.split(",") for fix in re.sub(r",\s+", ",", line.text or "").split()]
        if not fixes:
            lon, lat, *_ = f"{mark.findtext(f'{space}Point/{space}coordinates', '')},".split(",")
            points.append(record | {"time": next(iter(times), None), "lon": lon, "lat": lat})
            continue
        east, north = ([fix[axis] if fix[1:] else None for fix in fixes] for axis in (0, 1))
        span = {edge: mark.findtext(f"{space}TimeSpan/{space}{edge}") for edge in ("begin", "end")}
        record |= {"times": times} if times[1:] else {"start": next(iter(times), span["begin"])}
        record |= {"end": span["end"]} if span["end"] else {}
        tracks.append({"track": record.pop("name")} | record | {"lon": east, "lat": north})
    if not tracks:
        return table_of(name, points), []
    return table_of(name, _named(name, tracks)), [point["name"] for point in points]


def _named(name: str, tracks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    for number, track in enumerate(tracks, 1):
        track["track"] = track["track"] or _stem(name) + f" {number}" * (len(tracks) > 1)
    return tracks


def is_plt(text: bytes) -> bool:
    return text[:18].lower() in (b"geolife trajectory", b"oziexplorer track ")


def read_plt(name: str, text: bytes) -> RawTable:
    """One trip. GeoLife keeps a person's files in `NUMBER/Trajectory`, and its times in GMT."""
    body = b"\n" * PLT_TITLE_LINES + b"\n".join(text.splitlines()[PLT_TITLE_LINES:])
    fixes = read_delimited(name, body, "", ReadOptions(separator=",", header=False))
    if fixes.table.num_columns != PLT_COLUMNS:
        return RawTable.of(name, pa.table({}))
    lat, lon, _, feet, _, day, time = (column.combine_chunks() for column in fixes.table.columns)
    lists = {
        "lon": lon,
        "lat": lat,
        "times": pc.binary_join_element_wise(day, "T", time, "Z", ""),
        "altitude": pc.if_else(pc.starts_with(feet, PLT_NO_ALTITUDE), None, feet),
    }
    folders = PurePosixPath(name).parts[-3:-1]
    person = folders[0] if folders[1:] == ("Trajectory",) else None
    table = {"track": [_stem(name)], "driver": pa.array([person], pa.string())} | {
        column: pa.ListArray.from_arrays([0, len(cells)], cells) for column, cells in lists.items()
    }
    return RawTable.of(name, pa.table(table), "GeoLife PLT", rejected=[fixes.rejected])


def _stem(name: str) -> str:
    return PurePosixPath(name.removesuffix(".gz")).stem
