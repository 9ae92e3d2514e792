"""What makes a payment the same payment in another file, so that verdicts and labels follow it."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.fraud.labels import UNKNOWN
from core.fraud.layout import Layout
from core.fraud.payments import own
from core.workspace import desk
from core.workspace.verdicts import Verdicts


def subject_prefix(simulated: bool) -> str:
    """Verdicts on simulated payments are never mixed with real ones."""
    return "simulated-payment-" if simulated else "payment-"


def hashes(table: pa.Table, names: list[str]) -> np.ndarray:
    cells = (table[name].cast(pa.string()).fill_null("") for name in names)
    rows = pc.binary_join_element_wise(*cells, "\0").cast(pa.binary()).to_pylist()
    digests = b"".join(hashlib.blake2b(row, digest_size=8).digest() for row in rows)
    return np.frombuffer(digests, "<u8")


def keys_of(table: pa.Table, layout: Layout) -> np.ndarray:
    """Ids alone will not do: two exports may each count from 1."""
    roles = layout.roles
    others = ["id"] if roles.id else map(own, sorted(roles.entities or layout.features))
    return hashes(table, ["time", "amount", *others])


def decided_payments(verdicts: Verdicts, simulated: bool) -> pa.Table:
    """The `id`, `key` and `label` of each payment with a standing verdict one way or the other."""
    prefix = subject_prefix(simulated)
    decided = desk.labels(verdicts, prefix).filter(pc.field("is_fraud").is_valid())
    keys = [int(key.removeprefix(prefix), 16) for key in decided["key"].to_pylist()]
    columns = [decided["id"], pa.array(keys, pa.uint64()), decided["is_fraud"]]
    return pa.table(columns, ["id", "key", "label"])


def verdicts_on(table: pa.Table, layout: Layout, decided: pa.Table) -> np.ndarray:
    """Each payment's label by the reviewers."""
    labels = np.full(len(table), UNKNOWN, np.int8)
    if len(decided):
        rows = np.arange(len(table))
        if layout.roles.id:
            rows = np.flatnonzero(pc.is_in(table["id"], decided["id"].combine_chunks()))
        labels[rows] = _labels_at(keys_of(table.take(rows), layout), decided)
    return labels


def _labels_at(keys: np.ndarray, labelled: pa.Table) -> np.ndarray:
    rows = pc.index_in(keys, labelled["key"].combine_chunks())
    return labelled["label"].take(rows).fill_null(UNKNOWN).to_numpy()


def relabelled(table: pa.Table, labels: np.ndarray) -> pa.Table:
    """An unknown label leaves the old one standing."""
    merged = np.where(labels == UNKNOWN, table["label"].to_numpy(), labels).astype(np.int8)
    return table.set_column(table.column_names.index("label"), "label", [merged])


def merged(earlier: pa.Table, later: pa.Table, layout: Layout) -> pa.Table:
    """Each payment of both tables once, with its latest known label."""
    ours, theirs = keys_of(earlier, layout), keys_of(later, layout)
    again = _labels_at(ours, later.append_column("key", [theirs]))
    new = later.filter(~np.isin(theirs, ours))
    return pa.concat_tables([relabelled(earlier, again), new])
