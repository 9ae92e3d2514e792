"""What makes a payment the same payment in another file, so that verdicts and labels follow it."""

import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.fraud.labels import FRAUD, HONEST, UNKNOWN
from core.fraud.layout import Layout
from core.fraud.payments import Payments, own
from core.workspace import desk
from core.workspace.verdicts import Verdicts


def subject_prefix(simulated: bool) -> str:
    """Verdicts on simulated payments are never mixed with real ones."""
    return "sample-payment-" if simulated else "payment-"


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


def verdicts_on(payments: Payments, verdicts: Verdicts) -> np.ndarray:
    """Each payment's label by the reviewers' standing verdicts."""
    prefix, table = subject_prefix(payments.simulated), payments.table
    decided = desk.labels(verdicts, prefix).filter(pc.field("is_fraud").is_valid())
    labels = np.full(len(table), UNKNOWN, np.int8)
    if not len(decided):
        return labels
    rows = np.arange(len(table))
    if payments.layout.roles.id:
        rows = np.flatnonzero(pc.is_in(table["id"], decided["id"].combine_chunks()))
    keys = keys_of(table.take(rows), payments.layout)
    for label in (FRAUD, HONEST):
        subjects = decided.filter(pc.field("is_fraud") == label)["key"].to_pylist()
        given = np.array([int(key.removeprefix(prefix), 16) for key in subjects], np.uint64)
        labels[rows[np.isin(keys, given)]] = label
    return labels


def relabelled(table: pa.Table, labels: np.ndarray) -> pa.Table:
    """An unknown label leaves the old one standing."""
    merged = np.where(labels == UNKNOWN, table["label"].to_numpy(), labels).astype(np.int8)
    return table.set_column(table.column_names.index("label"), "label", [merged])


def merged(earlier: pa.Table, later: pa.Table, layout: Layout) -> pa.Table:
    """Each payment of both tables once, with its latest known label."""
    ours, theirs = keys_of(earlier, layout), keys_of(later, layout)
    again = later["label"].take(pc.index_in(ours, pa.array(theirs))).fill_null(UNKNOWN)
    new = later.filter(~np.isin(theirs, ours))
    return pa.concat_tables([relabelled(earlier, again.to_numpy()), new])
