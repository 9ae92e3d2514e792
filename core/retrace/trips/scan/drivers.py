"""From flagged trips to the people behind them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from retrace.trips.detectors.replay.reasons import REPLAY
from retrace.trips.detectors.same_ride import BILLED_TWICE
from retrace.trips.scan.run import ScanRun
from retrace.trips.scan.thresholds import FLAGGED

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
    groups = _exposure(run).groupby("driver_id")
    totals = run.drivers.to_pandas().set_index("driver_id").trips
    drivers = groups.agg(flagged=("flagged", "sum")).join(totals)
    drivers["share"] = drivers.flagged / drivers.trips
    if _has_fares(run):
        drivers["fare_at_risk"] = groups.fare_at_risk.sum()
    return drivers[drivers.flagged > 0].sort_values(["flagged", "share"], ascending=False)


def fare_at_risk(run: ScanRun) -> float | None:
    """The fares of all flagged trips, with a driver or without. None if no trip has a fare."""
    return float(_exposure(run).fare_at_risk.sum()) if _has_fares(run) else None


def find_rings(cases: pd.DataFrame, most: int = 1_000) -> list[Ring]:
    """Groups of two or more drivers with two or more flagged trips, the largest first."""
    shared = cases[(cases.probability >= FLAGGED) & cases.kind.isin([REPLAY, BILLED_TWICE])].dropna(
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
    links["ring"] = connected_components(graph, directed=False)[1][takers_at]
    has_two_drivers = (links.giver != links.taker) & links.giver.str.startswith(DRIVER)
    has_two_drivers |= links.groupby("ring").taker.transform("nunique") > 1
    sizes = links.ring[~links.index.duplicated()].value_counts()
    largest = sizes.index[(sizes > 1) & sizes.index.isin(links.ring[has_two_drivers])][:most]
    of_ring = links[links.ring.isin(largest)].groupby("ring")
    return [
        Ring(list(members.index.unique()), members.value_counts().rename("trips").reset_index())
        for members in (of_ring.get_group(ring)[["giver", "taker"]] for ring in largest)
    ]


def _exposure(run: ScanRun) -> pd.DataFrame:
    """For each trip: its `driver_id`, whether it is `flagged`, and its `fare_at_risk` if so."""
    trips = run.dataset.trips.select(["driver_id", "fare"]).to_pandas()
    flagged = run.probabilities >= FLAGGED
    return trips.assign(flagged=flagged, fare_at_risk=trips.fare.where(flagged))


def _has_fares(run: ScanRun) -> bool:
    return bool(run.dataset.trips["fare"].to_pandas().notna().any())
