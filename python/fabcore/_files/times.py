"""Dates and times as people write them. Rust's `times` module is the one parser."""

import re
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

import polars as pl

from fabcore._files.column import FAR_MS, Column, Locale
from fabcore._native import columns as native
from fabcore.timepoints import EPOCH, TIME

_ADVICE = {
    "no_time": "use a date and time such as 2026-03-17T09:00:00Z",
    "other_order": "the file's dates are in the order {order}; use one, or set {--date_order}",
}
_DOUBTS = {
    "day_or_month_first": ("day and month could be swapped", "mdy"),
    "day_or_year_first": ("the year could be first or last", "ymd"),
}


def typed_time(text: str) -> datetime | None:
    """Return one time, which has no zone unless the text has. None if it is unclear or no time.

    >>> print(typed_time("17 Mar 2026 9:30 PM"), typed_time("2026-03-17T09:30+01:00"), sep=", ")
    2026-03-17 21:30:00, 2026-03-17 08:30:00+00:00
    """
    times = native.read_times(pl.Series([text.encode(errors="replace").decode()]), None)
    micros = pl.Series(times.micros).item()
    if times.problem or micros is None or not 0 <= micros < FAR_MS * 10:
        return None
    time = EPOCH + timedelta(microseconds=micros)
    return time.replace(tzinfo=None) if times.is_local else time


def _as_written(column: Column, locale: Locale) -> tuple[pl.Series, pl.Series | None]:
    """Return the microseconds on each cell's own clock, and which cells have no zone, if any."""
    values = column.values
    if isinstance(values.dtype, pl.Datetime) and values.count():
        if values.dtype.time_unit == "ms":
            column.refuse(~values.to_physical().is_between(-FAR_MS, FAR_MS), _ADVICE["no_time"])
        return values.dt.epoch("us"), None if values.dtype.time_zone else values.is_not_null()
    if isinstance(values.dtype, pl.Duration):
        column.refuse(values.is_not_null(), _ADVICE["no_time"])
        values = values.to_physical()
    text = values.cast(pl.String)
    times = native.read_times(text, locale.date_order)
    if locale.date_order is None and (times.order or times.problem):
        locale.date_marks = re.sub(r"[\d\sAP]", "", text.drop_nulls()[0].upper())
    locale.date_order = times.order
    if times.problem:
        row, problem = times.problem
        if problem in _DOUBTS:
            doubt, other = _DOUBTS[problem]
            column.put_off(row, f"where {doubt}", "date_order", "dmy", other)
        column.fail(row, _ADVICE[problem], order=times.order)
    locale.saw_no_seconds |= times.lacks_seconds
    return pl.Series(times.micros), times.is_local and pl.Series(times.is_local)


def _in_utc(micros: pl.Series, zone: tzinfo, locale: Locale) -> pl.Series:
    """Return null for a time that the clocks skip, and the first of one that they repeat."""
    if not isinstance(zone, ZoneInfo):
        return (micros - EPOCH.astimezone(zone).utcoffset() // timedelta(microseconds=1)).cast(TIME)  # type: ignore[operator]
    clock = micros.cast(pl.Datetime("us")).dt
    times = clock.replace_time_zone(zone.key, ambiguous="null", non_existent="null")
    if times.null_count() > micros.null_count():
        locale.saw_repeated_hour = True
        times = clock.replace_time_zone(zone.key, ambiguous="earliest", non_existent="null")
    return times.dt.convert_time_zone("UTC")


def parse(column: Column, locale: Locale, always_utc: bool = False) -> pl.Series:
    """Return UTC times, null where blank. One with no zone is the caller's, unless `always_utc`."""
    micros, is_local = _as_written(column, locale)
    locale.saw_local_times |= is_local is not None
    if is_local is None or always_utc or (zone := locale.options.zone) is None:
        return micros.cast(TIME)
    times = _in_utc(micros.set(~is_local, None), zone, locale).zip_with(is_local, micros.cast(TIME))
    advice = "clocks in {zone} skip that time; give {--timezone} as a fixed offset, such as +01:00"
    column.refuse(times.is_null() & is_local, advice, zone=zone)
    return times
