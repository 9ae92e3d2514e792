"""Finds the pairs of trips that one driver has at the same time."""

from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.arrays import ragged
from retrace.trips.clocks import RECORDED, has_only_ends
from retrace.trips.keys import hash_text
from retrace.trips.rows import filtered

MIN_OVERLAP_S = 60.0  # Meters are often stopped a little after the next ride has begun.
# An id such as "unknown" is on many cars at once, nearly all the time.
PLACEHOLDER_TRIPS, PLACEHOLDER_SHARE = 20, 0.8
CARRIED = ("row", "start", "arrival", "is_suspect")


def has_real_times(trips: pa.Table) -> pa.ChunkedArray:
    """Which usable trips have a driver, and a date and a clock that can be believed."""
    known = [trips["driver_id"].is_valid(), trips["start"].is_valid(), trips["set_aside"].is_null()]
    # A clock that starts again gives every trip the same wrong time.
    timed = pc.equal(trips["clock"], RECORDED).to_numpy()
    if (ends := has_only_ends(trips)).any():
        timed[ends] = np.isfinite(pc.list_element(trips["t"].filter(ends), 1).to_numpy())
    believed = [pa.array(timed), pc.invert(trips["misdated"])]
    return reduce(pc.and_, known + believed)


def periods(trips: pa.Table) -> pa.Table:
    """When each trip with a driver and a real clock ran. `key` stands for the driver."""
    trips = filtered(trips.select([*CARRIED, "driver_id", "t"]), has_real_times(trips))
    offsets, seconds = ragged.from_arrow(trips["t"])
    start_s = trips["start"].cast(pa.int64()).to_numpy() / 1000
    columns = {
        "key": hash_text(trips["driver_id"], np.zeros(len(trips), np.uint64)).view(np.int64),
        "begin": start_s + seconds[offsets[:-1]],
        "end": start_s + seconds[offsets[1:] - 1],
    }
    return pa.table(columns | {name: trips[name] for name in CARRIED})


def overlapping(periods: pa.Table) -> pa.Table:
    """The rows of each two trips that overlap, unless neither is a suspect."""
    periods = periods.sort_by([("start", "ascending"), ("arrival", "ascending")])
    trips = periods.select(["begin", "end"]).to_pandas()
    trips["driver"], trips["rank"] = pd.factorize(periods["key"].to_numpy())[0], trips.index
    # A trip can overlap the one before it, and with the earlier one that ends last.
    last_ending = trips["rank"].where(trips.end == trips.groupby("driver").end.cummax())
    partners = [
        trips.groupby("driver")["rank"].shift(),
        last_ending.groupby(trips.driver).ffill().groupby(trips.driver).shift(),
    ]
    overlaps = [
        np.minimum(trips.end.reindex(partner).to_numpy(), trips.end) - trips.begin >= MIN_OVERLAP_S
        for partner in partners
    ]
    by_driver = overlaps[1].groupby(trips.driver)
    is_placeholder = (by_driver.transform("size") >= PLACEHOLDER_TRIPS) & (
        by_driver.transform("mean") >= PLACEHOLDER_SHARE
    )
    chosen = [
        partner[overlap & ~is_placeholder]
        for partner, overlap in zip(partners, overlaps, strict=True)
    ]
    pairs = {(int(earlier), later) for partner in chosen for later, earlier in partner.items()}
    ranks = np.array(list(pairs), int).reshape(-1, 2)
    ranks = ranks[periods["is_suspect"].to_numpy()[ranks].any(axis=1)]
    return pa.table(list(periods["row"].to_numpy()[ranks].T), ["earlier", "later"])
