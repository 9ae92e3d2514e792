"""From labelled payments to a stored model: features, search, one test, and a refit."""

import secrets
import time
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrace.engine.jobs import Progress, wait_for_spark
from retrace.engine.session import Engine
from retrace.errors import RetraceError
from retrace.io.inputs import read
from retrace.io.values.options import ParseOptions
from retrace.learn.encoding import Encoder
from retrace.learn.evaluation import Ranking
from retrace.learn.examples import Examples
from retrace.learn.model import Model
from retrace.learn.search import LINEAR_GRID, TREE_GRID, Recipe, fit, search
from retrace.payments.deliveries import fleet_of
from retrace.payments.features import Features, asking
from retrace.payments.filing import deliver
from retrace.payments.keys import merged, relabelled
from retrace.payments.labels import FRAUD, UNKNOWN
from retrace.payments.reasons import Explainer
from retrace.payments.reviewed import Decided
from retrace.payments.source import PaymentSource
from retrace.payments.split import TEST, TRAIN, VALIDATION, Split, count_parts, plan_split
from retrace.payments.stored import MODEL, SCORES, FraudModel, PaymentRun
from retrace.payments.table import Payments
from retrace.settings.payments import TrainSettings, duration_s
from retrace.settings.reading import ReadOptions
from retrace.store.fleets import MAIN
from retrace.store.folders import WorkspaceFolder

RECIPES: dict[str, list[Recipe]] = {
    "best": [*TREE_GRID, *LINEAR_GRID],
    "linear": [*LINEAR_GRID],
    "trees": [*TREE_GRID],
}
REFIT_PER_CLASS = 80_000
EXPLAINED_FRAUDS = 5_000


def train(
    payments: Payments,
    settings: TrainSettings,
    engine: Engine,
    workspace: WorkspaceFolder,
    progress: Progress,
    previous: FraudModel | None = None,
    fleet_name: str = MAIN,
) -> FraudModel:
    """Reviewers' verdicts overrule the file's labels. `previous` is a model to compare with.

    The model learns from these payments alone. They then join the fleet's history, for scoring.
    """
    started = time.monotonic()
    decided = Decided.of(workspace, payments.simulated)
    # The stored payments keep the file's labels, so that a verdict can still be taken back.
    reviewed = relabelled(payments.table, decided.labels_of(payments.table, payments.layout))
    features = Features(payments.layout, duration_s(settings.label_delay))
    split = plan_split(replace(payments, table=reviewed), settings)
    wait_for_spark(engine, progress, 0.05)
    progress(0.15, "Computing features")
    # Only the sample's features ever reach this process, however many payments there are.
    asked = payments.batches.map(partial(_ask_for_sample, features, split, decided)).distribute(
        engine
    )
    sample = features.of_batches(asked, payments.count).collect().sort_by("row")
    part, labels, weights = (sample[name].to_numpy() for name in ("part", "label", "weight"))
    inputs = features.inputs(sample)
    encoder = Encoder.fit(inputs.filter(part != TEST))
    examples = Examples(encoder.matrix(inputs), labels == FRAUD, weights)

    best, *others = search(
        RECIPES[settings.method],
        examples[part == TRAIN],
        examples[part == VALIDATION],
        lambda step: progress(0.45, step),
    )
    progress(0.8, "Testing, and refitting on the whole period")
    tested, held_out = Model(encoder, best.scorer, best.calibration), examples[part == TEST]
    test = pa.table(
        {
            "probability": best.calibration.probabilities(best.scorer.margins(held_out.matrix)),
            "is_fraud": held_out.labels,
            "weight": held_out.weights,
            "amount": sample["amount"].filter(part == TEST),
        }
    )
    final = replace(tested, scorer=fit(best.recipe, examples.thinned(REFIT_PER_CLASS)))
    progress(0.95, "Saving the model")
    counts = count_parts(part, labels, weights) if payments.on_spark else split.counts
    metadata = {
        "kind": MODEL,
        "name": payments.name,
        "model": secrets.token_hex(8),
        "simulated": payments.simulated,
        "in_place": bool(payments.on_spark),
        "origin": payments.origin,
        "fleet": fleet_name,
        "layout": asdict(payments.layout),
        "settings": asdict(settings),
        "verdicts": int(np.count_nonzero(sample["reviewed"])),
        "counts": counts.tolist(),
        "spans": split.spans,
        "unseen_from": split.cuts[:, 1].max(),
        "trials": [trial.summary() for trial in (best, *others)],
        "drivers": _drivers(final, features, inputs.filter(examples.labels)),
        "comparison": previous and _compare(previous, features, sample.filter(part == TEST), test),
        "seconds": time.monotonic() - started,
    }
    tables = {"model": final.to_table(), "tested": tested.to_table(), "test": test}
    # A sample would be a false history. One payment is kept for the what-if form to start from.
    tables["payments"] = payments.table[-1:] if payments.on_spark else payments.table
    fleet = fleet_of(payments, workspace, fleet_name)
    with fleet.in_turn(progress):
        deliver(payments, fleet, engine)
        return FraudModel(workspace.runs.add(metadata, tables | {"unread": payments.unread}))


