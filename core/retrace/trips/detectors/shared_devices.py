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
PEOPLE = ["device_id", "driver_id", "set_aside"]


def find(fleet: FleetTrips) -> list[Signal]:
    """A signal on each driver who has a suspect trip on such a device."""
    uses = fleet.sharing("device_id", columns=PEOPLE).map(_pairs).collect()
    own_share = fleet.learnt("own devices", lambda: _own_share(_real(uses)))
    if own_share is None or len(uses) < MIN_ACCOUNTS:
        return []
    accounts = _real(uses).device_id.value_counts()
    if not len(shared := accounts[accounts.between(MIN_ACCOUNTS, MAX_ACCOUNTS)]):
        return []
    on_shared = partial(_trips_on, pa.array(shared.index, pa.string()))
    trips = fleet.sharing("device_id").map(on_shared).collect()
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
                    "own_device_share": own_share,
                },
                has_match=False,
                flags=tuple(own.row.tolist()) if is_flagged else (),
            )
    return list(signals.values())


def _real(uses: pa.Table) -> pd.DataFrame:
    is_placeholder = pc.match_substring_regex(uses["device_id"], PLACEHOLDER)
    return uses.filter(pc.invert(is_placeholder)).to_pandas().drop_duplicates()


def _own_share(uses: pd.DataFrame) -> float | None:
    """The share of the devices with one account. None if drivers have no device of their own."""
    accounts = uses.device_id.value_counts()
    sharing = uses.driver_id[uses.device_id.isin(accounts.index[accounts >= MIN_ACCOUNTS])]
    most_sharing = max(2 * FLAGGED_ACCOUNTS, MAX_SHARING_DRIVERS * uses.driver_id.nunique())
    is_usual = (accounts > 1).mean() > MAX_SHARED_DEVICES or sharing.nunique() > most_sharing
    return None if is_usual or len(accounts) < MIN_DEVICES else float((accounts == 1).mean())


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
