"""GeoPackage, Shapefile and FlatGeobuf, through GDAL. A layer is a table with a WKB column."""

import os
import re
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from retrace.errors import InputError
from retrace.io import limits
from retrace.io.raw import RawTable


class Kind(NamedTuple):
    label: str
    driver: str
    suffix: str


GEOPACKAGE = Kind("GeoPackage", "GPKG", ".gpkg")
SHAPEFILE = Kind("Shapefile", "ESRI Shapefile", ".shp")
# By their first bytes. Most other drivers can be told by a file to open other files or URLs.
KINDS = {
    b"SQLite format 3\0": GEOPACKAGE,
    b"\0\0\x27\x0a": SHAPEFILE,
    b"fgb\x03": Kind("FlatGeobuf", "FlatGeobuf", ".fgb"),
}
PLAIN_SQL = re.compile(
    r'(?i)CREATE (TABLE|(UNIQUE )?INDEX|TRIGGER|VIRTUAL TABLE ("[^"]+"|\w+) USING rtree\()'
)
# What QGIS keeps of a layer's look.
STYLES = "layer_styles"


def kind_of(content: bytes) -> Kind | None:
    return next((kind for magic, kind in KINDS.items() if content.startswith(magic)), None)


def read_gis(name: str, content: bytes, sidecars: Mapping[str, bytes]) -> list[RawTable]:
    """Every layer. `sidecars` are a Shapefile's other files, by their endings."""
    kind = kind_of(content)
    assert kind
    if kind is SHAPEFILE and not {".shx", ".dbf"} <= sidecars.keys():
        raise InputError(f"{name} needs its .shx and .dbf files, and any .prj. Give them together.")
    with tempfile.TemporaryDirectory(prefix="retrace-") as folder:
        path = Path(folder, f"layer{kind.suffix}")
        for suffix, part in {**sidecars, kind.suffix: content}.items():
            path.with_suffix(suffix).write_bytes(part)
        if kind is GEOPACKAGE:
            _check_plain_tables(name, path)
        layers = {title: table for title, table in _layers(name, path, kind) if title != STYLES}
    return [
        RawTable.of(f"{name}/{title}" if len(layers) > 1 else name, table, kind.label)
        for title, table in layers.items()
    ] or [RawTable.of(name, pa.table({}))]


def _check_plain_tables(name: str, path: Path) -> None:
    """A virtual table can read another file, and a view can run for ever."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
            schema = database.execute("SELECT name, sql FROM sqlite_master").fetchall()
    except sqlite3.Error as error:
        raise InputError(f"{name} is damaged: {error}.") from error
    if linked := next((title for title, sql in schema if sql and not PLAIN_SQL.match(sql)), None):
        raise InputError(
            f"{name} holds {linked}, which is a view or a link to other data. "
            "Export the layers that you need to a new GeoPackage."
        )


def _layers(name: str, path: Path, kind: Kind) -> Iterator[tuple[str, pa.Table]]:
    import pyogrio

    others = ",".join(driver for driver in pyogrio.list_drivers() if driver != kind.driver)
    program = [sys.executable, "-P", str(Path(__file__).with_name("gdal_process.py")), str(path)]
    environment, size = os.environ | {"GDAL_SKIP": others}, 0
    with (
        path.with_suffix(".log").open("w+", errors="replace") as log,
        subprocess.Popen(program, stdout=subprocess.PIPE, stderr=log, env=environment) as gdal,
    ):
        assert isinstance(gdal.stdout, BufferedReader)
        while gdal.stdout.peek():
            stream, batches = pa.ipc.open_stream(gdal.stdout), []
            for batch in stream:
                size += batch.nbytes
                limits.check_size(f"{name}, unpacked,", size, limits.MAX_TOTAL_MB)
                batches.append(batch)
            title = stream.schema.metadata[b"layer"].decode()
            yield title, pa.Table.from_batches(batches, stream.schema)
        if gdal.wait():
            log.seek(0)
            cause = log.read().strip().rpartition("Error: ")[2].replace(str(path), name)[:200]
            raise InputError(f"{name} is damaged, or is no {kind.label}: {cause}")
