"""The standard workload in a frame, beside a numba loop that must give the same verdicts."""

import pytest

import fabcore
from benches import peers, workloads

SKU = f"F{workloads.CU}"


@pytest.fixture(scope="module")
def operations():
    return workloads.standard()


@pytest.fixture(scope="module")
def peer(operations):
    columns = peers.arrays(operations)
    return lambda: peers.with_numba(*columns)


def test_enforced(race, operations, peer):
    def replay():
        result = fabcore.replay(operations, SKU)
        return result.timeline, result

    name = "Enforced replay, standard workload"
    (_, result), counts = race(name, replay, "numba", peer, 2, rounds=20)
    assert min(counts) > 0
    assert counts == result.summary.select("delayed", "rejected").row(0)


def test_sweep(race, operations, peer):
    scenarios = [
        fabcore.Scenario(sku, overage={"threshold_cu_hours": 10 * step} if step else None)
        for sku in ("F64", "F128", SKU, "F512", "F1024")
        for step in range(200)
    ]
    name = "A sweep of 1,000 scenarios, per scenario"
    summaries, counts = race(
        name, lambda: fabcore.sweep(operations, scenarios), "numba", peer, 100, 4, len(scenarios)
    )
    assert counts == summaries.select("delayed", "rejected").row(400)
    alone = fabcore.replay(operations, scenarios[403]).summary
    assert summaries["total_cost"][403] == alone["total_cost"].item()
