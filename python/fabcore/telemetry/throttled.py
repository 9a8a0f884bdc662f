"""Throttling and overage as recorded: in states, in delayed or rejected work, and in the series."""

import polars as pl

from fabcore import limits
from fabcore.scenario import Event
from fabcore.telemetry.schema import OVERAGE, SERIES, THRESHOLD, UNNAMED_CAPACITY, conform, stacked
from fabcore.telemetry.telemetry import Coded, Telemetry
from fabcore.throttling import CHECK_TIMEPOINTS, GAUGES, STAGES, THROTTLE_PCT
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT, timepoints_of, times_of

_KEY = ["capacity", "timepoint"]
_SCHEMA = {"capacity": pl.String(), "timepoint": pl.Int32(), "stage": pl.Enum(STAGES)}
_NAMED = pl.col("capacity").fill_null(UNNAMED_CAPACITY)
_GAUGE = pl.col(GAUGES[0].column)
_RECORDS_PAYMENTS = pl.col(OVERAGE).sum() > 0
# Operations show throttling only as they arrive, so a lull this short does not end an episode.
_LULL = GAUGES[0].period


def _of_operations(batch: Coded) -> pl.DataFrame:
    """Return a row for each operation that was delayed, or rejected by the gauges."""
    codes, labels, values = batch
    status = pl.col("status").fill_null("").str.to_lowercase()
    # Surge protection and a workspace's limit are an admin's choice, and no stage of throttling.
    is_rejected = status.str.starts_with("rejected") & ~status.str.contains("surge|block")
    is_interactive = pl.col("kind") == "interactive"
    rejection = pl.when(is_interactive).then(pl.lit(STAGES[2])).otherwise(pl.lit(STAGES[3]))
    stage = pl.when(is_rejected).then(rejection).when(is_interactive).then(pl.lit(STAGES[1]))
    is_on_ledger = pl.col("billing_mode").ne_missing("OnDemand")
    labels = labels.select("capacity", stage=pl.when(is_on_ledger).then(stage), refused=is_rejected)
    met = ((values["delay_seconds"] > 0) | labels["refused"][codes]).arg_true()
    times = values[met].select(timepoint=timepoints_of(pl.col("start")))
    return times.hstack(labels[codes[met.to_numpy()]]).drop_nulls("stage")


def _of_gauges(series: pl.DataFrame) -> pl.DataFrame:
    """Return the timepoints with a gauge above 100 that overage did not clear."""
    stages = (pl.when(pl.col(g.column) > THROTTLE_PCT).then(pl.lit(g.stage)) for g in GAUGES[::-1])
    # The first payment follows a timepoint after the gauge has passed 100.
    paid = pl.max_horizontal(OVERAGE, pl.col(OVERAGE).shift(-1).over("capacity")).fill_null(0)
    may_have_paid = (pl.col(THRESHOLD).fill_null(0) > 0) & ~_RECORDS_PAYMENTS.over("capacity")
    rows = series.filter(paid == 0, ~may_have_paid).with_columns(stage=pl.coalesce(stages))
    return rows.drop_nulls("stage")


def timepoints(telemetry: Telemetry) -> pl.DataFrame:
    """Return a row per throttled timepoint, with its worst `stage`."""
    first, end = timepoints_of(pl.col("start")), timepoints_of(pl.col("end"))
    stated = pl.int_ranges(first, pl.max_horizontal(end, first + 1), dtype=pl.Int32)
    overloads = telemetry.merged.overloads.select(_NAMED, "stage", timepoint=stated)
    overloads = conform(overloads.explode("timepoint"), _SCHEMA)
    series = stacked([telemetry.merged.series, telemetry.merged.gauges], SERIES)
    series = series.unique(_KEY, keep="first").sort(_KEY)
    series = series.with_columns(_NAMED, timepoints_of(pl.col("timepoint")))
    # The event that ends an overload may be lost, and then the gauges show that it is over.
    calm = series.filter(_GAUGE > 0, _GAUGE <= THROTTLE_PCT)[_KEY]
    parts = [_of_gauges(series), overloads.join(calm, on=_KEY, how="anti")]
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


def episodes(throttling: pl.DataFrame) -> pl.DataFrame:
    """Return the `capacity` and `end` of each stretch of `timepoints`."""
    time = pl.col("timepoint")
    goes_on = (time.shift(-1).over("capacity") - time <= _LULL).fill_null(False)
    return throttling.filter(~goes_on).select("capacity", end=time + TIMEPOINT)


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
