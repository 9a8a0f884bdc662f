"""The engine against the literal model, on seeded random workloads."""

from datetime import datetime, timezone
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fabcore
from tests.support.model import UNIT, Model
from tests.support.workloads import frame, random_rows, random_scenario


def compare(seed, plain, as_recorded, change=dict):
    rows = random_rows(seed, plain)
    scenario = change(random_scenario(seed, rows, plain))
    model = Model(rows, scenario, as_recorded)
    result = fabcore.replay(frame(rows, plain), scenario, as_recorded)

    outcomes = [
        f"{outcome} {reason}" if outcome == "rejected" and not as_recorded else outcome
        for outcome, reason in result.operations.select("outcome", "reason").rows()
    ]
    assert outcomes == model.outcomes

    timeline = result.timeline.with_columns(number=pl.col("timepoint").dt.epoch("s") // 30)
    # As recorded, a window that never loads the ledger may add idle rows in front.
    early = timeline.filter(pl.col("number") < model.first)
    assert early["utilization_pct"].sum() == 0 and (as_recorded or early.is_empty())
    timeline = timeline.slice(early.height)
    for expected in pl.DataFrame(model.timeline):
        actual = timeline[expected.name]
        if expected.dtype == pl.Float64:
            np.testing.assert_allclose(actual, expected, rtol=1e-12, err_msg=expected.name)
        else:
            assert actual.to_list() == expected.to_list(), expected.name

    summary = result.summary.row(0, named=True)
    assert summary["cu_seconds"] == pytest.approx((model.admitted + model.on_demand) / UNIT)
    weighted_cu_hours = float(model.on_demand_weighted) / UNIT / 3600
    assert summary["on_demand_cost"] == pytest.approx(0.18 * weighted_cu_hours)
    assert summary["debt_cost"] == pytest.approx(0.18 * model.debt_cu_seconds() / 3600)
    sizes = [row["base_cu"] for row in model.timeline]
    assert summary["resizes"] == sum(a != b for a, b in pairwise(sizes))
    return model


@pytest.mark.parametrize("seed", range(12))
def test_four_columns(seed):
    compare(seed, plain=True, as_recorded=seed % 4 == 0)


@pytest.mark.parametrize("seed", range(100, 108))
def test_real_columns_as_recorded(seed):
    compare(seed, plain=False, as_recorded=True)


def test_real_columns_enforced_under_every_rule():
    seen = set()
    for seed in range(200, 240):
        print("seed", seed)
        seen |= set(compare(seed, plain=False, as_recorded=False).outcomes)
    rules = ["throttling", "pause", "surge_protection", "workspace_limit", "on_demand_limit"]
    assert seen == {None, "ran", "delayed", *(f"rejected {rule}" for rule in rules)}


@pytest.mark.parametrize("seed", range(300, 308))
def test_resizes_to_and_from_f0(seed):
    def with_f0(scenario):
        first = min(row["start"] for row in random_rows(seed)) // 1000
        times = (datetime.fromtimestamp(first + 60 * m, timezone.utc) for m in (12, 50))
        changes = [{"at": at, "sku": sku} for at, sku in zip(times, ("F0", "F4"), strict=True)]
        moved = {"experiences": ["Spark"]}
        return {"sku": scenario["sku"], "changes": changes, "on_demand": moved}

    assert 0 in {row["base_cu"] for row in compare(seed, False, False, with_f0).timeline}


@pytest.mark.parametrize("seed", range(400, 404))
def test_a_sweep_in_lanes_gives_the_summaries_of_single_replays(seed):
    rows = random_rows(seed)
    shared = {"interactive_window": None, "workload": {}}
    scenarios = [random_scenario(seed + 10 * n, rows) | shared for n in range(14)]
    telemetry = fabcore.read(frame(rows))
    alone = pl.concat(fabcore.replay(telemetry, each).summary for each in scenarios)
    assert_frame_equal(fabcore.sweep(telemetry, scenarios), alone)
