"""The examples that stage two learns from and is judged on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from retrace.arrays.ragged import Ragged, offsets_of
from retrace.engine.batches import in_threads
from retrace.errors import RetraceError
from retrace.learn.encoding import Encoder
from retrace.learn.examples import Examples
from retrace.recommend.candidates import RuleBook, pick_candidates
from retrace.recommend.features import describe_pairs
from retrace.recommend.folds import Fold
from retrace.recommend.log import Users
from retrace.recommend.matrix_products import strongest
from retrace.recommend.stage_one import Batch, StageOne

PAIRS_A_FOLD, ROWS_A_FOLD = 4_000_000, 200_000
NEGATIVES_PER_POSITIVE = 8


@dataclass(frozen=True)
class LabelledSet:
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


def labelled_sets(users: Users, fold: Fold, stage: StageOne, limit: int) -> Iterator[LabelledSet]:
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
        yield LabelledSet(stage, *(part.take(drawn) for part in parts))


def examples_of(
    training_sets: list[LabelledSet], items: pa.Table, limit: int
) -> tuple[Encoder, Examples] | None:
    """Training examples for the click model, or None unless both outcomes occur."""
    if not (filled := [training_set for training_set in training_sets if len(training_set.past)]):
        return None
    parts = in_threads(lambda training_set: training_set.examples(items, limit), filled)
    tables, labels, weights = zip(*parts, strict=True)
    return _encoded(pa.concat_tables(tables), np.concatenate(labels), np.concatenate(weights))


def _encoded(
    table: pa.Table, labels: np.ndarray, weights: np.ndarray
) -> tuple[Encoder, Examples] | None:
    if labels.all() or not labels.any():
        return None
    encoder = Encoder.fit(table)
    return encoder, Examples(encoder.matrix(table), labels, weights)


def from_memory(users: Users, stage: StageOne, items: pa.Table) -> tuple[Encoder, Examples]:
    """Examples from rows that stage one has seen, for a log too small to hold any out."""
    pairs, labels = Ragged(users.offsets, users.item), users.chosen
    if stage.shape.kind != "clicks":
        users = users.take(np.flatnonzero(users.sizes)[:1000])
        others = most_popular(users, stage, 100)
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


def most_popular(users: Users, stage: StageOne, top: int) -> sparse.csr_array:
    everyone = sparse.csr_array(np.ones((len(users), 1), np.float32))
    return strongest(everyone, stage.statistics.favourites[-1:], top, users.matrix(stage.items))


def _holds(users: Users, pairs: Ragged) -> np.ndarray:
    held = pa.array(users.owner << 32 | users.item)
    return np.asarray(pc.is_in(pairs.owners << 32 | pairs.values, held))
