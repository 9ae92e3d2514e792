"""Groups documents into topics, and lays them out on a map."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from retrace.arrays.blas import one_blas_thread
from retrace.arrays.dense import unit_rows
from retrace.text.space import closest_topic

MOST_TOPICS = 40
CLUSTERED, LANDMARKS = 5000, 500
NEIGHBOURS, SHARPNESS = 8, 12.0
BATCH = 8192


def cluster(vectors: np.ndarray, topics: int | None) -> np.ndarray:
    """The centres of the topics that have documents, the largest topic first."""
    sample = np.unique(vectors[_sample(len(vectors), CLUSTERED)], axis=0)
    topics = topics or min(round(len(vectors) ** 0.5), MOST_TOPICS)
    # Threads would add in another order each time.
    with one_blas_thread(), threadpool_limits(1, "openmp"):
        means = KMeans(min(topics, len(sample)), n_init=3, random_state=0).fit(sample)
    centres = unit_rows(means.cluster_centers_)
    sizes = np.bincount(closest_topic(vectors, centres))
    return centres[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]


def lay_out(vectors: np.ndarray) -> np.ndarray:
    """t-SNE places some landmarks, and each document goes among those that are most like it."""
    landmarks = vectors[_sample(len(vectors), LANDMARKS)]
    if len(landmarks) <= NEIGHBOURS or vectors.shape[1] < 3:
        return np.pad(vectors, [(0, 0), (0, 2)])[:, :2]
    with one_blas_thread(), threadpool_limits(1, "openmp"):
        tsne = TSNE(perplexity=min(20, len(landmarks) / 4), max_iter=500, random_state=0)
        places = tsne.fit_transform(landmarks)
    if len(vectors) <= LANDMARKS:
        return places
    batches = (vectors[first : first + BATCH] for first in range(0, len(vectors), BATCH))
    return np.vstack([_among(batch @ landmarks.T, places) for batch in batches])


def _among(similarity: np.ndarray, places: np.ndarray) -> np.ndarray:
    nearest = np.argpartition(-similarity, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    pull = np.exp(SHARPNESS * np.take_along_axis(similarity, nearest, axis=1))
    # A landmark across the map would drag the document into the empty land between the two.
    gaps = places[nearest] - places[similarity.argmax(axis=1), None]
    pull *= np.exp(-(gaps**2).sum(axis=2) / (0.1 * places.var()))
    return np.einsum("dn,dnp->dp", pull / pull.sum(axis=1, keepdims=True), places[nearest])


def _sample(count: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
