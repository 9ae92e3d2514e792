"""`--bad-rows`, which every command that reads a table has."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from retrace import Workspace


class _Collector(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.findings: list[Any] = []

    def emit(self, record: logging.LogRecord) -> None:
        if finding := getattr(record, "finding", None):
            self.findings.append(finding)


@contextmanager
def listing_bad_rows(out: Path, workspace: Workspace, arguments: Iterable[Any]) -> Iterator[None]:
    """Writes the rows of each finding that is logged meanwhile, even if the job then fails.

    `out` may be none of the files that the command's other `arguments` name.
    """
    from retrace.api.files import account_of, checked_output, write
    from retrace.cli.output import wrote

    items = chain(*(each if isinstance(each, list | tuple) else [each] for each in arguments))
    names = [item for item in items if item and isinstance(item, str | os.PathLike)]
    checked_output(out, [names], workspace.engine)
    logger, collector, is_done = logging.getLogger("retrace"), _Collector(), False
    logger.addHandler(collector)
    try:
        yield
        is_done = True
    finally:
        logger.removeHandler(collector)
        if is_done or collector.findings:
            count = write(account_of(collector.findings), out, workspace.engine)
            wrote(count, "rows that cleaning met", out)
