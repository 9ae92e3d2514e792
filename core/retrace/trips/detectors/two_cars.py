"""A rider who is in two drivers' cars at once, in a fleet where riders travel themselves."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import pdtr, pdtrc

from retrace.engine.batches import Batches, partitions_for
from retrace.trips.detectors import common
from retrace.trips.keys import hash_text
from retrace.trips.measures import times_s
from retrace.trips.rows import filtered
from retrace.trips.scan.fleet import FleetTrips
from retrace.trips.scan.period import DAY_MS, Period
from retrace.trips.scan.simultaneous import MIN_OVERLAP_S, has_real_times, overlapping_ranks

# An account with more overlaps than this books for others, as a firm or a hotel does.
MOST_OF_ONE_RIDER = 3
# If a greater share of a fleet's trips overlap, its customers stay behind, as with deliveries.
MOST_SHARE, SAMPLE_TRIPS = 0.05, 20_000
MIN_PAIRS, CHANCE = 5, 1e-3
COLUMNS = ["row", "key", "arrival", "is_suspect", "driver_id", "rider_id", "set_aside"]
COLUMNS += ["start", "misdated", "clock", "t"]


def find(fleet: FleetTrips) -> np.ndarray:
    """The rows of each two such trips, the earlier one first, unless neither is a suspect."""
    suspects_ms = fleet.trips.map(_first_and_last).collect()["order_ms"].drop_null().to_numpy()
    if not len(suspects_ms):
        return np.empty((0, 2), np.int64)
    period = Period(suspects_ms.min(), suspects_ms.max()).widened(DAY_MS, DAY_MS)
    rides = fleet.trips.map(partial(_rides, period)).cache()
    count = rides.count()
    if fleet.is_live and not len(overlapping_ranks(rides.collect().sort_by("begin"))):
        return np.empty((0, 2), np.int64)
    found = rides.by_key(partitions_for(count), _overlapping).collect().to_pandas()
    pairs, found = found.pairs.sum(), found[found.earlier != found.later]
    if fleet.learnt("riders stay behind", partial(_stay_behind, rides, count, pairs, len(found))):
        found = found[:0]
    found = found[found.is_suspect & (found.of_rider <= MOST_OF_ONE_RIDER)]
    return found[["earlier", "later"]].to_numpy()


def _stay_behind(rides: Batches, count: int, pairs: float, overlaps: int) -> bool:
    """Riders cannot be in two cars, so their trips overlap far less often than at random.

    If they do so just as often, the ids do not stand for travellers.
    """
    if not overlaps or pairs < MIN_PAIRS:
        return False
    sample = rides.map(lambda some: some.filter(some["sampled"].to_numpy() < SAMPLE_TRIPS / count))
    expected = pairs * _chance_of_overlap(sample.collect())
    is_chance = min(pdtr(overlaps, expected), pdtrc(overlaps - 1, expected)) > CHANCE
    return is_chance or overlaps > max(common.WIDESPREAD_TRIPS, MOST_SHARE * count)


def _first_and_last(trips: pa.Table) -> pa.Table:
    """Of the suspects that have a rider."""
    chosen = pc.and_(trips["is_suspect"], trips["rider_id"].is_valid())
    edges = pc.min_max(trips["order_ms"].filter(chosen)).as_py()
    return pa.table({"order_ms": pa.array(edges.values(), pa.int64())})


def _rides(period: Period, trips: pa.Table) -> pa.Table:
    """`key` stands for the rider."""
    trips = filtered(trips.select(COLUMNS), period.holds(trips["order_ms"].to_numpy()))
    begin_s, end_s = times_s(trips)
    seeds = np.zeros(len(trips), np.uint64)
    columns = {name: trips[name] for name in ("row", "arrival", "is_suspect")} | {
        "key": hash_text(trips["rider_id"], seeds).view(np.int64),
        "driver": hash_text(trips["driver_id"], seeds).view(np.int64),
        "begin": begin_s,
        "end": end_s,
        "sampled": common.lots(trips),
    }
    return filtered(pa.table(columns), pc.and_(has_real_times(trips), trips["rider_id"].is_valid()))


def _overlapping(rides: pa.Table) -> pa.Table:
    """The overlaps, and one more row for the number of `pairs` that could have been one."""
    rides = rides.filter(pd.Series(rides["key"].to_numpy()).duplicated(keep=False).to_numpy())
    rides = rides.take(np.lexsort([rides["arrival"].to_numpy(), rides["begin"].to_numpy()]))
    rider, driver, rows = (rides[name].to_numpy() for name in ("key", "driver", "row"))
    ranks = overlapping_ranks(rides)
    earlier, later = ranks[driver[ranks[:, 0]] != driver[ranks[:, 1]]].T
    squares = [
        (np.bincount(pd.factorize(who)[0]) ** 2).sum() for who in (rider, rider * 31 + driver)
    ]
    suspects, whose = rides["is_suspect"].to_numpy(), pd.factorize(rider[later])[0]
    columns = {
        "earlier": np.append(rows[earlier], 0),
        "later": np.append(rows[later], 0),
        "is_suspect": np.append(suspects[earlier] | suspects[later], False),
        "of_rider": np.append(np.bincount(whose)[whose], 0),
        "pairs": np.append(np.zeros(len(later)), (squares[0] - squares[1]) / 2),
    }
    return pa.table(columns)


def _chance_of_overlap(rides: pa.Table) -> float:
    """That two of the fleet's trips, drawn at random, overlap."""
    rides = rides.sort_by("begin")
    begin_s, end_s = rides["begin"].to_numpy(), rides["end"].to_numpy()
    during = begin_s.searchsorted(end_s - MIN_OVERLAP_S, "right") - np.arange(1, len(rides) + 1)
    return 2 * during.clip(0).sum() / max(1, len(rides) * (len(rides) - 1))
