"""What a command tells its user, on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from retrace.api.engine import reworded
from retrace.cli.options import Summary, option_name
from retrace.settings import all_declared

# The commands' own parameters that messages name.
OTHER_OPTIONS = [
    "card",
    "customers",
    "fleet",
    "history",
    "status",
    "join",
    "out",
    "spark_conf",
    "workspace",
]


def in_options(message: str) -> str:
    """The message with each setting named by its option."""
    words = {name: option_name(name, declared) for name, declared in all_declared().items()}
    return reworded(message, words | {name: option_name(name) for name in OTHER_OPTIONS})


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def wrote(count: int, what: str, out: object) -> Summary:
    from retrace.api.files import as_output

    shown = str(as_output(str(out)))  # Without any key that the URL holds.
    say(f"Wrote {count:,} {what} to {shown}")
    return {"rows": count, "out": shown}


def progress_to_stderr() -> Callable[[float, str], None]:
    last = ""

    def report(_done: float, message: str) -> None:
        nonlocal last
        if message != last:
            say(last := message)

    return report


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(in_options(self.format(record)))


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """The API logs what it has read, guessed and left out."""
    logger, handler = logging.getLogger("retrace"), _Handler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
