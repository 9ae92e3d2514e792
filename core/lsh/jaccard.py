"""Sets under Jaccard similarity. A set is a sorted row of distinct int64 tokens."""

import numpy as np
import pyarrow as pa

from core.hashing import scramble
from core.jit import compiled
from core.lsh.buckets import SKETCH_WORDS, Sketches
from core.ragged import Ragged, offsets_of, to_numpy

# Keeps a pair that is exactly at the threshold on the right side of a rounded bound.
ROUNDING = 1e-3


def min_hashes(sets: Ragged, count: int, seed: int) -> np.ndarray:
    """`count` hashes a set. Each agrees between two sets with a chance equal to their Jaccard."""
    multipliers, addends = np.random.default_rng(seed).integers(2**32, size=(count, 2)).T
    return _min_hashes(sets, (multipliers | 1).astype(np.uint32), addends.astype(np.uint32))


@compiled
def _min_hashes(sets: Ragged, multipliers: np.ndarray, addends: np.ndarray) -> np.ndarray:
    hashes = np.empty((len(sets.offsets) - 1, len(multipliers)), np.uint32)
    for row in range(len(hashes)):
        lowest = hashes[row]
        lowest[:] = 0xFFFFFFFF
        for at in range(sets.offsets[row], sets.offsets[row + 1]):
            # Once a token is scrambled, a 32-bit multiply and add will do, and it vectorises.
            token = np.uint32(scramble(sets.values[at]))
            for index in range(len(lowest)):
                hashed = np.uint32(multipliers[index] * token + addends[index])
                lowest[index] = min(lowest[index], hashed)
    return hashes


def rarest_tokens(sets: Ragged, threshold: float) -> Ragged:
    """Bucket keys that miss nothing: sets this similar share one of these (the prefix filter)."""
    codes = to_numpy(pa.array(sets.values).dictionary_encode().indices)
    # Ties go by token, so that every worker ranks alike, in whatever order its rows arrived.
    tokens = np.empty(codes.max() + 1, np.int64)
    tokens[codes] = sets.values
    rank = np.argsort(np.lexsort((tokens, np.bincount(codes))))
    ranked = np.sort(sets.owners << 32 | rank[codes]).astype(np.uint32)
    kept = sets.sizes - np.ceil(threshold * sets.sizes - ROUNDING).astype(np.int64) + 1
    kept = np.minimum(kept, sets.sizes)
    in_prefix = np.arange(len(ranked)) < np.repeat(sets.offsets[:-1] + kept, sets.sizes)
    return Ragged(offsets_of(kept), ranked[in_prefix])


def sketch(sets: Ragged, threshold: float) -> Sketches:
    """Each token flips a bit, so sketches differ in no more bits than their sets do in tokens."""
    slack = sets.sizes * (1 - threshold) / (1 + threshold) * (1 + ROUNDING)
    return Sketches(_flipped_bits(sets), slack.astype(np.float32))


@compiled
def _flipped_bits(sets: Ragged) -> np.ndarray:
    bits = np.zeros((len(sets.offsets) - 1, SKETCH_WORDS), np.uint64)
    for row in range(len(bits)):
        for at in range(sets.offsets[row], sets.offsets[row + 1]):
            bit = scramble(sets.values[at]) >> np.uint64(56)
            bits[row, bit >> np.uint64(6)] ^= np.uint64(1) << (bit & np.uint64(63))
    return bits


@compiled
def similarities(sets: Ragged, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The exact Jaccard similarity of each pair of rows."""
    offsets, tokens = sets
    result = np.empty(len(left))
    for pair in range(len(left)):
        mine, my_end = np.uint64(offsets[left[pair]]), np.uint64(offsets[left[pair] + 1])
        theirs, their_end = np.uint64(offsets[right[pair]]), np.uint64(offsets[right[pair] + 1])
        total = np.int64(my_end - mine + their_end - theirs)
        shared = 0
        while mine < my_end and theirs < their_end:
            my_token, their_token = tokens[mine], tokens[theirs]
            shared += my_token == their_token
            mine += np.uint64(my_token <= their_token)
            theirs += np.uint64(my_token >= their_token)
        result[pair] = shared / (total - shared)
    return result
