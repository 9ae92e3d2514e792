"""What the detectors of invented and padded traces share, against plain answers."""

from itertools import product

import numpy as np
import pytest

from retrace.trips.detectors.forgery import kernels
from retrace.trips.detectors.forgery.judging import scores_of
from retrace.trips.detectors.forgery.places import Totals, Visits
from retrace.trips.detectors.forgery.steps import Recordings
from retrace.trips.scan.thresholds import FLAGGED, LOWEST, WORTH_A_LOOK
from retrace.trips.tracks import Tracks

seeds = pytest.mark.parametrize("seed", range(3))


def recordings(rng, trips=30):
    """Eastward, so that none comes back to a cell. Every other one is in the sample."""
    sizes = rng.integers(2, 12, trips)
    fixes = np.vstack([np.cumsum(rng.uniform([0, 0, 1], [90, 9, 9], (n, 3)), 0) for n in sizes])
    tracks, zeros = Tracks(np.append(0, sizes.cumsum()), fixes.astype("f4")), np.zeros(trips, int)
    return Recordings(tracks, zeros, np.arange(trips) % 2 == 0, zeros, zeros)


@seeds
def test_steps_join_the_fixes_that_are_far_enough_apart_in_time(seed):
    trips = recordings(np.random.default_rng(seed))
    steps = trips.steps(10.0)
    for trip in range(len(trips)):
        kept = [trips.tracks.track(trip)[0]]
        for fix in trips.tracks.track(trip):
            if fix[2] - kept[-1][2] >= 10:
                kept.append(fix)
        east, north, gaps_s = np.diff(kept, axis=0).T
        np.testing.assert_allclose(steps.gaps_s[steps.of_trip(trip)], gaps_s)
        np.testing.assert_allclose(steps.vectors[steps.of_trip(trip)], east + 1j * north, atol=1e-3)


@seeds
def test_a_place_tells_only_of_the_other_trips_in_the_sample(seed, monkeypatch):
    monkeypatch.setattr("retrace.trips.detectors.forgery.places._table_size", lambda _: 2**16)
    trips = recordings(np.random.default_rng(seed))
    steps, sampled = trips.steps(1.0), trips.steps(1.0, trips.is_sampled)
    cells = np.floor(steps.ends.real / 100) + 1j * np.floor(steps.ends.imag / 100)
    others = (cells[:, None] == cells) & (steps.owners[:, None] != steps.owners) & steps.is_sampled

    visits = Visits.of(sampled, sampled.ends, 100.0)
    slots = visits.slots(steps.ends)
    expected = [len(set(steps.owners[row])) for row in others]
    assert visits.by_others(steps, slots, slots).tolist() == expected

    totals = Totals.of(sampled.ends, 100.0, np.zeros(len(sampled), "i1"), sampled.gaps_s[None])
    found = totals.of_others(steps, steps.ends, np.zeros(len(steps), "i1"), steps.gaps_s[None])
    np.testing.assert_allclose(found[0], others @ steps.gaps_s, atol=1e-3)


@seeds
def test_two_states_agree_with_a_sum_over_every_sequence(seed):
    ratios = np.exp(np.random.default_rng(seed).normal(0, 2, 10)).astype("f4")
    evidence, odd = kernels.two_states(ratios, np.array([0, 4, 4, 10]), 0.1, 0.7)
    states = np.array(list(product([0, 1], repeat=6)))
    chances = np.column_stack([np.full(64, 0.25), np.where(states[:, :-1], 0.7, 0.1)])
    weights = np.where(states, chances * ratios[4:], 1 - chances).prod(axis=1)
    assert evidence[1:] == pytest.approx([0, np.log(weights.sum())])
    np.testing.assert_allclose(odd[4:], weights @ states / weights.sum(), atol=1e-5)


@seeds
def test_the_filter_agrees_with_products_of_matrices_even_on_a_long_trip(seed):
    rng = np.random.default_rng(seed)
    chances = rng.uniform(0.05, 1, (5, 3, 2)).astype("f4")
    prior, redraw = rng.dirichlet(np.ones(3)).astype("f4"), np.array([0.02, 0.4], "f4")
    bins, usual = rng.integers(5, size=900), rng.uniform(0.01, 0.2, 900).astype("f4")
    limits = np.full(900, 20, "f4")
    found = kernels.filter_levels(
        bins, np.array([0, 7, 900]), (chances, prior, redraw), usual, limits
    )
    for model, chance in enumerate(redraw):
        moves, belief, nats = (1 - chance) * np.eye(3) + chance * prior, prior, 0.0
        for step in range(7, 900):
            belief = belief * chances[bins[step], :, model]
            nats += np.log(min(20, float(belief.sum() / usual[step])))
            belief = belief / belief.sum() @ moves
        assert found[1, model] == pytest.approx(nats, rel=1e-5)


def test_scores_keep_the_order_of_strengths_and_an_excused_one_gives_no_signal():
    margins = np.linspace(-40, 400, 4_401)
    scores, excused = scores_of(margins, margins), scores_of(margins, np.full(4_401, -np.inf))
    assert (np.diff(scores) > 0).all()
    assert (np.diff(excused) > 0).all()
    assert ((scores >= FLAGGED) == (margins >= 0)).all()
    assert scores.max() < 1
    assert excused.max() < WORTH_A_LOOK
    assert scores[margins < -3].max() < LOWEST
