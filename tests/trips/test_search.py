"""The replay search: its indexes, and what its results may and may not depend on."""

import numba
import numpy as np
import pyarrow as pa
import pytest

from retrace.arrays.ragged import Ragged, offsets_of
from retrace.engine.batches import Batches
from retrace.lsh.blocks import Task, pair_up
from retrace.settings.trips import DemoSettings
from retrace.trips.detectors.replay import cells
from retrace.trips.detectors.replay.postings import build_postings, find_earlier
from retrace.trips.detectors.replay.probability import probability
from retrace.trips.detectors.replay.search import for_search, match_block
from retrace.trips.detectors.replay.signals import rank_matches
from retrace.trips.scan.projection import Projection
from retrace.trips.simulator.fleet import simulate_fleet
from retrace.trips.tracks import Tracks
from tests.builders import dataset_of
from tests.support.hard_fleets import long_rounds, shuttle


def delivered(raw, **columns):
    """The trips as a fleet gives them to a detector. They are all new, unless `columns` say."""
    trips, everyone = dataset_of(raw).trips, np.ones(len(raw), bool)
    usual = dict.fromkeys(["row", "arrival"], np.arange(len(raw))) | {
        "order_ms": trips["start"].cast(pa.int64()),
        "is_suspect": everyone,
        "is_new": everyone,
        "follows_new": ~everyone,
    }
    trips = pa.table(dict(zip(trips.column_names, trips.columns, strict=True)) | usual | columns)
    return for_search(Projection.of(trips), np.array([], int), trips)


def search(rows, threads=1, shares=1):
    tasks = [Task((0, 0), share, shares, threads) for share in range(shares)]
    matches = pa.concat_tables(match_block(rows, task) for task in tasks)
    return rank_matches(matches).reset_index(drop=True)


def flagged(matches):
    best = matches.drop_duplicates("suspect")
    best = best[probability(best.strength) >= 0.5]
    return dict(zip(best.suspect, best.source, strict=True))


def planted(raw):
    rows = {name: row for row, name in enumerate(raw["trip_id"].to_pylist())}
    return {row: rows[name] for row, name in enumerate(raw["source_trip_id"].to_pylist()) if name}


@pytest.fixture(scope="module")
def city():
    return simulate_fleet(DemoSettings(1500, seed=21, fix_every_s=30, replay_share=0.03))


@pytest.fixture(scope="module")
def whole(city):
    matches = search(delivered(city))
    assert len(flagged(matches)) >= 40
    return matches


