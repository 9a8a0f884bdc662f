"""Items whose cost per operation has changed, and heavy ones that are new."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore._util import Floats

ITEM = ["workspace", "item"]
_LEAST_FACTOR, _LEAST_SIGMAS = 1.5, 7
_LEAST_DAYS_BEFORE, _LEAST_DAYS_AFTER = 4, 2
_LEAST_DAILY_NOISE = 0.03
# An item that is first seen later than this is not just a weekly one.
_NEW_AFTER_DAYS, _HEAVY_SHARE = 8, 0.05


class CostChange(NamedTuple):
    day: int
    factor: float
    added_cu_seconds: float


def _change(
    days: Floats, logs: Floats, counts: Floats, spread: float, cu_seconds: Floats
) -> CostChange | None:
    """Return the one step in daily means of log cost that noise does not explain, if any."""
    total = len(days)
    if total < _LEAST_DAYS_BEFORE + _LEAST_DAYS_AFTER:
        return None
    noise = max(1.05 * float(np.median(np.abs(np.diff(logs)))), _LEAST_DAILY_NOISE)
    weights = 1 / np.maximum(noise**2, spread**2 / counts)
    splits = np.arange(_LEAST_DAYS_BEFORE, total - _LEAST_DAYS_AFTER + 1)
    weight, summed = np.cumsum(weights), np.cumsum(weights * logs)
    before, after = weight[splits - 1], weight[-1] - weight[splits - 1]
    steps = (summed[-1] - summed[splits - 1]) / after - summed[splits - 1] / before
    best = int(np.argmax(sigmas := np.abs(steps) / np.sqrt(1 / before + 1 / after)))
    split, sign = int(splits[best]), np.sign(steps[best])
    old, new = sign * logs[:split], sign * logs[split:]
    # Near the step, so that steady growth over months is none.
    step = float(np.median(new[:14]) - np.median(old[-14:]))
    # Spikes, weekends and month ends come and go. A change has left the old range, and stays out.
    has_left = (
        np.quantile(new, 0.2) > np.quantile(old, 0.9) and new[-1] > np.median(old[-14:]) + step / 4
    )
    if sigmas[best] < _LEAST_SIGMAS or step < np.log(_LEAST_FACTOR) or not has_left:
        return None
    # The day on which it began may have had only part of it.
    split -= old[-1] - np.median(old[-14:]) > max(step / 5, 2.5 / np.sqrt(weights[split - 1]))
    factor = float(np.exp(sign * step))
    return CostChange(
        int(days[split]), factor, float(cu_seconds[split:].sum() * abs(1 - 1 / factor))
    )


def cost_changes(daily: pl.DataFrame) -> pl.DataFrame:
    """Return a row per item with the change of its that matters most.

    `daily` has sums per item, operation and `day`: `rows`, `logs` and `squares` of the logarithm of
    the cost per operation, and `cu_seconds`.
    """
    col, found = pl.col, []
    within = (col("squares") - col("logs") ** 2 / col("rows")).sum() / (col("rows") - 1).sum().clip(
        1
    )
    series = (
        daily.filter(col("rows") > 0)
        .sort("day")
        .group_by(*ITEM, "operation")
        .agg(
            "day",
            col("logs") / col("rows"),
            "rows",
            within.clip(0).sqrt().alias("spread"),
            "cu_seconds",
        )
    )
    varied = series.filter(col("logs").list.max() - col("logs").list.min() > np.log(_LEAST_FACTOR))
    for workspace, item, _, days, logs, rows, spread, cu_seconds in varied.iter_rows():
        if change := _change(
            np.array(days), np.array(logs), np.array(rows), spread, np.array(cu_seconds)
        ):
            found.append((workspace, item, *change))
    schema = {
        **dict.fromkeys(ITEM, pl.String),
        "changed_day": pl.Int32,
        "cost_factor": pl.Float64,
        "added": pl.Float64,
    }
    return (
        pl.DataFrame(found, schema, orient="row")
        .sort("added")
        .unique(ITEM, keep="last")
        .drop("added")
    )


def new_heavy_items(daily: pl.DataFrame) -> pl.DataFrame:
    """Return the items that began well into the data and have used much since, with `new_day`."""
    since = (
        daily.group_by("day")
        .agg(total=pl.sum("cu_seconds"))
        .sort("day")
        .with_columns(pl.col("total").cum_sum(reverse=True))
    )
    items = daily.group_by(ITEM).agg(
        pl.min("day"),
        pl.sum("cu_seconds"),
        days=pl.n_unique("day"),
        seen_from=pl.min("capacity_from"),
    )
    is_new = (pl.col("day") >= pl.col("seen_from") + _NEW_AFTER_DAYS) & (
        pl.col("days") >= _LEAST_DAYS_AFTER
    )
    return (
        items.join(since, on="day")
        .filter(is_new, pl.col("cu_seconds") >= _HEAVY_SHARE * pl.col("total"))
        .select(*ITEM, new_day="day")
    )
