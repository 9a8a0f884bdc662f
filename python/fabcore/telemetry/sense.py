"""Checks that well-formed rows also make sense beside each other."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from fabcore import skus
from fabcore.errors import InputError
from fabcore.telemetry.parsed import ParsedRows
from fabcore.telemetry.schema import USAGE, conform
from fabcore.throttling import GAUGES, budget_cu_seconds
from fabcore.timepoints import TIME, TIMEPOINT
from fabcore.wording import listed, zoned

_STRETCH = timedelta(minutes=30)
_SEEN = {"capacity": pl.String(), "sku": pl.String(), "base_cu": pl.Int64(), "stretch": TIME}


def _sizes_seen(part: ParsedRows) -> pl.DataFrame:
    """Return the sizes that a part records for each capacity and half hour."""
    col, sizes = pl.col, {each.name: each.cu for each in skus.SKUS}
    # A long operation may show the size from any time while it ran.
    end = pl.when(col("end") - col("start") < _STRETCH).then("end")
    stretch = (end if "end" in part.frame else col("timepoint")).dt.truncate(_STRETCH)
    seen = conform(part.frame.select("^(capacity|sku|base_cu)$", stretch=stretch).unique(), _SEEN)
    cu = col("sku").replace_strict(sizes, default=col("base_cu"), return_dtype=pl.Int64)
    return seen.select(col("capacity").fill_null(""), "stretch", cu=cu, source=pl.lit(part.source))


def check_skus(parts: Sequence[ParsedRows]) -> None:
    """Raise where two sources disagree on a capacity's size, with no resize near that time."""
    sized = [p for p in parts if p.frame.height and {"sku", "base_cu"} & set(p.frame.columns)]
    if len({part.source for part in sized}) < 2:
        return
    col, place = pl.col, ["capacity", "stretch"]
    seen = pl.concat(map(_sizes_seen, sized)).drop_nulls().unique()
    near = pl.concat(seen.with_columns(col("stretch") + step * _STRETCH) for step in (-1, 0, 1))
    seen = seen.with_columns(first=pl.min("stretch").over("capacity", "source"))
    pairs = seen.join(seen, on=place, suffix="_2").filter(col("cu") != col("cu_2"))
    for cu, source in (("cu", "source_2"), ("cu_2", "source")):
        pairs = pairs.join(near, left_on=[*place, cu, source], right_on=near.columns, how="anti")
    # Each may cover its own side of a resize, so a third half hour or a shared start must show it.
    lasts = col("stretch").n_unique().over("capacity", "source", "source_2") > 1
    pairs = pairs.filter(lasts | (col("first") == col("first_2"))).sort(*place, "source")
    for row in pairs.head(1).to_dicts():
        raise InputError(
            f"{row['source']} has the capacity at {row['cu']:,} CU from {zoned(row['stretch'])},"
            f" and {row['source_2']} at {row['cu_2']:,} CU; leave out the one that is a replay's"
            " output or of another capacity, or check their time zones"
        )


def check_gauges(series: pl.DataFrame, parts: Sequence[ParsedRows]) -> None:
    """Raise where the 10-minute gauge cannot come from the usage beside it."""
    gauge, col = GAUGES[0], pl.col
    if (rows := series.drop_nulls(gauge.column).filter(col("base_cu") > 0)).is_empty():
        return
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
