import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from retrace.cases.weighing import _aucs, weigh


def cases_of(count, seed, confirmed):
    """Half are decided. `confirmed` gives the chance of fraud from the detector and its score."""
    random = np.random.default_rng(seed)
    is_replay, score = random.random(count) < 0.5, random.uniform(0.5, 1, count)
    is_fraud = random.random(count) < confirmed(is_replay, score)
    return pd.DataFrame(
        {
            "probability": score,
            "score_replay": np.where(is_replay, score, np.nan),
            "score_fare": np.where(is_replay, np.nan, score),
            "is_fraud": is_fraud,
            "verdict": np.where(
                np.arange(count) % 2, None, np.where(is_fraud, "fraud", "legitimate")
            ),
            "driver_id": random.integers(count // 2, size=count).astype(str),
            "seen": np.arange(count),
        }
    ).rename(index=str)


def test_a_detector_that_reviewers_overrule_sinks_in_the_queue():
    cases = cases_of(600, 0, lambda is_replay, _: np.where(is_replay, 0.9, 0.2))
    weighing, waiting = weigh(cases), cases.verdict.isna()
    assert "So they order the queue" in weighing.report
    assert roc_auc_score(cases.is_fraud[waiting], weighing.chances[waiting]) > 0.75


@pytest.mark.parametrize("seed", range(5))
def test_the_default_order_stays_where_it_is_right(seed):
    cases = cases_of(600, seed, lambda _, score: score)
    assert weigh(cases).chances.equals(cases.probability)


def test_few_verdicts_change_nothing():
    cases = cases_of(40, 0, lambda is_replay, _: is_replay)
    assert "once verdicts cover" in weigh(cases).report


def test_the_auc_is_scikit_learns():
    random = np.random.default_rng(0)
    scores, is_fraud = random.integers(9, size=80), random.random(80) < 0.4
    counts = random.poisson(size=(3, 80))
    expected = [roc_auc_score(is_fraud, scores, sample_weight=each) for each in counts]
    np.testing.assert_allclose(_aucs(scores, is_fraud, counts), expected)
