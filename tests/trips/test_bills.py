"""The fare detector, on tables of orders and on traces."""

import numpy as np
import pandas as pd
import pytest

from tests.support.orders import flagged, honest_city, orders, scan, signals_of


def test_doubled_fares_are_flagged_among_tolls_flat_rates_and_a_minimum_fare(tmp_path):
    trips = orders(1_500)
    trips["fare"] = trips.fare.clip(6) + 3 * (trips.index % 20 == 1) * (trips.fare > 8)
    trips.loc[trips.index % 30 == 2, "fare"] = 52.0
    trips.loc[::50, "fare"] *= 2
    run = scan(trips, tmp_path)
    assert flagged(run) == dict.fromkeys(trips.trip_id[::50], "Overcharged fare")
    table = run.case("T50").evidence[0].rows.set_index("")
    assert float(table.Billed["Fare"]) == pytest.approx(2 * float(table.Expected["Fare"]), rel=0.1)


@pytest.mark.parametrize("cause", ["surge", "stated surge", "night", "tariff", "city"])
def test_a_fare_that_others_pay_too_is_honest(cause):
    trips = orders(3_000)
    hour = (trips.start_time - trips.start_time.min()) // pd.Timedelta("1h")
    dear = {"surge": hour.isin([5, 6, 40]), "night": hour % 24 == 3}.get(
        cause, trips.index % 25 == 1
    )
    trips.loc[dear, "fare"] *= 2.5
    trips.loc[0, "fare"] *= 6
    if cause == "stated surge":
        trips["surge_multiplier"] = np.where(dear, 2.5, 1)
    elif cause == "tariff":
        trips["product"] = np.where(dear, "limousine", "basic")
    elif cause == "city":
        trips.loc[dear, ["pickup_lon", "dropoff_lon"]] += 5
    assert [signal.subject for signal in signals_of("fare", trips).signals] == [0]


def test_a_meter_that_shows_too_little_does_not_make_the_fare_high():
    trips = orders(300)
    trips.loc[:9, "distance_km"] /= 10
    assert not signals_of("fare", trips).signals


def test_meters_are_held_against_the_trace_whatever_their_unit():
    city = honest_city()
    trips = city.assign(miles=city.length_m / 1609 * 1.05, duration=city.t.map(np.ptp) / 60)
    trips.loc[[3, 4], "miles"] *= 1.5
    trips.loc[5, "duration"] *= 2
    found = {
        each.subject: each.kind for each in signals_of("fare", trips.drop(columns="fare")).signals
    }
    assert found == {3: "Overstated distance", 4: "Overstated distance", 5: "Overstated time"}


def test_a_lost_signal_or_a_wild_fix_excuses_a_longer_bill():
    city = honest_city()
    trips = city.assign(billed_km=city.length_m / 1000).drop(columns="fare")
    lost, wild = trips.index[trips.t.map(len) > 30][:2]
    for axis in ("lon", "lat", "t"):
        trips.at[lost, axis] = trips.at[lost, axis][[0, 1, -1]]
    trips.at[wild, "lat"] = trips.lat[wild] + 0.05 * (np.arange(len(trips.lat[wild])) == 9)
    trips.loc[wild, "billed_km"] += 11
    assert not signals_of("fare", trips).signals


def test_a_few_fares_are_left_blank_with_a_note(tmp_path):
    trips = orders(30).drop(columns="duration_s")
    assert "50 fares" in signals_of("fare", trips).notes[0]
    assert scan(trips, tmp_path).scores["score_fare"].null_count == 30


def test_a_file_in_other_units_than_its_history_accuses_nobody():
    trips = orders(2_000)
    new = trips[1_900:].assign(
        fare=100 * trips.fare, start_time=trips.start_time + pd.Timedelta("9D")
    )
    assert not signals_of("fare", new, history=trips[:1_900]).signals
    one = new[:1].assign(fare=3 * trips.fare)
    assert len(signals_of("fare", one, history=trips[:1_900]).signals) == 1


def test_with_no_meter_a_long_trip_between_near_ends_may_be_a_round_trip():
    trips = orders(300).drop(columns="distance_km")
    trips.loc[0, ["dropoff_lon", "dropoff_lat"]] = trips.pickup_lon[0] + 0.002, trips.pickup_lat[0]
    trips.loc[1, "fare"] *= 3
    assert [signal.subject for signal in signals_of("fare", trips).signals] == [1]
