"""Scores one payment as it is typed, with the same kernels that Spark maps over a file."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays.tables import replaced
from retrace.errors import DamagedError
from retrace.payments import cells
from retrace.payments.deliveries import history_name, related_payments
from retrace.payments.features import asking
from retrace.payments.labels import UNKNOWN
from retrace.payments.layout import Layout
from retrace.payments.reviewed import labels_by_key
from retrace.payments.scoring import USUAL_THRESHOLD, judging, lowest_explained
from retrace.payments.stored import FraudModel
from retrace.payments.table import numbered, own
from retrace.store.folders import WorkspaceFolder
from retrace.store.history import KEY
from retrace.store.reading import conformed


@dataclass(frozen=True)
class Answer:
    probability: float
    reasons: str
    pulls: dict[str, float]
    """What each topic adds to the log-odds."""
    earlier: int
    """How many earlier payments share an entity with it."""


def latest_payment(model: FraudModel) -> dict[str, Any]:
    table = model.payments.table
    row = np.nan_to_num(table["time"].to_numpy(), nan=-np.inf).argmax()
    return table.slice(row, 1).to_pylist()[0]


def what_if(
    model: FraudModel,
    payment: Mapping[str, Any],
    workspace: WorkspaceFolder,
    threshold: float = USUAL_THRESHOLD,
) -> Answer:
    """`payment` has the columns of the model's payments. Its history is the model's fleet's."""
    schema, layout = model.payments.table.schema, model.layout
    typed = pa.Table.from_pylist([{**payment, "id": "", "label": UNKNOWN}], schema)
    typed, fleet = _read_as_in_a_file(typed, layout), workspace.fleets[model.fleet]
    time_s = typed["time"].to_numpy()[0]
    entities = {header: typed[own(header)][0].as_py() for header in layout.roles.entities}
    history = related_payments(
        fleet, history_name(layout), entities, time_s - model.features.reach_s, time_s
    )
    with suppress(DamagedError):  # Scoring needs no verdicts.
        verdicts = labels_by_key(fleet, workspace.verdicts)
        labels = map(verdicts.get, history[KEY].to_pylist(), history["label"].to_pylist())
        history = replaced(history, label=pa.array(labels, pa.int8()))
    history = conformed(schema, history.filter(pc.field("time") < time_s))
    rows = pa.concat_tables([history, typed])
    featured = model.features.of(asking(numbered(rows), np.arange(len(rows)) == len(history)))
    featured = featured.append_column(KEY, [[0]]).append_column("file_label", featured["label"])
    (judged,) = judging(model, fleet.lists.entries(), lowest_explained(threshold))(
        featured
    ).to_pylist()
    (pulls,) = model.explainer.by_topic(model.classifier.contributions(featured)).tolist()
    topics = dict(zip(model.explainer.topics.tolist(), pulls, strict=True))
    return Answer(judged["fraud_probability"], judged["reasons"], topics, len(history))


def _read_as_in_a_file(typed: pa.Table, layout: Layout) -> pa.Table:
    """Text loses its padding, "n/a" is blank, and a category loses its letter case."""
    readers = dict.fromkeys(layout.roles.entities, cells.text)
    readers |= {
        name: cells.categories for name, kind in layout.features.items() if kind == "category"
    }
    return replaced(typed, **{own(name): read(typed[own(name)]) for name, read in readers.items()})
