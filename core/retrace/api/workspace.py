"""The workspace: where a program starts. The numerical libraries load when a tool is first used."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retrace.engine import defaults
from retrace.engine.jobs import Progress
from retrace.engine.session import Engine
from retrace.errors import EngineError, RetraceError, SettingError, explain
from retrace.settings.cases import QueueFilter

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import SparkSession

    from retrace.api.context import Context
    from retrace.api.desk import Desk
    from retrace.api.fleets import Fleet
    from retrace.api.live import Live
    from retrace.api.payments import PaymentTool
    from retrace.api.recommend import RecommendTool
    from retrace.api.text import TextTool
    from retrace.api.trips import TripTool
    from retrace.api.vectors import VectorTool
    from retrace.cases.fleet_queue import FleetQueue
    from retrace.io.outputs import Destination
    from retrace.store.folders import WorkspaceFolder
    from retrace.trips.scan.case import Case


class Workspace:
    """A folder of fleets, runs and verdicts, which the web app and the commands share, and a Spark.

    `path` defaults to `RETRACE_WORKSPACE`, or else the user's data folder. `spark` is an address
    such as `sc://host:15002`, or the caller's own session, and defaults to `RETRACE_SPARK`. With
    neither, small jobs run in this process and large ones start embedded Spark. `spark_conf` adds
    settings to a Spark that Retrace opens. `progress` is told the share done, and the next step.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        spark: str | SparkSession | None = None,
        *,
        spark_conf: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.path = Path(path).expanduser() if path else defaults.workspace_folder()
        settings = defaults.spark_settings() | dict(spark_conf or {})
        self.engine = Engine(spark or defaults.spark_url(), settings)
        self.queues: dict[str, FleetQueue] = {}
        self.live: dict[str, Live] = {}
        self._progress = progress or (lambda _done, step: logging.getLogger("retrace").debug(step))

    def __repr__(self) -> str:
        return f"Workspace({str(self.path)!r})"

    def fleet(self, name: str = "main") -> Fleet:
        """One fleet. Its trips and payments are the history of those that follow."""
        from retrace.api.fleets import Fleet

        return Fleet(self, name)

    @property
    def desk(self) -> Desk:
        """Taking, assigning, commenting on and appealing cases, and letters to the accused."""
        from retrace.api.desk import Desk

        return Desk(self)

    @property
    def trips(self) -> TripTool:
        """Similar trips, neighbours and hashes."""
        from retrace.api.trips import TripTool

        return TripTool(self)

    @property
    def vectors(self) -> VectorTool:
        """Close pairs, neighbours and hashes of numeric or 0/1 vectors."""
        from retrace.api.vectors import VectorTool

        return VectorTool(self)

    @property
    def payments(self) -> PaymentTool:
        """Training on labelled payments, and scoring new ones."""
        from retrace.api.payments import PaymentTool

        return PaymentTool(self)

    @property
    def text(self) -> TextTool:
        """Concepts, clones and word vectors of app descriptions."""
        from retrace.api.text import TextTool

        return TextTool(self)

    @property
    def recommender(self) -> RecommendTool:
        """Each user's most probable items."""
        from retrace.api.recommend import RecommendTool

        return RecommendTool(self)

    def fleets(self, *, out: Destination | None = None) -> pa.Table:
        """A row for each fleet, the one that changed last first."""
        from retrace.api.fleets import list_fleets

        return self.written(list_fleets(self.store), out)

    def runs(self, *kinds: str, out: Destination | None = None) -> pa.Table:
        """The stored runs, the newest first: `run_id`, `kind`, `name`, `created` and `differs`."""
        from retrace.api.runs import list_runs

        return self.written(list_runs(self.store, kinds), out)

    def rename_run(self, run_id: str, name: str) -> None:
        """Gives a run a name of its own. With an empty one, it is named after its data again."""
        from retrace.store.runs import rename

        with self.job():
            rename(self.store, run_id, name)

    def delete_runs(self, *run_ids: str, by: str = "") -> list[str]:
        """Deletes runs, and datasets that only they need. No history, case or verdict changes."""
        from retrace.api.runs import delete_runs

        with self.job():
            return delete_runs(self.store, run_ids, by)

    def run(self, run_id: str) -> Any:
        """A stored run, as the object that its job returned."""
        from retrace.api.runs import open_run

        return open_run(self.store, run_id)

    def cases(
        self,
        status: str = "open",
        only: QueueFilter = QueueFilter(),
        *,
        fleet: str | None = None,
        out: Destination | None = None,
    ) -> pa.Table:
        """The `open`, `decided`, `closed` or `suppressed` cases, or `all`, in the queue's order."""
        from retrace.api.cases import list_cases

        return self.written(list_cases(self, status, fleet, only), out)

    def case(self, case_id: str) -> Case:
        """A case on a trip or on people, with its evidence. A notebook shows its map and charts."""
        from retrace.api.cases import find_cases
        from retrace.trips.scan.case import Case

        ((fleet, _),) = find_cases(self.store, [case_id])
        return Case.of_fleet(fleet, fleet.cases.get(case_id))

    def decide(
        self,
        cases: str | Sequence[str],
        verdict: str,
        *,
        reviewer: str,
        note: str = "",
        overrule: bool = False,
    ) -> None:
        """Records `fraud`, `legitimate` or `unsure` on one `case_id`, or on all of several.

        A case that has a verdict raises `ConflictError`, unless `overrule` is set.
        """
        from retrace.api.cases import decide

        decide(
            self.store,
            [cases] if isinstance(cases, str) else cases,
            verdict,
            reviewer,
            note,
            overrule,
        )

    def verdicts(self) -> pa.Table:
        """Every standing verdict on real trips and payments, as labels."""
        from retrace.api.cases import real_labels

        return real_labels(self.store.verdicts)

    def erase(
        self,
        *,
        driver: str | None = None,
        rider: str | None = None,
        card: str | None = None,
        by: str = "",
    ) -> dict[str, int]:
        """Erases one person from every file, and counts their `trips` and `payments`."""
        from retrace.api.erasure import erase
        from retrace.store.erasure import ROLES, Person

        given = zip(ROLES, (driver, rider, card), strict=True)
        people = [Person(role, str(name).strip()) for role, name in given if name is not None]
        if len(people) != 1:
            raise SettingError("Name one person to erase: a `driver`, a `rider` or a `card`.")
        with self.job() as job:
            return erase(job, people[0], by)

    def audit(self) -> pa.Table:
        """Who deleted, withdrew, erased or restored what. The latest entry is first."""
        return self.store.audit.entries()

    def backup(self, file: str | os.PathLike[str]) -> int:
        """Writes a consistent copy of the workspace as a tar file, and counts the files in it."""
        from retrace.store.backup import back_up

        with self.typed_errors():
            return back_up(self.store, Path(file))

    def restore(self, file: str | os.PathLike[str], *, by: str = "") -> None:
        """Fills this workspace from a backup. It must hold no data."""
        from retrace.store.backup import restore

        with self.typed_errors():
            restore(Path(file), self.path)
            vars(self).pop("store", None)
            self.queues.clear()
            self.live.clear()
            self.store.audit.record("restored", Path(file).name, by)

    def written(self, table: pa.Table, out: Destination | None) -> pa.Table:
        """The table, after it has been written to `out` if there is one."""
        if out is None:
            return table
        from retrace.io.outputs import checked_output

        with self.job() as job:
            return job.deliver(table, checked_output(out, [], job.engine))

    def reporting_to(self, progress: Progress) -> Workspace:
        """The same workspace and Spark, for a job that reports its progress elsewhere."""
        other = copy.copy(self)
        other._progress = progress
        return other

    @cached_property
    def store(self) -> WorkspaceFolder:
        """The folder's own records. One of an older format is upgraded first."""
        from retrace.store.folders import FORMAT_VERSION, WorkspaceFolder, format_of

        with self.typed_errors():
            store = WorkspaceFolder(self.path)
            if format_of(self.path) < FORMAT_VERSION:
                from retrace.api.upgrade import upgrade

                upgrade(store)
        return store

    @contextmanager
    def job(self, *inputs: Any, is_dry: bool = False) -> Iterator[Context]:
        """Wraps each job, so that every failure that a user can put right is a `RetraceError`."""
        from retrace.api.context import Context
        from retrace.io.inputs import as_list, is_spark_frame

        frames = [each for data in inputs for each in as_list(data) if is_spark_frame(each)]
        engine = Engine(frames[0].sparkSession) if frames else self.engine
        with self.typed_errors(engine), engine.for_a_job():
            yield Context(engine, self.store.dry() if is_dry else self.store, self._progress)

    @contextmanager
    def typed_errors(self, engine: Engine | None = None) -> Iterator[None]:
        try:
            yield
        except RetraceError:
            raise
        except Exception as error:
            if not (message := explain(error)):
                raise
            kind = RetraceError if isinstance(error, OSError | MemoryError) else EngineError
            raise kind((engine or self.engine).address.redact(message)) from error
