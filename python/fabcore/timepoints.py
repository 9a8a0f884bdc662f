"""Conversions between instants and timepoint numbers, which count from 1970."""

from datetime import datetime, timedelta, timezone

import polars as pl

from fabcore.telemetry.schema import TIME
from fabcore.throttling import TIMEPOINT, TIMEPOINT_SECONDS

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
TIMEPOINT_MICROS = TIMEPOINT_SECONDS * 1_000_000
MINUTE_MICROS = 60_000_000
HOUR_MICROS = 60 * MINUTE_MICROS
DAY_MICROS = 24 * HOUR_MICROS


def in_utc(time: datetime) -> datetime:
    """A time without a zone is taken as UTC."""
    return time.astimezone(timezone.utc) if time.tzinfo else time.replace(tzinfo=timezone.utc)


def micros_of(time: datetime) -> int:
    return (in_utc(time) - EPOCH) // timedelta(microseconds=1)


def timepoint_of(time: datetime) -> int:
    """Rounds down."""
    return (in_utc(time) - EPOCH) // TIMEPOINT


def time_of(timepoint: int) -> datetime:
    return EPOCH + timepoint * TIMEPOINT


def timepoints_of(times: pl.Expr) -> pl.Expr:
    """Rounds down."""
    return (times.dt.epoch("us") // TIMEPOINT_MICROS).cast(pl.Int32)


def times_of(timepoints: pl.Expr) -> pl.Expr:
    return (timepoints.cast(pl.Int64) * TIMEPOINT_MICROS).cast(TIME)
