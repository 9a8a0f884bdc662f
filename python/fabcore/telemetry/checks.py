"""The one validation that every reader's rows go through."""

from collections.abc import Iterable
from datetime import timedelta

import numpy as np
import polars as pl

from fabcore import limits, skus
from fabcore._files import ChunkReader
from fabcore._util import rows_where
from fabcore.errors import InputError
from fabcore.telemetry import schema
from fabcore.timepoints import DAY_MICROS, TIME, TIMEPOINT_MICROS

_MICROSECOND = timedelta(microseconds=1)
_EARLIEST_US = int(limits.EARLIEST.timestamp()) * 1_000_000
_LATEST_US = int(limits.LATEST.timestamp()) * 1_000_000
_WINDOW_US = limits.MAX_WINDOW // _MICROSECOND
_WINDOW = f"{limits.MAX_WINDOW // timedelta(hours=1)} hours"
_FEWEST_TO_JUDGE = 12
_MAX_BASE_CU = 1_000_000
_MAX_GAUGE_PCT = 1e12
# A time in microseconds, and the cell that holds it.
Edge = tuple[int, str]


def edges(frame: pl.DataFrame, reader: ChunkReader) -> list[Edge]:
    """Return the earliest and the latest time of some operations or timepoints."""
    first, last = ("start", "end") if "start" in frame.columns else ("timepoint", "timepoint")
    cells = [(first, frame[first].arg_min()), (last, frame[last].arg_max())]
    return [
        (frame[name].to_physical()[row], reader.describe(row, name if name in reader else first))
        for name, row in cells
        if row is not None
    ]


def check_span(all_edges: Iterable[Edge]) -> None:
    times = sorted(all_edges)
    if times and (span := (times[-1][0] - times[0][0]) * _MICROSECOND) > limits.MAX_SPAN:
        raise InputError(
            f"{times[-1][1]}, which is {span.days:,} days after the first time ({times[0][1]}); the"
            f" input may span at most {limits.MAX_SPAN.days // 365} years, so correct or remove one"
        )


def check_time(values: pl.Series, reader: ChunkReader) -> None:
    is_within = values.to_physical().is_between(_EARLIEST_US, _LATEST_US, closed="none")
    advice = f"use a time after {limits.EARLIEST:%Y-%m-%d} and before {limits.LATEST:%Y-%m-%d}"
    reader.refuse(~is_within, values.name, advice)


def check_amount(values: pl.Series, reader: ChunkReader, most: float, unit: str) -> None:
    # In polars NaN is above every number, so this refuses it too.
    advice = f"use a number from 0 to the limit of {most:,.0f} {unit}"
    reader.refuse(~values.is_between(0, most), values.name, advice)


def require(frame: pl.DataFrame, reader: ChunkReader, columns: Iterable[str]) -> None:
    for column in columns:
        advice = 'use "interactive" or "background"' if column == "kind" else "it needs a value"
        reader.refuse(frame[column].is_null(), column, advice)


def whole_numbers(reader: ChunkReader, column: str, least: int, most: int) -> pl.Series:
    values = reader.number(column)
    bad = ~values.is_between(least, most) | (values != values.floor())
    reader.refuse(bad, column, f"use a whole number from {least} to {most:,}")
    return values.cast(pl.Int64)


def sku_names(reader: ChunkReader) -> pl.Series:
    """Return the `sku` column in its usual spelling. One that Microsoft has added since stays."""
    usual = {entry.name.upper(): entry.name for entry in skus.SKUS}
    name = pl.col("sku").str.replace_all(r"[\s_-]", "").str.to_uppercase().replace(usual)
    return reader.label("sku", lambda _: pl.when(~name.is_in(["", "NULL", "NONE"])).then(name))


