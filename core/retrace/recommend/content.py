"""What items are about, from their titles and categories. It needs no interactions."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from retrace.arrays.dense import unit_rows
from retrace.settings.text import WordSettings
from retrace.text.words.filtering import tokenize
from retrace.text.words.vectors import NO_GENSIM, WordVectors, has_gensim

MEANING = WordSettings(dimensions=24, min_count=2, epochs=10, threads=1)
# With fewer, word vectors are noise.
FEWEST_WORDS = 200

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Content:
    """A row of length 1, or of zeros, for each item. Rare words and categories weigh more."""

    words: sparse.csr_array
    categories: sparse.csr_array
    meaning: np.ndarray
    """The title's mean word vector, which brings together titles that share no word."""

    @classmethod
    def of(cls, items: pa.Table) -> "Content":
        titled = items["title"].null_count < len(items)
        empty = pa.array([[]] * len(items), pa.list_(pa.string()))
        tokens = tokenize(items["title"].to_pylist()) if titled else empty
        categories = pc.coalesce(items["categories"].combine_chunks(), empty)
        words = _weighted(tokens)
        meaning = np.zeros((len(items), 0), np.float32)
        has_words = (np.bincount(words.indices) >= MEANING.min_count).sum() >= FEWEST_WORDS
        if has_words and not has_gensim():
            logger.warning("Titles are compared only by the words that they share. %s", NO_GENSIM)
        elif has_words:
            both = zip(tokens.to_pylist(), categories.to_pylist(), strict=True)
            vectors = WordVectors.train(pa.array([a + b for a, b in both]), MEANING)
            meaning = unit_rows(vectors.of_documents(tokens))
        return cls(words, _weighted(categories), meaning)


def _weighted(lists: pa.ListArray) -> sparse.csr_array:
    terms = lists.flatten().dictionary_encode()
    places = lists.value_parent_indices().to_numpy().astype(np.int32), terms.indices.to_numpy()
    shape = len(lists), len(terms.dictionary)
    matrix = sparse.csr_array((np.ones(len(terms), np.float32), places), shape=shape)
    matrix.data[:] = np.log1p(len(lists) / np.bincount(matrix.indices))[matrix.indices]
    return unit_length(matrix)


def unit_length(matrix: sparse.csr_array) -> sparse.csr_array:
    return scaled_rows(matrix, np.sqrt(matrix.power(2).sum(axis=1)))


def scaled_rows(matrix: sparse.csr_array, divisors: np.ndarray) -> sparse.csr_array:
    cells = matrix.data / np.repeat(np.where(divisors > 0, divisors, 1), np.diff(matrix.indptr))
    parts = cells.astype(np.float32), matrix.indices.copy(), matrix.indptr
    return sparse.csr_array(parts, shape=matrix.shape)
