"""Detours accuse a driver who makes a habit of them, and never a trip."""

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.stats import nbinom

from retrace.cases.signals import Party
from retrace.trips.detectors.detour.habits import _log_likelihood
from retrace.trips.detectors.detour.usual import has_wait
from tests.builders import trip
from tests.support.orders import orders, scan, signals_of


def lengthened(trips, driver, count, factor=1.8):
    rows = trips.index[trips.driver_id == driver][:count]
    trips.loc[rows, "distance_km"] *= factor
    trips.loc[rows, "fare"] *= factor
    return rows


def test_only_a_habit_accuses_and_flags_no_trip():
    trips = orders(3_000)
    habit = lengthened(trips, "D0", 20)
    lengthened(trips, "D1", 2)
    lengthened(trips, "D2", 20, factor=5)  # Rounds with many stops.
    found = signals_of("detour", trips)
    (signal,) = found.signals
    assert (signal.subject, signal.flags, signal.score > 0.5) == (Party("D0"), (), True)
    assert set(signal.related[:3]) <= set(habit)
    assert found.driver_scores["D0"] > found.driver_scores["D1"] > found.driver_scores["D3"]


def test_a_single_detour_ranks_first_with_a_low_score(tmp_path):
    trips = orders(400, metres=4_000)
    (row,) = lengthened(trips, "D0", 1)
    scores = scan(trips, tmp_path).scores["score_detour"].to_numpy()
    assert np.nanargmax(scores) == row
    assert scores[row] < 0.05


def test_a_regulars_long_way_is_no_habit():
    trips = orders(3_000)
    regular = pd.concat([trips[:1]] * 7).assign(trip_id=list("abcdefg"))
    regular["distance_km"] *= 2
    assert not signals_of("detour", pd.concat([trips, regular])).signals


def test_a_small_fleet_is_told_why_it_has_no_scores():
    assert "200 trips" in signals_of("detour", orders(150)).notes[0]


def test_a_wait_is_three_minutes_in_one_place():
    ways = [[0, 500, 510, 520, 530, 900], [0, 500, 510, 520, 900], [900, 910], [915, 920]]
    trips = pa.Table.from_pylist([trip("", [(x, 0) for x in way]) for way in ways])
    assert has_wait(trips).tolist() == [True, False, False, False]


def test_the_likelihood_is_the_negative_binomials():
    counts, means = np.random.default_rng(0).integers(1, 60, (2, 50))
    expected = nbinom.logpmf(counts, 4.0, 4 / (4 + means))
    np.testing.assert_allclose(_log_likelihood(counts, means, 4.0), expected)
