"""From flagged trips to the people behind them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from core.trips.scan.probability import FLAGGED
from core.trips.scan.reasons import TWO_PLACES
from core.trips.scan.run import ScanRun

DRIVER, RIDER = "Driver ", "Rider "


@dataclass(frozen=True)
class Ring:
    """People joined by shared traces."""

    cases: list[str]
    links: pd.DataFrame
    """`giver`, `taker` and `trips`. A driver whose trace was copied gives; so does a rider."""

    @property
    def drivers(self) -> list[str]:
        return sorted(
            {name for name in (*self.links.giver, *self.links.taker) if name.startswith(DRIVER)}
        )


def rank_drivers(run: ScanRun) -> pd.DataFrame:
    """Drivers with a flagged trip, the most flagged first."""
    trips = run.dataset.trips.select(["driver_id", "fare"]).to_pandas()
    trips["flagged"] = run.probabilities >= FLAGGED
    trips["fare_at_risk"] = trips.fare.where(trips.flagged)
    groups = trips.groupby("driver_id")
    drivers = groups.agg(flagged=("flagged", "sum"))
    totals = run.stored.table("drivers").to_pandas().set_index("driver_id").trips
    drivers = drivers[drivers.flagged > 0].join(totals)
    drivers["share"] = drivers.flagged / drivers.trips
    if trips.fare.notna().any():
        drivers["fare_at_risk"] = groups.fare_at_risk.sum()
    return drivers.sort_values(["flagged", "share"], ascending=False)


def find_rings(cases: pd.DataFrame) -> list[Ring]:
    """Groups of two or more drivers with two or more flagged trips, the largest first."""
    shared = cases[(cases.probability >= FLAGGED) & (cases.kind != TWO_PLACES)].dropna(
        subset="driver_id"
    )
    regulars = shared.rider_id.where(shared.rider_id.duplicated(keep=False))
    givers = [
        DRIVER + shared.other_driver_id.dropna().astype(str),
        RIDER + regulars.dropna().astype(str),
    ]
    links = pd.concat(givers).to_frame("giver")
    links["taker"] = DRIVER + shared.driver_id.astype(str).reindex(links.index)
    codes, people = pd.factorize(pd.concat([links.giver, links.taker]))
    if not len(people):
        return []
    givers_at, takers_at = np.split(codes, 2)
    graph = coo_array((np.ones(len(links)), (givers_at, takers_at)), shape=(len(people),) * 2)
    rings = [
        Ring(list(members.index.unique()), members.value_counts().rename("trips").reset_index())
        for _, members in links.groupby(connected_components(graph, directed=False)[1][takers_at])
        if members.index.nunique() > 1
    ]
    return sorted(
        (ring for ring in rings if len(ring.drivers) > 1), key=lambda ring: -len(ring.cases)
    )
