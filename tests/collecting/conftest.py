import warnings

import pytest

import fabcore
from fabcore.collecting import SuspectDataWarning, clock, connection
from tests.collecting.power_bi import PowerBI, small_tenant
from tests.collecting.stand_in import CAPACITY, Clock, Model


@pytest.fixture
def model(monkeypatch):
    """The stand-in, on a clock that fabcore shares."""
    fake = Clock()
    monkeypatch.setattr(clock, "now", lambda: fake.now)
    monkeypatch.setattr(connection, "time", fake)
    return Model(fake)


@pytest.fixture
def power_bi(model):
    """The REST API on loopback, with two capacities that `model` answers for."""
    with PowerBI(small_tenant(model)) as server:
        yield server


@pytest.fixture
def collect(model, tmp_path):
    """Collect into `tmp_path`. A run warns if, and only if, it suspects something."""

    def run(days=1, evaluate=model, capacity=CAPACITY, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            account = fabcore.collect(evaluate, capacity, days, tmp_path, **options)
        assert [w.category for w in caught] == [SuspectDataWarning] * bool(account.suspect)
        return account

    return run
