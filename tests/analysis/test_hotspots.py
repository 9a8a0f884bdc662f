import numpy as np
import polars as pl
import pytest

import fabcore
from tests.analysis.loads import days_of
from tests.support.workloads import at


def test_items_rank_by_what_halving_them_saves_and_not_by_cu():
    rows = pl.concat(
        [
            days_of(3, 5, workspace="Data", item="Load"),
            days_of(3, 0, 18, workspace="Sales", item="Orders"),
        ]
    )
    items = fabcore.hotspots(rows, "F16").items
    assert items["item"].to_list() == ["Orders", "Load"] and items["cu_seconds"].is_sorted()
    assert (
        items["throttled_minutes_saved"][0]
        == fabcore.replay(rows, "F16").summary["throttled_minutes"].item()
    )
    paying = {"sku": "F16", "overage": {"threshold_pct": 100}}
    halved = rows.with_columns(pl.col("cu_seconds") / pl.when(item="Orders").then(2).otherwise(1))
    before, after = (
        fabcore.replay(each, paying).summary["monthly_cost"].item() for each in (rows, halved)
    )
    assert fabcore.hotspots(rows, paying).items["monthly_saving"][0] == pytest.approx(
        before - after
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_dearer_item_is_dated_a_new_one_is_named_and_a_steady_tenant_is_quiet(seed):
    rows = fabcore.generate(21, "F8", operations=20_000, seed=seed, growth_pct_per_month=5)
    steady = fabcore.hotspots(rows, "F8192").items
    assert steady["changed_at"].count() + steady["new_at"].count() == 0
    is_dearer = (pl.col("item") == "Stock levels") & (
        pl.col("start") >= at(days=12, hours=7 * seed)
    )
    is_early = (pl.col("item") == "Silver to gold") & (pl.col("start") < at(days=15))
    changed = rows.filter(~is_early).with_columns(
        pl.col("cu_seconds") * pl.when(is_dearer).then(3).otherwise(1)
    )
    items = fabcore.hotspots(changed, "F8192").items
    assert items.drop_nulls("changed_at").select("item", "changed_at", "cost_factor").rows() == [
        ("Stock levels", at(days=12), pytest.approx(3, rel=0.15))
    ]
    assert items.drop_nulls("new_at").select("item", "new_at").rows() == [
        ("Silver to gold", at(days=15))
    ]


def test_health_announces_no_slowdown_on_noise():
    random, count = np.random.default_rng(0), 6000
    start = pl.Series(random.integers(0, 14 * 86_400_000, count)).cast(pl.Duration("ms")) + at()
    end = start + pl.Series(random.integers(10, 190, count)).cast(pl.Duration("ms"))
    rows = pl.DataFrame(
        {
            "start": start,
            "end": end,
            "kind": "interactive",
            "cu_seconds": 1.0,
            "item": random.integers(0, 200, count).astype(str),
        }
    )
    found = fabcore.health(rows, "F8")
    assert found.items["colour"].count() > 10 and "No item got slower" in found.answer
