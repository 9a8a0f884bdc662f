"""The length of a timepoint, and conversions to timepoint numbers, which count from 1970."""

from datetime import datetime, timedelta, timezone

import polars as pl

TIMEPOINT_SECONDS = 30
TIMEPOINT = timedelta(seconds=TIMEPOINT_SECONDS)
TIMEPOINT_MINUTES = TIMEPOINT_SECONDS / 60
DAY_TIMEPOINTS = timedelta(days=1) // TIMEPOINT
HOUR_TIMEPOINTS = DAY_TIMEPOINTS // 24
TIME = pl.Datetime("us", "UTC")
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
TIMEPOINT_MICROS = TIMEPOINT_SECONDS * 1_000_000
MINUTE_MICROS = 60_000_000
HOUR_MICROS = 60 * MINUTE_MICROS
DAY_MICROS = 24 * HOUR_MICROS


def in_utc(time: datetime) -> datetime:
    """Return the time in UTC. One without a zone is taken as UTC."""
    return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)


def micros_of(time: datetime) -> int:
    return (in_utc(time) - EPOCH) // timedelta(microseconds=1)


def time_at(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=micros)


def timepoint_of(time: datetime) -> int:
    """Return the number of the timepoint that holds a time."""
    return (in_utc(time) - EPOCH) // TIMEPOINT


def time_of(timepoint: int) -> datetime:
    return EPOCH + timepoint * TIMEPOINT


def timepoints_of(times: pl.Expr) -> pl.Expr:
    """Return the numbers of the timepoints that hold these times."""
    return (times.dt.epoch("us") // TIMEPOINT_MICROS).cast(pl.Int32)


def times_of(timepoints: pl.Expr) -> pl.Expr:
    return (timepoints.cast(pl.Int64) * TIMEPOINT_MICROS).cast(TIME)
