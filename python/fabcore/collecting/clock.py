"""The app's clock, which runs `UTC_offset` hours from UTC, and the signs of a wrong offset."""

from datetime import date, datetime, time, timedelta, timezone

import polars as pl

from fabcore.collecting.tables import SERIES
from fabcore.errors import InputError
from fabcore.wording import duration, option

DAY = timedelta(days=1)
# Usage takes up to about 15 minutes to appear.
_USUAL_LAG = timedelta(minutes=45)
_CLOCK_SKEW = timedelta(minutes=5)
_MATCHES_THAT_PROVE_A_SHIFT = 5


def now() -> datetime:
    return datetime.now(timezone.utc)


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.utc)


def days_from(first: date, last: date) -> list[date]:
    return [first + n * DAY for n in range((last - first).days + 1)]


def utc_offset(hours: float) -> timedelta:
    if not isinstance(hours, int | float) or not -12 <= hours <= 14 or hours * 4 % 1:
        raise InputError(
            f"utc_offset_hours: got {hours!r}; give the Metrics app's UTC_offset parameter, "
            "a number from -12 to 14 such as 1 or 5.5"
        )
    return timedelta(hours=hours)


def doubt(recent_series: pl.DataFrame, present: datetime) -> str | None:
    """A sentence, if the series ends too far from the present."""
    newest: datetime | None = recent_series.select(SERIES.time.max()).item()
    if newest is None or -_USUAL_LAG <= newest - present <= _CLOCK_SKEW:
        return None
    distance = duration(round(abs(newest - present).total_seconds() / 60))
    advice = f"{option('utc_offset_hours').rstrip('=')} differs from the app's UTC_offset parameter"
    if newest > present:
        return f"The newest timepoint is {distance} in the future, so it seems that {advice}."
    return f"The newest timepoint is {distance} old: the capacity is idle, or {advice}."


def shift(stored: pl.DataFrame, fresh: pl.DataFrame) -> timedelta | None:
    """How much later the stored series appears in the fresh one, if it has moved at all."""
    usage = [SERIES.header("Interactive"), SERIES.header("Background")]

    def landmarks(series: pl.DataFrame) -> pl.DataFrame:
        """Timepoints where the usage changes. A flat stretch matches itself at any shift."""
        changes = pl.any_horizontal(pl.col(usage) != pl.col(usage).shift())
        changed = series.sort(SERIES.time).filter(changes)
        return changed.select(*usage, time=SERIES.time)

    old, new = landmarks(stored), landmarks(fresh)
    in_place = old.join(new, on=["time", *usage], how="semi").height
    if in_place * 2 >= old.height:
        return None
    quarter_hours = range(-26 * 4, 26 * 4 + 1)
    shifts = pl.DataFrame({"shift": [n * timedelta(minutes=15) for n in quarter_hours]})
    moved = old.join(shifts, how="cross").with_columns(pl.col("time") + pl.col("shift"))
    votes = moved.join(new, on=["time", *usage], how="semi").group_by("shift").len()
    best = votes.filter(pl.col("len") >= max(_MATCHES_THAT_PROVE_A_SHIFT, old.height / 2))
    ranked = best.sort(-pl.col("len").cast(pl.Int64), pl.col("shift").abs())
    return ranked["shift"][0] if ranked.height else None
