"""Throttling and overage as recorded: in states, in delayed or rejected work, and in the series."""

from collections.abc import Callable
from datetime import datetime

import polars as pl

from fabcore import limits
from fabcore.scenario import Event
from fabcore.telemetry import schema
from fabcore.telemetry.schema import IS_PAID, OVERAGE, SERIES, THRESHOLD, conform, stacked
from fabcore.telemetry.telemetry import Coded, Telemetry
from fabcore.throttling import CHECK_TIMEPOINTS, GAUGES, STAGES, THROTTLE_PCT
from fabcore.timepoints import DAY_TIMEPOINTS, timepoint_of, timepoints_of, times_of

_KEY = ["capacity", "timepoint"]
SURGE = "surge_protection"
# From the mildest. Surge protection holds work back too, although no gauge is above 100.
HELD_BACK = pl.Enum([STAGES[0], SURGE, *STAGES[1:]])
_SCHEMA = {"capacity": pl.String(), "timepoint": pl.Int32(), "stage": HELD_BACK}
_NAMED = pl.col("capacity").fill_null(schema.UNNAMED_CAPACITY)
_GAUGE = pl.col(GAUGES[0].column)
_RECORDS_PAYMENTS = pl.col(OVERAGE).sum() > 0
# The stage that each reason for being overloaded names. A workspace's limit names none.
_REASONS = {
    "all ?reject|background ?reject": "background_rejection",
    "interactive ?reject": "interactive_rejection",
    "delay": "interactive_delay",
    "surge": SURGE,
    "block": "none",
    "": "interactive_delay",
}


def _of_operations(batch: Coded) -> pl.DataFrame:
    """Return a row for each operation that was delayed or rejected."""
    codes, labels, values = batch
    status = pl.col("status").fill_null("").str.to_lowercase()
    # A workspace's limit says nothing about the capacity.
    is_rejected = status.str.starts_with("rejected") & ~status.str.contains("block")
    is_interactive = pl.col("kind") == "interactive"
    by_gauge = pl.when(is_interactive).then(pl.lit(STAGES[2])).otherwise(pl.lit(STAGES[3]))
    rejection = pl.when(status.str.contains("surge")).then(pl.lit(SURGE)).otherwise(by_gauge)
    stage = pl.when(is_rejected).then(rejection).when(is_interactive).then(pl.lit(STAGES[1]))
    is_on_ledger = pl.col("billing_mode").ne_missing("OnDemand")
    labels = labels.select("capacity", stage=pl.when(is_on_ledger).then(stage), refused=is_rejected)
    met = ((values["delay_seconds"] > 0) | labels["refused"][codes]).arg_true()
    times = values[met].select(timepoint=timepoints_of(pl.col("start")))
    return times.hstack(labels[codes[met.to_numpy()]]).drop_nulls("stage")


def _of_gauges(series: pl.DataFrame) -> pl.DataFrame:
    """Return the timepoints with a gauge above 100 that overage did not clear."""
    stages = (pl.when(pl.col(g.column) > THROTTLE_PCT).then(pl.lit(g.stage)) for g in GAUGES[::-1])
    may_have_paid = (pl.col(THRESHOLD).fill_null(0) > 0) & ~_RECORDS_PAYMENTS.over("capacity")
    rows = series.filter(~IS_PAID, ~may_have_paid).with_columns(stage=pl.coalesce(stages))
    return rows.drop_nulls("stage")


def _of_states(states: pl.DataFrame, data_end: Callable[[], datetime]) -> pl.DataFrame:
    """Return the timepoints in which the state was Overloaded, with the stage that it names."""
    reason, first = pl.col("reason").fill_null(""), timepoints_of(pl.col("at"))
    stages = (pl.when(reason.str.contains(f"(?i){k}")).then(pl.lit(v)) for k, v in _REASONS.items())
    rows = states.with_columns(_NAMED, stage=pl.coalesce(stages), end=first.shift(-1).over(_NAMED))
    rows = rows.filter(pl.col("state").str.contains("(?i)^overload"), pl.col("stage") != "none")
    # It lasts while the input does. After a day, the next event is more likely lost.
    last = timepoint_of(data_end()) if rows["end"].has_nulls() else 0
    end = pl.col("end").fill_null(pl.min_horizontal(first + DAY_TIMEPOINTS, last))
    stated = pl.int_ranges(first, pl.max_horizontal(end, first + 1), dtype=pl.Int32)
    return conform(rows.with_columns(timepoint=stated).explode("timepoint"), _SCHEMA)


def timepoints(telemetry: Telemetry, data_end: Callable[[], datetime]) -> pl.DataFrame:
    """Return a row per timepoint in which work was held back, with its worst `stage`."""
    stated = _of_states(telemetry.merged.states, data_end)
    series = stacked([telemetry.merged.series, telemetry.merged.gauges], SERIES)
    series = series.unique(_KEY, keep="first").sort(_KEY)
    series = series.with_columns(_NAMED, timepoints_of(pl.col("timepoint")))
    # The event that ends an overload may be lost, and then the gauges show that it is over.
    calm = series.filter(_GAUGE > 0, _GAUGE <= THROTTLE_PCT)[_KEY]
    parts = [_of_gauges(series), stated.join(calm, _KEY, "anti"), stated.filter(stage=SURGE)]
    if {"status", "delay_seconds"} & set(telemetry.columns):
        labels = ["capacity", "kind", "status", "billing_mode"]
        parts += map(_of_operations, telemetry.coded(labels, ["start", "delay_seconds"]))
    groups = stacked(parts, _SCHEMA).group_by(_NAMED, times_of(pl.col("timepoint")))
    rows = groups.agg(pl.col("stage").sort().last())
    for capacity, paused, resumed in telemetry.pauses.select(_NAMED, "paused", "resumed").rows():
        # A paused capacity rejects work too.
        is_paused = pl.col("timepoint").is_between(paused, resumed or limits.LATEST, "left")
        rows = rows.filter(~is_paused | (pl.col("capacity") != capacity)) if rows.height else rows
    return rows.sort(_KEY)


def thresholds(series: pl.DataFrame) -> list[Event]:
    """Return each change of one capacity's overage threshold. The first holds from the beginning.

    But the app may put today's threshold on older rows too. Throttling that outlasted overage's
    checks, before anything was ever paid, shows that it was still off.
    """
    if not series[THRESHOLD].max():
        return []
    rows = series.with_columns(timepoints_of(pl.col("timepoint")))
    limit = pl.col(THRESHOLD)
    changes = rows.drop_nulls(THRESHOLD).filter(limit.ne_missing(limit.shift()))
    is_unpaid = (pl.col(OVERAGE).fill_null(0).cum_sum() == 0) & _RECORDS_PAYMENTS
    # On the series' first day, payments from before it may have used the threshold up.
    is_later = pl.col("timepoint") > rows["timepoint"][0] + DAY_TIMEPOINTS
    unpaid = rows.filter(is_unpaid, is_later, _GAUGE > THROTTLE_PCT)["timepoint"]
    since = unpaid[-1] + 1 if len(unpaid) > 2 * CHECK_TIMEPOINTS else 0
    starts = [since, *changes["timepoint"][1:].clip(since)]
    return [Event(at, overage_cu_hours=n) for at, n in zip(starts, changes[THRESHOLD], strict=True)]