def _check_windows(frame: pl.DataFrame, reader: ChunkReader) -> None:
    opens, closes = frame["smoothing_start"].to_physical(), frame["smoothing_end"].to_physical()
    length = closes - opens
    reader.refuse(length < 0, "smoothing_end", "the window closes before it opens")
    reader.refuse(length > _WINDOW_US, "smoothing_end", f"a window lasts at most {_WINDOW}")
    start, end = frame["start"].to_physical(), frame["end"].to_physical()
    is_far = (start - opens > _WINDOW_US) | (opens - end > _WINDOW_US)
    advice = f"a window opens within {_WINDOW} of its operation"
    reader.refuse(is_far & (length > 0), "smoothing_start", advice)


def is_too_regular(rows: pl.DataFrame) -> bool:
    """Return whether operations look as if their times were cut to the day, or rounded."""
    if rows.height < _FEWEST_TO_JUDGE:
        return False
    for some in (rows.head(_FEWEST_TO_JUDGE), rows):
        times = np.concatenate([some["start"], some["end"]]).astype("datetime64[us]").view(np.int64)
        # Six digits of a Unix time are thousands of seconds.
        if ((times - times[0]) % DAY_MICROS).any() and (times % 10**10).any():
            return False
    # Made-up rows may be as regular, but their costs repeat too.
    return 3 < len(np.unique(times)) * 3 <= rows.height < 2 * rows["cu_seconds"].n_unique()


def operations(frame: pl.DataFrame, reader: ChunkReader) -> pl.DataFrame:
    """Return the rows, with the blanks that a rejected operation may have filled in."""
    if frame["cu_seconds"].null_count() or frame["end"].null_count():
        rejected = pl.lit(pl.Series(rows_where(frame, "status", schema.is_rejected)))
        frame = frame.with_columns(
            pl.col("cu_seconds").fill_null(pl.when(rejected).then(0.0)),
            pl.col("end").fill_null(pl.when(rejected).then("start")),
        )
    require(frame, reader, schema.REQUIRED_OPERATIONS)
    check_time(frame["start"], reader)
    check_time(frame["end"], reader)
    reader.refuse(frame["end"] < frame["start"], "end", "the operation ends before it starts")
    check_amount(frame["cu_seconds"], reader, limits.MAX_CU_SECONDS, "CU-seconds")
    if is_too_regular(frame):
        advice = "every time is as round as that, so the time of day is lost; export it again"
        reader.fail(0, "start", advice)
    if "delay_seconds" in frame.columns:
        check_amount(frame["delay_seconds"], reader, limits.MAX_DELAY_SECONDS, "seconds")
    if {"smoothing_start", "smoothing_end"} <= set(frame.columns):
        _check_windows(frame, reader)
    return frame


def series(frame: pl.DataFrame, reader: ChunkReader) -> pl.DataFrame:
    """Return the rows, each on its timepoint, with a whole `base_cu` or none."""
    require(frame, reader, ["timepoint"])
    check_time(frame["timepoint"], reader)
    micros = frame["timepoint"].to_physical()
    # A spreadsheet keeps times as fractions of a day, a few milliseconds off.
    nearest = (micros + TIMEPOINT_MICROS // 2) // TIMEPOINT_MICROS * TIMEPOINT_MICROS
    advice = "a timepoint starts at a whole or half minute"
    reader.refuse((micros - nearest).abs() > 1_000_000, "timepoint", advice)
    frame = frame.with_columns(nearest.cast(TIME))
    for column in frame:
        if column.name in schema.GAUGES:
            check_amount(column, reader, _MAX_GAUGE_PCT, "percent")
        elif column.name.endswith("cu_seconds"):
            check_amount(column, reader, limits.MAX_CU_SECONDS, "CU-seconds")
    if "base_cu" in frame.columns:
        size = frame["base_cu"]
        whole = (size + 0.5).floor()
        bad = ~size.is_between(0, _MAX_BASE_CU) | ((size - whole).abs() > 0.01)
        reader.refuse(bad, "base_cu", "that is not the size of a capacity")
        # Sources write zero for a size that they lack.
        is_f0 = (pl.col("sku") == skus.F0.name) if "sku" in frame.columns else pl.lit(False)
        known = pl.when(is_f0).then(0).when(pl.lit(whole) > 0).then(whole)
        frame = frame.with_columns(base_cu=known.cast(pl.Int64))
    return frame
