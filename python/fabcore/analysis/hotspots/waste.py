"""Semantic models that are refreshed, but that nobody was seen to query."""

from collections import deque
from datetime import date, timezone

import polars as pl

from fabcore import skus
from fabcore._ledger import Replay, summaries_of
from fabcore.analysis.attribution import UNNAMED
from fabcore.analysis.hotspots.changes import ITEM, NEW_AFTER_DAYS
from fabcore.experiences import SEMANTIC_MODELS, traits
from fabcore.telemetry import TWO_WEEKS_DAYS, Coverage
from fabcore.timepoints import DAY_TIMEPOINTS

_STOPPING = {
    "capacity": pl.String,
    "throttled_minutes_saved": pl.Float64,
    "monthly_saving": pl.Float64,
    "smaller_sku": pl.String,
    "smaller_monthly_saving": pl.Float64,
    "smaller_sku_with_them": pl.String,
}


def unused_models(ordinary: pl.DataFrame, daily: pl.DataFrame) -> pl.DataFrame:
    """Return the models that were still refreshed in two weeks or more of data without a query."""
    col, daily = pl.col, daily.drop_nulls("day")
    work = daily.select("operation", "item_kind").unique()
    kinds = [traits(*(None if name == UNNAMED else name for name in row)) for row in work.rows()]
    work = work.filter(pl.Series([k.category == SEMANTIC_MODELS for k in kinds], dtype=pl.Boolean))
    rows = daily.join(work, on=work.columns).filter(col("item") != UNNAMED)
    # Whatever else happens to a model counts as use.
    is_query = ~col("operation").str.contains("(?i)refresh|xmla ?write|gateway")
    # An export without any query says nothing about who reads.
    by_model = rows.filter(is_query.any().over("capacity")).group_by(ITEM)
    models = by_model.agg(
        pl.sum("cu_seconds"),
        col("capacity").sort_by("day").last(),
        first_day=pl.min("day"),
        last_refresh=col("day").filter(col("operation").str.contains("(?i)refresh")).max(),
        last_query=col("day").filter(is_query).max(),
    ).filter(col("last_refresh") > col("last_query").fill_null(date.min))
    # Nobody reads on a holiday or in a lull, so such days do not count.
    silent = {*daily["day"].unique()} - {*ordinary["day"].unique()}
    unused = [models.clear()]
    for (name,), own in models.group_by("capacity"):
        seen = daily.filter(capacity=name)["day"].unique().sort()
        days = pl.date_range(seen[0], seen[-1], eager=True)
        missing = Coverage(seen.cast(pl.Int64) * DAY_TIMEPOINTS, (), timezone.utc).missing_dates
        days = days.filter(~days.is_in([*silent, *missing]))
        is_new = (col("first_day") - seen[0]).dt.total_days() >= NEW_AFTER_DAYS
        before_first = pl.when(is_new).then("first_day").otherwise(seen[0]) - pl.duration(days=1)
        quiet_days, unrefreshed_days = (
            len(days) - days.search_sorted(own.select(last).to_series(), "right")
            for last in (pl.coalesce("last_query", before_first), col("last_refresh"))
        )
        # The first and the last day may be partial. A model that is not refreshed costs nothing.
        unused.append(own.filter(quiet_days > TWO_WEEKS_DAYS, unrefreshed_days < NEW_AFTER_DAYS))
    shown = pl.concat(unused).select(*ITEM, "cu_seconds", "last_query")
    return shown.sort(-col("cu_seconds"), *ITEM)


def _smaller_sku(replay: Replay) -> tuple[str | None, float | None]:
    """Return a capacity's cheapest smaller F SKU that is never throttled, and its monthly cost."""
    ((name, own),) = replay.capacities.items()
    today = own.states[-1].sku
    if today.family != "F" or own.scenario.autoscale or own.lacks:
        return None, None
    sizes = [None, *(sku for sku in skus.F_SKUS if sku.cu < today.cu)]
    histories = ([state._replace(sku=sku or state.sku) for state in own.states] for sku in sizes)
    rows = summaries_of([replay.with_history(name, states) for states in histories])
    # Without a price, the smallest is the cheapest.
    rows = rows.filter((pl.col("throttled_minutes") == 0) | (pl.col("number") == 0))
    number, cost = rows.sort("monthly_cost", "capacity_cu_hours")["number", "monthly_cost"].row(0)
    return (sku.name, cost) if (sku := sizes[number]) else (None, None)


def savings_of_stopping(replay: Replay, unused: pl.DataFrame) -> pl.DataFrame:
    """Return for each capacity what a replay without the models saves, and on a smaller SKU."""
    rows = []
    if unused.height and replay.telemetry.has_operations:
        names = unused.select(pl.col(ITEM).replace(UNNAMED, None))
        (stopped,) = deque(replay.without_each(names, cumulative=True), maxlen=1)
        is_changed = stopped.summary["operations"] != replay.summary["operations"]
        for name in replay.summary.filter(is_changed)["capacity"]:
            now, rest = replay.only([name]), stopped.only([name])
            figures = ["throttled_minutes", "monthly_cost"]
            saved = (now.summary[figures] - rest.summary[figures]).row(0)
            smaller, cost = _smaller_sku(rest)
            saving = None if cost is None else now.summary["monthly_cost"][0] - cost
            rows.append((name, *saved, smaller, saving, _smaller_sku(now)[0]))
    return pl.DataFrame(rows, _STOPPING, orient="row")
