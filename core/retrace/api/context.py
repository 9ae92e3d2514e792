"""What every job of the API has: where it runs and stores, and how it reads and remembers."""

import logging
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pyarrow as pa

from retrace.engine.jobs import Progress
from retrace.engine.session import Engine
from retrace.io.findings import Finding, findings_by_cause
from retrace.io.headers import listing
from retrace.io.inputs import Data
from retrace.io.mappings import Mappings, report_recall
from retrace.io.outputs import Destination, Output, checked_output, write
from retrace.io.raw import RawTable
from retrace.settings.base import Settings
from retrace.settings.reading import ReadOptions
from retrace.store.fleets import FleetFolder
from retrace.store.folders import WorkspaceFolder
from retrace.trips.roles import ROLES as TRIP_ROLES

Columns = TypeVar("Columns", bound=Settings)
PARSING = ("decimal", "dates", "timezone")
logger = logging.getLogger("retrace")


@dataclass(frozen=True)
class Context:
    engine: Engine
    store: WorkspaceFolder
    progress: Progress

    @property
    def where(self) -> tuple[Engine, WorkspaceFolder, Progress]:
        """The arguments that every job ends with."""
        return self.engine, self.store, self.progress

    def begin(self, out: Destination | None, *inputs: Data) -> Output | None:
        """Refuses an output that cannot be written, and starts a named Spark during the reading."""
        output = checked_output(out, list(inputs), self.engine)
        self.engine.start_if_named()
        return output

    def deliver(self, results: pa.Table, out: Output | None) -> pa.Table:
        if out:
            write(results, out, self.engine)
        return results

    @contextmanager
    def remembering(
        self,
        tool: str,
        raw: RawTable,
        columns: Columns,
        options: ReadOptions,
        names: Iterable[str] | None = None,
    ) -> Iterator[tuple[Columns, ReadOptions]]:
        """The choices, with those left out taken from the last table that had these headers.

        They are kept for the next such table if the block raises nothing. `names` are the fields
        of `columns` that describe the table, and by default all.
        """
        mappings, names = (
            Mappings(self.store.folder, tool),
            [*(columns.declared() if names is None else names), *PARSING],
        )
        chosen = vars(columns) | vars(options)
        given = {name: chosen[name] for name in names if chosen[name] not in (None, (), [])}
        is_dry = self.store.runs.is_dry
        if options.forget and not is_dry:
            mappings.remember(raw, {})
        kept = {} if options.forget else mappings.recall(raw)
        kept = {name.replace("-", "_"): choice for name, choice in kept.items()}
        if recalled := {name: kept[name] for name in names if name in kept and name not in given}:
            logger.info(
                "Remembered for these columns: %s (`forget` drops this)", named_choices(recalled)
            )
            report_recall(mappings.recalled(raw, recalled))
        parsing = {name: recalled.pop(name) for name in PARSING if name in recalled}
        yield replace(columns, **recalled), replace(options, **parsing)
        if is_dry:
            return
        # The page on trips files its roles under the names of their options.
        dashed = {role.replace("-", "_"): role for role in TRIP_ROLES if tool == "trips"}
        mappings.remember(
            raw, {dashed.get(name, name): choice for name, choice in (kept | given).items()}
        )


def named_choices(choices: Mapping[str, Any]) -> str:
    return ", ".join(
        f"`{name.replace('-', '_')}` {shlex.quote(str(value))}"
        for name, choice in choices.items()
        for value in (choice if isinstance(choice, list | tuple) else [choice])
    )


def log_findings(findings: Iterable[Finding]) -> None:
    """Each with its count and the first few places. The record's `finding` has all its rows."""
    for finding in findings:
        rows = finding.rows.select(["file", "line"])[:3].to_pylist()
        places = [":".join(str(part) for part in row.values() if part is not None) for row in rows]
        where = ", ".join(places + ["..."] * (len(finding.rows) > 3))
        logger.warning(
            "%s: %s (%s) at %s",
            *(finding.what, f"{finding.count:,}", finding.action.lower(), where),
            extra={"finding": finding},
        )


def log_rejected(rejected: pa.Table) -> None:
    log_findings(findings_by_cause(rejected, "cause", "Left out"))


def deliver_live(fleet: FleetFolder) -> None:
    """Makes a delivery of what was scored live. The caller holds the fleet's turn."""
    if fleet.journal.histories():
        from retrace.live.delivery import deliver_journal

        deliver_journal(fleet)


def warn_if_new(store: WorkspaceFolder, name: str) -> None:
    if not store.fleets[name].exists and (others := listing(each.name for each in store.fleets)):
        logger.warning("The fleet %s is new, and has no history. The others are %s.", name, others)


def prepare_fleet(job: Context, name: str) -> None:
    """Before a job on a fleet: takes in live scores, points out a typo, and applies retention."""
    if (fleet := job.store.fleets[name]).journal.histories():
        with fleet.in_turn(job.progress):
            deliver_live(fleet)
    warn_if_new(job.store, name)
    if fleet.retention_days and not job.store.runs.is_dry:
        from retrace.api.erasure import expire

        expire(job, fleet)
