"""Whether an incident is one of a series."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from statistics import median_high

from fabcore.wording import as_shown, shown_zone

# A daily peak begins within this much of its usual time, on at least this share of its days.
_NEAR = timedelta(minutes=45)
_LEAST_SHARE = 0.7


def recurrence(start: datetime, starts: Iterable[datetime], period: Iterable[datetime]) -> str:
    """Return when incidents like one at `start` recur, such as "on Mondays from 09:00 UTC"."""
    own, first, last, *begun = (as_shown(t).replace(tzinfo=None) for t in (start, *period, *starts))
    days = range((first - _NEAR - own).days + 1, max((last - own).days, 0) + 1)

    def offsets(weekdays: Collection[int], least: int) -> list[timedelta]:
        """Return how much later those of these weekdays began, or none unless most had one."""
        times = [own + timedelta(n) for n in days if (own.weekday() + n) % 7 in weekdays]
        near = [each - time for time in times for each in begun if abs(each - time) <= _NEAR]
        return near if len(near) >= max(least, _LEAST_SHARE * len(times)) else []

    patterns = {
        "every day": offsets((5, 6), 1) and offsets(range(5), 3),
        "on weekdays": offsets(range(5), 3) if own.weekday() < 5 else [],
        f"on {own:%A}s": offsets([own.weekday()], 2),
    }
    for name in filter(patterns.get, patterns):
        usual = own + median_high(patterns[name])
        return f"{name} from {usual:%H}:{usual.minute // 15 * 15:02} {shown_zone()}"
    return ""
