"""Trips that one driver or one rider cannot both have made."""

import numpy as np
import pandas as pd
import pytest

from retrace.cases.signals import Signal
from tests.builders import NOON, trip
from tests.support.orders import flagged, orders, scan, signals_of


def ride(name, east_km, start_s, **more):
    """Ten minutes and three kilometres eastwards."""
    metres = [(1000 * east_km + x, 0) for x in range(0, 3001, 300)]
    return trip(name, metres, start=NOON + start_s, **more)


def kinds(*trips, **more):
    found = signals_of("overlap", pd.DataFrame(trips), **more).signals
    return {each.subject: each.kind for each in found if each.score >= 0.5}


def ends(row):
    places = {
        f"{end}_{axis}": row[axis][at]
        for end, at in (("pickup", 0), ("dropoff", -1))
        for axis in ("lon", "lat")
    }
    known = {name: row[name] for name in row if name not in ("lon", "lat", "t")}
    return known | places | {"end_time": row["start_time"] + row["t"][-1]}


@pytest.mark.parametrize("form", [dict, ends])
@pytest.mark.parametrize(
    ("east_km", "wait_s", "is_jump"),
    [(13, 60, True), (13, 600, False), (3.9, -20, False), (600, 3_000, True), (900, 9_000, False)],
)
def test_the_next_pick_up_must_be_in_reach(form, east_km, wait_s, is_jump):
    found = kinds(form(ride("a", 0, 0)), form(ride("b", east_km, 600 + wait_s)))
    assert found == ({1: "Impossible jump"} if is_jump else {})


def test_a_trip_out_of_reach_of_both_neighbours_clears_them(tmp_path):
    run = scan(pd.DataFrame([ride("a", 0, 0), ride("b", 40, 660), ride("c", 4, 1_320)]), tmp_path)
    assert flagged(run) == {"b": "Impossible jump"}
    assert run.case("b").evidence[0].text.endswith("37.0 km in a straight line, in 60 s.")


def test_a_forged_trip_does_not_make_its_neighbour_look_impossible():
    assert not kinds(ride("a", 0, 0), ride("b", 40, 660), earlier=[Signal(0, 0.9, "Replay", "")])


def test_an_old_position_that_is_sent_again_is_no_jump():
    stale = ride("a", 0, 0, seconds=[*range(0, 600, 60), 3_000])
    assert not kinds(stale, ride("b", 20, 3_030))


@pytest.mark.parametrize("form", [dict, ends])
def test_a_rider_cannot_be_in_two_cars_but_a_party_may_take_two(form):
    first = form(ride("a", 0, 0, rider_id="r"))
    other = {"driver": "e", "rider_id": "r"}
    assert kinds(first, form(ride("b", 9, 60, **other))) == {1: "Rider in two cars"}
    assert not kinds(first, form(ride("b", 0, 5, **other)))


def test_an_account_that_books_for_others_is_honest():
    assert not kinds(
        *(ride(f"{n}", 9 * n, 10 * n, driver=f"d{n}", rider_id="hotel") for n in range(6))
    )


def test_riders_who_overlap_just_as_chance_has_it_are_no_travellers():
    trips = orders(2_000)
    trips["rider_id"] = np.random.default_rng(0).integers(400, size=len(trips))
    assert not signals_of("overlap", trips).signals


def test_with_two_ends_an_order_on_the_way_is_pooled_and_one_elsewhere_is_not():
    first = ends(ride("a", 0, 0))
    assert not kinds(first, ends(ride("b", 1.5, 300)))
    assert kinds(first, ends(ride("b", 9, 300))) == {1: "Two places at once"}
    assert kinds(first, ends(ride("b", 0, 5))) == {1: "Billed twice"}
