"""Scores one payment as it is typed, with the same kernels that Spark maps over a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.payments.deliveries import history_name, related_payments
from retrace.payments.features import asking
from retrace.payments.labels import UNKNOWN
from retrace.payments.scoring import LOWEST_EXPLAINED
from retrace.payments.stored import FraudModel
from retrace.payments.table import numbered, own
from retrace.store.folders import WorkspaceFolder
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


def what_if(model: FraudModel, payment: Mapping[str, Any], workspace: WorkspaceFolder) -> Answer:
    """`payment` has the columns of the model's payments. Its history is the model's fleet's."""
    schema, layout = model.payments.table.schema, model.layout
    typed = pa.Table.from_pylist([{**payment, "id": "", "label": UNKNOWN}], schema)
    time_s = typed["time"].to_numpy()[0]
    entities = {header: payment[own(header)] for header in layout.roles.entities}
    history = related_payments(
        workspace.fleets[model.fleet],
        history_name(layout),
        entities,
        time_s - model.features.reach_s,
        time_s,
    )
    history = conformed(schema, history.filter(pc.field("time") < time_s))
    rows = pa.concat_tables([history, typed])
    featured = model.features.of(asking(numbered(rows), np.arange(len(rows)) == len(history)))
    contributions = model.classifier.contributions(featured)
    (probability,) = model.classifier.probabilities(featured).tolist()
    (reasons,), _ = model.explainer.reasons(featured, contributions)
    (pulls,) = model.explainer.by_topic(contributions).tolist()
    return Answer(
        probability,
        reasons if probability >= LOWEST_EXPLAINED else "",
        dict(zip(model.explainer.topics.tolist(), pulls, strict=True)),
        len(history),
    )
