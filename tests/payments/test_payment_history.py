"""Payments that the workspace has seen are the history of those that follow."""

import numpy as np
import pandas as pd
import pytest

from retrace import PaymentDemoSettings, TrainSettings, Workspace
from retrace.payments.sample import simulate_payments
from tests.support.fleets import DAY, files_of


@pytest.fixture(scope="module")
def payments():
    return simulate_payments(PaymentDemoSettings(cards=80)).to_pandas()


@pytest.fixture(scope="module")
def days(payments):
    """How many days before the last each payment was made."""
    day = pd.to_datetime(payments.time).dt.floor("D")
    return (day.max() - day) // DAY


@pytest.fixture(scope="module")
def folder(payments, tmp_path_factory):
    place = tmp_path_factory.mktemp("trained")
    Workspace(place / "workspace").payments.train(
        payments, TrainSettings(method="trees"), folder=place / "model"
    )
    return place / "model"


@pytest.fixture(scope="module")
def whole(payments, folder, tmp_path_factory):
    return (
        Workspace(tmp_path_factory.mktemp("whole"))
        .payments.score(payments, folder)
        .scores.to_pandas()
    )


@pytest.fixture
def here(tmp_path):
    return Workspace(tmp_path / "workspace")


def assert_same(run, expected):
    found = run.scores.to_pandas()
    np.testing.assert_allclose(found.fraud_probability, expected.fraud_probability, atol=1e-6)
    assert found.reasons.tolist() == expected.reasons.tolist()


def test_a_day_alone_agrees_with_the_file_that_was_trained_on(payments, days, folder, whole):
    run = Workspace(folder.with_name("workspace")).payments.score(payments[days == 0], folder)
    assert_same(run, whole[days == 0])
    assert not run.warnings()


def test_labels_count_as_they_arrive_and_repeats_count_once(here, payments, days, folder, whole):
    earlier = payments[days > 0]
    unlabelled = earlier.drop(columns="is_fraud")
    for file in (unlabelled[::-1], earlier[1000:], earlier[:2000], unlabelled[-3000:]):
        here.payments.score(file, folder)
    assert_same(here.payments.score(payments[days == 0], folder), whole[days == 0])
    assert sum(here.fleet().deliveries()["added"].to_pylist()) == len(payments)
    before = files_of(here, "fleets/**/*.parquet")
    here.payments.score(earlier[1000:], folder)
    assert files_of(here, "fleets/**/*.parquet") == before


def test_a_corrected_amount_replaces_the_old_one(here, payments, days, folder, whole):
    here.payments.score(payments[days > 0].assign(amount=payments.amount * 100), folder)
    here.payments.score(payments[days > 0], folder)
    assert_same(here.payments.score(payments[days == 0], folder), whole[days == 0])
    assert set(here.cases("closed")["closed_because"].to_pylist()) == {"The payment was corrected."}


def test_a_case_outlives_its_run_and_closes_when_its_label_arrives(here, payments, folder):
    here.delete_runs(here.payments.score(payments, folder).id)
    first, second, *_ = here.cases().to_pandas().itertuples()
    assert (first.subject, first.amount > 0) == ("payment", True)
    here.decide(first.case_id, "fraud", reviewer="Ana")
    here.payments.score(payments[payments.payment_id == second.id].assign(is_fraud=0), folder)
    assert here.cases("closed")["id"].to_pylist() == [second.id]
    assert (
        here.payments.train(payments, TrainSettings(method="trees")).stored.metadata["verdicts"]
        == 1
    )


def test_another_fleet_or_a_withdrawn_delivery_is_no_history(here, payments, days, folder):
    here.payments.score(payments[days > 0], folder)
    alone = here.payments.score(payments[days == 0], folder, fleet="other")
    assert "span only" in alone.warnings()[0]
    here.fleet().withdraw(1)
    assert not here.cases(fleet="main")
    assert_same(here.payments.score(payments[days == 0], folder), alone.scores.to_pandas())
