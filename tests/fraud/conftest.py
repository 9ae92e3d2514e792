import pytest

from core.fraud.sample import sample_payments
from core.fraud.scoring import score
from core.fraud.settings import TrainSettings
from core.fraud.training import train
from core.workspace.store import Workspace
from tests.builders import quietly


@pytest.fixture(scope="session")
def shared_workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("payments"))


@pytest.fixture(scope="session")
def model(engine, shared_workspace):
    settings = TrainSettings(method="trees")
    return train(sample_payments(), settings, engine, shared_workspace, quietly)


@pytest.fixture(scope="session")
def scores(model, engine, shared_workspace):
    return score(model.payments, model, engine, shared_workspace, quietly)
