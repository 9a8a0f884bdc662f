"""The standard workload beside the floor and the peers. Each peer must give fabcore's answer."""

import numpy as np
import pytest

import fabcore
from benches import peers, workloads
from fabcore.telemetry.schema import GAUGES

SKU = f"F{workloads.CU}"
FIRST = workloads.FIRST_MICROS // workloads.TIMEPOINT_MICROS


@pytest.fixture(scope="module")
def operations():
    return workloads.standard()


@pytest.fixture(scope="module")
def enforced(operations):
    result = fabcore.replay(operations, SKU)
    assert result.summary["delayed"].item() > 0 and result.summary["rejected"].item() > 0
    return result


def timeline_of(source, as_recorded=False):
    return lambda: fabcore.replay(source, SKU, as_recorded).timeline


def test_floor(timed, operations):
    start, end, _, cu_seconds = peers.arrays(operations)
    total = timed("floor", lambda: peers.floor(start, end, cu_seconds), rounds=30)[2]
    assert total == pytest.approx(0.6 * workloads.CU * workloads.DAYS * 86_400, rel=1e-4)


def test_as_recorded(timed, operations):
    timeline = timed("as recorded", timeline_of(operations, True), "floor", 1.75, rounds=30)
    used = timeline["interactive_cu_seconds"].sum() + timeline["background_cu_seconds"].sum()
    assert used == pytest.approx(operations["cu_seconds"].sum())


def test_enforced(timed, operations, enforced):
    timeline = timed("enforced", timeline_of(operations), "floor", 2.75, rounds=30)
    assert timeline.equals(enforced.timeline)


@pytest.mark.parametrize("peer", ["numpy", "DuckDB", "polars"])
def test_peer_as_recorded(timed, operations, peer):
    _, end, background, cu_seconds = peers.arrays(operations)
    database = peers.load_duckdb(operations) if peer == "DuckDB" else None
    work = {
        "numpy": lambda: peers.with_numpy(FIRST, end, background, cu_seconds),
        "DuckDB": lambda: peers.with_duckdb(FIRST, database),
        "polars": lambda: peers.with_polars(FIRST, operations),
    }[peer]
    usage, *others = timed(f"peer: {peer}, as recorded", work, "floor", rounds=5)
    expected = timeline_of(operations, True)()
    columns = ["utilization_pct", "carryforward_cu_seconds", *GAUGES]
    for name, column in zip(columns, [100 * usage / peers.BUDGET, *others], strict=True):
        np.testing.assert_allclose(column[: expected.height], expected[name], rtol=1e-6, atol=1e-3)


def test_peer_enforced(timed, operations, enforced):
    columns = peers.arrays(operations)
    counts = timed("peer: numba, enforced", lambda: peers.with_numba(*columns), "floor")
    assert counts == enforced.summary.select("delayed", "rejected").row(0)


def test_shuffled(timed, operations, enforced):
    shuffled = operations.sample(fraction=1, shuffle=True, seed=0).rechunk()
    timeline = timed("enforced, shuffled", timeline_of(shuffled), "enforced", 3)
    assert timeline.equals(enforced.timeline)


@pytest.mark.parametrize("prepared", [False, True])
def test_real_columns(timed, operations, enforced, prepared):
    real = workloads.with_real_columns(operations)
    if prepared:
        timeline = timed("enforced, real columns", timeline_of(fabcore.read(real)), "enforced", 3)
    else:
        timeline = timed("real columns, with preparation", timeline_of(real), "enforced", rounds=3)
    assert timeline.drop("capacity").equals(enforced.timeline.drop("capacity"))


def test_sweep(timed, operations):
    scenarios = [
        fabcore.Scenario(sku, overage={"threshold_cu_hours": 10 * step})
        for sku in ("F64", "F128", "F256", "F512", "F1024")
        for step in range(200)
    ]
    summaries = timed(
        "1,000 scenarios", lambda: fabcore.sweep(operations, scenarios), "floor", 150, rounds=3
    )
    alone = fabcore.replay(operations, scenarios[403]).summary
    assert summaries["total_cost"][403] == alone["total_cost"].item()


@pytest.mark.parametrize("days", [1500, 1000])
def test_one_long_capacity(timed, days):
    timeline = timed(f"one capacity, {days:,} days", timeline_of(workloads.standard(days=days)))
    assert timeline.height == pytest.approx(days * 2880, rel=0.01)


def test_many_capacities(timed):
    """They hold 1,000 days of operations, and 1,500 of timepoints with their last windows."""
    work = timeline_of(workloads.many_capacities())
    yardsticks = ["one capacity, 1,500 days", "one capacity, 1,000 days"]
    timeline = timed("500 capacities, 2 days each", work, yardsticks, 2)
    assert timeline.height == pytest.approx(1500 * 2880, rel=0.02)
