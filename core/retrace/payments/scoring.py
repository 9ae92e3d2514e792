"""Gives every payment a probability and its reasons, and keeps the likeliest for the desk."""

import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pyarrow as pa

from retrace.cases.lists import unflagged
from retrace.cases.rules import apply_rules
from retrace.engine.batches import Batches, Kernel
from retrace.engine.jobs import Progress, wait_for_spark
from retrace.engine.session import Engine
from retrace.errors import DamagedError, SettingError
from retrace.io.outputs import Output, write
from retrace.learn.model import Model
from retrace.payments.deliveries import ReceivedPayments, fleet_of, has_history, receive, timestamps
from retrace.payments.features import asking
from retrace.payments.filing import case_ids, file_payments, standing_cases
from retrace.payments.history import PERIODS_S
from retrace.payments.keys import keys_of
from retrace.payments.labels import UNKNOWN
from retrace.payments.reasons import Explainer, span
from retrace.payments.reviewed import labels_by_key
from retrace.payments.rule_source import StoredPayments
from retrace.payments.stored import SCORES, FraudModel, PaymentRun
from retrace.payments.table import Payments, own
from retrace.store.fleets import MAIN
from retrace.store.folders import WorkspaceFolder
from retrace.store.history import KEY
from retrace.store.reading import damage_report
from retrace.store.runs import extent_metadata

LOWEST_EXPLAINED = 0.01
USUAL_THRESHOLD = 0.1
MOST_CASES = 20_000
ROWS_AT_ONCE = 20_000
LISTING = ["id", "fraud_probability", "reasons"]


class ScoreRun(PaymentRun):
    """Scored payments."""

    @cached_property
    def scores(self) -> pa.Table:
        """A row for each payment, in the order of the input."""
        ids = self.stored.table("payments", ["id"])["id"]
        return self.stored.table("scores").append_column("id", ids).select(LISTING)

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The most probable first, by `case_id`."""
        cases = self.stored.table("cases").drop_columns(["key", KEY])
        return cases.to_pandas().set_index("case_id")

    def warnings(self) -> list[str]:
        """What the payments' history lacked, and whether the list of cases was cut short."""
        metadata = self.stored.metadata
        warnings = [damage_report(metadata.get("damage", [])), metadata["shortfall"]]
        if len(self.cases) >= MOST_CASES and self.cases.probability.min() >= metadata["threshold"]:
            warnings.append(
                f"Only the {MOST_CASES:,} likeliest payments became cases, though more may reach "
                "the threshold. The scores list them all."
            )
        return list(filter(None, warnings))


def score(
    payments: Payments,
    model: FraudModel,
    engine: Engine,
    workspace: WorkspaceFolder,
    progress: Progress,
    threshold: float = USUAL_THRESHOLD,
    out: Output | None = None,
    fleet_name: str = MAIN,
) -> ScoreRun:
    """Scores the payments with the fleet's history, and adds them and their cases to it.

    `threshold` is where the review queue ends, until a reviewer moves it.
    """
    fleet, lowest = fleet_of(payments, workspace, fleet_name), lowest_explained(threshold)
    wait_for_spark(engine, progress, 0.05)
    with fleet.in_turn(progress):
        started, received = time.monotonic(), None
        asked, count = payments.batches.map(_without_history), payments.count
        if has_history(payments.layout):
            progress(0.15, "Gathering the fleet's earlier payments")
            received, verdicts = receive(payments, fleet, model.features.reach_s, engine), {}
            with suppress(DamagedError):  # Scoring needs no verdicts.
                verdicts = labels_by_key(fleet, workspace.verdicts)
            asked, count = received.for_features(verdicts), received.count
        progress(0.3, "Scoring")
        featured = model.features.of_batches(asked.distribute(engine), count)
        judged = featured.map(judging(model, fleet.lists.entries(), lowest))
        judged = judged.cache() if payments.on_spark else Batches.of(judged.collect())
        progress(0.9, "Saving the scores")
        if out:
            write(judged, out, engine, lambda rows: rows.sort_by("row").select(LISTING))
        table, scores, eligible = _to_keep(payments, judged)
        cases = likely_cases(kept := replace(payments, table=table), scores, eligible, lowest)
        ids = pa.array(case_ids(kept, cases, fleet, workspace), pa.string())
        cases = cases.append_column("case_id", ids)
        file_payments(fleet, received, standing_cases(kept, cases, threshold))
        if received:
            apply_rules(StoredPayments(fleet, payments.simulated), received.days)
        metadata = extent_metadata(not payments.on_spark, out) | {
            "kind": SCORES,
            "name": payments.name,
            "fleet": fleet_name,
            "model": model.stored.metadata["model"],
            "simulated": payments.simulated,
            "layout": asdict(payments.layout),
            "threshold": threshold,
            "rows": payments.count,
            "shortfall": received and shortfall(received, model),
            "damage": received.damage if received else [],
            "seconds": time.monotonic() - started,
        }
        tables = {"scores": scores.select(LISTING[1:]), "cases": cases, "payments": table}
        return ScoreRun(workspace.runs.add(metadata, tables | {"unread": payments.unread}))


