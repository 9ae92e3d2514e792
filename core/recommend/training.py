"""Trains stage two on out-of-fold candidates, and judges it on users that it has not met."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from core.engine.jobs import Progress, wait_for_spark
from core.engine.session import Engine
from core.errors import RetraceError
from core.learn import search
from core.learn.calibration import Calibration
from core.learn.encoding import Encoder
from core.learn.evaluation import Ranking
from core.learn.examples import Examples
from core.learn.linear import LinearRecipe
from core.learn.model import Model
from core.ragged import Ragged, from_arrow, offsets_of
from core.recommend.candidates import RuleBook, pick_candidates
from core.recommend.content import Content
from core.recommend.evaluation import TOP, best_of_each, judge_lists
from core.recommend.features import describe_pairs
from core.recommend.folds import Fold, folds_of
from core.recommend.log import Log, Users
from core.recommend.products import strongest
from core.recommend.recommender import Recommender
from core.recommend.settings import Settings
from core.recommend.stage_one import Batch, StageOne
from core.recommend.traits import Traits

FEWEST_POSITIVES = 40
PAIRS_A_FOLD, ROWS_A_FOLD = 4_000_000, 200_000
NEGATIVES_PER_POSITIVE = 8
# The scores overlap heavily. A light penalty lets them cancel each other and fit noise.
RECIPE = LinearRecipe(regularisation=0.2, elastic_net=0.0)


@dataclass(frozen=True)
class Lesson:
    """Some users as stage one saw them, and what they went on to do."""

    stage: StageOne
    past: Users
    future: Users
    unknown: Users
    """Rows that are neither, and must not pass for negatives."""

    def examples(self, items: pa.Table, limit: int) -> tuple[pa.Table, np.ndarray, np.ndarray]:
        """Features, labels and weights."""
        batch, future = Batch(self.past, self.stage), self.future
        if self.stage.shape.kind == "clicks":
            pairs = Ragged(future.offsets, future.item)
            return describe_pairs(batch, pairs), future.chosen, np.ones(len(future.item))
        pairs = pick_candidates(batch, RuleBook.of([], items, self.stage), limit).items
        labels = _holds(future, pairs)
        chance = min(1, NEGATIVES_PER_POSITIVE * max(100, labels.sum()) / max(1, (~labels).sum()))
        sampled = np.random.default_rng(0).random(len(labels)) < chance
        kept = labels | (sampled & ~_holds(self.unknown, pairs))
        pairs = Ragged(offsets_of(kept)[pairs.offsets], pairs.values[kept])
        return describe_pairs(batch, pairs), labels[kept], np.where(labels[kept], 1, 1 / chance)


def train(
    log: Log, settings: Settings, engine: Engine, progress: Progress
) -> tuple[Recommender, dict[str, Any] | None]:
    """The recommender, and its held-out figures unless the log is too small to hold any out."""
    progress(0.05, "Reading the titles")
    users = log.users.one_for_each_row() if log.shape.segments else log.users
    content, traits = Content.of(log.items), Traits.fit(users.attributes, log.shape.segments)
    limit = settings.candidates_for(len(log.users))

    def fit(history: Users) -> StageOne:
        return StageOne.fit(history, log.shape, traits, content)

    lessons, exams = [], []
    if _can_hide(log):
        folds = list(folds_of(users, len(log.items), log.shape, settings.aim, settings.seed))
        for number, fold in enumerate(folds):
            progress(0.1 + 0.35 * number / len(folds), "Picking candidates to learn from")
            lesson, exam = _lessons(users, fold, fit(users.where(fold.history)), limit)
            lessons.append(lesson)
            exams.append(exam)
    progress(0.45, "Linking the items")
    stage = fit(users)
    taught, asked = (_examples(some, log.items, limit) for some in (lessons, exams))
    if not (taught and asked):
        taught, asked = _from_memory(users, stage, log.items), None
    wait_for_spark(engine, progress, 0.5)
    progress(0.55, "Training the click model")
    encoder, examples = taught
    scorer = search.fit(RECIPE, examples, engine)
    recommender = Recommender(log.items, stage, Model(encoder, scorer, Calibration()), limit)
    if not asked:
        return recommender, None
    progress(0.7, "Judging it on held-out users")
    held = asked[1]
    calibration = Calibration.fit(scorer.margins(held.matrix), held.labels, held.weights)
    recommender = replace(recommender, model=Model(encoder, scorer, calibration))
    return recommender, _judge(recommender, exams, held)


def _can_hide(log: Log) -> bool:
    """A segment's hidden row can be learnt from only if others like it remain."""
    users = log.users
    if not log.shape.segments:
        return bool(users.chosen.sum() >= FEWEST_POSITIVES)
    pair = users.owner * len(log.items) + users.item
    _, kind, counts = np.unique(pair, return_inverse=True, return_counts=True)
    repeated = users.chosen[counts[kind] > 1].sum()
    return bool(repeated >= max(FEWEST_POSITIVES, users.chosen.sum() / 10))