@pytest.mark.parametrize("threads", [1, 3])
def test_postings_list_the_earlier_trips_of_each_key(threads):
    rng = np.random.default_rng(threads)
    # Each key is used in a burst, so the first guess at a place in its list is far off.
    keys = (np.arange(3000) // 400 + rng.geometric(0.5, 3000)).clip(max=11).astype(np.int32)

    def entries_of(trips):
        return keys[trips], trips.astype(np.int32), trips.repeat(4).reshape(-1, 4).astype(np.int16)

    postings = build_postings(entries_of, np.array_split(np.arange(3000), 7), 13, threads)
    assert (postings.rows[:, 0] == postings.trips).all()
    starts, sizes = np.empty((2, 13), np.int64)
    find = numba.njit(lambda *arguments: find_earlier(*arguments))
    for trip in [0, 2999, 5000, *rng.integers(3000, size=30).tolist()]:
        find(postings, np.arange(13), trip, starts, sizes)
        for key, (start, size) in enumerate(zip(starts, sizes, strict=True)):
            expected = np.flatnonzero(keys[:trip] == key)
            assert postings.trips[start : start + size].tolist() == expected.tolist()


def test_a_trip_is_listed_once_under_every_cell_within_the_margin_of_its_path():
    rng = np.random.default_rng(0)
    steps = rng.normal(0, 400, (40, 6, 3)) * (rng.random((40, 6, 3)) < 0.8)  # Some run due east.
    paths = np.cumsum(steps, axis=1).astype(np.float32)
    tracks = Tracks(offsets_of(np.full(40, 6)), paths.reshape(-1, 3))
    postings = cells.index_cells(tracks, np.arange(40), 2).postings
    listed = list(zip(Ragged(*postings[:2]).owners, postings.trips, strict=True))
    assert len(listed) == len(set(listed))
    for trip, path in enumerate(paths):
        on_path = np.interp(rng.uniform(0, 5, 500), range(6), path[:, 0] + 1j * path[:, 1])
        near = on_path + 0.5 * cells.MARGIN_M * np.exp(2j * np.pi * rng.random(500))
        column, row = (np.floor(m / cells.CELL_M) % cells.SIDE for m in (near.real, near.imag))
        assert {(cell, trip) for cell in row * cells.SIDE + column} <= set(listed)


def test_threads_shares_and_the_order_of_rows_change_nothing(city, whole):
    rows = delivered(city)
    shuffled = rows.take(np.random.default_rng(0).permutation(len(rows)))
    in_pieces = pa.concat_tables([shuffled[:700], shuffled[700:]])
    assert search(in_pieces, threads=3, shares=2).equals(whole)


def test_later_trips_do_not_change_a_trips_score(city, whole):
    earlier = flagged(matches := search(delivered(city)[:1200]))
    assert len(earlier) >= 15
    assert earlier == {row: source for row, source in flagged(whole).items() if row < 1200}
    best, later = (each.groupby("suspect").strength.max() for each in (matches, whole))
    assert best[list(earlier)].tolist() == pytest.approx(later[list(earlier)].tolist(), abs=0.05)


def test_a_stored_trip_is_judged_again_only_if_it_copies_a_late_one(city, whole):
    row = np.arange(len(city))
    is_late, follows = (row >= 200) & (row < 500), row >= 500
    rows = delivered(city, is_suspect=is_late, is_new=is_late, follows_new=follows)
    found = search(rows)
    expected = {copy: source for copy, source in flagged(whole).items() if is_late[source]}
    assert len(expected) >= 8
    assert expected.items() <= flagged(found).items()
    assert len(flagged(found)) < len(flagged(whole))
    assert found.equals(whole[whole.suspect.isin(found.suspect)].reset_index(drop=True))


def test_of_two_trips_that_start_together_the_one_that_arrived_later_is_the_suspect(city):
    longest = city.take([np.argmax([len(seconds) for seconds in city["t"]])] * 2)
    twins = longest.set_column(0, "trip_id", [["a", "b"]])
    assert flagged(search(delivered(twins, arrival=[1, 0]))) == {0: 1}


def test_a_city_that_is_cut_into_blocks_gives_the_same_copies(city, whole):
    tasks = []

    def kernel(rows, task):
        tasks.append(task.blocks)
        return match_block(rows, task)

    matches = pair_up(Batches.of(delivered(city)), kernel, 50_000, city_bytes=250_000).collect()
    assert sorted(tasks) == [(0, 0), (0, 1), (1, 1)]
    assert len(flagged(rank_matches(matches)).items() ^ flagged(whole).items()) <= 1


def test_copies_of_any_earlier_trip_are_found_on_one_busy_route():
    route = shuttle(4000, fix_every_s=60)
    found = flagged(search(delivered(route, is_suspect=np.arange(4000) >= 3500)))
    truth, disguises = planted(route), route["disguise"].to_pylist()
    assert found.keys() <= truth.keys()
    for row, source in truth.items():
        if disguises[row] in ("copy", "trim", "reverse", "speed", "shift", "far shift"):
            assert found[row] == source


def test_copies_of_very_long_traces_are_found():
    rounds = long_rounds(60, 3000, replays_each=1)
    found, truth = flagged(search(delivered(rounds))), planted(rounds)
    assert found.items() <= truth.items()
    assert len(found) >= 0.85 * len(truth)
