"""Throttling that was recorded: Overloaded states, and operations that were delayed or rejected."""

import polars as pl

from fabcore._util import rows_where
from fabcore.telemetry.schema import UNNAMED_CAPACITY, conform, is_on_demand
from fabcore.telemetry.telemetry import Telemetry
from fabcore.throttling import CHECK_TIMEPOINTS, GAUGES, STAGES, THROTTLE_PCT
from fabcore.timepoints import (
    DAY_TIMEPOINTS,
    TIME,
    TIMEPOINT,
    timepoint_of,
    timepoints_of,
    times_of,
)

STAGE = pl.Enum(STAGES)
_SCHEMA = {
    "capacity": pl.String(),
    "timepoint": pl.Int32(),
    "stage": STAGE,
    "delayed": pl.Int64(),
    "rejected": pl.Int64(),
}
# Operations show throttling only as they arrive, so a lull this short does not end an episode.
_LULL = GAUGES[0].period


def _is_throttled(status: str | None) -> bool:
    """Whether a status is a rejection by the gauges, and not by a control that an admin set."""
    text = (status or "").lower()
    return text.startswith("rejected") and not any(word in text for word in ("surge", "block"))


def _of_operations(batch: pl.DataFrame) -> pl.DataFrame:
    col = pl.col
    is_interactive = col("kind").cast(pl.String) == "interactive"
    is_delayed = pl.coalesce(col("^delay_seconds$"), 0) > 0
    rows = batch.with_columns(is_rejected=pl.Series(rows_where(batch, "status", _is_throttled)))
    rows = rows.filter(col("is_rejected") | is_delayed)
    rows = rows.filter(~pl.Series(rows_where(rows, "billing_mode", is_on_demand)))
    rows = rows.filter(col("is_rejected") | is_interactive)
    count = pl.coalesce(col("^count$"), 1)
    stage = pl.when(~col("is_rejected")).then(1).when(is_interactive).then(2).otherwise(3)
    return rows.select(
        col("^capacity$"),
        timepoint=timepoints_of(col("start")),
        stage=stage.replace_strict(dict(enumerate(STAGES))),
        delayed=count * ~col("is_rejected"),
        rejected=count * col("is_rejected"),
    )


def timepoints(telemetry: Telemetry) -> pl.DataFrame:
    """Return a row per throttled timepoint, with its worst `stage` and the operations it met."""
    first, end = timepoints_of(pl.col("start")), timepoints_of(pl.col("end"))
    stated = pl.int_ranges(first, pl.max_horizontal(end, first + 1))
    parts = [telemetry.merged.overloads.with_columns(timepoint=stated).explode("timepoint")]
    if {"status", "delay_seconds"} & set(telemetry.columns):
        wanted = ["capacity", "start", "kind", "status", "delay_seconds", "billing_mode", "count"]
        parts += map(_of_operations, telemetry.batches(wanted))
    if GAUGES[0].column in telemetry.series.columns:
        # The event that ends an overload may be lost, and then the gauges show that it is over.
        calm = telemetry.series.filter(
            pl.col(GAUGES[0].column).is_between(0, THROTTLE_PCT, "right")
        )
        keys = [name for name in ("capacity", "timepoint") if name in calm.columns]
        parts[0] = parts[0].join(
            calm.with_columns(timepoints_of(pl.col("timepoint"))), on=keys, how="anti"
        )
    rows = (
        pl.concat(conform(part, _SCHEMA) for part in parts)
        .group_by(pl.col("capacity").fill_null(UNNAMED_CAPACITY), "timepoint")
        .agg(pl.col("stage").sort().last(), pl.sum("delayed", "rejected"))
        .with_columns(times_of(pl.col("timepoint")))
    )
    # A paused capacity rejects work too.
    for capacity, paused, resumed in telemetry.pauses.rows() if rows.height else ():
        is_paused = (pl.col("timepoint") >= paused) & (pl.col("timepoint") < pl.lit(resumed, TIME))
        is_own = pl.col("capacity") == (capacity or UNNAMED_CAPACITY)
        rows = rows.filter(~(is_own & is_paused.fill_null(True)))
    return rows.sort("capacity", "timepoint")


def episodes(throttling: pl.DataFrame) -> pl.DataFrame:
    """Return the stretches of `timepoints`."""
    time = pl.col("timepoint")
    begins = (time.diff().over("capacity") > _LULL).fill_null(True)
    return (
        throttling.group_by("capacity", begins.cum_sum().alias("episode"), maintain_order=True)
        .agg(
            time.min().alias("start"),
            (time.max() + TIMEPOINT).alias("end"),
            pl.col("stage").sort().last().cast(pl.String),
            pl.sum("delayed", "rejected"),
        )
        .drop("episode")
    )


def overage_on_from(series: pl.DataFrame) -> int:
    """Return the timepoint from which one capacity's first recorded threshold held, or 0.

    The app may put today's threshold on older rows too. Throttling that lasted beyond overage's
    next check, before anything was ever paid, shows that it was still off.
    """
    if not {"overage_cu_seconds", GAUGES[0].column} <= set(series.columns):
        return 0
    is_unpaid = pl.col("overage_cu_seconds").fill_null(0).cum_sum() == 0
    unpaid = series.filter(is_unpaid, pl.col(GAUGES[0].column) > THROTTLE_PCT)["timepoint"]
    # In the series' first day, payments from before it may have used the threshold up.
    last = timepoint_of(unpaid[-1]) if len(unpaid) > 2 * CHECK_TIMEPOINTS else 0
    return last + 1 if last > timepoint_of(series["timepoint"][0]) + DAY_TIMEPOINTS else 0