def lowest_explained(threshold: float) -> float:
    """The probability from which a payment gets reasons and a case: always below the threshold."""
    if not 0 < threshold <= 1:
        raise SettingError("`threshold` must be above 0 and at most 1.")
    return min(LOWEST_EXPLAINED, threshold / 2)


def _without_history(rows: pa.Table) -> pa.Table:
    rows = rows.append_column(KEY, pa.nulls(len(rows), pa.int64()))
    return asking(rows.append_column("file_label", rows["label"]))


def _to_keep(payments: Payments, judged: Batches) -> tuple[pa.Table, pa.Table, np.ndarray]:
    """The payments that a run stores, their scores, and which of them may become cases.

    Of many payments, it stores the likeliest.
    """
    if not payments.on_spark:
        return payments.table, judged.collect().sort_by("row"), needing_review(payments.table)
    suspects = judged.reduce(partial(_likeliest, MOST_CASES))["row"].to_numpy()
    kept = payments.batches.take(suspects).drop_columns("row")
    return kept, judged.take(suspects), np.ones(len(kept), bool)


def _likeliest(count: int, judged: pa.Table) -> pa.Table:
    judged = judged.select(["row", "label", "fraud_probability"]).filter(needing_review(judged))
    return judged.sort_by([("fraud_probability", "descending"), ("row", "ascending")])[:count]


def needing_review(payments: pa.Table) -> np.ndarray:
    """Payments that have a label need none, unless all have one."""
    waiting = payments["label"].to_numpy() == UNKNOWN
    return waiting | ~waiting.any()


def judging(model: FraudModel, lists: pd.DataFrame, lowest: float) -> Kernel:
    """A kernel that gives featured payments a probability, and from `lowest` up their reasons."""
    judge = partial(_judge, model.classifier, model.explainer, lowest)
    cards = [own(header) for header in model.layout.roles.entities[:1]]
    return partial(_unless_allowed, judge, lists, cards, lowest)


def _unless_allowed(
    judge: Kernel, lists: pd.DataFrame, cards: list[str], lowest: float, featured: pa.Table
) -> pa.Table:
    """A kernel. `cards` names the column of the card, if there is one."""
    who = featured.select(cards).rename_columns(["card"] * len(cards))
    who = who.append_column("time", timestamps(featured["time"].to_numpy()))
    return unflagged(lists, judge(featured), who, lowest)


def _judge(classifier: Model, explainer: Explainer, lowest: float, featured: pa.Table) -> pa.Table:
    """A kernel. It works in slices, which stay in the processor's cache."""
    starts = range(0, max(1, len(featured)), ROWS_AT_ONCE)
    slices = (featured.slice(start, ROWS_AT_ONCE) for start in starts)
    probabilities = np.concatenate([classifier.probabilities(rows) for rows in slices])
    likely = np.flatnonzero(probabilities >= lowest)
    words = np.full((2, len(featured)), "", object)
    for start in range(0, len(likely), ROWS_AT_ONCE):
        rows = likely[start : start + ROWS_AT_ONCE]
        suspects = featured.take(rows)
        words[:, rows] = explainer.reasons(suspects, classifier.contributions(suspects))
    reasons, kinds = (pa.array(texts, pa.string()) for texts in words)
    own_columns = {name: featured[name] for name in ("id", "row", KEY)}
    own_columns["label"] = featured["file_label"]
    return pa.table(
        own_columns | {"fraud_probability": probabilities, "reasons": reasons, "kind": kinds}
    )


def likely_cases(
    payments: Payments, scores: pa.Table, eligible: np.ndarray, lowest: float
) -> pa.Table:
    probabilities = scores["fraud_probability"].to_numpy()
    rows = np.flatnonzero(eligible & (probabilities >= lowest))
    rows = rows[np.argsort(-probabilities[rows], kind="stable")[:MOST_CASES]]
    keys = keys_of(payments.table, payments.layout, rows)
    # A payment that is listed twice is one case.
    firsts = np.sort(np.unique(keys, return_index=True)[1])
    rows, suspects = rows[firsts], payments.table.take(rows[firsts])
    return pa.table(
        {"key": keys[firsts], "row": rows, "label": suspects["id"], "amount": suspects["amount"]}
        | {"probability": probabilities[rows]}
        | {name: scores[name].take(rows) for name in ("reasons", "kind", KEY)}
    )


def shortfall(received: ReceivedPayments, model: FraudModel) -> str | None:
    """What history the payments lack, if the model would have used it."""
    known, wanted_s = received.known, model.features.delay_s + PERIODS_S["month"]
    has_s = known["last"].max() - known["first"].min()
    if np.isnan(has_s) or (has_s >= wanted_s and known.labels.sum()):
        return None
    lack = f"span only {span(has_s)}" if has_s < wanted_s else "have no labels"
    return (
        f"These payments and the fleet's earlier ones {lack}. Scores are sharper once the "
        f"{span(wanted_s)} before have been scored or trained on here, with their labels."
    )
