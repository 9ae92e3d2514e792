"""A fleet: its scans and deliveries, its queue, rules and lists, and what it knows of anybody."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from retrace.api.context import deliver_live, log_findings, logger, prepare_fleet
from retrace.api.rules import MONTH_DAYS, Lists, Rules, latest_days
from retrace.api.trips import read_trips
from retrace.api.workspace import Workspace
from retrace.cases.fleet_queue import FleetQueue
from retrace.cases.overview import Overview, overview
from retrace.errors import DamagedError, RetraceError, SettingError
from retrace.io.inputs import Data, as_list
from retrace.io.outputs import Destination
from retrace.settings.cases import TRIPS
from retrace.settings.reading import ReadOptions
from retrace.settings.trips import RetentionSettings, ScanSettings, TripColumns
from retrace.store.fleets import SIMULATED, FleetFolder
from retrace.store.folders import WorkspaceFolder
from retrace.store.storage import size_of
from retrace.trips.scan.run import ScanRun

if TYPE_CHECKING:
    from retrace.api.live import Live
    from retrace.api.profiles import Found, Profile

MOST_SAMPLED = 1_000
DELIVERIES = pa.schema(
    {"delivery": "int64", "holds": "string", "name": "string"}
    | dict.fromkeys(["added", "corrected", "repeated"], "int64")
    | dict.fromkeys(["first", "last", "created"], pa.timestamp("ms", "UTC"))
)
FLEETS = pa.schema(
    {"fleet": "string"}
    | dict.fromkeys(["deliveries", "retention_days", "bytes"], "int64")
    | {"damage": "string"}
)


@dataclass(frozen=True)
class Fleet:
    """The trips and payments of one company or city, with the cases on them."""

    workspace: Workspace
    name: str

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise SettingError("Give the `fleet` a name.")

    def scan(
        self,
        trips: Data,
        settings: ScanSettings = ScanSettings(),
        *,
        history: Data = None,
        columns: TripColumns = TripColumns(),
        reading: ReadOptions = ReadOptions(),
        out: Destination | None = None,
    ) -> ScanRun:
        """Gives every trip a fraud probability. `history` adds earlier trips for this scan only."""
        from retrace.trips.scan.job import scan_trips  # The other jobs need none of its libraries.

        with self.workspace.job(trips, history, is_dry=settings.dry_run) as job:
            output = job.begin(out, trips, history)
            delivered = read_trips(job, trips, columns, reading)
            earlier = read_trips(job, history, columns, reading) if as_list(history) else None
            log_findings([*delivered.findings, *(earlier.findings if earlier else [])])
            prepare_fleet(job, self.name)
            run = scan_trips(delivered, settings, *job.where, earlier, output, self.name)
            if damage := run.damage():
                logger.warning("%s", damage)
            return run

    def score_one(self, trip: Mapping[str, Any], *, dry_run: bool = False) -> dict[str, Any]:
        """The scan's columns for one trip, which joins the history at once, and any `case_id`."""
        self.live.deliver_if_due()
        return self.live.score_trips([trip], dry_run)[0]

    @property
    def live(self) -> "Live":
        """Scores in small batches, and the states and verdicts that other systems ask for."""
        from retrace.api.live import Live

        return self.workspace.live.setdefault(self.name, Live(self.workspace, self.name))

    def deliveries(self, *, out: Destination | None = None) -> pa.Table:
        """What the fleet was given, the newest first, and how many rows of each were new to it."""
        found = self._folder().deliveries()
        times = {
            name: pd.to_datetime(found[f"{name}_ms"].astype(float), unit="ms", utc=True)
            for name in ("first", "last")
        }
        found = found.assign(
            delivery=found.number,
            holds=[history.partition("-")[0] for history in found.history],
            created=pd.to_datetime(found.created, utc=True),
            **times,
        )
        table = pa.Table.from_pandas(found, DELIVERIES, preserve_index=False)
        return self.workspace.written(table.replace_schema_metadata(), out)

    def withdraw(self, delivery: int, *, by: str = "") -> None:
        """Takes a delivery out of the history, and closes the cases that rest on it alone.

        Trips that it corrected get their earlier versions back. `by` goes in the audit trail.
        """
        from retrace.payments.filing import withdraw_payments
        from retrace.trips.scan.withdrawal import withdraw_trips

        with self.workspace.job() as job, (fleet := self._folder()).in_turn(job.progress):
            deliver_live(fleet)
            names = fleet.deliveries().set_index("number").history
            if delivery not in names.index:
                raise RetraceError(f"The fleet {self.name} has no delivery {delivery}.")
            with (history := fleet.history(names[delivery])).revising() as revision:
                revision.withdrawn = delivery
                revision.dropped = [part for part in history.parts() if part.delivery == delivery]
                for part, rows in history.without(delivery):
                    revision.add(part, rows)
                if history.name == TRIPS:
                    withdraw_trips(fleet, revision, job.engine, job.progress)
                else:
                    withdraw_payments(fleet, revision, job.engine)
            with fleet.journal.paused():  # What it held may now be sent again.
                fleet.forget_live()
            job.store.audit.record("withdrew", f"delivery {delivery} of the fleet {self.name}", by)

    def keep_for(self, days: int, *, by: str = "") -> None:
        """From now on, deletes trips and payments once they are this many days old. 0 keeps all."""
        from retrace.api.erasure import expire

        RetentionSettings(days)
        with self.workspace.job() as job:
            (fleet := self._folder()).set_retention(days)
            period = f"{days:,} days" if days else "for ever"
            job.store.audit.record("set retention", f"the fleet {self.name} keeps {period}", by)
            expire(job, fleet)

    @property
    def rules(self) -> Rules:
        """Conditions that analysts write, to backtest and then to open cases."""
        return Rules(self.workspace, self._folder())

    @property
    def lists(self) -> Lists:
        """The allow-list and the watch-list."""
        return Lists(self.workspace, self._folder())

    def queue(self) -> FleetQueue:
        """Its cases with their verdicts. It keeps itself up to date."""
        queue = FleetQueue(self._folder(), self.workspace.store.verdicts)
        return self.workspace.queues.setdefault(self.name, queue)

    def search(self, text: str) -> list["Found"]:
        """Each case, trip, driver, rider, device, payment or card that has exactly this id."""
        from retrace.api.profiles import search

        return search(self._folder(), text)

    def profile(self, found: "Found") -> "Profile":
        """What is known of one result of `search`, other than a case."""
        from retrace.api.profiles import profile

        if found.rows is None:
            raise SettingError("A case has no profile. Open it with `Workspace.case`.")
        return profile(found, self._folder(), self.queue().cases())

    def overview(self, first: date | None = None, last: date | None = None) -> Overview:
        """The lead's report for these days (UTC), by default the last thirty."""
        last = last or datetime.now(UTC).date()
        first = first or last - timedelta(MONTH_DAYS - 1)
        return overview(self.queue(), self.workspace.store.verdicts, first, last)

    def sample(
        self,
        count: int,
        first: date | None = None,
        last: date | None = None,
        seed: int | None = None,
    ) -> list[str]:
        """Sends unflagged trips to review, drawn at random, and returns their cases' ids."""
        from retrace.trips.rule_source import StoredTrips, sample_for_review

        if not 0 < count <= MOST_SAMPLED:
            raise SettingError(f"A sample has from 1 to {MOST_SAMPLED:,} trips.")
        with self.workspace.job() as job, (fleet := self._folder()).in_turn(job.progress):
            deliver_live(fleet)
            days = latest_days(fleet, TRIPS, first, last)
            return sample_for_review(StoredTrips(fleet, self.name == SIMULATED), days, count, seed)

    def _folder(self) -> FleetFolder:
        return self.workspace.store.fleets.existing(self.name)


def list_fleets(store: WorkspaceFolder) -> pa.Table:
    rows = []
    for fleet in store.fleets:
        rows.append(row := {"fleet": fleet.name, "bytes": size_of(fleet.folder)})
        try:
            row |= {"deliveries": len(fleet.deliveries()), "retention_days": fleet.retention_days}
        except DamagedError as error:
            row["damage"] = str(error)
    return pa.Table.from_pylist(rows, FLEETS)
