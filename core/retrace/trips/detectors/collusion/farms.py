"""Tells farms from regulars. Both meet far more often than chance would have it.

A farm also has a trait that few of the fleet's regulars have: its trips are tiny, or follow each
other at once, or earn outsize bonuses.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammainc

from retrace.trips.scan.same_traces import components

# A pair is bonded if chance would give so many meetings this rarely, and the rider takes at least
# this share of their trips, or of their tiny trips, with the driver.
CHANCE, MIN_SHARE = 1e-3, 0.15
LOYAL_SHARE, TINY_SHARE = 0.7, 0.6
MIN_PAIR_TRIPS, MIN_TINY_TRIPS, MIN_TRIPS, MAX_DRIVERS = 3, 5, 8, 6
BUSY_DAY_TRIPS, FULL_DAY_TRIPS, MANY_ROUTES = 3, 5, 5
BONUS_RATIO = 3.0
# A trait is usual in a fleet if more of its drivers than this have a rider with it.
USUAL_SHARE, USUAL_DRIVERS = 0.15, 3
SUMMED = ["trips", "dated", "tiny", "soon", "days", "routes", "bonus", "suspects", "expected"]
SURE, LIKELY, DOUBTFUL = 0.9, 0.65, 0.3


def may_be_accused(riders_pairs: np.ndarray, pair: int, is_tiny: bool) -> bool:
    """Whether a new trip can add to a farm. `riders_pairs` has the pair of each of its rider's."""
    together, counts = (riders_pairs == pair).sum(), np.unique_counts(riders_pairs).counts
    if is_tiny:
        return bool(together >= MIN_PAIR_TRIPS - 1)
    least = max(MIN_PAIR_TRIPS, MIN_SHARE * len(riders_pairs))
    loyal = counts[counts >= least].sum()
    return bool(together >= least and loyal >= max(MIN_TRIPS, LOYAL_SHARE * len(riders_pairs)))


def judge(
    pairs: pd.DataFrame,
    driver_trips: pd.Series,
    usual_bonus: float,
    learnt: Callable[[str, Callable[[], Any]], Any],
) -> pd.DataFrame:
    """The bonded pairs, each with its `group`, and that group's `score`, traits and totals."""
    drivers, total = len(driver_trips), driver_trips.sum()
    own_trips = np.fmax(pairs.driver.map(driver_trips), pairs.trips)  # The driver may be new.
    pairs = pairs.assign(expected=own_trips * pairs.rider_trips / total)
    longest = learnt("regulars", partial(_longest_regulars, pairs))
    bonded = _grouped(pairs)
    groups = bonded.groupby("group")[SUMMED].sum()
    riders = bonded.drop_duplicates(["group", "rider"]).groupby("group")
    groups = groups.assign(
        is_tiny=bonded.groupby("group").is_tiny.first(),
        drivers=bonded.groupby("group").driver.nunique(),
        riders=riders.size(),
        rider_trips=riders.rider_trips.sum(),
        rider_tiny=riders.rider_tiny.sum(),
    )
    is_loyal = (groups.trips >= LOYAL_SHARE * groups.rider_trips) & (groups.trips >= MIN_TRIPS)
    is_tiny = groups.is_tiny & (
        groups.tiny >= (LOYAL_SHARE * groups.rider_tiny).clip(MIN_TINY_TRIPS)
    )
    # A chance meeting or two make no group, and a whole depot's drivers no small one.
    is_close = (gammainc(groups.trips, groups.expected) < CHANCE) & (groups.drivers <= MAX_DRIVERS)
    is_loyal, is_tiny = is_loyal & is_close, is_tiny & is_close

    def rare(name: str, trait: pd.Series) -> pd.Series:
        shown = trait & (is_loyal | is_tiny)
        having = learnt(f"{name} riders", lambda: bonded.driver[bonded.group.map(shown)].nunique())
        return trait & (having <= max(USUAL_DRIVERS, USUAL_SHARE * drivers))

    per_day = groups.dated / groups.days.clip(1)
    follows_at_once = (groups.soon >= 4) & (groups.soon >= 0.4 * groups.trips)
    fills_days = (per_day >= FULL_DAY_TRIPS) & (groups.trips >= 2 * FULL_DAY_TRIPS)
    # The drivers who have a loyal rider with at least a third as many trips.
    regulars = len(longest) - longest.searchsorted(groups.trips / 3)
    groups = groups.assign(
        is_tiny=rare("tiny", is_tiny),
        is_rapid=rare("rapid", follows_at_once | fills_days),
        is_paid=rare("paid", groups.bonus > BONUS_RATIO * usual_bonus * groups.trips),
        regular_share=regulars / drivers,
    )
    has_trait = groups.is_rapid | groups.is_paid
    is_unlike_regulars = regulars - groups.drivers <= USUAL_SHARE * drivers
    # A commuter rides twice a day, on one route. With no dates, only their rarity tells them apart.
    is_no_commuter = (per_day >= BUSY_DAY_TRIPS) | (groups.dated == 0)
    wanders = (groups.routes >= MANY_ROUTES) & (groups.routes > groups.trips / 2)
    # Loyalty with no other trait counts only if it is lasting with each of the drivers.
    is_devoted = is_loyal & is_unlike_regulars & (groups.trips >= MIN_TRIPS * groups.drivers)
    groups["score"] = np.select(
        [
            groups.is_tiny & (has_trait | is_unlike_regulars | wanders | (groups.riders > 2)),
            (is_loyal & has_trait) | (is_devoted & is_no_commuter),
            is_devoted,
        ],
        [SURE, LIKELY, DOUBTFUL],
        0.0,
    )
    own = bonded[["pair", "driver", "group", "suspects"]].assign(is_tiny_group=bonded.is_tiny)
    return own.join(groups.drop(columns="suspects"), on="group")


def _longest_regulars(pairs: pd.DataFrame) -> np.ndarray:
    """In order, each driver's most trips with a loyal rider, who may have several drivers."""
    loyal = pairs[pairs.trips >= MIN_SHARE * pairs.rider_trips]
    loyal = loyal.assign(trips=loyal.groupby("rider").trips.transform("sum"))
    loyal = loyal[loyal.trips >= LOYAL_SHARE * loyal.rider_trips]
    return np.sort(loyal.groupby("driver").trips.max().to_numpy())


def _grouped(pairs: pd.DataFrame) -> pd.DataFrame:
    """Pairs with tiny trips are one group if they share a person. Others are grouped by rider.

    So a driver's honest regulars are not drawn into that driver's farm.
    """
    is_tiny = pairs.tiny >= TINY_SHARE * pairs.trips
    share = np.where(
        is_tiny, pairs.tiny / pairs.rider_tiny.clip(1), pairs.trips / pairs.rider_trips
    )
    is_bonded = (share >= MIN_SHARE) & (pairs.trips >= MIN_PAIR_TRIPS - is_tiny)
    bonded = pairs.assign(is_tiny=is_tiny)[is_bonded & (pairs.trips > 2 * pairs.expected)]
    bonded = bonded.sort_values("pair", ignore_index=True)
    count, tiny = len(bonded), bonded.is_tiny.to_numpy()
    rider, driver = pd.factorize(bonded.rider)[0], pd.factorize(bonded.driver)[0]
    linked = components(2 * count + 1, rider[tiny], count + driver[tiny])
    return bonded.assign(group=np.where(tiny, linked[rider], -1 - rider))
