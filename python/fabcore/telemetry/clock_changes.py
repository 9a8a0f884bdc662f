"""The hour that comes twice when summer time ends, in files whose times have no zone."""

from datetime import timedelta

import polars as pl

from fabcore.telemetry.parsed import Tally
from fabcore.wording import Weight

# A time is its hour's second where the first would lie further than this before another time.
_FOLLOWS = {
    "end": ("start", timedelta()),
    "smoothing_start": ("start", timedelta(minutes=1)),
    "smoothing_end": ("smoothing_start", timedelta()),
}
_NOTE = (
    "{n:# row} in {zone} fell in the hour that the clock change repeats. Each was placed by the"
    " file's order, or else in the first, so it may be an hour out."
)


def _is_second(rows: pl.DataFrame, name: str) -> pl.Series:
    """Return which rows of a repeated hour follow the one step against the file's order."""
    time = pl.col(name)
    back, forth = time.diff() < timedelta(), time.diff() > timedelta()
    is_second = (
        pl.when(back.sum() == 1, forth.sum() > 0)
        .then(back.fill_null(False).cum_sum() > 0)
        .when(forth.sum() == 1, back.sum() > 1)
        .then(forth.fill_null(False).cum_sum() == 0)
        # A series has each timepoint once.
        .otherwise(~time.is_first_distinct() & (name == "timepoint"))
    )
    groups = [pl.col(each) for each in ("capacity", "capacity_id") if each in rows.columns]
    return rows.select(is_second.over(time.dt.truncate("1w"), *groups)).to_series()


def in_repeated_hour(frame: pl.DataFrame, zone: str, tally: Tally) -> pl.DataFrame:
    """Return rows whose times were all read as the first of two, with each in its likelier hour."""

    def second(name: str) -> pl.Expr:
        local = pl.col(name).dt.convert_time_zone(zone)
        return local.dt.replace_time_zone(zone, ambiguous="latest").dt.convert_time_zone("UTC")

    times = [name for name in ("start", "timepoint", "at", "end") if name in frame.columns]
    if not times:
        return frame
    in_doubt = frame.select(second(name) != pl.col(name) for name in times).fill_null(False)
    tally.count(in_doubt.max_horizontal().sum(), "repeated_hour", _NOTE, Weight.NOTE, zone=zone)
    lead, rows = times[0], in_doubt.to_series().arg_true()
    moves = pl.repeat(False, frame.height, eager=True).scatter(rows, _is_second(frame[rows], lead))
    frame = frame.with_columns(pl.when(moves).then(second(lead)).otherwise(lead))
    for name, (earlier, slack) in _FOLLOWS.items():
        if {name, earlier} <= set(frame.columns):
            is_early = pl.col(name) < pl.col(earlier) - slack
            frame = frame.with_columns(pl.when(is_early).then(second(name)).otherwise(name))
    return frame
