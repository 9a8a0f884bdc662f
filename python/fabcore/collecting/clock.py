"""The app's clock, which runs `UTC_offset` hours from UTC, and the signs of a wrong offset."""

from collections import Counter
from datetime import date, datetime, time, timedelta, timezone

import polars as pl

from fabcore.collecting.tables import SERIES
from fabcore.errors import bad_value
from fabcore.wording import Caveat, Weight

# Usage takes up to about 15 minutes to appear.
_USUAL_LAG = timedelta(minutes=45)
_CLOCK_SKEW = timedelta(minutes=5)
_MATCHES_THAT_PROVE_A_SHIFT = 5
_CHECK = "check that {--utc_offset_hours} is the app's UTC_offset parameter."
_IN_THE_FUTURE = "The newest timepoint is {minutes:duration} in the future; " + _CHECK
_IN_THE_PAST = "The newest timepoint is {minutes:duration} old. Unless it is idle, " + _CHECK


def now() -> datetime:
    return datetime.now(timezone.utc)


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.utc)


def utc_offset(hours: float) -> timedelta:
    if not -12 <= hours <= 14 or hours * 4 % 1:
        fix = "give the Metrics app's UTC_offset, a number from -12 to 14 such as 1 or 5.5"
        raise bad_value("utc_offset_hours", hours, fix)
    return timedelta(hours=hours)


def doubts(recent_series: pl.DataFrame) -> list[Caveat]:
    """Return a warning if the series ends too far from the present."""
    newest: datetime | None = recent_series.select(pl.max(SERIES.time)).item()
    if newest is None or -_USUAL_LAG <= newest - now() <= _CLOCK_SKEW:
        return []
    template = _IN_THE_FUTURE if newest > now() else _IN_THE_PAST
    minutes = round(abs(newest - now()).total_seconds() / 60)
    return [Caveat("clock_in_doubt", template, Weight.WARNING, minutes=minutes)]


def shift(stored: pl.DataFrame, fresh: pl.DataFrame) -> timedelta | None:
    """Return how much later the stored series appears in the fresh one, if it has moved.

    Each timepoint votes for the whole quarter hours by which the fresh series repeats its usage.
    """
    usage = ["Interactive", "Background"]
    at = pl.col(SERIES.time).alias("at")
    # A flat stretch matches itself at any shift, so only changes of usage vote.
    is_change = pl.any_horizontal(pl.col(usage) != pl.col(usage).shift())
    old, new = (
        series.sort(at).filter(is_change).select(*usage, at, past=at.dt.epoch("s") % 900)
        for series in (stored, fresh)
    )
    pairs = old.join(new, on=[*usage, "past"])
    votes = Counter(pairs["at_right"] - pairs["at"])
    best = max(votes, key=lambda moved: (votes[moved], -abs(moved)), default=timedelta())
    is_proven = votes[best] >= max(_MATCHES_THAT_PROVE_A_SHIFT, old.height / 2)
    return best if is_proven and votes[timedelta()] * 2 < old.height else None
