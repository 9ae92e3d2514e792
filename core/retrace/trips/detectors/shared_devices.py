"""One device under many drivers' accounts, in a fleet where a driver has a device of their own."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from retrace.cases.evidence import Evidence, Table, Text
from retrace.cases.signals import Party, Signal
from retrace.trips.detectors import common
from retrace.trips.scan.fleet import FleetTrips

SHARED_DEVICE = "Shared device"
# Two accounts may be a couple or a car's two shifts, and three are worth a look.
MIN_ACCOUNTS, FLAGGED_ACCOUNTS, MAX_ACCOUNTS = 3, 4, 50
LOOK, PROBABILITY = 0.3, 0.8
# Beyond these shares, cars carry the devices or the column names their model.
MAX_SHARED_DEVICES, MAX_SHARING_DRIVERS, MIN_DEVICES = 0.2, 0.3, 5
PLACEHOLDER = r"(?i)^([0\W]*|-1|unknown|none|null|nan|n/?a|undefined|default|02:00:00:00:00:00)$"
SHOWN = 10


def find(fleet: FleetTrips) -> list[Signal]:
    """A signal on each driver who has a suspect trip on such a device."""
    pairs = fleet.trips.map(_pairs).collect()
    pairs = pairs.filter(pc.invert(pc.match_substring_regex(pairs["device_id"], PLACEHOLDER)))
    uses = pairs.to_pandas().drop_duplicates()
    accounts = uses.device_id.value_counts()
    shared = accounts[accounts.between(MIN_ACCOUNTS, MAX_ACCOUNTS)]
    sharing = uses.driver_id[uses.device_id.isin(accounts.index[accounts >= MIN_ACCOUNTS])]
    if (
        not len(shared)
        or len(accounts) < MIN_DEVICES
        or (accounts > 1).mean() > MAX_SHARED_DEVICES
        or sharing.nunique()
        > max(2 * FLAGGED_ACCOUNTS, MAX_SHARING_DRIVERS * uses.driver_id.nunique())
    ):
        return []
    trips = fleet.trips.map(partial(_trips_on, pa.array(shared.index, pa.string()))).collect()
    trips = trips.sort_by([("order_ms", "descending"), ("key", "ascending")]).to_pandas()
    signals: dict[str, Signal] = {}
    for device, theirs in sorted(trips.groupby("device_id"), key=lambda each: shared[each[0]]):
        latest = theirs.drop_duplicates("driver_id")
        reason = f"{SHARED_DEVICE}: {len(latest)} drivers' accounts use the device {device}."
        for driver, own in theirs[theirs.is_suspect].groupby("driver_id"):
            shown = latest.iloc[(latest.driver_id != driver).argsort(kind="stable")[:SHOWN]]
            is_flagged = len(latest) >= FLAGGED_ACCOUNTS
            signals[driver] = Signal(
                Party(driver),
                PROBABILITY if is_flagged else LOOK,
                SHARED_DEVICE,
                reason,
                tuple(shown.row.tolist()),
                {
                    "device_accounts": len(latest),
                    "device_trips": theirs.driver_id.value_counts()[shown.driver_id].tolist(),
                    "own_device_share": float((accounts == 1).mean()),
                },
                has_match=False,
                flags=tuple(own.row.tolist()) if is_flagged else (),
            )
    return list(signals.values())


def explain(case: Mapping[str, Any], trips: pa.Table) -> list[Evidence]:
    latest = trips.select(["driver_id", "trip_id", "start"]).to_pandas()
    table = {
        "Driver": latest.driver_id,
        "Trips on this device": pd.Series(case["device_trips"]).astype(int),
        "Latest trip": latest.trip_id,
        "Start (UTC)": latest.start.dt.strftime("%d %b %H:%M").fillna(""),
    }
    text = (
        f"{case['device_accounts']:.0f} accounts use the device {trips['device_id'][0]}. "
        f"Of the fleet's devices, {case['own_device_share']:.0%} have one account."
    )
    return [Text(text), Table(pd.DataFrame(table))]


def _pairs(trips: pa.Table) -> pa.Table:
    pairs = trips.select(["device_id", "driver_id"]).filter(common.is_usable(trips)).drop_null()
    return pairs.group_by(pairs.column_names, use_threads=False).aggregate([])


def _trips_on(devices: pa.Array, trips: pa.Table) -> pa.Table:
    names = ["row", "key", "order_ms", "is_suspect", "driver_id", "device_id"]
    chosen = pc.is_in(trips["device_id"], devices).to_numpy() & common.is_usable(trips)
    return trips.select(names).filter(chosen).drop_null()
