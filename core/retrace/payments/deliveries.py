"""The payments that a fleet has seen, in training or scoring: the history of those that follow.

Payments share a history if they have a time and the same entities. One that comes again has the
same time, amount and entities, and may bring its label. One with the id, time and first entity of
a stored payment, but other cells, corrects it.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.tables import replaced
from retrace.engine.batches import Batches, partitions_for
from retrace.engine.session import Engine
from retrace.errors import DamagedError
from retrace.io.values import EARLIEST_EPOCH_S, to_hashes
from retrace.payments.keys import QUARTER_HOUR_S, plain_header
from retrace.payments.labels import UNKNOWN
from retrace.payments.layout import Layout
from retrace.payments.roles import Roles
from retrace.payments.table import Payments, own
from retrace.settings.cases import PAYMENTS
from retrace.settings.payments import DAY_S
from retrace.store.fleets import SIMULATED, FleetFolder
from retrace.store.folders import WorkspaceFolder
from retrace.store.history import (
    KEY,
    REMOVED,
    REPEATED,
    ROWS,
    Delivery,
    Revision,
    digest_of,
    latest_versions,
)
from retrace.store.reading import conformed, read_stored

STORED = pa.schema(
    {KEY: "int64", "id": "string", "time": "float64", "amount": "float64", "label": "int8"}
)
# What a delivery does to each row. The first two are stored rows.
KEPT, OUTDATED, ADDED, LABELLED, UNCHANGED = range(5)
LATEST_DAY, LATEST_S = 10**9, 1e10


@dataclass(frozen=True)
class ReceivedPayments:
    """A delivery beside the stored payments of its days, and of those before."""

    name: str
    layout: Layout
    rows: Batches
    """Stored rows are negative. `label` is the latest known, and `file_label` the delivery's."""
    count: int
    damage: list[str]

    def for_features(self, verdicts: Mapping[int, int]) -> Batches:
        """The delivered rows are `wanted`. `verdicts` are reviewers' labels, by lasting key."""
        return self.rows.map(partial(_for_features, pd.Series(verdicts, dtype=np.int8)))

    def keys(self, change: int) -> np.ndarray:
        chosen = self.rows.map(
            lambda rows: rows.select([KEY]).filter(pc.equal(rows["change"], change))
        )
        return chosen.collect()[KEY].to_numpy()

    @cached_property
    def known(self) -> pd.DataFrame:
        """For each `change`: its rows, how many have a label, and their first and last time."""
        parts = self.rows.map(_summary).collect().to_pandas()
        totals = {"rows": "sum", "labels": "sum", "first": "min", "last": "max"}
        return parts.groupby("change").agg(totals)

    @property
    def days(self) -> range:
        """Those of the delivered payments."""
        delivered = self.known[self.known.index >= ADDED]
        first, last = days_of(np.array([delivered["first"].min(), delivered["last"].max()], float))
        return range(first, last + 1)

    def write(self, revision: Revision) -> None:
        """An earlier delivery again adds nothing, unless the fleet has lost some of its rows."""
        history, counts = revision.history, self.known.rows.reindex(range(5), fill_value=0).tolist()
        digest = digest_of(self.rows.map(_versions))
        if (earlier := history.number_of(digest)) and self.damage:
            revision.dropped += history.damaged(
                it for it in history.parts() if it.delivery == earlier
            )
        if earlier and (counts[OUTDATED] or not (counts[ADDED] or revision.dropped)):
            return
        number, entities = history.next_number(), stored_names(self.layout)
        kinds = {ROWS: [ADDED, LABELLED], REMOVED: [OUTDATED, LABELLED], REPEATED: [UNCHANGED]}
        for holds, changes in kinds.items():
            if any(counts[change] for change in changes):
                revision.write(self.rows.map(partial(_to_store, entities, changes)), number, holds)
        delivered = self.known[self.known.index >= ADDED]
        first_s, last_s = delivered["first"].min(), delivered["last"].max()
        period = [
            round(1000 * it) if first_s > EARLIEST_EPOCH_S else None for it in (first_s, last_s)
        ]
        changed = counts[ADDED] - counts[OUTDATED], counts[LABELLED] + counts[OUTDATED]
        revision.delivery = Delivery(
            number, self.name, digest, *changed, counts[UNCHANGED], *period
        )


def fleet_of(payments: Payments, workspace: WorkspaceFolder, name: str) -> FleetFolder:
    """The sample's payments never join real ones."""
    return workspace.fleets[SIMULATED if payments.simulated else name]


def history_name(layout: Layout) -> str:
    entities = sorted(stored_names(layout).values())
    return f"{PAYMENTS}-{hashlib.sha256(repr(entities).encode()).hexdigest()[:8]}"


