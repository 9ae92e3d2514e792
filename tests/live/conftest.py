import shutil
from datetime import timedelta

import pytest

from retrace import DemoSettings, Workspace
from tests.support.live import as_requested

STORED_TRIPS = 1_350


@pytest.fixture(scope="session")
def week(tmp_path_factory):
    simulator = Workspace(tmp_path_factory.mktemp("simulator")).trips
    return as_requested(simulator.simulate(DemoSettings(1_500, seed=3, replay_share=0.03)))


@pytest.fixture(scope="session")
def day(week):
    """The trips that the fleet does not have yet."""
    return week[STORED_TRIPS:]


@pytest.fixture(scope="session")
def sample_payments(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("simulator")).payments.simulate()


@pytest.fixture(scope="session")
def new_payments(sample_payments):
    return sample_payments[-200:].drop_columns("is_fraud")


@pytest.fixture(scope="session")
def stored(tmp_path_factory, week, sample_payments):
    workspace = Workspace(tmp_path_factory.mktemp("stored"))
    workspace.fleet().scan(week[:STORED_TRIPS])
    workspace.payments.train(sample_payments[-15_000:-200])
    return workspace.path


@pytest.fixture
def fresh(stored, tmp_path_factory):
    """Opens a new copy of a workspace that has trips, payments and a model."""
    return lambda: Workspace(shutil.copytree(stored, tmp_path_factory.mktemp("live") / "copy"))


@pytest.fixture(scope="session")
def copy_of():
    def copy(trip, name="the copy", days=0.2):
        changes = {"trip_id": name, "driver_id": f"driver of {name}", "rider_id": None}
        return (
            trip | changes | {"device_id": None, "start_time": trip["start_time"] + timedelta(days)}
        )

    return copy


@pytest.fixture(scope="session")
def long_trip(day):
    return max(day.to_pylist()[:40], key=lambda trip: len(trip["t"]))
