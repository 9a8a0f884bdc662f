"""Whether an episode of throttling is one bout of an incident, and one of a series."""

from calendar import day_name
from datetime import datetime, timedelta

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.incident import SAME_INCIDENT_TIMEPOINTS
from fabcore.timepoints import TIMEPOINT
from fabcore.wording import as_shown, shown_zone

# A daily peak begins within this much of its usual time, on at least this share of its days.
_NEAR = timedelta(minutes=45)
_LEAST_SHARE = 0.7


def with_incidents(episodes: pl.DataFrame) -> pl.DataFrame:
    """Return one capacity's episodes with the number of the `incident` that each is a bout of."""
    gap = pl.col("start") - pl.col("end").cum_max().shift()
    is_new = (gap > SAME_INCIDENT_TIMEPOINTS * TIMEPOINT).fill_null(True)
    return episodes.sort("start").with_columns(incident=is_new.cum_sum())


def _on_the_clock(time: datetime) -> datetime:
    return as_shown(time).replace(tzinfo=None)


def recurrence(replay: Replay, incidents: pl.DataFrame, during: datetime) -> str | None:
    """Return when such incidents begin again and again, such as "on Mondays from 09:00 UTC"."""
    firsts = incidents.filter(pl.col("incident").is_first_distinct())["start"]
    starts = [_on_the_clock(each) for each in firsts]
    own = _on_the_clock(max(each for each in firsts if each <= during))
    first, last = map(_on_the_clock, replay.summary.select("start", "end").row(0))
    same_times = [own + timedelta(n) for n in range((first - own).days, (last - own).days + 2)]
    offsets = {
        time: next((each - time for each in starts if abs(each - time) <= _NEAR), None)
        for time in same_times
        if first <= time + _NEAR and time <= max(last, own)
    }

    def begun_on(days: range) -> list[timedelta]:
        return [
            each for time, each in offsets.items() if each is not None and time.weekday() in days
        ]

    def recurs(days: range, least: int) -> bool:
        chances = sum(time.weekday() in days for time in offsets)
        return len(begun_on(days)) >= max(least, _LEAST_SHARE * chances)

    weekday = range(own.weekday(), own.weekday() + 1)
    patterns = (
        ("every day", range(7), recurs(range(5), 3) and recurs(range(5, 7), 1)),
        ("on weekdays", range(5), own.weekday() < 5 and recurs(range(5), 3)),
        (f"on {day_name[own.weekday()]}s", weekday, recurs(weekday, 2)),
    )
    for name, days, holds in patterns:
        if holds:
            usual = own + sorted(begun_on(days))[len(begun_on(days)) // 2]
            return f"{name} from {usual:%H}:{usual.minute // 15 * 15:02} {shown_zone()}"
    return None
