"""Trains stage two on out-of-fold candidates, and judges it on users that it has not met."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import optimize, sparse, special

from retrace.arrays.blas import one_blas_thread
from retrace.arrays.ragged import Ragged, from_arrow
from retrace.engine.batches import in_threads
from retrace.engine.jobs import Progress
from retrace.learn import search
from retrace.learn.calibration import Calibration
from retrace.learn.evaluation import Ranking
from retrace.learn.examples import Examples
from retrace.learn.linear import Linear, LinearRecipe
from retrace.learn.model import Model
from retrace.recommend.attributes import AttributeGroups
from retrace.recommend.content import Content
from retrace.recommend.evaluation import TOP, best_of_each, judge_lists
from retrace.recommend.folds import folds_of
from retrace.recommend.log import Log, Users
from retrace.recommend.recommender import Recommender
from retrace.recommend.stage_one import StageOne
from retrace.recommend.training_examples import (
    PAIRS_A_FOLD,
    LabelledSet,
    examples_of,
    from_memory,
    labelled_sets,
    most_popular,
)
from retrace.settings.recommend import RecommendSettings

FEWEST_POSITIVES = 40
REACH = 3
# The scores overlap heavily. A light penalty lets them cancel each other and fit noise.
RECIPE = LinearRecipe(regularisation=1.0, elastic_net=0.0)


@one_blas_thread()
def train(
    log: Log, settings: RecommendSettings, progress: Progress
) -> tuple[Recommender, dict[str, Any] | None]:
    """The recommender, and its held-out figures unless the log is too small to hold any out."""
    progress(0.05, "Reading the titles")
    users = log.users.one_for_each_row() if log.shape.segments else log.users
    content, attribute_groups = (
        Content.of(log.items),
        AttributeGroups.fit(users.attributes, log.shape.segments),
    )
    limit = settings.candidates_for(log.counts.users)

    def fit(history: Users) -> StageOne:
        progress(0.2, "Linking the items")
        return StageOne.fit(history, log.shape, attribute_groups, content)

    folds = []
    if _can_hide(log):
        folds = list(folds_of(users, len(log.items), log.shape, settings.aim, settings.seed))
    stage, *stages = in_threads(fit, [users, *(users.where(fold.history) for fold in folds)])
    progress(0.4, "Picking candidates to learn from")
    sets = [list(labelled_sets(users, *each, limit)) for each in zip(folds, stages, strict=True)]
    training_sets, test_sets = ([both[side] for both in sets] for side in (0, 1))
    if log.on_spark:  # An item that only users outside the sample have met is rare, not new.
        shown = np.maximum(stage.statistics.shown, log.on_spark.logged)
        stage = replace(stage, statistics=replace(stage.statistics, shown=shown))
    taught, asked = (examples_of(some, log.items, limit) for some in (training_sets, test_sets))
    if not (taught and asked):
        taught, asked = from_memory(users, stage, log.items), None
    progress(0.55, "Training the ranking model")
    encoder, examples = taught
    # With both classes as heavy, the penalty means the same however rare the positives are, and
    # the features bend where the top of a list is decided.
    weights = examples.weights * (len(examples) / 2 / examples.totals)[examples.labels.astype(int)]
    scorer = search.fit(RECIPE, replace(examples, weights=weights))
    assert isinstance(scorer, Linear)
    scorer = replace(scorer, knots=_carried_on(scorer.knots), heights=_carried_on(scorer.heights))
    held = asked[1] if asked else None
    model = Model(encoder, scorer, _calibrate(scorer, examples, held))
    recommender = Recommender(log.items, stage, model, limit)
    progress(0.7, "Checking the model")
    return recommender, _judge(recommender, test_sets, held) if held else None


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


def _judge(
    recommender: Recommender, test_sets: list[LabelledSet], held: Examples
) -> dict[str, Any]:
    def lists_of(test_set: LabelledSet) -> tuple[pa.Array, pa.Array, sparse.csr_array] | None:
        """The model's lists, those by popularity, and the items that were wanted."""
        chosen, stage = test_set.future.where(test_set.future.chosen), test_set.stage
        if not len(
            judged := np.flatnonzero(chosen.sizes)[: PAIRS_A_FOLD // 4 // recommender.limit]
        ):
            return None
        past = test_set.past.take(judged)
        top = most_popular(past, stage, TOP)
        pairs = Ragged(top.indptr.astype(np.int64), top.indices)
        order = best_of_each(pairs, top.data, TOP, stage.statistics.chosen)
        return (
            replace(recommender, stage=stage).best(past, TOP).to_arrow(),
            Ragged(order.offsets, top.indices[order.values]).to_arrow(),
            chosen.take(judged).matrix(stage.items),
        )

    ours, popular, wanted = zip(*filter(None, in_threads(lists_of, test_sets)), strict=True)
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