def _lessons(users: Users, fold: Fold, stage: StageOne, limit: int) -> Iterator[Lesson]:
    """One to train on and one to be judged by, each of a bounded number of users."""
    parts = [users.where(rows) for rows in (fold.history, fold.hidden, ~fold.history)]
    hidden = parts[1].sizes
    if stage.shape.kind == "clicks":
        cost, active = hidden / ROWS_A_FOLD, hidden > 0
    else:
        cost = np.full(len(users), min(limit, stage.items) / PAIRS_A_FOLD)
        active = (hidden if stage.shape.segments else users.sizes) > 0
    for among, share in ((~fold.held_out, 1.0), (fold.held_out & ~fold.new_users, 0.25)):
        drawn = np.random.default_rng(0).permutation(np.flatnonzero(among & active))
        drawn = np.sort(drawn[cost[drawn].cumsum() - cost[drawn] < share])
        yield Lesson(stage, *(part.take(drawn) for part in parts))


def _examples(
    lessons: list[Lesson], items: pa.Table, limit: int
) -> tuple[Encoder, Examples] | None:
    """None unless both outcomes occur."""
    if not (parts := [lesson.examples(items, limit) for lesson in lessons if len(lesson.past)]):
        return None
    tables, labels, weights = zip(*parts, strict=True)
    return _encoded(pa.concat_tables(tables), np.concatenate(labels), np.concatenate(weights))


def _encoded(
    table: pa.Table, labels: np.ndarray, weights: np.ndarray
) -> tuple[Encoder, Examples] | None:
    if labels.all() or not labels.any():
        return None
    encoder = Encoder.fit(table)
    return encoder, Examples(encoder.matrix(table), labels, weights)


def _from_memory(users: Users, stage: StageOne, items: pa.Table) -> tuple[Encoder, Examples]:
    """For a log too small to hide any of: the model learns the rows that stage one has seen."""
    pairs, labels = Ragged(users.offsets, users.item), users.chosen
    if stage.shape.kind != "clicks":
        users = users.take(np.flatnonzero(users.sizes)[:1000])
        others = _most_popular(users, stage, 100)
        both = users.matrix(len(items), 2.0) + others.sign()
        pairs, labels = Ragged(both.indptr.astype(np.int64), both.indices), both.data > 1
    if stage.shape.segments:
        users = Users.without_history(users.ids, users.attributes)
    table = describe_pairs(Batch(users, stage), pairs)
    if not (encoded := _encoded(table, labels, np.ones(len(labels)))):
        raise RetraceError(
            "Every user has chosen every item that they could, so there is nothing to learn or "
            "to recommend. Add users or items."
        )
    return encoded


def _judge(recommender: Recommender, exams: list[Lesson], held: Examples) -> dict[str, Any]:
    ours, popular, wanted = [], [], []
    for exam in exams:
        chosen = exam.future.where(exam.future.chosen)
        judged = np.flatnonzero(chosen.sizes)[: PAIRS_A_FOLD // 4 // recommender.limit]
        if len(judged):
            past = exam.past.take(judged)
            ours.append(replace(recommender, stage=exam.stage).best(past, TOP).to_arrow())
            top = _most_popular(past, exam.stage, TOP)
            pairs = Ragged(top.indptr.astype(np.int64), top.indices)
            order = best_of_each(pairs, top.data, TOP)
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


def _most_popular(users: Users, stage: StageOne, top: int) -> sparse.csr_array:
    everyone = sparse.csr_array(np.ones((len(users), 1), np.float32))
    return strongest(everyone, stage.tastes.favourites[-1:], top, users.matrix(stage.items))


def _holds(users: Users, pairs: Ragged) -> np.ndarray:
    return np.isin(pairs.owners << 32 | pairs.values, users.owner << 32 | users.item)
