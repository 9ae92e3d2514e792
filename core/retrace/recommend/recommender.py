"""Both stages together. The page calls this for one user, and Spark for all of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from retrace.arrays.ragged import Ragged, offsets_of
from retrace.learn.model import Model
from retrace.recommend.candidates import SOURCES, Candidates, RuleBook, pick_candidates
from retrace.recommend.evaluation import best_of_each
from retrace.recommend.features import describe_pairs
from retrace.recommend.log import Users
from retrace.recommend.reasons import explain
from retrace.recommend.rules import Rule
from retrace.recommend.stage_one import Batch, StageOne

PAIRS_AT_ONCE = 200_000
# At worst, each user of a batch meets other rules, and needs a mask over the catalogue.
CELLS_AT_ONCE = 50_000_000
LISTS = pa.schema(
    {"user_id": "string", "item_id": "string", "rank": "int64", "probability": "float64"}
    | dict.fromkeys(["title", "reason", "source"], "string")
)


@dataclass(frozen=True)
class Funnel:
    """How many items are left for one user after each step."""

    catalogue: int
    unseen: int
    allowed: int
    by_source: dict[str, int]


@dataclass(frozen=True)
class Recommender:
    items: pa.Table
    stage: StageOne
    model: Model
    limit: int
    """Of each user's candidates."""
    rules: tuple[Rule, ...] = ()

    @cached_property
    def book(self) -> RuleBook:
        return RuleBook.of(self.rules, self.items, self.stage)

    @cached_property
    def titles(self) -> sparse.csr_array:
        """Items by distinct titles. To a user, two items with one title are the same item."""
        words = pc.utf8_split_whitespace(pc.utf8_lower(self.items["title"].combine_chunks()))
        codes = pc.binary_join(words, " ").dictionary_encode().indices.fill_null(-1).to_numpy()
        count = len(codes)
        codes = np.where(codes < 0, count + np.arange(count), codes)  # A blank title is its own.
        return sparse.csr_array((np.ones(count, np.float32), codes, np.arange(count + 1)))

    def recommend(self, users: Users, top: int, only_new: bool = False) -> pa.Table:
        """Each user's list, the most probable item first. It is short if the candidates are few."""
        batch = self._batch(users)
        candidates, features, probability, order = self._rank(batch, top, only_new)
        owners, best = order.owners, order.values
        lists = Ragged(order.offsets, candidates.items.values[best])
        return pa.table(
            {
                "user_id": users.ids.take(owners),
                "item_id": self.items["id"].take(lists.values),
                "rank": np.arange(len(best)) - order.offsets[owners] + 1,
                "probability": probability[best],
                "title": self.items["title"].take(lists.values),
                "reason": explain(batch, lists, features.take(best), self.model, self.items),
                "source": pa.array(list(SOURCES)).take(candidates.source[best]),
            }
        )

    def in_batches(self, users: pa.Table, top: int, only_new: bool = False) -> Iterator[pa.Table]:
        """The same for any number of users, in constant memory."""
        step = max(1, min(PAIRS_AT_ONCE // self.limit, CELLS_AT_ONCE // len(self.items)))
        for first in range(0, len(users), step):
            yield self.recommend(Users.from_table(users.slice(first, step)), top, only_new)

    def best(self, users: Users, top: int) -> Ragged:
        """The items of each user's list, without the other columns."""
        candidates, _, _, order = self._rank(self._batch(users), top, only_new=False)
        return Ragged(order.offsets, candidates.items.values[order.values])

    def funnel(self, user: Users) -> Funnel:
        sources = pick_candidates(batch := self._batch(user), self.book, self.limit).source
        unseen = batch.seen.toarray()[0] == 0
        allowed = unseen & self.book.allowed(self.book.matches(user))[0]
        counts = np.bincount(sources, minlength=len(SOURCES)).tolist()
        by_source = dict(zip(SOURCES, counts, strict=True))
        return Funnel(len(self.items), int(unseen.sum()), int(allowed.sum()), by_source)

    def _batch(self, users: Users) -> Batch:
        batch = Batch(users, self.stage)
        batch.seen = (batch.seen @ self.titles @ self.titles.T).tocsr().sorted_indices()
        return batch

    def _rank(
        self, batch: Batch, top: int, only_new: bool
    ) -> tuple[Candidates, pa.Table, np.ndarray, Ragged]:
        candidates = pick_candidates(batch, self.book, self.limit)
        if only_new:
            offsets, items = candidates.items
            new = self.stage.is_new[items]
            pairs = Ragged(offsets_of(new)[offsets], items[new])
            candidates = Candidates(pairs, candidates.source[new])
        features = describe_pairs(batch, candidates.items)
        probability = self.model.probabilities(features)
        pairs, kept = candidates.items, self._best_of_each_title(candidates.items, probability)
        pairs = Ragged(offsets_of(kept)[pairs.offsets], pairs.values[kept])
        order = best_of_each(pairs, probability[kept], top, self.stage.statistics.chosen)
        return (
            candidates,
            features,
            probability,
            Ragged(order.offsets, np.flatnonzero(kept)[order.values]),
        )

    def _best_of_each_title(self, pairs: Ragged, probability: np.ndarray) -> np.ndarray:
        """Which pairs are left if a user gets only the most probable item of each title."""
        title = self.titles.indices
        is_shared = (np.bincount(title)[title] > 1)[pairs.values]
        shared = np.flatnonzero(is_shared)
        shared = shared[np.argsort(-probability[shared], kind="stable")]
        user_and_title = pairs.owners[shared] << 32 | title[pairs.values[shared]]
        is_shared[shared[np.unique(user_and_title, return_index=True)[1]]] = False
        return ~is_shared
