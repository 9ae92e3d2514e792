"""Gives settings to `spark-submit` in files, since every user can read a process's command line."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from retrace.engine.releases import spark_home

# Spark copies these settings to the JVM's command line, even from a properties file.
JAVA_OPTIONS = ("spark.driver.defaultJavaOptions", "spark.driver.extraJavaOptions")


@contextmanager
def submit_arguments(settings: Mapping[str, str]) -> Iterator[list[str]]:
    """Arguments for `spark-submit` that apply the settings without showing any of them.

    They name files in a folder that only this user can open, and that is deleted with the block.
    """
    with TemporaryDirectory(prefix="retrace-settings-") as folder:
        properties = dict(settings)
        for name in properties.keys() & JAVA_OPTIONS:
            properties[name] = _move_to_argument_file(name, properties[name], Path(folder, name))
        file = Path(folder, "spark.properties")
        lines = (f"{_escape(name)}={_escape(value)}\n" for name, value in properties.items())
        # Spark reads this file in place of its defaults. Of two lines for a name, the last counts.
        file.write_bytes(_spark_defaults() + b"\n\n" + "".join(lines).encode())
        yield ["--properties-file", str(file)]


def _spark_defaults() -> bytes:
    file = Path(os.environ.get("SPARK_CONF_DIR") or spark_home() / "conf", "spark-defaults.conf")
    return file.read_bytes() if file.is_file() else b""


def _move_to_argument_file(name: str, options: str, file: Path) -> str:
    """Writes Java options to the file, and returns the options that make Java read that file."""
    try:
        words = shlex.split(options)
    except ValueError as error:
        raise ValueError(f"Cannot read {name}: {error}.") from None
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})
    file.write_text("".join(f'"{word.translate(escapes)}"\n' for word in words))
    # Spark refuses a heap size here and names the right setting, but only if it sees the option.
    return shlex.join([f"@{file}", *(word for word in words if word.startswith("-Xmx"))])


def _escape(text: str) -> str:
    """The text as ASCII in which no character has a meaning in a Java properties file."""

    def code_units(match: re.Match[str]) -> str:
        return "".join(rf"\u{unit}" for unit in match[0].encode("utf-16-be").hex(" ", 2).split())

    return re.sub(r"[^A-Za-z0-9.]", code_units, text)
