"""Whether an episode of throttling is one of a series."""

from calendar import day_name
from datetime import datetime, timedelta

import polars as pl

from fabcore._ledger import Replay
from fabcore.wording import as_shown, shown_zone

_NEAR = timedelta(minutes=45)
_LEAST_SHARE = 0.7


def recurrence(replay: Replay, capacity: str, start: datetime) -> str | None:
    """Return when throttling begins again and again, such as "Mondays from 09:00 UTC"."""
    episodes = replay.episodes.filter(capacity=capacity, cause="throttling").sort("start")
    # Throttling that returns within the hour has not begun anew.
    is_new = (pl.col("start") - pl.col("end").shift() > timedelta(hours=1)).fill_null(True)
    starts = [as_shown(each).replace(tzinfo=None) for each in episodes.filter(is_new)["start"]]
    own = max(each for each in starts if each <= as_shown(start).replace(tzinfo=None))
    first, last = (
        as_shown(each).replace(tzinfo=None)
        for each in replay.summary.filter(capacity=capacity).select("start", "end").row(0)
    )
    chances = [own + timedelta(n) for n in range((first - own).days, (last - own).days + 2)]
    begun = {
        time: next((each for each in starts if abs(each - time) <= _NEAR), None)
        for time in chances
        if first <= time + _NEAR and time <= max(last, own)
    }

    def recurs(days: range | list[int], least: int) -> bool:
        found = [each for time, each in begun.items() if time.weekday() in days]
        return len([*filter(None, found)]) >= max(least, _LEAST_SHARE * len(found))

    weekday = [own.weekday()]
    patterns = (
        ("every day", range(7), recurs(range(5), 3) and recurs(range(5, 7), 1)),
        ("on weekdays", range(5), own.weekday() < 5 and recurs(range(5), 3)),
        (f"on {day_name[own.weekday()]}s", weekday, recurs(weekday, 2)),
    )
    for name, days, holds in patterns:
        if holds:
            offsets = sorted(
                each - time for time, each in begun.items() if each and time.weekday() in days
            )
            usual = own + offsets[len(offsets) // 2]
            return f"{name} from {usual:%H}:{usual.minute // 15 * 15:02} {shown_zone()}"
    return None
