"""Checks that well-formed rows also make sense beside each other."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from fabcore import skus
from fabcore.errors import InputError
from fabcore.telemetry.parsed import ParsedRows
from fabcore.telemetry.schema import USAGE, conform
from fabcore.throttling import GAUGES, budget_cu_seconds
from fabcore.timepoints import MINUTE_MICROS, TIMEPOINT, TIMEPOINT_MICROS, time_of
from fabcore.wording import listed, zoned

_STRETCH = timedelta(minutes=30)
_STRETCH_MICROS = 30 * MINUTE_MICROS
_SEEN = {"capacity": pl.String(), "sku": pl.String(), "base_cu": pl.Int64(), "stretch": pl.Int64()}


def _sizes_seen(part: ParsedRows) -> pl.DataFrame:
    """Return the sizes that a part records for each capacity and half hour."""
    frame, col = part.frame, pl.col
    sizes = {each.name: each.cu for each in skus.SKUS}
    # A long operation may show the size from any time while it ran.
    time = (
        pl.when(col("end") - col("start") < _STRETCH).then("end")
        if "end" in frame
        else col("timepoint")
    )
    seen = frame.select(
        col("^(capacity|sku|base_cu)$"), stretch=time.dt.epoch("us") // _STRETCH_MICROS
    )
    seen = conform(seen.unique(), _SEEN)
    cu = pl.coalesce(
        col("sku").replace_strict(sizes, default=None, return_dtype=pl.Int64), "base_cu"
    )
    seen = seen.select(col("capacity").fill_null(""), "stretch", cu=cu, source=pl.lit(part.source))
    return seen.drop_nulls()


def check_skus(parts: Sequence[ParsedRows]) -> None:
    """Raise where two sources disagree on a capacity's size, with no resize near that time."""
    sized = [p for p in parts if p.frame.height and {"sku", "base_cu"} & set(p.frame.columns)]
    if len({part.source for part in sized}) < 2:
        return
    seen, place = pl.concat(map(_sizes_seen, sized)).unique(), ["capacity", "stretch"]
    near = pl.concat(seen.with_columns(pl.col("stretch") + step) for step in (-1, 0, 1))
    pairs = seen.join(seen, on=place, suffix="_2").filter(pl.col("cu") != pl.col("cu_2"))
    for cu, source in (("cu", "source_2"), ("cu_2", "source")):
        pairs = pairs.join(near, left_on=[*place, cu, source], right_on=near.columns, how="anti")
    # Each may cover its own side of a resize, so a third half hour or a shared start must show it.
    lasting = pl.col("stretch").n_unique().over("capacity", "source", "source_2") > 1
    firsts = seen.group_by("capacity", "source").agg(first=pl.min("stretch"))
    pairs = pairs.join(firsts, on=["capacity", "source"]).join(
        firsts, left_on=["capacity", "source_2"], right_on=["capacity", "source"], suffix="_2"
    )
    pairs = pairs.filter(lasting | (pl.col("first") == pl.col("first_2"))).sort(*place, "source")
    for row in pairs.head(1).to_dicts():
        when = zoned(time_of(row["stretch"] * _STRETCH_MICROS // TIMEPOINT_MICROS))
        raise InputError(
            f"{row['source']} has the capacity at {row['cu']:,} CU from {when}, and"
            f" {row['source_2']} at {row['cu_2']:,} CU; leave out the one that is a replay's output"
            " or of another capacity, or check their time zones"
        )


def check_gauges(series: pl.DataFrame, parts: Sequence[ParsedRows]) -> None:
    """Raise where the 10-minute gauge cannot come from the usage beside it."""
    gauge, col = GAUGES[0], pl.col
    if gauge.column not in series.columns:
        return
    rows = series.drop_nulls(gauge.column).filter(col("base_cu") > 0)
    cu, reading = col("base_cu"), col(gauge.column)
    # The source may have rounded it.
    slack_pct = 0.5 if (rows[gauge.column] % 1 == 0).all() else 0.005
    least_pct = gauge.reading_pct(USAGE, cu)
    # Carryforward is at most the first load, plus each excess since.
    stretch = (col("timepoint").diff() != TIMEPOINT).fill_null(True).cum_sum()
    excess = (USAGE - budget_cu_seconds(cu)).shift(fill_value=0).cum_sum()
    first_load = gauge.load_cu_seconds(reading + slack_pct, cu).first()
    carryforward = excess - pl.min_horizontal(excess.cum_min(), -first_load)
    most_pct = gauge.reading_pct(carryforward + 2 * gauge.horizon_timepoints * USAGE, cu)
    rows = rows.with_columns(stretch=stretch).with_columns(
        # A source may write zero for a gauge that it lacks, which harms nothing below the budget.
        low=pl.when(
            least_pct > 2 * slack_pct, (reading > 0) | (budget_cu_seconds(cu) < USAGE)
        ).then(2 * (reading + slack_pct) < least_pct),
        high=pl.when(USAGE > 0).then(reading - slack_pct > most_pct.over("stretch")),
    )
    for side, most, cause in (
        ("low", 0.1, "the gauges may be fractions, to multiply by 100"),
        ("high", 0.5, "the usage may be shares of the capacity, or the gauges in another unit"),
    ):
        if (bad := rows.filter(side)).height > most * rows[side].count():
            row = bad.with_columns(used=100 * USAGE / budget_cu_seconds(cu)).row(0, named=True)
            raise InputError(
                f"{listed(list(dict.fromkeys(part.source for part in parts)), 3)}: at"
                f" {zoned(row['timepoint'])} the {gauge.label} gauge reads"
                f" {row[gauge.column]:.3g}% beside a utilization of {row['used']:.3g}%, which"
                f" cannot both hold; {cause}. Correct them, or remove the gauges' columns"
            )
