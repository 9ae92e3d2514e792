"""What a team lead reports for a period: the backlog, the money, the detectors and the team."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from retrace.cases.evidence import Chart, Evidence, Table, Text
from retrace.cases.fleet_queue import FleetQueue, ages_days
from retrace.cases.queue import DECIDED, OPEN, SUPPRESSED
from retrace.cases.rules import WATCH_LIST, WATCHED, detector_of
from retrace.cases.standing import SAMPLED, TRIP
from retrace.cases.verdicts import FRAUD, LEGITIMATE, UNSURE, Verdicts
from retrace.cases.work import CaseWork
from retrace.errors import SettingError
from retrace.settings.cases import PAYMENTS, TRIPS
from retrace.store.fleets import FleetFolder
from retrace.store.history import EPOCH

RANDOM_SAMPLE = "Random sample"
AGES = {"Under a day": 0, "1 to 3 days": 1, "3 to 7 days": 3, "1 to 4 weeks": 7, "Over 4 weeks": 28}
BREAK_S = 900
"""A longer wait between two of a reviewer's verdicts is a break."""
ODD_FACTOR, FEWEST_ALIKE = 1.7, 3
LONGEST_DAYS = 3_660
Z_95 = 1.96


@dataclass(frozen=True, repr=False)
class Overview:
    title: str
    figures: dict[str, float]
    """The headline numbers by name."""
    sections: dict[str, list[Evidence]]

    def to_html(self) -> str:
        """One page that opens anywhere, with no network."""
        from retrace.cases.report import page, parts_of

        shown = {name: [f"{figure:,.0f}"] for name, figure in self.figures.items()}
        pieces = [Table(pd.DataFrame(shown))]
        return page(self.title, parts_of({"": pieces, **self.sections}))


def overview(queue: FleetQueue, verdicts: Verdicts, first: date, last: date) -> Overview:
    """The days count in UTC, and both are included. The backlog is that of now."""
    if not 0 <= (last - first).days <= LONGEST_DAYS:
        raise SettingError("The period must end after it begins, and within ten years.")
    fleet, cases, days = queue.fleet, queue.cases(), pd.date_range(first, last, tz="UTC")

    def within(times: pd.Series) -> pd.Series:
        return (
            pd.to_datetime(times, utc=True, format="ISO8601")
            .dt.floor("D")
            .between(days[0], days[-1])
        )

    opened, backlog = cases[within(cases.opened)], cases[cases.status == OPEN]
    suppressed, opened = opened[opened.status == SUPPRESSED], opened[opened.status != SUPPRESSED]
    decided = cases[cases.status == DECIDED]
    decided = decided[within(decided.decided_at)]
    decided = decided.assign(
        decided_at=pd.to_datetime(decided.decided_at, utc=True, format="ISO8601")
    )
    appeals = CaseWork(verdicts).appeals()
    outcomes = appeals.outcome[within(appeals["at"]) & appeals.subject.isin(cases.index)].tolist()
    figures = {
        "Opened": len(opened),
        "Decided": len(decided),
        "Open now": len(backlog),
        "Money at risk now": backlog.amount.abs().sum(),
        "Fraud confirmed": decided.amount[decided.verdict == FRAUD].abs().sum(),
        "Appeals upheld": outcomes.count("upheld"),
    }
    counts = {
        name: times.dt.floor("D").value_counts().reindex(days, fill_value=0).to_numpy()
        for name, times in (("Opened", opened.opened), ("Decided", decided.decided_at))
    }
    appealed = ", ".join(f"{outcomes.count(it):,} {it}" for it in ("upheld", "rejected", "pending"))
    sections: dict[str, list[Evidence]] = {
        "Cases by day": [
            Chart("", "Cases", days.date, counts),
            Text(f"The allow-list suppressed {len(suppressed):,} more."),
        ],
        "Backlog": [Table(_backlog(backlog))],
        "Detectors and rules": [
            Table(_precision(opened, decided, fleet)),
            Text(
                f"Precision is the share of fraud among the verdicts either way. {queue.weighing}"
            ),
        ],
        "Reviewers": [Table(_pace(decided)), Text(f"Appeals: {appealed}.")],
        "Deliveries": _deliveries(fleet, first, last),
        "What the detectors miss": [Text(_missed(cases[within(cases.time)], fleet, first, last))],
    }
    return Overview(f"Fleet {fleet.name}, {first:%d %b %Y} to {last:%d %b %Y}", figures, sections)


def day_range(first: date, last: date) -> range:
    return range((first - EPOCH).days, (last - EPOCH).days + 1)


