"""The tariffs that a fleet's fares show: a price for distance and time, and flat rates."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from retrace.trips.detectors.fare.bills import Bills, Excess
from retrace.trips.detectors.fare.meters import spread_of
from retrace.trips.measures import apart_m

MIN_TRIPS, MAX_TARIFFS, MAX_CITIES, CITY_M = 50, 40, 20, 150_000.0
# Tolls and surcharges may be part of a fare.
LEAST_RATIO, LEAST_SHARE_OF_MEDIAN = 1.6, 0.2
TRIPS_PER_TIER, TRIPS_PER_HOUR, ROUNDS = 300, 20, 12
# A flat rate is an amount that is charged far more often than those next to it.
FLAT_TRIPS, FLAT_SHARE, FLAT_DRIVERS, FLAT_PEAK = 8, 0.003, 3, 4


@dataclass(frozen=True)
class Formula:
    """A base fare, a price for time, and one for distance that may change from tier to tier."""

    tiers_m: np.ndarray
    prices: np.ndarray
    pace_s_m: float
    """For trips of unknown duration."""
    lowest: float

    @classmethod
    def fit(cls, bills: Bills, fares: np.ndarray) -> "Formula":
        """By least absolute deviations, relative to the fare, so wrong fares hardly count."""
        shares = [0.1, 0.5, 0.9] if len(bills) >= TRIPS_PER_TIER else []
        tiers_m = np.quantile(bills.charged_m, shares)
        paces = pd.Series(bills.charged_s / bills.charged_m).dropna()
        pace_s_m, lowest = paces.median() if len(paces) else 0.0, np.quantile(fares, 0.02)
        terms, expected = _terms(bills, tiers_m, pace_s_m), fares
        weights = 1 / fares**2
        for _ in range(ROUNDS):
            # Products this small are quicker without BLAS's threads.
            squares = np.einsum("ti,tj->ij", terms * weights[:, None], terms)
            prices = np.linalg.lstsq(squares, np.einsum("ti,t->i", terms, weights * fares), 1e-12)[
                0
            ]
            expected = np.einsum("ti,i->t", terms, prices).clip(lowest)
            weights = 1 / (expected * np.maximum(abs(fares - expected), 0.01 * expected))
        return cls(tiers_m, prices, pace_s_m, lowest)

    def fares(self, bills: Bills) -> np.ndarray:
        return np.einsum("ti,i->t", _terms(bills, self.tiers_m, self.pace_s_m), self.prices).clip(
            self.lowest
        )


def _terms(bills: Bills, tiers_m: np.ndarray, pace_s_m: float) -> np.ndarray:
    metres = bills.charged_m
    seconds = np.where(np.isnan(bills.charged_s), pace_s_m * metres, bills.charged_s)
    beyond = [np.maximum(0, metres - tier_m) / 1000 for tier_m in (0, *tiers_m)]
    return np.column_stack([np.ones(len(metres)), seconds / 600, *beyond])


@dataclass(frozen=True)
class Tariff:
    formula: Formula
    by_hour: np.ndarray
    """The surcharge, as a factor, in each hour of the day. The last is for trips with no date."""
    flat_rates: np.ndarray
    limit_ratio: float
    least_excess: float

    @classmethod
    def learn(cls, bills: Bills) -> "Tariff":
        fares, flat_rates = (bills.fare / bills.surge), _flat_rates(bills)
        metered = ~np.isin(bills.fare, flat_rates)
        if metered.sum() >= max(MIN_TRIPS, len(bills) / 2):
            bills, fares = bills[metered], fares[metered]
        else:  # Most fares are flat, so the formula describes them.
            flat_rates = flat_rates[:0]
        formula = Formula.fit(bills, fares)
        ratios, hours = pd.Series(fares / formula.fares(bills)), _hours(bills)
        hourly = ratios.groupby(hours).agg(["median", "size"]).reindex(range(25))
        by_hour = hourly["median"].where(hourly["size"] >= TRIPS_PER_HOUR, 1.0).to_numpy()
        median, reach = spread_of(np.log(ratios.to_numpy() / by_hour[hours]))
        limit_ratio = max(LEAST_RATIO, np.exp(median + reach))
        return cls(
            formula, by_hour, flat_rates, limit_ratio, LEAST_SHARE_OF_MEDIAN * np.median(fares)
        )

    def judge(self, bills: Bills) -> tuple[np.ndarray, np.ndarray]:
        """The expected fares, and the highest honest ones."""
        factor = self.by_hour[_hours(bills)] * bills.surge
        expected = most = self.formula.fares(bills) * factor
        if bills.is_guessed.any():  # It may have been a round trip, as long as its time allows.
            timed_m = np.maximum(
                bills.charged_m, bills.charged_s / (self.formula.pace_s_m or np.nan)
            )
            longest = replace(bills, charged_m=np.where(bills.is_guessed, timed_m, bills.charged_m))
            most = np.maximum(expected, self.formula.fares(longest) * factor)
        is_flat = np.isin(bills.fare, self.flat_rates)
        expected, most = (np.where(is_flat, bills.fare, each) for each in (expected, most))
        return expected, np.maximum(most * self.limit_ratio, most + self.least_excess)


@dataclass(frozen=True)
class Tariffs:
    """One for each city and named tariff that has enough trips."""

    cities: np.ndarray
    tariffs: dict[tuple[int, str], Tariff]

    @classmethod
    def learn(cls, bills: Bills) -> "Tariffs":
        bills = bills[(bills.fare > 0) & (bills.charged_m > 0)]
        cities = _cities(bills.place[~np.isnan(bills.place)])
        groups = sorted(_groups(cities, bills).items(), key=lambda group: -len(group[1]))
        learnt = {
            name: Tariff.learn(bills[rows])
            for name, rows in groups[:MAX_TARIFFS]
            if len(rows) >= MIN_TRIPS
        }
        return cls(cities, learnt)

    def fares(self, bills: Bills) -> Excess:
        expected, limit = np.full((2, len(bills)), np.nan)
        for name, rows in _groups(self.cities, bills).items():
            if name in self.tariffs:
                expected[rows], limit[rows] = self.tariffs[name].judge(bills[rows])
        return Excess(bills.fare, expected, limit)


def _cities(places: np.ndarray) -> np.ndarray:
    """Their centres, the busiest first. Each may have its own prices and currency."""
    centres: list[complex] = []
    while len(places) >= MIN_TRIPS and len(centres) < MAX_CITIES:
        centres.append(pd.Series(places.round(1)).value_counts().index[0])
        places = places[apart_m(places, np.array(centres[-1])) > CITY_M]
    return np.array(centres, complex)


def _groups(cities: np.ndarray, bills: Bills) -> dict[tuple[int, str], np.ndarray]:
    """A trip with no position is in the busiest city, and one far from all is in none."""
    places = bills.place
    city = np.where(np.isnan(places) | (len(cities) == 0), 0, -1)
    for number, centre in enumerate(cities):
        city[(city < 0) & (apart_m(places, np.array(centre)) <= CITY_M)] = number
    codes, tariffs = pd.factorize(bills.tariff, sort=True)
    order = np.argsort(numbers := city * len(tariffs) + codes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
    return {
        (int(city[rows[0]]), bills.tariff[rows[0]]): rows
        for rows in groups
        if len(rows) and city[rows[0]] >= 0
    }


def _hours(bills: Bills) -> np.ndarray:
    return np.fmin(np.floor(bills.start_s / 3600) % 24, 24).astype(int)


def _flat_rates(bills: Bills) -> np.ndarray:
    fares, drivers = pd.Series(bills.fare), bills.driver.to_pandas()
    counts = fares.value_counts().sort_index()
    around = (counts.rolling(7, min_periods=1, center=True).sum() - counts) / 6
    least = (FLAT_PEAK * around).clip(max(FLAT_TRIPS, FLAT_SHARE * len(bills)))
    charging = drivers[fares.isin(counts.index[counts >= least])].groupby(fares).nunique()
    return charging.index[charging >= min(FLAT_DRIVERS, drivers.nunique())].to_numpy()
