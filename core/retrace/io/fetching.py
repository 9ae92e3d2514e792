"""Fetches the files at a URL whole, so that they are read exactly as an upload would be."""

import glob
import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from retrace.engine.frames import to_arrow
from retrace.engine.session import Engine
from retrace.io import limits
from retrace.io.locations import Location
from retrace.io.sources import NOT_DATA, Source

# Spark passes over these, and gives a column for each folder that is named like a partition.
HIDDEN, ONLY_FOR_SPARK = re.compile(r"(^|/)[_.]"), re.compile(r"=.*/|\.orc$")


def fetch_files(location: Location, engine: Engine, most_bytes: int) -> list[Source] | None:
    """The files' contents, or None for a table, and for large, partitioned or ORC files."""
    if location.table:
        return None
    path = PurePosixPath("/", location.text.partition("://")[2].partition("/")[2])
    parent = next(each for each in path.parents if not glob.has_magic(str(each)))
    on_this_disk = location.text.startswith("file:///") and not engine.is_named
    if on_this_disk:
        matches = sorted(Path(parent).glob(str(path.relative_to(parent))))
        found = [file for match in matches for file in (match, *match.rglob("*")) if file.is_file()]
        sizes = {str(file): file.stat().st_size for file in found}
    else:
        with location.failing_to("read"):
            reader = engine.spark.read.format("binaryFile").option("recursiveFileLookup", True)
            files = reader.load(location.text)
            sizes = dict(files.select("path", "length").head(limits.MAX_FILES + 1))

    def name_of(file: str) -> str:
        own = PurePosixPath(file if on_this_disk else unquote(urlsplit(file).path))
        return str(own.relative_to(parent)) if own.is_relative_to(parent) else own.name

    names = {file: name for file in sizes if not HIDDEN.search(name := name_of(file))}
    is_plain = not any(
        ONLY_FOR_SPARK.search(name.partition("/")[2] or name) for name in names.values()
    )
    if not (is_plain and 0 < len(names) <= limits.MAX_FILES and sum(sizes.values()) <= most_bytes):
        return None
    if on_this_disk:
        contents = {file: Path(file).read_bytes() for file in names}
    else:
        with location.failing_to("read"):
            table = to_arrow(files.select("path", "content"))
        contents = dict(zip(*table.to_pydict().values(), strict=True))
    return sorted(
        Source(name, None if "/" in name and NOT_DATA.search(name) else contents[file])
        for file, name in names.items()
    )
