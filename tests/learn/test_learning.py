import lightgbm
import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from retrace.learn.encoding import Encoder
from retrace.learn.evaluation import Ranking
from retrace.learn.examples import Examples
from retrace.learn.linear import LinearRecipe, Regression
from retrace.learn.model import Model
from retrace.learn.search import fit, search
from retrace.learn.trees import TreeRecipe, grow


def draw(seed, count=20_000):
    """Rows, their labels, and the true probabilities. `size` bends and `noise` says nothing."""
    rng = np.random.default_rng(seed)
    size, colour = rng.normal(size=count), rng.choice(["red", "green", "blue"], count)
    missing = rng.random(count) < 0.1
    truth = expit(-4 + np.where(missing, 1, 1.5 * abs(size)) + (colour == "red"))
    columns = {"size": pa.array(size, mask=missing), "colour": colour, "noise": rng.random(count)}
    return pa.table(columns), rng.random(count) < truth, truth


def examples_of(seed):
    table, labels, _ = draw(seed)
    encoder = Encoder.fit(draw(0)[0])
    return encoder, Examples(encoder.matrix(table), labels, np.ones(len(labels)))


@pytest.fixture(scope="module")
def models():
    (encoder, train), (_, validation) = examples_of(0), examples_of(1)
    recipes = [LinearRecipe(0.01, 0), TreeRecipe(3)]
    trials = search(recipes, train.thinned(3_000), validation, print)
    return [Model(encoder, trial.scorer, trial.calibration) for trial in trials]


def test_new_and_missing_values_are_encoded():
    encoder = Encoder.fit(pa.table({"job": ["cook", "cook", "nurse"], "age": [1, 2, 3]}))
    matrix = encoder.matrix(pa.table({"age": [None, 5, 6], "job": ["nurse", "pilot", None]}))
    np.testing.assert_equal(matrix, [[0, 1, np.nan], [0, 0, 5], [0, 0, 6]])


def test_probabilities_are_true_to_life_after_sampling(models):
    table, _, truth = draw(2)
    for model in models:
        assert abs(model.probabilities(table) - truth).mean() < 0.02
        assert model.probabilities(table).sum() == pytest.approx(truth.sum(), rel=0.06)


def test_a_regression_expects_as_many_positives_as_it_was_shown_before_any_calibration():
    rows = examples_of(0)[1].thinned(1_000)
    mostly_ones = np.column_stack([rows.matrix, ~rows.labels | (rows.matrix[:, -1] > 0.5)])
    rows = Examples(mostly_ones, rows.labels, rows.weights)
    margins = fit(LinearRecipe(0.1, 0), rows).margins(rows.matrix)
    assert rows.weights @ expit(margins) == pytest.approx(rows.totals[1], rel=0.02)


@pytest.mark.parametrize("elastic_net", [0, 0.5, 1])
def test_a_regression_is_the_one_that_scikit_learn_finds(elastic_net):
    rows = examples_of(0)[1].thinned(500)
    prepared = Regression.of(rows)
    terms, weights = prepared.terms.T.astype(float), len(rows) * prepared.shares
    peer = LogisticRegression(
        C=1 / (0.01 * len(rows)), l1_ratio=elastic_net, solver="saga", max_iter=5000, random_state=0
    )
    expected = peer.fit(terms, rows.labels, weights).decision_function(terms)
    margins = prepared.fit(LinearRecipe(0.01, elastic_net)).margins(rows.matrix)
    np.testing.assert_allclose(margins, expected, atol=0.03)


def test_contributions_add_up_to_the_log_odds_and_pass_over_noise(models):
    table, _, _ = draw(3, 500)
    for model in models:
        contributions = model.contributions(table)
        assert np.ptp(logit(model.probabilities(table)) - contributions.sum(axis=1)) < 1e-6
        size, colour, noise = abs(contributions).mean(axis=0)
        assert size > colour > 2 * noise


def test_a_model_is_the_same_after_a_trip_through_json(models):
    table, _, _ = draw(4, 500)
    for model in models:
        loaded = Model.from_table(model.to_table())
        np.testing.assert_equal(loaded.probabilities(table), model.probabilities(table))


def test_trees_score_as_lightgbm_does(monkeypatch):
    boosters, train = [], lightgbm.train
    monkeypatch.setattr(
        lightgbm, "train", lambda *given: boosters.append(train(*given)) or boosters[0]
    )
    _, trees = grow(TreeRecipe(6, rounds=30), examples_of(0)[1])
    matrix = examples_of(5)[1].matrix
    np.testing.assert_allclose(trees.margins(matrix), boosters[0].predict(matrix, raw_score=True))


@pytest.mark.parametrize("seed", range(5))
def test_weighted_figures_match_their_definitions_on_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    scores, labels = rng.integers(30, size=80), rng.random(80) < 0.3
    weights = rng.integers(1, 4, 80)
    ranking = Ranking.of(scores, labels, weights)
    scores, labels = np.repeat(scores, weights), np.repeat(labels, weights)
    auc = (np.sign(scores[labels, None] - scores[~labels]).mean() + 1) / 2
    precision = np.mean([labels[scores >= score].mean() for score in scores[labels]])
    for version in (ranking, ranking.corners()):
        assert (version.auc, version.average_precision) == pytest.approx((auc, precision))


def test_intervals_narrow_as_positives_grow():
    def width(count):
        _, labels, truth = draw(6, count)
        ranking = Ranking.of(truth, labels)
        (low, high), _ = ranking.intervals()
        assert low < ranking.auc < high
        return high - low

    assert width(200) > 5 * width(20_000)
