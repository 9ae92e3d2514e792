"""A fleet's rules and lists."""

from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from retrace.api.workspace import Workspace
from retrace.cases.overview import day_range
from retrace.cases.queue import SUPPRESSED
from retrace.cases.rules import Backtest, Source, backtest
from retrace.settings.cases import SHADOW, TRIPS, ListEntry, Rule
from retrace.store.fleets import SIMULATED, FleetFolder

MONTH_DAYS = 30


@dataclass(frozen=True)
class Rules:
    """Rules run on the days of each later delivery. Every change is a new version."""

    workspace: Workspace
    fleet: FleetFolder

    def backtest(self, rule: Rule, first: date | None = None, last: date | None = None) -> Backtest:
        """Tries a rule on stored days, by default the fleet's latest thirty. It changes nothing."""
        with self.workspace.job():
            cases = self.workspace.fleet(self.fleet.name).queue().cases()
            days = latest_days(self.fleet, rule.about, first, last)
            return backtest(rule, source_of(self.fleet, rule.about), days, cases)

    def save(self, rule: Rule, mode: str = SHADOW, *, by: str) -> int:
        """`live` opens cases, `shadow` only counts hits, and `off` rests. Returns the version."""
        with self.workspace.store.changing():
            return self.fleet.rules.save(rule, mode, by)

    def versions(self) -> pa.Table:
        """Every version of every rule in words, with its mode, its author, and its hits so far."""
        versions = self.fleet.rules.versions()
        return pa.Table.from_pandas(
            versions.assign(rule=versions.rule.map(str)), preserve_index=False
        )


@dataclass(frozen=True)
class Lists:
    """The allow-list holds back cases and flags. The watch-list opens a case on new activity."""

    workspace: Workspace
    fleet: FleetFolder

    def add(self, entry: ListEntry, *, by: str) -> int:
        """Returns its number. It replaces any entry on the same id."""
        with self.workspace.store.changing():
            return self.fleet.lists.add(entry, by)

    def remove(self, entry: int, *, by: str) -> None:
        """The cases that it suppressed are open again."""
        with self.workspace.store.changing():
            self.fleet.lists.remove(entry, by)

    def entries(self) -> pa.Table:
        """Each with the number of cases that it has `suppressed`."""
        entries, cases = (
            self.fleet.lists.entries(),
            self.workspace.fleet(self.fleet.name).queue().cases(),
        )
        counts = cases.allowed_by[cases.status == SUPPRESSED].value_counts()
        entries["suppressed"] = counts.reindex(entries.entry, fill_value=0).to_numpy()
        return pa.Table.from_pandas(entries, preserve_index=False)


def source_of(fleet: FleetFolder, about: str) -> Source:
    if about == TRIPS:
        from retrace.trips.rule_source import StoredTrips

        return StoredTrips(fleet, fleet.name == SIMULATED)
    from retrace.payments.rule_source import StoredPayments

    return StoredPayments(fleet, fleet.name == SIMULATED)


def latest_days(fleet: FleetFolder, about: str, first: date | None, last: date | None) -> range:
    """These days. Unless they are given, the last is the fleet's, and the first a month before."""
    stored = fleet.daily_counts(about).index
    stop = day_range(last, last).stop if last else int(max(stored, default=0)) + 1
    return range(day_range(first, first).start if first else stop - MONTH_DAYS, stop)
