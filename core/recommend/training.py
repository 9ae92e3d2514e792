"""Trains stage two on out-of-fold candidates, and judges it on users that it has not met."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import optimize, sparse, special

from core.engine.jobs import Progress, wait_for_spark
from core.engine.session import Engine
from core.learn import search
from core.learn.calibration import Calibration
from core.learn.evaluation import Ranking
from core.learn.examples import Examples
from core.learn.linear import Linear, LinearRecipe
from core.learn.model import Model
from core.ragged import Ragged, from_arrow
from core.recommend.content import Content
from core.recommend.evaluation import TOP, best_of_each, judge_lists
from core.recommend.folds import folds_of
from core.recommend.lessons import (
    PAIRS_A_FOLD,
    Lesson,
    examples_of,
    from_memory,
    lessons_of,
    most_popular,
)
from core.recommend.log import Log, Users
from core.recommend.recommender import Recommender
from core.recommend.settings import Settings
from core.recommend.stage_one import StageOne
from core.recommend.traits import Traits

FEWEST_POSITIVES = 40
REACH = 3
# The scores overlap heavily. A light penalty lets them cancel each other and fit noise.
RECIPE = LinearRecipe(regularisation=1.0, elastic_net=0.0)


def train(
    log: Log, settings: Settings, engine: Engine, progress: Progress
) -> tuple[Recommender, dict[str, Any] | None]:
    """The recommender, and its held-out figures unless the log is too small to hold any out."""
    progress(0.05, "Reading the titles")
    users = log.users.one_for_each_row() if log.shape.segments else log.users
    content, traits = Content.of(log.items), Traits.fit(users.attributes, log.shape.segments)
    limit = settings.candidates_for(log.counts.users)

    def fit(history: Users) -> StageOne:
        return StageOne.fit(history, log.shape, traits, content)

    lessons, exams = [], []
    if _can_hide(log):
        folds = list(folds_of(users, len(log.items), log.shape, settings.aim, settings.seed))
        for number, fold in enumerate(folds):
            progress(0.1 + 0.35 * number / len(folds), "Picking candidates to learn from")
            lesson, exam = lessons_of(users, fold, fit(users.where(fold.history)), limit)
            lessons.append(lesson)
            exams.append(exam)
    progress(0.45, "Linking the items")
    stage = fit(users)
    if log.in_place:  # An item that only users outside the sample have met is rare, not new.
        shown = np.maximum(stage.tastes.shown, log.in_place.logged)
        stage = replace(stage, tastes=replace(stage.tastes, shown=shown))
    taught, asked = (examples_of(some, log.items, limit) for some in (lessons, exams))
    if not (taught and asked):
        taught, asked = from_memory(users, stage, log.items), None
    wait_for_spark(engine, progress, 0.5)
    progress(0.55, "Training the click model")
    encoder, examples = taught
    # With both classes as heavy, the penalty means the same however rare the positives are, and
    # the features bend where the top of a list is decided.
    weights = examples.weights * (len(examples) / 2 / examples.totals)[examples.labels.astype(int)]
    scorer = search.fit(RECIPE, replace(examples, weights=weights), engine)
    assert isinstance(scorer, Linear)
    scorer = replace(scorer, knots=_carried_on(scorer.knots), heights=_carried_on(scorer.heights))
    held = asked[1] if asked else None
    model = Model(encoder, scorer, _calibrate(scorer, examples, held))
    recommender = Recommender(log.items, stage, model, limit)
    progress(0.7, "Checking the model")
    return recommender, _judge(recommender, exams, held) if held else None


def _carried_on(lines: list[list[float]]) -> list[list[float]]:
    """Lengthens each feature's last piece. The top of a list lies beyond the ordinary values."""
    return [
        [*line[:-1], line[-1] + REACH * (line[-1] - line[-2])] if line[1:] else line
        for line in lines
    ]


def _calibrate(scorer: Linear, taught: Examples, held: Examples | None) -> Calibration:
    """Only held-out rows can tell the slope. The level is steadier when all rows set it."""
    parts = [taught, held] if held else [taught]
    margins = [scorer.margins(rows.matrix) for rows in parts]
    everything, weights = np.concatenate(margins), np.concatenate([rows.weights for rows in parts])
    positives = sum(rows.totals[1] for rows in parts)
    level = special.logit(positives / weights.sum())
    slope = Calibration.fit(margins[1] + level, held.labels, held.weights).slope if held else 1.0

    def surplus(offset: float) -> float:
        return float(weights @ Calibration(slope, offset).probabilities(everything) - positives)

    return Calibration(slope, float(optimize.brentq(surplus, -1000, 1000)))


def _can_hide(log: Log) -> bool:
    """A segment's hidden row can be learnt from only if others like it remain."""
    users = log.users
    if not log.shape.segments:
        return bool(users.chosen.sum() >= FEWEST_POSITIVES)
    pair = users.owner * len(log.items) + users.item
    _, kind, counts = np.unique(pair, return_inverse=True, return_counts=True)
    repeated = users.chosen[counts[kind] > 1].sum()
    return bool(repeated >= max(FEWEST_POSITIVES, users.chosen.sum() / 10))


def _judge(recommender: Recommender, exams: list[Lesson], held: Examples) -> dict[str, Any]:
    ours, popular, wanted = [], [], []
    for exam in exams:
        chosen = exam.future.where(exam.future.chosen)
        judged = np.flatnonzero(chosen.sizes)[: PAIRS_A_FOLD // 4 // recommender.limit]
        if len(judged):
            past = exam.past.take(judged)
            ours.append(replace(recommender, stage=exam.stage).best(past, TOP).to_arrow())
            top = most_popular(past, exam.stage, TOP)
            pairs = Ragged(top.indptr.astype(np.int64), top.indices)
            order = best_of_each(pairs, top.data, TOP, exam.stage.tastes.chosen)
            popular.append(Ragged(order.offsets, top.indices[order.values]).to_arrow())
            wanted.append(chosen.take(judged).matrix(exam.stage.items))
    model, truth = recommender.model, sparse.vstack(wanted, format="csr")
    popularity = held.matrix[:, list(model.encoder.columns).index("popularity: users")]
    rivals = {
        "model": (ours, model.scorer.margins(held.matrix)),
        "popularity": (popular, np.nan_to_num(popularity, nan=-np.inf)),
    }
    return {"lists": truth.shape[0], "positives": int(held.labels.sum())} | {
        name: judge_lists(from_arrow(pa.chunked_array(lists)), truth)
        | {"AUC": Ranking.of(scores, held.labels, held.weights).auc}
        for name, (lists, scores) in rivals.items()
    }
