"""The files at a URL."""

import glob
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from retrace.engine.session import Engine
from retrace.errors import InputError
from retrace.io.locations import Location, escaped, exists
from retrace.io.sources import TABLE_LOGS

HIDDEN = re.compile(r"(^|/)(\.|_(?![^/]*=))")
"""What Spark passes over, such as the parts that a job has not committed."""
PARTITION = re.compile(r"[^/]=[^/]*/")


@dataclass(frozen=True)
class Listing:
    location: Location
    sizes: dict[str, int]
    """Bytes by each file's URL, which is not percent-encoded."""
    on_this_disk: bool

    @classmethod
    def at(cls, location: Location, engine: Engine) -> "Listing":
        """Starts no Spark for files that this process can list. Refuses the files of a table."""
        sizes = {} if engine.is_named else _sizes_on_this_disk(location)
        on_this_disk = bool(sizes)
        with location.failing_to("read"):
            if not on_this_disk:
                reader = engine.spark.read.format("binaryFile").option("recursiveFileLookup", True)
                sizes = dict(reader.load(location.text).select("path", "length").collect())
            visible = [file for file in sizes if not HIDDEN.search(_below(file, location))]
            listing = cls(location, {file: sizes[file] for file in sorted(visible)}, on_this_disk)
            listing._refuse_tables(engine)
        return listing

    def name_of(self, file: str) -> str:
        """As in an upload of the same file or folder."""
        return "/".join(path_of(file).parts[len(_parent(self.location).parts) :])

    @cached_property
    def is_partitioned(self) -> bool:
        """Whether folders such as `day=02`, below the one that was named, stand for columns."""
        return any(PARTITION.search(_below(file, self.location)) for file in self.sizes)

    @property
    def base_url(self) -> str:
        """The URL up to its first pattern."""
        return self._url_of(_base(self.location))

    def _url_of(self, path: PurePosixPath | str) -> str:
        return _split(self.location.text)[0] + str(path)

    def _refuse_tables(self, engine: Engine) -> None:
        """A table's folder keeps deleted and superseded rows, which only its log tells apart."""
        # Files lie in the table's folder, or in partitions, perhaps below a folder such as `data`.
        folders = {path_of(file).parent for file in self.sizes}
        roots = {root for folder in folders for root in _unpartitioned(folder) if root.name}

        def holds(logs: Iterable[str]) -> bool:
            if self.on_this_disk:
                return any(any(Path(root).glob(log)) for root in roots for log in logs)
            either = ",".join(escaped(str(root))[1:].replace(",", r"\,") for root in roots)
            pattern = self._url_of(f"/{{{either}}}/{{{','.join(logs)}}}")
            return bool(roots) and exists(engine.spark, pattern)

        if holds(TABLE_LOGS.values()):
            kind = next(kind for kind, log in TABLE_LOGS.items() if holds([log]))
            raise table_refusal(str(self.location), kind)


def table_refusal(name: str, kind: str) -> InputError:
    by_path = " or table:delta.`FOLDER`" * ("Delta" in kind)
    return InputError(
        f"{name} holds files of {kind} table, which may include deleted and superseded rows. "
        f"Name it as table:NAME{by_path} on a Spark that reads such tables, or export its rows "
        "as plain Parquet."
    )


def path_of(url: str) -> PurePosixPath:
    return PurePosixPath("/", _split(url)[1])


def _split(url: str) -> tuple[str, str]:
    """The scheme with the host, and the path. Hadoop writes `file:/data` for `file:///data`."""
    store = re.match(r"[^:]*:(//[^/]*)?", url)
    assert store
    return store[0], url[store.end() :]


def _is_pattern(path: PurePosixPath) -> bool:
    return glob.has_magic(str(path)) or "{" in str(path)


def _base(location: Location) -> PurePosixPath:
    path = path_of(location.text)
    return next(each for each in (path, *path.parents) if not _is_pattern(each))


def _parent(location: Location) -> PurePosixPath:
    """The folder that holds whatever the URL names."""
    return base.parent if (base := _base(location)) == path_of(location.text) else base


def _below(file: str, location: Location) -> str:
    """The part of a file's path that the URL does not spell out."""
    return "/".join(path_of(file).parts[len(_base(location).parts) :])


def _unpartitioned(folder: PurePosixPath) -> tuple[PurePosixPath, PurePosixPath]:
    top = next(each for each in (folder, *folder.parents) if "=" not in each.name)
    return top, top.parent


def _sizes_on_this_disk(location: Location) -> dict[str, int]:
    path, parent = location.local_path, Path(_parent(location))
    # A streaming job lists its committed files there, and Spark reads that list.
    if not path or path == parent or (path / "_spark_metadata").exists():
        return {}
    matches = parent.glob(str(path.relative_to(parent)))
    found = [file for match in matches for file in (match, *match.rglob("*")) if file.is_file()]
    return {f"file://{file}": file.stat().st_size for file in found}