def retrain(
    model: FraudModel, engine: Engine, workspace: WorkspaceFolder, progress: Progress
) -> FraudModel:
    """Trains again on the model's payments and all it has scored since, to the latest label."""
    settings = replace(model.settings, train_until=None)
    payments = payments_behind(model, engine)
    if model.is_complete:
        progress(0.02, "Gathering the scored payments")
        scored = [run.payments.table for run in reversed(scored_by(model, workspace))]
        payments = replace(payments, table=merged([payments.table, *scored], model.layout))
    return train(payments, settings, engine, workspace, progress, model, model.fleet)


def payments_behind(model: FraudModel, engine: Engine) -> Payments:
    """The payments that a model was trained on. Many of them are read again where they were."""
    if model.is_complete:
        return model.payments
    if not (origin := model.stored.metadata.get("origin")):
        raise RetraceError(
            "This model's payments were too many to keep. Name them again to use them."
        )
    source = PaymentSource(read(origin["url"], ReadOptions(), engine))
    return source.read(model.layout, ParseOptions(**origin["options"]))


def scored_by(model: FraudModel, workspace: WorkspaceFolder) -> list[PaymentRun]:
    """The model's complete scoring runs. A partial one would teach a false fraud rate."""
    runs = map(PaymentRun, workspace.runs.newest_first(SCORES))
    own_id = model.stored.metadata["model"]
    return [run for run in runs if run.is_complete and run.stored.metadata["model"] == own_id]


def model_behind(run: PaymentRun, workspace: WorkspaceFolder) -> FraudModel | None:
    """A model from another workspace, or one that was deleted, is not found."""
    models = workspace.runs.newest_first(MODEL)
    same = (model for model in models if model.metadata["model"] == run.stored.metadata["model"])
    return next(map(FraudModel, same), None)


def latest_like(payments: Payments, workspace: WorkspaceFolder) -> FraudModel | None:
    """The newest model that was trained on the same columns."""
    models = map(FraudModel, workspace.runs.newest_first(MODEL))
    alike = (
        model
        for model in models
        if model.layout.roles == payments.layout.roles
        and model.stored.metadata["simulated"] == payments.simulated
    )
    return next(alike, None)


def _ask_for_sample(features: Features, split: Split, decided: Decided, rows: pa.Table) -> pa.Table:
    """A kernel. It drops the rows that are not even history to the training period."""
    if split.period:
        (first, last), time = split.period, pc.field("time")
        rows = rows.filter((time >= first - features.reach_s) & (time < last))
    verdicts = decided.labels_of(rows, features.layout)
    rows = split.place(relabelled(rows, verdicts).append_column("reviewed", [verdicts != UNKNOWN]))
    return asking(rows.drop_columns("id"), rows["weight"].to_numpy() > 0)


def _drivers(model: Model, features: Features, frauds: pa.Table) -> dict[str, float]:
    """How far each topic moves the log-odds of a fraud, on average."""
    explainer = Explainer(features.layout, list(model.encoder.columns))
    spread = frauds.take(np.arange(0, len(frauds), -(-len(frauds) // EXPLAINED_FRAUDS)))
    pull = abs(explainer.by_topic(model.contributions(spread))).mean(axis=0)
    return {str(explainer.topics[topic]): float(pull[topic]) for topic in np.argsort(-pull)}


def _compare(
    previous: FraudModel, features: Features, featured: pa.Table, test: pa.Table
) -> dict[str, Any] | None:
    """Both models as they were tested, on the test rows that neither has learnt from."""
    if (
        previous.layout.roles != features.layout.roles
        or previous.features.delay_s != features.delay_s
        or not previous.layout.features.items() <= features.layout.features.items()
    ):
        return None
    unseen = featured["order"].to_numpy() >= previous.stored.metadata["unseen_from"]
    new, labels, weights = (column.to_numpy() for column in test.filter(unseen).columns[:3])
    if labels.all() or not labels.any():
        return None
    old = previous.tested.probabilities(featured.filter(unseen))
    rankings = [Ranking.of(scores, labels, weights) for scores in (old, new)]
    return {
        "created": previous.stored.metadata["created"],
        "rows": round(weights.sum()),
        "frauds": round(weights @ labels),
        "auc": [ranking.auc for ranking in rankings],
        "average_precision": [ranking.average_precision for ranking in rankings],
    }