def stored_layout(names: Sequence[str]) -> Layout:
    """That of payments with these columns, as a history has them."""
    entities = [name.removeprefix(own("")) for name in names[len(STORED) :]]
    roles = Roles("", "id", "time", None, "amount", entities)
    return Layout(roles, {}, {}, [], None)


def payments_of(rows: Sequence[Mapping[str, object]]) -> pa.Table:
    """From a journal's rows, of which there must be one."""
    entities = dict.fromkeys(list(rows[0])[len(STORED) :], pa.string())
    return pa.Table.from_pylist(list(rows), pa.unify_schemas([STORED, pa.schema(entities)]))


def has_history(layout: Layout) -> bool:
    return bool(layout.roles.time and layout.roles.entities)


def receive(
    payments: Payments, fleet: FleetFolder, reach_s: float, engine: Engine
) -> ReceivedPayments:
    """Reads the fleet's payments from `reach_s` before these, and reconciles them all."""
    layout, history = payments.layout, fleet.history(history_name(payments.layout))
    entities, days = stored_names(layout), payments.batches.reduce(_first_and_last_day)["day"]
    parts = (
        history.parts(days[0].as_py() - int(reach_s // DAY_S) - 1, days[1].as_py()) if days else []
    )
    texts = pa.schema(dict.fromkeys(entities.values(), pa.string()))
    schema = pa.unify_schemas([STORED, texts, pa.schema({"row": "int64"})])
    stored = read_stored(history, parts, schema, engine)
    both = pa.unify_schemas([payments.table.schema, pa.schema({"row": "int64", KEY: "int64"})])
    names = {plain: ours for ours, plain in entities.items()}
    rows = stored.rows.map(lambda some: some.rename_columns(names)).union(payments.batches)
    count = payments.count + stored.rows.count()
    keyed = rows.map(partial(_by_time, both))
    reconciled = keyed.by_key(partitions_for(count), partial(_reconcile, layout)).cache()
    return ReceivedPayments(payments.name, layout, reconciled, count, stored.damage)


def related_payments(
    fleet: FleetFolder, name: str, entities: Mapping[str, str | None], first_s: float, last_s: float
) -> pa.Table:
    """The stored payments of those days that share one of these entities, given by header."""
    history, wanted = fleet.history(name), {plain_header(it): entities[it] for it in entities}
    schema = pa.unify_schemas([STORED, pa.schema(dict.fromkeys(wanted, pa.string()))])
    found, shares = [schema.empty_table()], pc.scalar(False)
    for column, entity in wanted.items():
        shares |= pc.field(column) == pa.scalar(entity, pa.string())
    for reader in history.readers(history.parts(*days_of(np.array([first_s, last_s])).tolist())):
        with suppress(DamagedError):
            found.append(conformed(schema, reader.read()).filter(shares))
    for entity in filter(None, wanted.values()):
        found.append(pa.Table.from_pylist(fleet.journal.find(name, entity), schema).filter(shares))
    names = {plain_header(header): own(header) for header in entities}
    return latest_versions(pa.concat_tables(found)).rename_columns(names).sort_by("time")


def timestamps(times_s: np.ndarray) -> pa.Array:
    """Blank where a payment has no time, or one that is no date."""
    is_dated = (times_s > EARLIEST_EPOCH_S) & (times_s < LATEST_S)
    times_ms = np.where(is_dated, 1000 * times_s, 0).round().astype(np.int64)
    return pa.array(times_ms, pa.timestamp("ms", "UTC"), mask=~is_dated)


def stored_names(layout: Layout) -> dict[str, str]:
    """The name that each entity's column has in the history, however a file spells its header."""
    return {own(header): plain_header(header) for header in layout.roles.entities}


def days_of(times_s: np.ndarray) -> np.ndarray:
    return np.nan_to_num(times_s // DAY_S, nan=LATEST_DAY).clip(-LATEST_DAY, LATEST_DAY).astype(int)


def _first_and_last_day(rows: pa.Table) -> pa.Table:
    if "time" in rows.column_names:
        times = rows["time"].to_numpy()
        days = days_of(times[~np.isnan(times)])
    else:
        days = rows["day"].to_numpy()
    return pa.table({"day": np.array([days.min(), days.max()] if len(days) else [], np.int64)})


def _hashed(*columns: np.ndarray) -> np.ndarray:
    keys = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        bits = (column + 0.0).view(np.uint64) if column.dtype == float else column.astype(np.uint64)
        keys = pd.util.hash_array(keys ^ bits)
    return keys.view(np.int64)


def _by_time(schema: pa.Schema, rows: pa.Table) -> pa.Table:
    """All versions of a payment have one time, and so meet in one partition."""
    return conformed(schema, rows).append_column("key", [_hashed(rows["time"].to_numpy())])


def lasting_keys(layout: Layout, rows: pa.Table, twins_before: np.ndarray | int = 0) -> np.ndarray:
    """Stored histories depend on this recipe, so it must never change."""
    times, amounts = (np.nan_to_num(rows[name].to_numpy(), nan=-1) for name in ("time", "amount"))
    entities = stored_names(layout)
    cells = [to_hashes(rows[name]) for name in sorted(entities, key=entities.__getitem__)]
    # A bare date does not tell two equal payments apart, so their ids must.
    ids, is_bare = np.zeros(len(rows), np.uint32), (times % QUARTER_HOUR_S == 0) | (times < 0)
    if layout.roles.id and is_bare.any():
        ids[is_bare] = to_hashes(rows["id"].filter(is_bare))
    keys, occurrence = pd.Series(_hashed(times, amounts, *cells, ids)), np.zeros(len(rows), int)
    if (twins := keys.duplicated(keep=False).to_numpy()).any():
        by_row = keys[twins].iloc[np.argsort(rows["row"].to_numpy()[twins])]
        occurrence[by_row.index] = by_row.groupby(by_row).cumcount()
    return _hashed(keys.to_numpy(), occurrence + twins_before)


def _reconcile(layout: Layout, rows: pa.Table) -> pa.Table:
    """A kernel. A stored payment that comes again is left out, after it has passed on its label."""
    rows, is_stored = rows.drop_columns("key"), rows["row"].to_numpy() < 0
    stored, new = rows.filter(is_stored), rows.filter(~is_stored) if is_stored.any() else rows
    # Payments that were scored live have their keys already.
    keys = lasting_keys(layout, new) if new[KEY].null_count else new[KEY].to_numpy()
    own_labels = new["label"].to_numpy()
    at = pc.index_in(keys, stored[KEY].combine_chunks()).fill_null(-1).to_numpy()
    before = np.append(stored["label"].to_numpy(), np.int8(UNKNOWN))[at]
    labels = np.where(own_labels == UNKNOWN, before, own_labels)
    changes = np.select([at < 0, labels != before], [ADDED, LABELLED], UNCHANGED)
    new = replaced(new, **{KEY: keys, "label": labels}).append_column("file_label", [own_labels])

    is_left = np.ones(len(stored), bool)
    is_left[at[at >= 0]] = False
    stored = stored.filter(is_left)
    stored = stored.append_column("file_label", stored["label"])
    is_outdated = are_corrected(layout, stored, new.filter(at < 0) if len(stored) else new[:0])
    changes = np.append(np.where(is_outdated, OUTDATED, KEPT), changes).astype(np.int8)
    return pa.concat_tables([stored, new]).append_column("change", [changes])


def are_corrected(layout: Layout, stored: pa.Table, added: pa.Table) -> np.ndarray:
    corrected = np.isin(stored["time"], added["time"]) & bool(layout.roles.id)
    if corrected.any():
        names = ["id", own(layout.roles.entities[0])]
        old, new = (
            _hashed(rows["time"].to_numpy(), *(to_hashes(rows[name]) for name in names))
            for rows in (stored.filter(corrected), added)
        )
        corrected[corrected.copy()] = np.isin(old, new)
    return corrected


def _for_features(verdicts: pd.Series, rows: pa.Table) -> pa.Table:
    changes = rows["change"].to_numpy()
    if len(verdicts):
        at = verdicts.index.get_indexer(rows[KEY].to_numpy())
        rows = replaced(rows, label=np.where(at >= 0, verdicts.to_numpy()[at], rows["label"]))
    rows = rows.drop_columns("change").append_column("wanted", [changes >= ADDED])
    return rows.filter(changes != OUTDATED) if (changes == OUTDATED).any() else rows


def _summary(rows: pa.Table) -> pa.Table:
    known = (
        rows.select(["change", "time"])
        .to_pandas()
        .assign(labels=rows["label"].to_numpy() != UNKNOWN)
    )
    totals = known.groupby("change", as_index=False).agg(
        rows=("time", "count"),
        labels=("labels", "sum"),
        first=("time", "min"),
        last=("time", "max"),
    )
    return pa.Table.from_pandas(totals, preserve_index=False).replace_schema_metadata()


def _versions(rows: pa.Table) -> pa.Table:
    versions = _hashed(rows[KEY].to_numpy(), rows["file_label"].to_numpy())
    return pa.table({"version": versions[rows["change"].to_numpy() >= ADDED]})


def _to_store(entities: dict[str, str], changes: list[int], rows: pa.Table) -> pa.Table:
    chosen = np.isin(rows["change"], changes) & ~np.isnan(rows["time"].to_numpy())
    rows = rows.select([*STORED.names, *entities]).rename_columns(entities).filter(chosen)
    owners = to_hashes(rows[len(STORED)]).astype(np.int64)  # The first entity.
    return rows.append_column("day", [days_of(rows["time"].to_numpy())]).append_column(
        "owner", [owners]
    )
