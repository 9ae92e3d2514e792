"""From labelled payments to a stored model: features, search, one test, and a refit."""

import secrets
import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pyarrow as pa

from core.engine.jobs import Progress, wait_for_spark
from core.engine.session import Engine
from core.fraud.features import Features, asking
from core.fraud.keys import merged, relabelled, verdicts_on
from core.fraud.labels import FRAUD, UNKNOWN
from core.fraud.payments import Payments
from core.fraud.reasons import Explainer
from core.fraud.settings import TrainSettings, duration_s
from core.fraud.split import PARTS, TEST, TRAIN, VALIDATION, Split, split
from core.fraud.stored import MODEL, SCORES, FraudModel, PaymentRun
from core.learn.encoding import Encoder
from core.learn.evaluation import Ranking
from core.learn.examples import Examples
from core.learn.model import Model
from core.learn.search import LINEAR_GRID, TREE_GRID, Recipe, fit, search
from core.workspace.store import Workspace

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
    workspace: Workspace,
    progress: Progress,
    previous: FraudModel | None = None,
) -> FraudModel:
    """Reviewers' verdicts overrule the file's labels. `previous` is a model to compare with."""
    started = time.monotonic()
    verdicts = verdicts_on(payments, workspace.verdicts)
    payments = replace(payments, table=relabelled(payments.table, verdicts))
    features = Features(payments.layout, duration_s(settings.label_delay))
    parts = split(payments, settings)
    wait_for_spark(engine, progress, 0.05)
    progress(0.15, "Computing features")
    sample = _featured_sample(payments, parts, features, engine)
    rows, inputs = sample["row"].to_numpy(), features.inputs(sample)
    part = parts.parts[rows]
    encoder = Encoder.fit(inputs.filter(part != TEST))
    is_fraud = sample["label"].to_numpy() == FRAUD
    examples = Examples(encoder.matrix(inputs), is_fraud, parts.weights[rows])

    best, *others = search(
        RECIPES[settings.method],
        examples[part == TRAIN],
        examples[part == VALIDATION],
        engine,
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
    final = replace(tested, scorer=fit(best.recipe, examples.thinned(REFIT_PER_CLASS), engine))
    progress(0.95, "Saving the model")
    test_rows, test_order = inputs.filter(part == TEST), parts.order[rows[part == TEST]]
    figures = ("log_loss", "auc", "average_precision")
    facts = {
        "kind": MODEL,
        "name": payments.name,
        "model": secrets.token_hex(8),
        "simulated": payments.simulated,
        "layout": asdict(payments.layout),
        "settings": asdict(settings),
        "verdicts": int((verdicts != UNKNOWN).sum()),
        "counts": parts.counts.tolist(),
        "spans": [parts.span(each) for each in PARTS],
        "trials": [
            {"recipe": str(trial.recipe)} | {name: getattr(trial, name) for name in figures}
            for trial in (best, *others)
        ],
        "drivers": _drivers(final, features, inputs.filter(is_fraud)),
        "comparison": previous and _compare(previous, features, test_rows, test, test_order),
        "seconds": time.monotonic() - started,
    }
    tables = {"model": final.to_table(), "tested": tested.to_table(), "test": test}
    tables |= {"payments": payments.table, "unread": payments.unread}
    return FraudModel(workspace.runs.add(facts, tables))


def retrain(
    model: FraudModel, engine: Engine, workspace: Workspace, progress: Progress
) -> FraudModel:
    """On the model's payments and all that it has scored since, up to the latest label."""
    progress(0.02, "Gathering the scored payments")
    table = model.payments.table
    for run in reversed(scored_by(model, workspace)):
        table = merged(table, run.payments.table, model.layout)
    settings = replace(model.settings, train_until=None)
    return train(replace(model.payments, table=table), settings, engine, workspace, progress, model)


def scored_by(model: FraudModel, workspace: Workspace) -> list[PaymentRun]:
    runs = workspace.runs.newest_first(SCORES)
    return [PaymentRun(run) for run in runs if run.facts["model"] == model.stored.facts["model"]]


def model_behind(run: PaymentRun, workspace: Workspace) -> FraudModel | None:
    """A model from another workspace, or one that was deleted, is not found."""
    models = workspace.runs.newest_first(MODEL)
    same = (model for model in models if model.facts["model"] == run.stored.facts["model"])
    return next(map(FraudModel, same), None)


def latest_like(payments: Payments, workspace: Workspace) -> FraudModel | None:
    """The newest model that was trained on the same columns."""
    models = map(FraudModel, workspace.runs.newest_first(MODEL))
    alike = (
        model
        for model in models
        if model.layout.roles == payments.layout.roles
        and model.stored.facts["simulated"] == payments.simulated
    )
    return next(alike, None)


def _featured_sample(
    payments: Payments, parts: Split, features: Features, engine: Engine
) -> pa.Table:
    """Only the sample's features ever reach this process, however many payments there are."""
    asked = asking(payments.table, parts.weights > 0)
    if payments.layout.roles.time:
        first, last = parts.span(*PARTS)
        asked = asked.filter((parts.order >= first - features.reach_s) & (parts.order <= last))
    return features.on_spark(asked, engine, lambda rows: rows).collect().sort_by("row")


def _drivers(model: Model, features: Features, frauds: pa.Table) -> dict[str, float]:
    """How far each topic moves the log-odds of a fraud, on average."""
    explainer = Explainer(features.layout, list(model.encoder.columns))
    spread = frauds.take(np.arange(0, len(frauds), -(-len(frauds) // EXPLAINED_FRAUDS)))
    pull = abs(explainer.by_topic(model.contributions(spread))).mean(axis=0)
    return {str(explainer.topics[topic]): float(pull[topic]) for topic in np.argsort(-pull)}


def _compare(
    previous: FraudModel, features: Features, inputs: pa.Table, test: pa.Table, order: np.ndarray
) -> dict[str, Any] | None:
    """Both models as they were tested, on the test rows that neither has learnt from."""
    if (
        previous.layout.roles != features.layout.roles
        or previous.features.delay_s != features.delay_s
        or not previous.layout.features.items() <= features.layout.features.items()
    ):
        return None
    unseen = order > previous.stored.facts["spans"][VALIDATION][1]
    new, labels, weights = (column.to_numpy() for column in test.filter(unseen).columns[:3])
    if labels.all() or not labels.any():
        return None
    old = previous.tested.probabilities(inputs.filter(unseen))
    rankings = [Ranking.of(scores, labels, weights) for scores in (old, new)]
    return {
        "created": previous.stored.facts["created"],
        "rows": round(weights.sum()),
        "frauds": round(weights @ labels),
        "auc": [ranking.auc for ranking in rankings],
        "average_precision": [ranking.average_precision for ranking in rankings],
    }
