"""Tells a trip that was delivered again from an exact replay. Both have an earlier trip's trace.

A replay is a new trip, and has its own id, time and often driver. A trip that is delivered again
keeps its id, or its time and driver, or it comes with many others that changed in the same way.

Each delivery is a frame indexed by row, with the columns of `corrections.describe`.
"""

import numpy as np
import pandas as pd

SAME_TIME_MS = 60_000  # One export may round times to the minute.
UNKNOWN_SHIFT_MS = 1e15
# Fewer equal traces than this are copies, unless they are all that both deliveries hold.
MANY_TRIPS, FEW_TRIPS = 10, 5
MOST, NEARLY_ALL = 0.5, 0.9
# Of the trips with one trace, so many in order of time are tried against each other.
BATCH_TRIPS = 32


def same_trips(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The trips that both deliveries hold: their rows `old` and `new`, and `shift_ms` in time."""
    pairs = _one_to_one(_candidates(old, new))
    pairs["steady"] = _sharing_shift(pairs.shift_ms) >= max(3, 0.1 * len(pairs))
    corrected_once = pairs.same_id & (pairs.same_driver | pairs.same_time)
    unchanged = pairs.same_time & pairs.same_driver & ~pairs.new_id
    same = corrected_once | unchanged | _in_bulk(old, new, pairs)
    return pairs.loc[same, ["old", "new", "shift_ms"]]


def _candidates(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """Pairs with one trace and one duration, and what else they have in common."""
    sides = []
    for delivery in (old, new):
        shared = delivery[delivery.trace >= 0].sort_values("start_ms").reset_index()
        sides.append(shared.assign(batch=shared.groupby("trace").cumcount() // BATCH_TRIPS))
    named = [side[side.id != 0].drop_duplicates(["trace", "id"]) for side in sides]
    rows = pd.concat(
        first.merge(second, on=["trace", key])[["row_x", "row_y"]]
        for key, (first, second) in (("batch", sides), ("id", named))
    ).drop_duplicates()
    was, now = old.loc[rows.row_x].reset_index(), new.loc[rows.row_y].reset_index()
    shift_ms = (now.start_ms - was.start_ms).fillna(UNKNOWN_SHIFT_MS)
    pairs = pd.DataFrame({"old": was.row, "new": now.row, "shift_ms": shift_ms})
    pairs["same_time"] = shift_ms.abs() <= SAME_TIME_MS
    pairs["same_driver"] = (was.driver == now.driver) | (was.driver == 0) | (now.driver == 0)
    pairs["same_id"], pairs["new_id"] = _compare_ids(old, new, was, now)
    retimed = (now.duration_s - was.duration_s).abs() > np.maximum(2, 0.02 * was.duration_s)
    return pairs[~retimed | (pairs.same_time & pairs.same_driver)]


def _compare_ids(
    old: pd.DataFrame, new: pd.DataFrame, was: pd.DataFrame, now: pd.DataFrame
) -> tuple[pd.Series, pd.Series]:
    """For each pair, whether its ids show it to be one trip, and whether they show two trips.

    Ids show neither if they start again in each file: the ids in both then have other traces.
    """
    in_both = new[(new.id != 0) & new.id.isin(old.id)]
    old_in_both = old[old.id.isin(in_both.id)]
    # A trip with no id is named by its line, but real ids may happen to count the lines too.
    both_lines = in_both.id_is_line & in_both.id.isin(old_in_both.id[old_in_both.id_is_line])
    equal = (was.id == now.id) & (now.id != 0) & ~(was.id_is_line & now.id_is_line)
    # A trip that was exported before it had ended comes again with a longer trace.
    old_start_ms = (
        old_in_both.start_ms.groupby(old_in_both.id).first().reindex(in_both.id).to_numpy()
    )
    agrees = in_both.id.isin(now.id[equal]) | (in_both.start_ms == old_start_ms)
    lasting = agrees[~both_lines].sum() >= NEARLY_ALL * (~both_lines).sum()
    named = (was.id != 0) & (now.id != 0) & ~was.id_is_line & ~now.id_is_line
    return equal & lasting, named & (was.id != now.id) & lasting


def _one_to_one(pairs: pd.DataFrame) -> pd.DataFrame:
    """Pairs each trip with the one that agrees with it most. Further copies of a trace are left."""
    pairs = pairs.assign(support=_sharing_shift(pairs.shift_ms), near=-pairs.shift_ms.abs())
    pairs = pairs.sort_values(["same_id", "support", "same_driver", "near"], ascending=False)
    chosen = [pairs[:0]]
    while len(pairs):
        chosen.append(best := pairs[~pairs.old.duplicated() & ~pairs.new.duplicated()])
        pairs = pairs[~pairs.old.isin(best.old) & ~pairs.new.isin(best.new)]
    return pd.concat(chosen)


def _sharing_shift(shifts_ms: pd.Series) -> np.ndarray:
    """For each pair, the number of pairs whose times moved by as much."""
    ordered = np.sort(shifts_ms)
    fewer = ordered.searchsorted(shifts_ms - SAME_TIME_MS)
    return ordered.searchsorted(shifts_ms + SAME_TIME_MS, "right") - fewer


def _in_bulk(old: pd.DataFrame, new: pd.DataFrame, pairs: pd.DataFrame) -> pd.Series:
    """The pairs that are one trip because the new delivery repeats the old one, or a part of it."""
    alike = pairs.steady & (pairs.same_driver | pairs.same_time)
    related = pairs.same_id | alike | (~pairs.new_id & (pairs.steady | pairs.same_driver))
    count = related.sum()
    if count >= NEARLY_ALL * len(old):
        is_all_there_is = (related & ~pairs.new_id).sum() >= max(FEW_TRIPS, NEARLY_ALL * len(new))
        if count >= MANY_TRIPS or is_all_there_is:
            return related
    certain = pairs.same_id | (alike & ~pairs.new_id)
    count = certain.sum()
    if count < MANY_TRIPS:
        return certain & False
    # Exports that overlap by some days share only the trips of those days.
    old_then, new_then = _during(old, pairs.old[certain]), _during(new, pairs.new[certain])
    if count <= MOST * min(len(old), len(new), max(len(old_then), len(new_then))):
        return certain & False
    # If hardly a trip of that time is missing, one that is missing has been corrected.
    is_complete = count >= NEARLY_ALL * len(old_then)
    return certain | (related & ~pairs.new_id & pairs.old.isin(old_then) & is_complete)


def _during(delivery: pd.DataFrame, rows: pd.Series) -> pd.Index:
    """The rows of the trips from the first of these trips to the last, and of undated ones."""
    start_ms, theirs = delivery.start_ms, delivery.start_ms[rows]
    return delivery.index[start_ms.between(theirs.min(), theirs.max()) | start_ms.isna()]
