"""The operator's settings: who may use the web app, and what the browser may read."""

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, get_origin

from core.errors import RetraceError

CONFIG_VARIABLE = "RETRACE_CONFIG"
LOCATION = re.compile(r"(?P<store>[a-z][a-z0-9+.-]*://[^/]*)?(?P<path>/.*)?", re.IGNORECASE)
# Hadoop expands or unescapes these, which could lead out of a folder after it was checked.
EXPANDED = re.compile(r"[{}\[\]\\?\x00-\x1f]|%2e|%2f|\*.*/", re.IGNORECASE)
TABLE = re.compile(r"\w+(\.\w+){0,2}", re.ASCII)


@dataclass(frozen=True)
class Access:
    """The settings file, key for key. With none, the app is one person's and reads no path."""

    url: str = ""
    users: list[str] = field(default_factory=list)
    operators: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    oidc: dict[str, Any] = field(default_factory=dict, repr=False)
    proxy: dict[str, Any] = field(default_factory=dict)

    @property
    def shared(self) -> bool:
        return bool(self.oidc or self.proxy)

    def is_operator(self, name: str) -> bool:
        return not self.shared or _is_among(name, self.operators)

    def admits(self, name: str) -> bool:
        return _is_among(name, self.users + self.operators)

    def readable_path(self, typed: str) -> str:
        """What to give Spark for a typed path or URL. Its last part may hold `*`."""
        store, path = _locate(typed.strip())
        roots = [root for at, root in map(_locate, self.folders) if at == store]
        if not any(path.is_relative_to(root) for root in roots):
            raise _unlisted(typed, "folders", self.folders)
        if not store:
            real_roots = [os.path.realpath(root) for root in roots]
            for file in _reached(Path(path)):
                if not any(map(Path(os.path.realpath(file)).is_relative_to, real_roots)):
                    raise RetraceError(f"{file} is a link that leads out of the listed folders.")
        # With no scheme, a cluster would look on its default file system, not the one checked.
        return f"{store or 'file://'}{path}"

    def readable_table(self, typed: str) -> str:
        name = typed.strip()
        if not TABLE.fullmatch(name):
            raise RetraceError(f"{name} is not a table's name. Write it as database.table.")
        if not _is_among(name, self.tables):
            raise _unlisted(name, "tables", self.tables)
        return name


def access() -> Access:
    """This process's settings. A change to the file takes a restart."""
    file = os.environ.get(CONFIG_VARIABLE)
    return read_access(Path(file)) if file else Access()


@cache
def read_access(file: Path) -> Access:
    try:
        given = tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise RetraceError(f"{file} is not TOML in UTF-8: {error}.") from None
    kinds: dict[str, Any] = {key.name: get_origin(key.type) or key.type for key in fields(Access)}
    for key, value in given.items():
        if key not in kinds:
            raise RetraceError(f"{file}: {key} is not a setting. There are {', '.join(kinds)}.")
        items = value if isinstance(value, list) else []
        if type(value) is not kinds[key] or not all(isinstance(item, str) for item in items):
            shape = {str: "text in quotes", list: 'a list such as ["a", "b"]', dict: "a [section]"}
            raise RetraceError(f"{file}: {key} must be {shape[kinds[key]]}.")
    for folder in given.get("folders", []):
        _locate(folder)
    return Access(**given)


def _is_among(name: str, patterns: list[str]) -> bool:
    return bool(name) and any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def _locate(text: str) -> tuple[str, PurePosixPath]:
    """The store, such as `s3a://bucket` or nothing for a disk, and the path within it."""
    parts = LOCATION.fullmatch(re.sub("^file:(//)?(?=/)", "", text))
    if not text or not parts or text.startswith("//"):
        raise RetraceError(f"{text} is not a full path, such as /data/trips or s3a://bucket/trips.")
    path = PurePosixPath(parts["path"] or "/")
    if ".." in path.parts or EXPANDED.search(text):
        raise RetraceError(f"{text} must be written out: no .., and no pattern but a last *.")
    return parts["store"] or "", path


def _reached(path: Path) -> Iterator[Path]:
    """Everything that reading a path would open, as far as this machine can see it."""
    yield path.parent if "*" in path.name else path
    for match in path.parent.glob(path.name) if "*" in path.name else [path]:
        yield match
        for folder, folders, files in os.walk(match, followlinks=True):
            yield from (Path(folder, name) for name in folders + files)


def _unlisted(typed: str, what: str, listed: list[str]) -> RetraceError:
    known = f"These are listed: {', '.join(listed)}." if listed else "None is listed yet."
    return RetraceError(
        f"{typed.strip()} is outside the {what} that the browser may read. {known} "
        f"The operator lists them under `{what}` in the file given to --config."
    )
