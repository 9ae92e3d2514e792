"""Fetches the files at a URL whole, so that they are read exactly as an upload would be."""

from pathlib import Path

from retrace.engine.frames import to_arrow
from retrace.engine.session import Engine
from retrace.io import limits
from retrace.io.listing import Listing, path_of
from retrace.io.locations import escaped
from retrace.io.sources import NOT_DATA, Source


def fetch_files(listing: Listing, engine: Engine, most_bytes: int) -> list[Source] | None:
    """The files' contents, or None for large or ORC files, which Spark reads."""
    sizes = listing.sizes
    fits = 0 < len(sizes) <= limits.MAX_FILES and sum(sizes.values()) <= most_bytes
    if not fits or any(file.endswith(".orc") for file in sizes):
        return None
    if listing.on_this_disk:
        contents = {file: Path(path_of(file)).read_bytes() for file in sizes}
    else:
        with listing.location.failing_to("read"):
            files = engine.spark.read.format("binaryFile").load(list(map(escaped, sizes)))
            table = to_arrow(files.select("path", "content"))
        contents = dict(zip(*table.to_pydict().values(), strict=True))
    data = set(data_files(listing))
    return [Source(listing.name_of(f), contents[f] if f in data else None) for f in sizes]


def data_files(listing: Listing) -> list[str]:
    """Without what people put beside their data, such as a README."""
    names = {file: listing.name_of(file) for file in listing.sizes}
    return [file for file, name in names.items() if not ("/" in name and NOT_DATA.search(name))]
