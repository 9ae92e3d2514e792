"""The files behind what a user names or uploads: folders are walked and archives unpacked.

They are unpacked in memory, so a name inside an archive never becomes a path.
"""

import fnmatch
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from retrace.errors import InputError
from retrace.io import limits

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
MAX_NESTING = 3
# What systems and programs leave in a folder, and what people put beside their data.
LITTER = re.compile(
    r"(^|/)(\.[^./]|~\$|__MACOSX/|_SUCCESS$|_\w*metadata$|_(started|committed)_\w+$"
    r"|Thumbs\.db$|desktop\.ini$)"
)
NOT_DATA = re.compile(
    r"(^|/)(readme|licen[cs]e)[^/]*$|\.(md|pdf|docx?|pptx?|html?|png|jpe?g|py|ipynb)$"
    r"|(^|/)_(temporary|spark_metadata)/"  # Rows that Spark has not committed, and its own notes.
    r"|\.(sb[nx]|qix|qmd|qml|qpj|shp\.xml)$",  # What GIS tools put beside a Shapefile.
    re.I,
)
# The files of such a table include rows that were since deleted or replaced.
TABLE_LOGS = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
}
SHAPES, SIDECARS = ".shp", (".shx", ".dbf", ".prj", ".cpg")


class Source(NamedTuple):
    name: str
    content: bytes | None
    """None for a file that was passed over, as holding no data."""


def sources_at(paths: Iterable[Path]) -> Iterator[Source]:
    """Sizes are checked before the first file is read."""
    try:
        named = {path.resolve(): path for path in paths}.values()
        short = len({path.name for path in named}) == len(named)
        files = [
            file for path in named for file in _files_at(path, path.name if short else str(path))
        ]
        sizes = {name: path.stat().st_size for name, path in files if path}
        for name, size in sizes.items():
            limits.check_size(name, size, limits.MAX_FILE_MB)
        limits.check_size("The input", sum(sizes.values()), limits.MAX_TOTAL_MB)
        for name, file in files:
            yield Source(name, file.read_bytes() if file else None)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _files_at(path: Path, name: str) -> list[tuple[str, Path | None]]:
    if path.suffix.lower() == SHAPES:
        endings = SIDECARS if path.suffix.islower() else map(str.upper, SIDECARS)
        beside = {name[: -len(SHAPES)] + ending: path.with_suffix(ending) for ending in endings}
        return [(name, path), *(each for each in beside.items() if each[1].is_file())]
    if not path.is_dir():
        return [(name, path)]
    inside = {file.relative_to(path).as_posix(): file for file in path.rglob("*") if file.is_file()}
    return [
        (str(Path(name, file)), None if NOT_DATA.search(file) else inside[file])
        for file in _listed(str(path), inside)
    ]


def _listed(container: str, names: Collection[str]) -> list[str]:
    for kind, log in TABLE_LOGS.items():
        if fnmatch.filter((f"/{name}/" for name in names), f"*/{log}/*"):
            raise InputError(
                f"{container} holds {kind} table, whose files include deleted rows. "
                "Read it through Spark as table:NAME, or export it as plain Parquet."
            )
    files = sorted(name for name in names if not LITTER.search(name))
    if all(NOT_DATA.search(name) for name in files):
        raise InputError(f"{container} holds no data files.")
    if len(files) > limits.MAX_FILES:
        raise InputError(f"{container} is over the limit of {limits.MAX_FILES:,} files.")
    return files


def unpacked(sources: Iterable[Source]) -> Iterator[Source]:
    total = 0
    for packed in sources:
        for source in _unpack(packed, MAX_NESTING):
            total += len(source.content or b"")
            limits.check_size("The unpacked input", total, limits.MAX_TOTAL_MB)
            yield source


def with_sidecars(sources: Iterable[Source]) -> Iterator[tuple[Source, dict[str, bytes]]]:
    """Each file, and for a Shapefile its other files by their endings. Shapefiles come last."""
    held: dict[str, dict[str, Source]] = {}
    for source in sources:
        stem, ending = source.name[: -len(SHAPES)], source.name[-len(SHAPES) :].lower()
        if ending in (SHAPES, *SIDECARS):
            held.setdefault(stem, {})[ending] = source
        else:
            yield source, {}
    for files in held.values():
        if shapes := files.pop(SHAPES, None):
            yield shapes, {ending: each.content or b"" for ending, each in files.items()}
        else:
            yield from ((Source(each.name, None), {}) for each in files.values())


def _unpack(source: Source, depth: int) -> Iterator[Source]:
    name, content = source
    if content is None or not content.startswith((GZIP, ZIP)):
        yield source
        return
    if not depth:
        raise InputError(f"{name} lies too deep in archives within archives. Unpack it first.")
    try:
        if content.startswith(GZIP):
            yield from _unpack(Source(name, _gunzip(name, content)), depth - 1)
            return
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
        size = sum(member.file_size for member in members.values())
        if WORKBOOK_PARTS & members.keys():
            limits.check_size(f"{name}, unpacked,", size, limits.MAX_DOCUMENT_MB)
            yield source
            return
        limits.check_size(f"{name}, unpacked,", size, limits.MAX_FILE_MB)
        for file in _listed(name, members):
            if members[file].flag_bits & 1:
                raise InputError(f"{name} needs a password. Unpack it first.")
            # Asking for no more than the stated size stops a member that understates it.
            wanted = not NOT_DATA.search(file)
            inner = archive.open(file).read(members[file].file_size) if wanted else None
            yield from _unpack(Source(f"{name}/{file}", inner), depth - 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is damaged or cannot be unpacked: {error}.") from error


def _gunzip(name: str, content: bytes) -> bytes:
    size, stream = 0, gzip.GzipFile(fileobj=io.BytesIO(content))
    pieces = []
    while piece := stream.read(2**24):
        size += len(piece)
        limits.check_size(f"{name}, unpacked,", size, limits.MAX_FILE_MB)
        pieces.append(piece)
    return b"".join(pieces)
