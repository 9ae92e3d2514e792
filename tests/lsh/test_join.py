from itertools import combinations

import numpy as np
import pytest

from retrace.engine.batches import Batches
from retrace.errors import RetraceError
from retrace.lsh import blocks
from retrace.lsh.banding import Banding
from retrace.lsh.estimate import expected_pairs, sample_rows
from retrace.lsh.join import JoinPlan, join, join_block
from tests.builders import as_dict, families_of_sets, sets_of


def brute_force(sets, threshold):
    pairs = combinations(enumerate(sets), 2)
    scored = {(i, j): len(a & b) / len(a | b) for (i, a), (j, b) in pairs if a and b}
    return {pair: similarity for pair, similarity in scored.items() if similarity >= threshold}


@pytest.mark.parametrize("threshold", [0.05, 0.3, 0.5, 0.7, 0.9, 1.0])
@pytest.mark.parametrize("seed", range(3))
def test_the_exact_join_is_brute_force_and_hashing_finds_nearly_all_of_it(seed, threshold):
    sets = families_of_sets(seed)
    truth = brute_force(sets, threshold)
    assert as_dict(join_block(sets_of(sets), JoinPlan(threshold, exact=True))) == truth
    hashed = as_dict(join_block(sets_of(sets), JoinPlan(threshold)))
    assert hashed.items() <= truth.items()
    assert len(hashed) >= 0.99 * len(truth)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("block_bytes", [2**30, 12_000])
def test_spark_gives_the_same_pairs_however_the_work_is_cut(spark_engine, exact, block_bytes):
    sets, settings = sets_of(families_of_sets(4, places=3)), JoinPlan(0.5, exact=exact)
    on_spark = join(
        Batches.of(sets).distribute(spark_engine), settings, block_bytes=block_bytes
    ).collect()
    assert as_dict(on_spark) == as_dict(join_block(sets, settings))


def test_blocks_that_are_far_apart_never_meet():
    low, high = np.array([0, 5, 100]), np.array([10, 20, 110])
    tasks = [task.blocks for task, _ in blocks._plan(low, high, np.ones(3), np.arange(3), cores=2)]
    assert sorted(tasks) == [(0, 0), (0, 1), (1, 1), (2, 2)]


def test_only_a_city_that_is_too_large_is_cut_and_then_evenly():
    low = np.array([0, 1, 100, 101, 200, 300, 301, 302, 303])
    size = np.array([3, 3, 3, 3, 2, 3, 3, 3, 3])
    assert blocks._cut_into_blocks(low, low + 5, size, 10, 10).tolist() == [
        0,
        0,
        1,
        1,
        1,
        2,
        2,
        3,
        3,
    ]


def test_identical_sets_are_one_pair_even_at_threshold_one_and_empty_sets_are_none():
    sets = sets_of([{1, 2}, set(), {1, 2}, set(), {1, 2, 3}])
    assert as_dict(join_block(sets, JoinPlan(1.0))) == {(0, 2): 1.0}


def test_a_depot_of_identical_sets_is_sized_first_and_listed_whole():
    sets = sets_of([{1, 2, 3}] * 1500)
    assert expected_pairs(sample_rows(sets, 100), len(sets), JoinPlan()) == 1500 * 1499 // 2
    assert len(join_block(sets, JoinPlan())) == 1500 * 1499 // 2


def test_pairs_right_at_the_threshold_are_found_as_often_as_asked():
    halves = [set(range(100 * pair + 1, 100 * pair + 20)) for pair in range(3000)]
    sets = [tokens for half in halves for tokens in (half, {token + 1 for token in half})]
    assert len(join_block(sets_of(sets), JoinPlan(0.9))) >= 0.985 * 3000


@pytest.mark.parametrize("threshold", [0.05, 0.4, 0.7, 0.99, 1.0])
@pytest.mark.parametrize("recall", [0.5, 0.99, 0.9999])
def test_the_banding_reaches_the_recall_asked_for(threshold, recall):
    assert Banding.for_recall(threshold, recall).recall(threshold) >= recall


@pytest.mark.parametrize(
    "wrong", [{"threshold": 0}, {"threshold": float("nan")}, {"recall": 1}, {"tables": 3}]
)
def test_impossible_settings_are_refused(wrong):
    with pytest.raises(RetraceError):
        JoinPlan(**wrong)
