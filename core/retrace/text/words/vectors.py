"""Word2Vec: words that keep the same company get close vectors."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from retrace.arrays.dense import best, from_column, to_column, unit_rows
from retrace.errors import RetraceError
from retrace.settings.text import WordSettings
from retrace.text.words.segmenting import fold

# A small corpus is read more often, until the model has seen about this many words.
WORDS_TO_SEE, FEWEST_EPOCHS, MOST_EPOCHS = 1_000_000, 5, 60
NO_GENSIM = (
    "Word vectors need gensim, which runs on Python 3.13 at the latest. To have them, run in "
    "Retrace's folder: python3.13 -m venv .venv313 && .venv313/bin/pip install -e ."
)


def has_gensim() -> bool:
    return find_spec("gensim") is not None


@dataclass(frozen=True)
class WordVectors:
    words: pa.Array
    """The commonest first."""
    vectors: np.ndarray

    @classmethod
    def train(
        cls,
        tokens: pa.ListArray,
        settings: WordSettings,
        report: Callable[[float], None] = lambda _done: None,
    ) -> "WordVectors":
        if not has_gensim():
            raise RetraceError(NO_GENSIM)
        from gensim.models import Word2Vec  # A second to import.

        sentences = tokens.to_pylist()
        model = Word2Vec(
            vector_size=settings.dimensions,
            window=settings.window,
            min_count=settings.min_count,
            sg=1,
            seed=settings.seed,
            workers=settings.threads or os.cpu_count(),
        )
        model.build_vocab(sentences)
        if len(model.wv) < 2:
            raise RetraceError(
                f"Fewer than two words occur {settings.min_count} times. Add texts, or lower the "
                "count that a word needs (`min_count`)."
            )
        enough = np.clip(WORDS_TO_SEE // model.corpus_total_words, FEWEST_EPOCHS, MOST_EPOCHS)
        epochs = settings.epochs or int(enough)
        rates = np.linspace(model.alpha, model.min_alpha, epochs + 1)
        for epoch in range(epochs):
            report(epoch / epochs)
            model.alpha, model.min_alpha = rates[epoch : epoch + 2]
            model.train(sentences, total_examples=len(sentences), epochs=1)
        # All vectors drift one way in training, which would make any two words look alike.
        vectors = model.wv.vectors - model.wv.vectors.mean(axis=0)
        return cls(pa.array(model.wv.index_to_key), vectors)

    @classmethod
    def from_table(cls, table: pa.Table) -> "WordVectors":
        return cls(table["word"].combine_chunks(), from_column(table["vector"]))

    def to_table(self) -> pa.Table:
        return pa.table({"word": self.words, "vector": to_column(self.vectors)})

    def to_text(self) -> bytes:
        """The word2vec text format."""
        numbers = pc.binary_join(to_column(self.vectors).cast(pa.list_(pa.string())), " ")
        lines = pc.binary_join_element_wise(self.words, numbers, " ").to_pylist()
        return "\n".join(["{} {}".format(*self.vectors.shape), *lines, ""]).encode()

    @cached_property
    def directions(self) -> np.ndarray:
        return unit_rows(self.vectors)

    def position(self, word: str) -> int:
        if (found := pc.index(self.words, fold(word).strip()).as_py()) < 0:
            raise RetraceError(f"{word} is not among the words, or is too rare to have a vector.")
        return found

    def similar(self, plus: list[str], minus: list[str], top: int) -> pa.Table:
        """The words closest to a sum. King is to man as what is to woman: king + woman - man."""
        asked = [self.position(word) for word in plus + minus]
        signs = np.array([1] * len(plus) + [-1] * len(minus), np.float32)
        similarity = self.directions @ unit_rows(signs @ self.directions[asked])
        chosen = best(similarity, top, without=asked)
        return pa.table({"word": self.words.take(chosen), "similarity": similarity[chosen]})

    def of_documents(self, tokens: pa.ListArray) -> np.ndarray:
        """The mean vector of each row's known words, or zeros."""
        known = pc.index_in(tokens.flatten(), self.words)
        rows = tokens.value_parent_indices().filter(known.is_valid()).to_numpy()
        shares = 1 / np.bincount(rows)[rows]
        shape = (len(tokens), len(self.words))
        means = sparse.csr_array((shares, (rows, known.drop_null().to_numpy())), shape, np.float32)
        return means @ self.vectors
