from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from retrace.lsh.banding import Banding
from retrace.lsh.estimate import sample_rows
from retrace.lsh.jaccard import Jaccard, rarest_tokens
from retrace.lsh.join import JoinPlan, join_block
from retrace.lsh.tuning import Estimator, cheapest, exact_is_as_fast
from tests.builders import families_of_sets, sets_of

SETS = sets_of(families_of_sets(7, 3000))
LAB = Estimator(sample_rows(SETS, 1000), len(SETS))


@pytest.mark.parametrize("threshold", [0.07, 0.5, 0.57, 1.0])
def test_the_spectrum_of_all_rows_counts_the_exact_join(threshold):
    pairs = join_block(SETS, JoinPlan(threshold, exact=True))
    assert Estimator(SETS, len(SETS)).spectrum.count(threshold) == len(pairs)


@pytest.mark.parametrize("banding", [Banding(3, 6), Banding(20, 4)])
def test_a_sample_predicts_the_join(banding):
    truth = len(join_block(SETS, JoinPlan(0.7, exact=True)))
    found = len(join_block(SETS, JoinPlan.by_hand(0.7, banding)))
    assert LAB.spectrum.count(0.7) == pytest.approx(truth, rel=0.15)
    assert LAB.recall(JoinPlan.by_hand(0.7, banding)) == pytest.approx(found / truth, abs=0.03)


def test_a_sweep_chooses_the_quickest_setting_that_is_enough():
    trials = LAB.sweep(0.7, 0.95)
    best = cheapest(trials, 0.95)
    assert best.recall >= 0.95 > min(trial.recall for trial in trials)
    assert all(t.recall < 0.95 for t in trials[1:] if t.projected_s < best.projected_s)
    assert exact_is_as_fast(trials[:1], 0.95)


def test_the_exact_join_is_described_whatever_the_hash_settings_are():
    whole, plan = (
        Estimator(SETS, len(SETS)),
        JoinPlan(0.7, exact=True, tables=1, hashes_per_table=9),
    )
    offsets, keys = rarest_tokens(Jaccard().items(SETS), 0.7)
    holders = sparse.csr_array((np.ones(len(keys)), keys, offsets))
    assert whole.recall(plan) == 1
    assert (
        whole.pairs(plan) == len(join_block(SETS, plan)) > whole.pairs(replace(plan, exact=False))
    )
    assert whole.candidates(plan) == sparse.triu(holders @ holders.T, 1).nnz


@pytest.mark.parametrize("plan", [JoinPlan.by_hand(0.7, Banding(4, 2)), JoinPlan(exact=True)])
def test_the_largest_buckets_are_listed_once_each(plan):
    sets = sets_of([{1, 2}] * 3 + [{7, 8}] * 5 + [{9}, set()])
    buckets = Estimator(sets, len(sets)).largest_buckets(plan)
    assert [rows.tolist() for rows in buckets] == [[3, 4, 5, 6, 7], [0, 1, 2]]


def test_against_another_input_a_bucket_costs_only_its_pairs_across():
    sets, rows = sets_of([{1, 2}] * 5), np.arange(5)
    assert Estimator(sets, 5).bucket_size(rows) == (5, 10)
    assert Estimator(sets.append_column("against", [rows > 2]), 5).bucket_size(rows) == (5, 6)
