"""Dates and times as people write them. Rust's `times` module is the one parser."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from fabcore._files.cells import FAR_MS, Cells
from fabcore._native import columns as native
from fabcore.timepoints import EPOCH, TIME

_NO_TIME = "use a date and time such as 2026-03-17T09:00:00Z"
_OTHER_ORDER = "the file's dates are in the order {order}; use one, or set {--date_order}"
_SKIPPED = "clocks in {zone} skip that time; give {--timezone} as a fixed offset, such as +01:00"
_DOUBTS = {
    "day_or_month_first": ("where day and month could be swapped", "mdy"),
    "day_or_year_first": ("where the year could be first or last", "ymd"),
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


def _as_written(cells: Cells, column: str) -> tuple[pl.Series, pl.Series | None]:
    """Return the microseconds on each cell's own clock, and which cells have no zone, if any."""
    values, locale = cells.raw(column), cells.locale
    if isinstance(values.dtype, pl.Datetime) and values.count():
        if values.dtype.time_unit == "ms":
            cells.refuse(~values.to_physical().is_between(-FAR_MS, FAR_MS), column, _NO_TIME)
        return values.dt.epoch("us"), None if values.dtype.time_zone else values.is_not_null()
    text = values.cast(pl.String)
    times = native.read_times(text, locale.date_order)
    if locale.date_order is None and (times.order or times.problem):
        locale.date_marks = re.sub(r"[\d\sAP]", "", text.drop_nulls()[0].upper())
    locale.date_order = times.order
    if times.problem:
        row, problem = times.problem
        if doubt := _DOUBTS.get(problem):
            cells.put_off(row, column, doubt[0], date_order=("dmy", doubt[1]))
        cells.fail(
            row, column, _NO_TIME if problem == "no_time" else _OTHER_ORDER, order=times.order
        )
    locale.saw_no_seconds |= times.lacks_seconds
    return pl.Series(times.micros), times.is_local and pl.Series(times.is_local)


def parse(cells: Cells, column: str, always_utc: bool) -> pl.Series:
    """Return UTC times, null where blank. A time that the clocks repeat is the first of the two."""
    micros, is_local = _as_written(cells, column)
    cells.locale.saw_local_times |= is_local is not None
    if is_local is None or always_utc or (zone := cells.locale.options.zone) is None:
        return micros.cast(TIME)
    if not isinstance(zone, ZoneInfo):
        ahead = EPOCH - EPOCH.replace(tzinfo=zone)
        return (micros - is_local.cast(pl.Int64) * (ahead // timedelta(microseconds=1))).cast(TIME)
    clock = micros.set(~is_local, None).cast(pl.Datetime("us")).dt
    times = clock.replace_time_zone(zone.key, ambiguous="null", non_existent="null")
    if times.count() < is_local.sum():
        cells.locale.saw_repeated_hour = True
        times = clock.replace_time_zone(zone.key, ambiguous="earliest", non_existent="null")
        cells.refuse(times.is_null() & is_local, column, _SKIPPED, zone=zone)
    return times.dt.convert_time_zone("UTC").zip_with(is_local, micros.cast(TIME))
