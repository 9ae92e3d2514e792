"""The job that finds cloned descriptions: those with nearly the same set of words."""

import re
from difflib import SequenceMatcher
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.util import hash_array
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from retrace.arrays.ragged import Ragged
from retrace.engine.batches import Batches
from retrace.engine.jobs import Progress
from retrace.engine.session import Engine
from retrace.io.outputs import Output, write
from retrace.lsh.banding import Banding
from retrace.lsh.copies import collapse
from retrace.lsh.estimate import expected_pairs
from retrace.lsh.index import Index
from retrace.lsh.jaccard import Jaccard
from retrace.lsh.join import JoinPlan, closest_first, join, named, pairs_to_keep
from retrace.settings.similarity import SearchSettings
from retrace.store.folders import WorkspaceFolder
from retrace.store.runs import Run, extent_metadata
from retrace.text.descriptions import Descriptions
from retrace.text.documents import Documents
from retrace.text.words.segmenting import HAN

KIND = "clones"
THRESHOLD = 0.8
SAMPLE = 1000
NAMES = {"id": "id", "title": "name"}
WAYS_OUT = "Raise the threshold"
PIECE = re.compile(rf"[{HAN}]|[^\W{HAN}]+|.")
COMPARED_CHARS = 5000


class CloneRun(Run):
    """The pairs and groups of descriptions with nearly the same words."""

    @cached_property
    def documents(self) -> Documents:
        return Documents.of_run(self.stored)

    @cached_property
    def pairs(self) -> pa.Table:
        return self.stored.table("pairs")

    @cached_property
    def groups(self) -> list[np.ndarray]:
        """Documents that a chain of pairs links, the largest group first."""
        return linked_groups(self.pairs)

    def listing(self) -> pa.Table:
        """Each pair's ids, its similarity, the number of its group, and both names."""
        pairs = named(
            self.pairs,
            self.documents.rows.select(list(NAMES)).append_column(
                "row", [np.arange(len(self.documents))]
            ),
            NAMES,
        )
        return _listed(_group_numbers(self.groups), pairs)

    def members(self) -> pa.Table:
        """A row for each app that has a clone, with the number of its group."""
        numbers = _group_numbers(self.groups)
        return self.documents.listing(numbers.index.to_numpy(), group=numbers.to_numpy())

    def nearest(self, text: str, top: int) -> pa.Table:
        """The documents that share the most words with a text."""
        asked = Jaccard().items(word_sets(self.documents.recipe.tokens(text)))
        if not len(asked.values):
            return self.documents.listing(asked.values, similarity=np.empty(0))
        found = self._index.nearest(asked, SearchSettings(top, exact=True))
        return self.documents.listing(found.rows, similarity=found.measures)

    @cached_property
    def _index(self) -> Index:
        return Index.build(word_sets(self.documents.tokens), Jaccard(), Banding(24, 3), THRESHOLD)


def word_sets(tokens: pa.ListArray) -> pa.Table:
    """Each document's set of words, as hashes, so that no two workers need share a vocabulary."""
    words = tokens.flatten().dictionary_encode()
    hashed = hash_array(words.dictionary.to_numpy(zero_copy_only=False), categorize=False)
    hashes, ranks = np.unique(hashed.view(np.int64), return_inverse=True)
    cells = (tokens.value_parent_indices().to_numpy(), ranks[words.indices.to_numpy()])
    sets = sparse.csr_array((np.ones(len(words), bool), cells), (len(tokens), len(hashes)))
    column = Ragged(sets.indptr, hashes[sets.indices]).to_arrow()
    return pa.table({"row": np.arange(len(tokens)), "tokens": column})


def clone_pairs(rows: Batches, plan: JoinPlan, engine: Engine) -> Batches:
    """The pairs in no order, with ids and names. `rows` have `row`, `id`, `title` and `tokens`."""

    def with_sets(some: pa.Table) -> pa.Table:
        sets = word_sets(some["tokens"].combine_chunks())
        return some.select(["row", *NAMES]).append_column("tokens", sets["tokens"])

    distinct = collapse(rows.map(with_sets), rows.count(), plan.family, NAMES)
    sets, count = distinct.rows, distinct.count
    plan.check_size(expected_pairs(sets.sample(SAMPLE / count), count, plan), WAYS_OUT)
    return distinct.with_copies(join(sets.distribute(engine), plan, NAMES))


def find_clones(
    descriptions: Descriptions,
    plan: JoinPlan,
    engine: Engine,
    workspace: WorkspaceFolder,
    progress: Progress,
    out: Output | None = None,
) -> CloneRun:
    """Compares all the descriptions, and writes every pair to `out`."""
    progress(0.5, f"Comparing {descriptions.count:,} descriptions")
    pairs, is_complete = (
        clone_pairs(descriptions.rows, plan, engine).cache(),
        descriptions.are_all_kept,
    )
    links = pairs.map(lambda some: some.select(["a", "b"])).collect()
    if out:
        numbers = engine.share(_group_numbers(linked_groups(links)))
        write(pairs, out, engine, lambda some: _listed(numbers(), closest_first(some, Jaccard())))
    kept = pairs_to_keep(pairs, plan.family, is_complete)
    documents, rows = descriptions.keep(np.append(kept["a"], kept["b"]))
    positions = {side: rows.searchsorted(kept[side]) for side in "ab"}
    metadata = {"kind": KIND, "settings": {"threshold": plan.threshold, "method": plan.method}}
    metadata |= extent_metadata(is_complete, out, pairs=len(links))
    tables = {"pairs": pa.table(positions | {"similarity": kept["similarity"]})}
    return CloneRun(documents.store(workspace, metadata, tables))


def linked_groups(pairs: pa.Table) -> list[np.ndarray]:
    """The rows that chains of pairs link, the largest group first."""
    rows, ends = np.unique(np.append(pairs["a"], pairs["b"]), return_inverse=True)
    links = sparse.coo_array((np.ones(len(pairs)), ends.reshape(2, -1)), (len(rows),) * 2)
    _, labels = connected_components(links, directed=False)
    groups = np.split(rows[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels))[:-1])
    return sorted((group for group in groups if len(group)), key=len, reverse=True)


def _group_numbers(groups: list[np.ndarray]) -> pd.Series:
    """By row, from 1."""
    numbers = np.repeat(np.arange(1, len(groups) + 1), [len(group) for group in groups])
    return pd.Series(numbers, np.concatenate([np.empty(0, np.int64), *groups]))


def _listed(group_numbers: pd.Series, pairs: pa.Table) -> pa.Table:
    groups = group_numbers[pairs["a"].to_numpy()].to_numpy()
    columns = ["id_a", "id_b", "similarity", "group", "name_a", "name_b"]
    return pairs.append_column("group", [groups]).select(columns)


def differences(text: str, other: str) -> list[tuple[str, bool]]:
    """The start of `text` in stretches, each with whether `other` lacks it."""
    mine, theirs = (PIECE.findall(whole[:COMPARED_CHARS]) for whole in (text, other))
    return [
        ("".join(mine[first:last]), change != "equal")
        for change, first, last, _, _ in SequenceMatcher(None, mine, theirs).get_opcodes()
        if first < last
    ]
