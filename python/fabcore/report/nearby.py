"""The setups next to a replay's, for its report to compare."""

import polars as pl

from fabcore import skus
from fabcore._ledger import Replay, combined
from fabcore.analysis.replay import setup_name
from fabcore.answers import Grid, Table, grid_of
from fabcore.scenario import RECORDED, Scenario

# What new capacities start with.
_USUAL_OVERAGE = {"threshold_pct": 25}


def nearby_setups(replay: Replay) -> tuple[Grid, int] | None:
    """Return the replay beside the next sizes and overage, and its row, if it has one size."""
    scenario = replay.scenario
    sizes = {state.sku for each in replay.capacities.values() for state in each.states}
    resizes = any(c.sku for c in scenario.changes) or any(e.sku for e in scenario.schedule)
    # A named SKU would drop recorded pauses, and so differ in more than its size.
    keeps_pauses = scenario.sku == RECORDED and replay.summary["paused_minutes"].sum()
    is_own = scenario.own_setups or scenario.autoscale or skus.F0 in sizes
    if len(sizes) > 1 or resizes or keeps_pauses or is_own:
        return None
    (size,) = sizes
    nearby = filter(None, (skus.f_sku_of(cu) for cu in (size.cu // 2, size.cu, size.cu * 2)))
    others: list[Scenario] = [scenario.replace(sku=sku.name) for sku in nearby if sku != size]
    if size.family == "F" and not scenario.overage:
        others.append(scenario.replace(sku=size.name, overage=_USUAL_OVERAGE))
    summaries = combined(replay.sweep([scenario, *others]), "number")
    is_this = pl.col("number") == 0
    in_order = summaries.sort("total_cost", maintain_order=True).with_columns(
        scenario=pl.when(is_this).then(pl.lit(setup_name(replay))).otherwise("scenario")
    )
    shown = {"scenario": "Setup", "total_cost": "Cost", "delayed": "", "rejected": ""}
    table = Table("setups", in_order, shown | {"throttled_minutes": ""})
    return grid_of(table, scenario.prices.currency), in_order["number"].to_list().index(0)
