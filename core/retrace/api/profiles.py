"""Finds anybody or anything by an id, flagged or not, and says what the fleet knows of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.queue import OPEN
from retrace.cases.standing import PAYMENT, TRIP
from retrace.payments.deliveries import STORED, payments_of, timestamps
from retrace.settings.cases import PAYMENTS, ROLES, TRIPS
from retrace.store.fleets import FleetFolder
from retrace.store.history import KEY, latest_versions
from retrace.store.reading import conformed
from retrace.trips.scan.versions import trip_schema, trips_of

CASE = "case"
TRIP_ROLES = {"trip_id": TRIP} | {
    name: ROLES[name] for name in ("driver_id", "rider_id", "device_id")
}
MOST_DAYS = 45
"""A profile shows the trips or payments of this many of its subject's latest days."""
MOST_LINKS = 20


class Found(NamedTuple):
    role: str
    """`case`, `trip`, `driver`, `rider`, `device`, `payment`, `card` or another entity."""
    id: str
    rows: pa.Table | None
    """Its latest trips or payments, in order of time."""

    @property
    def has_trips(self) -> bool:
        return (
            self.role in TRIP_ROLES.values()
            and self.rows is not None
            and "lon" in self.rows.column_names
        )


@dataclass(frozen=True)
class Profile:
    found: Found
    timeline: pd.DataFrame
    """Each row's `id`, `time` and `amount`, and any case's `probability`, `kinds` and `state`."""
    cases: pd.DataFrame
    """All its cases, of all days, with their verdicts."""
    peers: pd.DataFrame
    """For each kind of signal: how many of its rows in 1,000 have it, and of the whole fleet's."""
    links: pd.DataFrame
    """Others by `role` and `id`, with `how` they are linked and by how many `rows`."""

    @property
    def money_at_risk(self) -> float:
        return float(self.cases.amount[self.cases.status == OPEN].abs().sum())


def search(fleet: FleetFolder, text: str) -> list[Found]:
    """Whatever has exactly this id."""
    if not (wanted := text.strip()):
        return []
    found = [Found(CASE, wanted, None)] * len(fleet.cases.among([wanted]))
    names = {it.name for it in (*fleet.histories(TRIPS), *fleet.histories(PAYMENTS))}
    for history in map(fleet.history, sorted(names | {*fleet.journal.histories()}, reverse=True)):
        tables = list(history.find(wanted, MOST_DAYS))
        if live := fleet.journal.find(history.name, wanted):
            tables.append(trips_of(live) if history.name == TRIPS else payments_of(live))
        if not tables:
            continue
        if history.name == TRIPS:
            rows, roles = (
                pa.concat_tables(conformed(trip_schema(), it) for it in tables),
                TRIP_ROLES,
            )
            rows = latest_versions(rows).sort_by("order_ms")
        else:
            rows = pa.concat_tables(tables, promote_options="default")
            rows = rows.select([name for name in rows.column_names if name != "delivery"])
            rows = latest_versions(rows).sort_by("time")
            roles = {"id": PAYMENT} | _entity_roles(rows)
        for column, role in roles.items():
            if theirs := rows.filter(pc.field(column) == wanted):
                found.append(Found(role, wanted, theirs))
    return found


def profile(found: Found, fleet: FleetFolder, cases: pd.DataFrame) -> Profile:
    """`cases` are the fleet's, with their verdicts."""
    rows = found.rows
    assert rows is not None
    if found.has_trips:
        subject, holds, people = TRIP, TRIPS, {it: TRIP_ROLES[it] for it in list(TRIP_ROLES)[1:]}
        columns = {"id": rows["trip_id"], "time": rows["start"], "amount": rows["fare"]}
    else:
        subject, holds, people = PAYMENT, PAYMENTS, _entity_roles(rows)
        columns = {
            "id": rows["id"],
            "time": timestamps(rows["time"].to_numpy()),
            "amount": rows["amount"],
        }
    keys = rows[KEY].to_pylist()
    case_ids = list(map(fleet.cases.ids_by_key(subject, keys).get, keys))
    own = cases[["probability", "kinds", "state", "signals"]].reindex(
        pd.Index(case_ids, dtype=object)
    )
    timeline = pa.table(columns).to_pandas().join(own.reset_index(names="case_id"))
    is_theirs = cases.index.isin(own.index.dropna())
    for column in (name for name, role in ROLES.items() if role == found.role):
        is_theirs |= (cases[column] == found.id).to_numpy()
    total = fleet.daily_counts(holds).sum()
    everybody = cases.kinds[(cases.subject == subject) & (cases.signals != "")].value_counts()
    theirs = timeline.kinds[timeline.signals.fillna("") != ""].value_counts()
    peers = pd.DataFrame(
        {"own": _by_kind(theirs) / len(rows), "fleet": _by_kind(everybody) / max(1, total)}
    )
    peers = (1000 * peers.fillna(0)).sort_values(["own", "fleet"], ascending=False)
    links = _links(found, rows, people, cases)
    return Profile(found, timeline.drop(columns="signals"), cases[is_theirs], peers, links)


def _entity_roles(payments: pa.Table) -> dict[str, str]:
    """The first entity is the card. The others go by their headers."""
    card, *others = payments.column_names[len(STORED) :]
    return {card: "card"} | {it: it.partition(" ")[2].removesuffix("id") or it for it in others}


def _by_kind(counts: pd.Series) -> pd.Series:
    kinds = pd.Series([it.split("; ") for it in counts.index], counts.to_numpy(), object).explode()
    return pd.Series(kinds.index, kinds.to_numpy(), float).groupby(level=0).sum()


def _links(
    found: Found, rows: pa.Table, people: dict[str, str], cases: pd.DataFrame
) -> pd.DataFrame:
    links, what = [], "trips" if found.has_trips else "payments"
    for column, role in people.items():
        counts = rows[column].to_pandas().value_counts()
        # Everybody meets many riders once, and those say nothing.
        counts = counts[counts > (role == "rider" and len(rows) > 1)][:MOST_LINKS]
        links += [
            (role, it, f"On the same {what}", n) for it, n in counts.items() if role != found.role
        ]
    sides = {
        "Their trip was matched to": ("driver_id", "other_driver_id"),
        "Was matched to their trip": ("other_driver_id", "driver_id"),
    }
    for how, (mine, other) in sides.items() if found.role == "driver" else ():
        others = cases[other][np.asarray(cases[mine] == found.id) & np.asarray(cases.signals != "")]
        links += [
            ("driver", it, how, n) for it, n in others.value_counts().items() if it != found.id
        ]
    return pd.DataFrame(links, columns=["role", "id", "how", "rows"])
