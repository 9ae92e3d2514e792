"""An inverted index: under each key, the trips that have it, in order of time.

A suspect reads only the part of a list that is earlier than itself, so later trips never change
what it finds.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from retrace.arrays.jit import compiled, inner, prefetch
from retrace.engine.batches import in_threads

# Of a list that is too long to read, one entry in this many is read from its beginning.
OLDEST_SHARE = 8

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]
"""For each entry: its key, its trip, and a row of int16, in fours, that is stored with it."""


class Postings(NamedTuple):
    """The entries of key `k` are those from `starts[k]` to `starts[k + 1]`."""

    starts: np.ndarray
    trips: np.ndarray
    rows: np.ndarray
    trip_count: int
    """No trip's number is as high as this."""


def build_postings(
    entries_of: Callable[[np.ndarray], Entries],
    chunks: list[np.ndarray],
    keys: int,
    threads: int,
    observe: Callable[[np.ndarray, np.ndarray], None] = lambda _keys, _trips: None,
) -> Postings:
    """A counting sort of the entries of these chunks of trips, which ascend.

    Entries are worked out twice, to count and to place them, so that they are held only once.
    `observe` is shown each chunk's keys and trips, once.
    """
    parts = np.array_split(np.arange(len(chunks)), min(threads, len(chunks)))
    cursors = np.zeros((len(parts), keys), np.int64)

    def count(part: int) -> None:
        for chunk in parts[part]:
            their_keys, their_trips, _ = entries_of(chunks[chunk])
            _count(their_keys, cursors[part])
            observe(their_keys, their_trips)

    def place(part: int) -> None:
        for chunk in parts[part]:
            their_keys, their_trips, their_rows = entries_of(chunks[chunk])
            _place(their_keys, their_trips, _words(their_rows), cursors[part], trips, _words(rows))

    in_threads(count, range(len(parts)), threads)
    starts, width = _begin_lists(cursors), entries_of(chunks[0][:0])[2].shape[1]
    trips, rows = np.empty(starts[-1], np.int32), np.empty((starts[-1], width), np.int16)
    in_threads(place, range(len(parts)), threads)
    return Postings(starts, trips, rows, int(chunks[-1].max(initial=0)) + 1)


def _words(rows: np.ndarray) -> np.ndarray:
    """Rows are copied faster in words of four numbers."""
    return rows.reshape(-1).view(np.int64).reshape(len(rows), rows.shape[1] // 4)


@compiled
def _count(keys: np.ndarray, counts: np.ndarray) -> None:
    for key in keys:
        counts[np.uint32(key)] += 1


@compiled
def _begin_lists(cursors: np.ndarray) -> np.ndarray:
    """Turns each part's count of each key into the place of its first entry."""
    starts, total = np.zeros(cursors.shape[1] + 1, np.int64), 0
    for key in range(cursors.shape[1]):
        for part in range(len(cursors)):
            cursors[part, key], total = total, total + cursors[part, key]
        starts[key + 1] = total
    return starts


@compiled
def _place(
    keys: np.ndarray,
    trips: np.ndarray,
    rows: np.ndarray,
    cursors: np.ndarray,
    all_trips: np.ndarray,
    all_rows: np.ndarray,
) -> None:
    # In short loops, so that the waits for memory overlap.
    places = np.empty(len(keys), np.uint64)
    for entry, key in enumerate(keys):
        places[entry] = cursors[np.uint32(key)]
        cursors[np.uint32(key)] += 1
    for entry, place in enumerate(places):
        all_trips[place] = trips[entry]
    for entry, place in enumerate(places if rows.shape[1] else places[:0]):
        for word in range(rows.shape[1]):
            all_rows[place, word] = rows[entry, word]


@inner
def find_earlier(
    postings: Postings, keys: np.ndarray, trip: int, starts: np.ndarray, sizes: np.ndarray
) -> None:
    """Write where each key's list begins, and how many of its entries are before this trip.

    Trips are spread evenly over a list, so the place is guessed. The guesses are read in a pass
    of their own, so that the waits for memory overlap.
    """
    trips, share = postings.trips, min(1.0, trip / postings.trip_count)
    for at, key in enumerate(keys):
        starts[at] = postings.starts[key]
        sizes[at] = postings.starts[key + 1] - starts[at]
    for at in range(len(keys)):
        prefetch(trips[starts[at] + max(0, int(share * sizes[at]) - 16) :])
    for at in range(len(keys)):
        if sizes[at]:
            listed = trips[starts[at] : starts[at] + sizes[at]]
            sizes[at] = _count_below(listed, trip, int(share * (sizes[at] - 1)))


@inner
def _count_below(ascending: np.ndarray, value: int, guess: int) -> int:
    low, high, reach = guess, guess, 8
    while low > 0 and ascending[low - 1] >= value:
        low, high, reach = max(0, low - reach), low, 2 * reach
    while high < len(ascending) and ascending[high] < value:
        low, high, reach = high, min(len(ascending), high + reach), 2 * reach
    while low < high:
        middle = (low + high) >> 1
        below = ascending[np.uint64(middle)] < value
        low, high = middle + 1 if below else low, high if below else middle
    return low


@inner
def sampled(number: int, taken: int, size: int) -> int:
    """The place in a list of each of the entries that are taken from it: all, if they are enough.

    Most are the latest. A few are the first, among which is the original of a much-copied trip.
    """
    return number if number * OLDEST_SHARE < taken else number + size - taken
