"""Items whose cost per operation has changed, and heavy ones that are new.

A change is the one step in the daily means of log cost with the largest z-score: a weighted
least-squares change point. It must also be large, and must have lasted.
"""

import numpy as np
import polars as pl

from fabcore._util import Floats

ITEM = ["workspace", "item"]
_SERIES = [*ITEM, "operation"]
# Thousands of series are tested at every day, so only a very high z-score is not chance.
_LEAST_Z_SCORE = 7
# A smaller step is not worth an owner's time.
_LEAST_FACTOR = 1.5
_LEAST_DAYS_BEFORE = 4
_LEAST_DAYS_AFTER = 2
# The days on each side that give the step's size, so that months of steady growth are no step.
_NEAR_DAYS = 14
# Even an item with fixed runs varies by a few percent from day to day.
_LEAST_DAILY_NOISE = 0.03
# A normal variable's standard deviation, over the median distance between two of its values.
_SIGMA_PER_MEDIAN_STEP = 1.05
# An item that is first seen later than this is not just a weekly one.
NEW_AFTER_DAYS = 8
_HEAVY_SHARE = 0.05


def _likeliest_steps(daily: pl.DataFrame) -> pl.DataFrame:
    """Return the series with a significant step, as lists by day, and the `split` after which."""
    col, log = pl.col, pl.col("log_cost") / pl.col("measured")
    squares = (col("log_cost_squared") - col("log_cost") * log).sum()
    variance = squares / (col("measured") - 1).sum().clip(1)
    noise = (_SIGMA_PER_MEDIAN_STEP * log.diff().abs().median()).clip(_LEAST_DAILY_NOISE)
    days = daily.sort("series", "day").with_columns(log=log)
    by_day = pl.max_horizontal(noise.over("series") ** 2, variance.over("series") / col("measured"))
    days = days.with_columns(weight=1 / by_day)
    sums = {"weight": col("weight"), "sum": col("weight") * col("log"), "days": col("log") * 0 + 1}
    days = days.with_columns(
        **{f"{n}_before": each.cum_sum().over("series") for n, each in sums.items()},
        **{f"{n}_after": (each.sum() - each.cum_sum()).over("series") for n, each in sums.items()},
    )
    step = col("sum_after") / col("weight_after") - col("sum_before") / col("weight_before")
    is_split = (col("days_before") >= _LEAST_DAYS_BEFORE) & (col("days_after") >= _LEAST_DAYS_AFTER)
    z_score = is_split * step / (1 / col("weight_before") + 1 / col("weight_after")).sqrt()
    # The noise is estimated, so few runs need more: Student's t by the Cornish-Fisher expansion.
    least = _LEAST_Z_SCORE * (1 + (_LEAST_Z_SCORE**2 + 1) / (4 * col("measured").sum()))
    days = days.with_columns(z=z_score.fill_nan(0))
    days = days.filter((col("z").abs().max() >= least).over("series"))
    best = col("z").abs().arg_max()
    return days.group_by("series", maintain_order=True).agg(
        "day", "log", "weight", "cu_seconds", split=best + 1, sign=col("z").get(best).sign()
    )


def _lasting_step(logs: Floats, weights: Floats, split: int) -> tuple[int, float] | None:
    """Return the first day's position and the size of a rise, if it is large and has lasted."""
    old, new = logs[:split], logs[split:]
    level = np.median(old[-_NEAR_DAYS:])
    step = float(np.median(new[:_NEAR_DAYS]) - level)
    # Spikes, weekends and month ends come and go. A change has left the old range, and stays out.
    has_left = np.quantile(new, 0.2) > np.quantile(old, 0.9) and new[-1] > level + step / 4
    if step < np.log(_LEAST_FACTOR) or not has_left:
        return None
    began_the_day_before = old[-1] - level > max(step / 5, 2.5 / np.sqrt(weights[split - 1]))
    return split - int(began_the_day_before), step


def cost_changes(daily: pl.DataFrame) -> pl.DataFrame:
    """Return `changed_day` and `cost_factor` for each item's change that costs or saves the most.

    `daily` is `daily_sums` with `log_costs`, by workspace, item and operation.
    """
    col = pl.col
    daily = daily.filter(col("measured") > 0).with_columns(series=pl.struct(_SERIES).hash())
    sums = pl.sum("measured", "log_cost", "log_cost_squared", "cu_seconds")
    changes = []
    for row in _likeliest_steps(daily.group_by("series", "day").agg(sums)).iter_rows(named=True):
        rising = row["sign"] * np.array(row["log"])
        if change := _lasting_step(rising, np.array(row["weight"]), row["split"]):
            first, factor = change[0], float(np.exp(row["sign"] * change[1]))
            effect = sum(row["cu_seconds"][first:]) * abs(1 - 1 / factor)
            changes.append((row["series"], row["day"][first], factor, effect))
    schema = {"series": pl.UInt64, "changed_day": pl.Date, "cost_factor": float, "effect": float}
    table = pl.DataFrame(changes, schema, orient="row").join(daily[["series", *ITEM]], on="series")
    return table.sort("effect").unique(ITEM, keep="last").drop("series", "effect")


def new_heavy_items(ordinary: pl.DataFrame, daily: pl.DataFrame) -> pl.DataFrame:
    """Return the items that began well into the data and have used much since, with `new_day`.

    Only the `ordinary` rows of `daily` count as use.
    """
    col = pl.col
    firsts = daily.with_columns(data_from=pl.min("day").over("capacity"))
    firsts = firsts.group_by(ITEM).agg(pl.min("day", "data_from"))
    rows = ordinary.sort("day").with_columns(since=col("cu_seconds").cum_sum(reverse=True))
    rows = rows.with_columns(pl.max("since").over("day"))
    use = rows.group_by(ITEM).agg(pl.sum("cu_seconds"), pl.max("since"), days=pl.n_unique("day"))
    items = use.join(firsts, on=ITEM).filter(
        (col("day") - col("data_from")).dt.total_days() >= NEW_AFTER_DAYS,
        col("days") >= _LEAST_DAYS_AFTER,
        col("cu_seconds") >= _HEAVY_SHARE * col("since"),
    )
    return items.select(*ITEM, new_day="day")
