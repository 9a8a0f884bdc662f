"""Semantic models that are refreshed, but that nobody was seen to query."""

from collections import deque

import polars as pl

from fabcore import skus
from fabcore._ledger import Replay
from fabcore.analysis.attribution import UNNAMED
from fabcore.analysis.hotspots.changes import ITEM
from fabcore.experiences import SEMANTIC_MODELS, traits
from fabcore.telemetry import TWO_WEEKS_DAYS

_STOPPING = {
    "capacity": pl.String,
    "throttled_minutes_saved": pl.Float64,
    "monthly_saving": pl.Float64,
    "smaller_sku": pl.String,
    "smaller_monthly_saving": pl.Float64,
}


def unused_models(replay: Replay, daily: pl.DataFrame) -> pl.DataFrame:
    """Return the models that were still refreshed in two weeks or more of data without a query."""
    col = pl.col
    work = daily.select("operation", "item_kind").unique()
    kinds = [traits(*(None if name == UNNAMED else name for name in row)) for row in work.rows()]
    work = work.with_columns(
        is_model=pl.Series([each.category == SEMANTIC_MODELS for each in kinds], dtype=pl.Boolean),
        is_refresh=col("operation").str.contains("(?i)refresh"),
        # Whatever else happens to a model counts as use.
        is_query=~col("operation").str.contains("(?i)refresh|xmla ?write|gateway"),
    )
    rows = daily.join(work, on=["operation", "item_kind"]).filter(
        "is_model", col("item") != UNNAMED
    )
    # An export without any query says nothing about who reads.
    rows = rows.filter(col("is_query").any().over("capacity"), col("day").is_not_null())
    models = rows.group_by(ITEM).agg(
        pl.sum("cu_seconds"),
        col("capacity").sort_by("day").last(),
        first_day=pl.min("day"),
        last_refresh=col("day").filter("is_refresh").max(),
        last_query=col("day").filter("is_query").max(),
    )
    quiet_from = pl.coalesce(col("last_query") + pl.duration(days=1), "first_day")
    models = models.filter(col("last_refresh") >= quiet_from).with_columns(quiet_from=quiet_from)
    covered = {}
    for name in models["capacity"].unique():
        days = daily.filter(capacity=name)["day"].drop_nulls()
        missing = [*replay.recorded.coverage(name).missing_dates]
        days = pl.date_range(days.min(), days.max(), eager=True)  # type: ignore[call-overload]
        covered[name] = days.filter(~days.is_in(missing))
    # The first and the last day may be partial. A model that is no longer refreshed costs nothing.
    is_unused = [
        (covered[name] >= since).sum() > TWO_WEEKS_DAYS and (covered[name] > last).sum() <= 7
        for name, since, last in models["capacity", "quiet_from", "last_refresh"].rows()
    ]
    unused = models.filter(pl.Series(is_unused, dtype=pl.Boolean))
    return unused.select(*ITEM, "cu_seconds", "last_query").sort(-col("cu_seconds"), *ITEM)


def savings_of_stopping(replay: Replay, unused: pl.DataFrame) -> pl.DataFrame:
    """Return what a replay without the models saves, and the smallest F SKU that then holds.

    A SKU holds if it is never throttled, and costs less with all its charges.
    """
    rows = []
    if unused.height and replay.telemetry.has_operations:
        names = unused.select(pl.col(ITEM).replace(UNNAMED, None))
        (stopped,) = deque(replay.without_each(names, cumulative=True), maxlen=1)
        changed = stopped.summary["operations"] != replay.summary["operations"]
        for name in replay.summary.filter(changed)["capacity"]:
            rest = stopped.only([name])
            now, after = (each.summary.row(0, named=True) for each in (replay.only([name]), rest))
            smaller, best = None, after
            states = rest.capacities[name].states
            size = states[-1].sku
            while size.family == "F" and size.cu > 2 and (size := skus.f_sku_of(size.cu // 2)):
                trial = rest.with_history(name, [state._replace(sku=size) for state in states])
                row = trial.summary.row(0, named=True)
                if row["throttled_minutes"] or (row["total_cost"] or 0) > (best["total_cost"] or 0):
                    break
                smaller, best = size.name, row
            saved = [
                now["monthly_cost"] and now["monthly_cost"] - r["monthly_cost"]
                for r in (after, best)
            ]
            minutes = now["throttled_minutes"] - after["throttled_minutes"]
            rows.append((name, minutes, saved[0], smaller, smaller and saved[1]))
    return pl.DataFrame(rows, _STOPPING, orient="row")