def wilson_interval(hits: int, count: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    middle = (hits + Z_95**2 / 2) / (count + Z_95**2)
    half = Z_95 * np.sqrt(hits * (count - hits) / count + Z_95**2 / 4) / (count + Z_95**2)
    return max(0.0, middle - half), min(1.0, middle + half)


def _backlog(backlog: pd.DataFrame) -> pd.DataFrame:
    ages = pd.cut(
        ages_days(backlog).clip(0), [*AGES.values(), np.inf], right=False, labels=list(AGES)
    )
    amounts = backlog.amount.abs().groupby(ages, observed=False)
    return pd.DataFrame({"Cases": amounts.size(), "Amount": amounts.sum().round()}).reset_index(
        names="Age"
    )


def _precision(opened: pd.DataFrame, decided: pd.DataFrame, fleet: FleetFolder) -> pd.DataFrame:
    names = {detector_of(it.rule): f"Rule: {it.name}" for it in fleet.rules.current().itertuples()}
    names |= {WATCHED: WATCH_LIST, SAMPLED: RANDOM_SAMPLE, "model": "Payment model"}

    def by_detector(cases: pd.DataFrame) -> pd.Series:
        sets = cases.signals.mask(cases.signals == "", cases.detector).value_counts()
        detectors = pd.Series([it.split() for it in sets.index], sets.to_numpy(), object).explode()
        return pd.Series(detectors.index, detectors.to_numpy(), int).groupby(level=0).sum()

    columns = {
        it.capitalize(): by_detector(decided[decided.verdict == it])
        for it in (FRAUD, LEGITIMATE, UNSURE)
    }
    table = pd.DataFrame({"Opened": by_detector(opened)} | columns).fillna(0).astype(int)
    shares = table.Fraud / (table.Fraud + table.Legitimate)
    table["Precision"] = [f"{share:.0%}" if share >= 0 else "" for share in shares]
    return table.rename(index=lambda it: names.get(it, it.capitalize())).reset_index(
        names="Raised by"
    )


def _pace(decided: pd.DataFrame) -> pd.DataFrame:
    decided = decided.sort_values("decided_at")
    waits_s = decided.groupby("reviewer").decided_at.diff().dt.total_seconds()
    # Verdicts of one moment were given in bulk, and say nothing of the time for a case.
    decided = decided.assign(
        wait_s=waits_s.where(waits_s.between(1, BREAK_S)), day=decided.decided_at.dt.floor("D")
    )
    pace = decided.groupby("reviewer").agg(Verdicts=("day", "size"), Days=("day", "nunique"))
    pace["Verdicts a day"] = (pace.Verdicts / pace.Days).round(1)
    pace["Median seconds a case"] = decided.groupby("reviewer").wait_s.median().round()
    return pace.reset_index(names="Reviewer")


def _deliveries(fleet: FleetFolder, first: date, last: date) -> list[Evidence]:
    """A day is odd if its count is far from that of the same weekday, or else of all days."""
    rows = []
    for holds in (TRIPS, PAYMENTS):
        counts = fleet.daily_counts(holds)
        wanted = day_range(first, min(last, pd.Timestamp.now("UTC").date() - timedelta(1)))
        for day in range(max(wanted.start, min(counts.index, default=wanted.stop)), wanted.stop):
            near = counts[(abs(counts.index - day) <= 28) & (counts.index != day)]
            alike = near[near.index % 7 == day % 7]
            count, usual = (
                int(counts.get(day, 0)),
                (alike if len(alike) >= FEWEST_ALIKE else near).median(),
            )
            # Chance alone moves a small count by several times its root.
            is_far = (
                abs(count - usual) > 4 * np.sqrt(usual)
                and not 1 / ODD_FACTOR < count / usual < ODD_FACTOR
            )
            if not count or is_far:
                what = (
                    f"{count:,} {holds}, where {usual:,.0f} are usual" if count else f"No {holds}"
                )
                rows.append({"Day": f"{EPOCH + timedelta(day):%a %d %b %Y}", "What is odd": what})
    return (
        [Table(pd.DataFrame(rows))] if rows else [Text("No day is missing, or has an odd count.")]
    )


def _missed(cases: pd.DataFrame, fleet: FleetFolder, first: date, last: date) -> str:
    """`cases` are those on the trips of the period."""
    sampled = cases.verdict[cases.get(f"score_{SAMPLED}", pd.Series(np.nan, cases.index)).notna()]
    frauds, count = int((sampled == FRAUD).sum()), int(sampled.isin([FRAUD, LEGITIMATE]).sum())
    if not count:
        return (
            f"Of this period's unflagged trips, {len(sampled):,} are sampled, and none is decided."
        )
    days = fleet.daily_counts(TRIPS)
    flagged = ((cases.subject == TRIP) & (cases.signals != "")).sum() - len(sampled)
    unflagged = days[days.index.isin(day_range(first, last))].sum() - flagged
    low, high = wilson_interval(frauds, count)
    return (
        f"{frauds:,} of {count:,} sampled trips were fraud. So {low:.1%} to {high:.1%} of the "
        f"{unflagged:,} unflagged trips are (95% interval): "
        f"{low * unflagged:,.0f} to {high * unflagged:,.0f} trips."
    )
