"""Farms are flagged, and regulars are not."""

import numpy as np
import pandas as pd
import pytest

from retrace.cases.signals import Party
from tests.support.orders import honest_city, orders, signals_of


def meetings(count, every, metres=4_000, riders=("friend",), drivers=("D0",), **more):
    trips = orders(count, seed=1, metres=metres).assign(**more)
    trips["trip_id"] = [f"{riders[0]} {number}" for number in range(count)]
    trips["rider_id"] = np.resize(riders, count)
    trips["driver_id"] = np.resize(np.repeat(drivers, len(riders)), count)
    trips["start_time"] = pd.Timestamp("2024-05-06", tz="UTC") + np.arange(count) * pd.Timedelta(
        every
    )
    return trips


def accused(*tables):
    found = signals_of("collusion", pd.concat([orders(2_000), *tables], ignore_index=True))
    return {each.subject for each in found.signals if each.score >= 0.5}


@pytest.mark.parametrize(
    "farm",
    [
        {"count": 8, "every": "20min", "metres": 400},
        {"count": 10, "every": "11h", "metres": 400},
        {"count": 10, "every": "25min"},
        {"count": 10, "every": "11h", "bonus": 5.0},
        {"count": 12, "every": "3h", "metres": 400, "riders": ("a", "b", "c", "d")},
        {
            "count": 27,
            "every": "3h",
            "metres": 400,
            "riders": ["a", "b", "c"],
            "drivers": ("D0", "D1", "D2"),
        },
    ],
)
def test_a_farm_is_flagged(farm):
    trips = meetings(**farm)
    assert accused(trips) == set(map(Party, trips.driver_id, trips.rider_id))


def test_a_commuter_is_not_drawn_into_the_drivers_farm():
    commuter = meetings(14, "12h", riders=("commuter",))
    assert accused(commuter, meetings(10, "20min", 400)) == {Party("D0", "friend")}


def test_a_shop_whose_short_orders_go_to_many_couriers_is_honest():
    assert not accused(meetings(200, "20min", 400, drivers=[f"D{n}" for n in range(40)]))


def test_what_many_drivers_regulars_do_is_no_farm():
    rounds = [meetings(10, "25min", riders=(f"shop {n}",), drivers=(f"D{n}",)) for n in range(15)]
    assert not accused(*rounds)


def test_a_short_commute_is_honest_where_regulars_with_two_drivers_are_common():
    regulars = [
        meetings(12, "12h", 400 if n == 0 else 4_000, (f"r{n}",), (f"D{n}", f"D{n + 20}")).assign(
            pickup_lon=30.0, pickup_lat=0.0, dropoff_lon=30.003 + 0.03 * bool(n), dropoff_lat=0.0
        )
        for n in range(10)
    ]
    assert accused(regulars[0])
    assert not accused(*regulars)


def test_the_simulated_citys_regulars_are_honest():
    city = honest_city()
    found = signals_of("collusion", city)
    assert not found.signals
    assert found.driver_scores.between(0, 0.05).all()


def test_a_farm_is_found_across_deliveries_and_only_its_new_trips_are_flagged():
    farm = meetings(10, "20min", 400)
    (signal,) = signals_of("collusion", farm[8:], pd.concat([orders(2_000), farm[:8]])).signals
    assert (signal.flags, len(signal.related)) == ((0, 1), 10)
