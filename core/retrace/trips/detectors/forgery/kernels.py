"""The loops that NumPy cannot express. `first` marks the first step of each trip."""

import math

import numpy as np

from retrace.arrays.hashing import scramble
from retrace.arrays.jit import compiled

TINY, HUGE = 1e-100, 1e100


@compiled
def spaced(first: np.ndarray, seconds: np.ndarray, gap_s: float) -> np.ndarray:
    """Which fixes to keep, so that those of a trip are at least `gap_s` apart."""
    kept, last_s = np.empty(len(first), np.bool_), 0.0
    for fix in range(len(first)):
        kept[fix] = first[fix] or seconds[fix] - last_s >= gap_s
        if kept[fix]:
            last_s = seconds[fix]
    return kept


@compiled
def slots_of(places: np.ndarray, cell_m: float, layers: np.ndarray, size: int) -> np.ndarray:
    """A position in a hash table, whose size is a power of two, for each cell and layer."""
    slots, per_m = np.empty(len(places), np.int64), 1 / cell_m
    for at in range(len(places)):
        east, north = math.floor(places[at].real * per_m), math.floor(places[at].imag * per_m)
        slots[at] = scramble((east << 28) + (north << 4) + layers[at]) & np.uint64(size - 1)
    return slots


@compiled
def count_trips(slots: np.ndarray, owners: np.ndarray, size: int) -> np.ndarray:
    """How many different trips have each slot, up to 255. A trip's steps come together."""
    counts, latest = np.zeros(size, np.uint8), np.zeros(size, np.int32)
    for step in range(len(slots)):
        slot = slots[step]
        if latest[slot] != owners[step] + 1 and counts[slot] < 255:
            counts[slot] += 1
            latest[slot] = owners[step] + 1
    return counts


@compiled
def add_rows(totals: np.ndarray, slots: np.ndarray, values: np.ndarray) -> None:
    for step in range(len(slots)):
        for column in range(len(values)):
            totals[slots[step], column] += values[column, step]


@compiled
def totals_of_others(
    totals: np.ndarray, slots: np.ndarray, values: np.ndarray, first: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """The totals at each step's slot. Where they hold its `own` visit, that is taken out."""
    found = np.empty(values.shape, np.float32)
    for step in range(len(slots)):
        for column in range(len(values)):
            found[column, step] = totals[slots[step], column]
    begin = 0
    for end in range(1, len(slots) + 1):
        if end == len(slots) or first[end] or slots[end] != slots[begin]:
            for column in range(len(values) if own[begin] else 0):
                visit = np.float32(0)
                for step in range(begin, end):
                    visit += values[column, step]
                for step in range(begin, end):
                    found[column, step] -= visit
            begin = end
    return found


@compiled
def recent_mean(values: np.ndarray, first: np.ndarray, memory: float) -> np.ndarray:
    """The exponentially weighted mean of each step's earlier ones, which starts from zero."""
    means, mean = np.empty(len(values), np.float32), 0.0
    for step in range(len(values)):
        means[step] = mean = 0.0 if first[step] else mean
        mean = memory * mean + (1 - memory) * values[step]
    return means


@compiled
def filter_levels(
    bins: np.ndarray,
    offsets: np.ndarray,
    model: tuple[np.ndarray, np.ndarray, np.ndarray],
    usual: np.ndarray,
    limits: np.ndarray,
) -> np.ndarray:
    """For each trip, the log-likelihood ratios of several hidden Markov models against `usual`.

    Each model has a hidden level, which is drawn anew from a prior with some chance at each step.
    `model` holds the chances by bin, level and model, the prior, and each model's chance of a draw.
    No step multiplies a ratio by more than its limit.
    """
    chances, prior, redraw = model
    _, levels, models = chances.shape
    ratios, product = np.zeros((len(offsets) - 1, models)), np.empty(models)
    belief = np.zeros((levels, models), np.float32)
    kept, drawn = np.empty(models, np.float32), np.empty(models, np.float32)
    total = np.empty(models, np.float32)
    for trip in range(len(ratios)):
        for each in range(models):
            kept[each], drawn[each], product[each] = 0, 1, 1
        for step in range(offsets[trip], offsets[trip + 1]):
            now = chances[bins[step]]
            for each in range(models):
                total[each] = 0
            for level in range(levels):
                for each in range(models):
                    before = belief[level, each] * kept[each] + prior[level] * drawn[each]
                    belief[level, each] = after = before * now[level, each]
                    total[each] += after
            is_last = step + 1 == offsets[trip + 1]
            for each in range(models):
                kept[each], drawn[each] = (1 - redraw[each]) / total[each], redraw[each]
                product[each] *= min(total[each] / usual[step], limits[step])
                if is_last or not TINY < product[each] < HUGE:  # A logarithm is slow.
                    ratios[trip, each] += math.log(product[each])
                    product[each] = 1
    return ratios


@compiled
def two_states(
    ratios: np.ndarray, offsets: np.ndarray, enter: float, stay: float
) -> tuple[np.ndarray, np.ndarray]:
    """The forward-backward algorithm for an ordinary and an odd state, given likelihood ratios.

    It gives each trip's log-likelihood ratio, and the probability that each step is odd.
    """
    evidence, odd = np.zeros(len(offsets) - 1), np.empty(len(ratios), np.float32)
    for trip in range(len(evidence)):
        chance, product = enter / (enter + 1 - stay), 1.0
        for step in range(offsets[trip], offsets[trip + 1]):
            total = chance * ratios[step] + 1 - chance
            odd[step] = now = chance * ratios[step] / total
            chance, product = enter + now * (stay - enter), product * total
            if not TINY < product < HUGE:
                evidence[trip], product = evidence[trip] + math.log(product), 1.0
        evidence[trip] += math.log(product)
        later = 1.0
        for step in range(offsets[trip + 1] - 1, offsets[trip] - 1, -1):
            odd[step] = odd[step] * later / (odd[step] * later + 1 - odd[step])
            later *= ratios[step]
            later = (stay * later + 1 - stay) / (enter * later + 1 - enter)
    return evidence, odd
