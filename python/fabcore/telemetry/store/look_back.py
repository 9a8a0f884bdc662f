"""The last weeks of a history, which are all that a question about the present needs."""

from datetime import datetime, timedelta

import polars as pl

from fabcore import limits
from fabcore.dates import DAY
from fabcore.scenario import Scenario
from fabcore.telemetry.recorded import Recorded
from fabcore.telemetry.schema import UNNAMED_CAPACITY
from fabcore.telemetry.store.layout import DAY_TOTALS, USAGE_LABELS, USAGE_VALUES, with_usage
from fabcore.telemetry.store.opening import Stored
from fabcore.telemetry.telemetry import Telemetry
from fabcore.telemetry.today import today_of

# The coming hours are judged by five weeks of days like today, each with a day's smoothing.
LOOK_BACK = timedelta(days=37)


def recent(telemetry: Telemetry, scenario: Scenario, at: datetime | None = None) -> Telemetry:
    """Return each capacity's data from `LOOK_BACK` before a time, or before its own end.

    It starts earlier only where today's SKU would still owe for the days before that.
    """
    days = _usage_by_day(telemetry)
    cut = pl.min_horizontal(pl.max("last"), pl.lit(at or limits.LATEST)) - LOOK_BACK
    older = days.with_columns(cut=cut.over("capacity")).filter(pl.col("day") < pl.col("cut"))
    if not (cuts := dict(older["capacity", "cut"].rows())):
        return telemetry
    telemetry.check()
    lately = telemetry.since(cuts)
    earlier = {
        name: since
        for name, today in today_of(Recorded(lately), scenario).items()
        if name in cuts and today.sku.value
        if (since := _in_debt_since(older.filter(capacity=name), today.sku.value.cu))
    }
    return telemetry.since(cuts | earlier) if earlier else lately


def _in_debt_since(days: pl.DataFrame, cu: float) -> datetime | None:
    """Return when the debt began that is left after these days, if any.

    By Lindley's recursion, it is what the running excess has gained since its lowest point.
    """
    elapsed_seconds = (pl.col("day") - pl.min("day")).dt.total_seconds()
    excess = pl.col("cu_seconds").cum_sum().shift(fill_value=0) - elapsed_seconds * cu
    final = pl.sum("cu_seconds") - (elapsed_seconds.max() + DAY.total_seconds()) * cu
    # The day before smooths work into it.
    began = pl.col("day").get(excess.arg_min()) - DAY
    since: datetime | None = days.select(pl.when(final > excess.min()).then(began)).item()
    return since


def _usage_by_day(telemetry: Telemetry) -> pl.DataFrame:
    """Return each `capacity` and `day` in order, with its `cu_seconds` and `last` time.

    The CU-seconds are those of the operations or of the series, whichever has more.
    """
    if isinstance(telemetry, Stored):
        rows = [(n, s.day, s.cu_seconds, s.last, s.holds) for n, s in telemetry.dated]
        types = with_usage(pl.DataFrame()).schema | {"holds": pl.String}
        usage = pl.DataFrame(rows, types, orient="row")
        usage = usage.filter(pl.col("holds").is_in(["operations", "series"]))
    else:
        parts = [with_usage(telemetry.series).with_columns(holds=pl.lit("series"))]
        for codes, labels, values in telemetry.coded(USAGE_LABELS, USAGE_VALUES):
            groups = values.group_by(pl.col("start").dt.truncate("1d"), code=pl.Series(codes))
            sums = groups.agg(pl.max("end"), pl.sum("cu_seconds"))
            own = with_usage(sums.hstack(labels[sums["code"]]))
            parts.append(own.with_columns(holds=pl.lit("operations")))
        usage = pl.concat(parts)
    keys = pl.col("capacity").fill_null(UNNAMED_CAPACITY), pl.col("day").cast(usage["last"].dtype)
    days = usage.group_by(*keys, "holds").agg(DAY_TOTALS).drop("holds")
    return days.group_by("capacity", "day").max().sort("capacity", "day")
