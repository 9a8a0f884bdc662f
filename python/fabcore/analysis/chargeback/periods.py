"""The months and days that a chargeback covers."""

from datetime import date, tzinfo
from itertools import pairwise

from fabcore import dates
from fabcore.dates import ALWAYS, Span, clipped
from fabcore.errors import InputError
from fabcore.timepoints import MINUTE_MICROS, time_at


def minutes_of(span: Span) -> float:
    return (span[1] - span[0]) / MINUTE_MICROS


def days_of(span: Span, zone: tzinfo) -> list[date]:
    """Return the local days that a span touches."""
    first, last = span[0], max(span[0], span[1] - 1)
    return dates.dates_between(dates.local_date(first, zone), dates.local_date(last, zone))


class Period:
    """A month, or with "" all time. `whole` is its span, and `covered` the part with data.

    `parts` are its days, or one part for all. They reach past the data's ends, so that what is
    billed after the last operation falls in its month, and the months add up to the whole.
    """

    def __init__(self, month: str, data: Span, bill: Span, zone: tzinfo, by_day: bool) -> None:
        """Where the Azure `bill` covers only some of the period, that part is used."""
        self.month = month
        first, last = data
        start, end = self.whole = dates.month_span_micros(month, zone) if month else ALWAYS
        if end <= first or (start >= last and start > first):
            problem = "got {month}, and the data runs from {first} to {last}"
            values = {"month": month, "first": time_at(first), "last": time_at(last)}
            raise InputError(problem, "month_not_covered", parameter="month", **values)
        if max(start, first, bill[0]) < min(end, last, bill[1]):
            start, end = clipped(self.whole, bill)
        self.covered = clipped(data, (start, end))
        days: list[date | None] = [*days_of(self.covered, zone)] if by_day else [None]
        midnights = [dates.midnight_micros(day, zone) for day in days[1:] if day]
        since, until = start if start > first else ALWAYS[0], end if end < last else ALWAYS[1]
        self.parts = dict(zip(days, pairwise([since, *midnights, until]), strict=True))

    @property
    def name(self) -> str:
        """Such as "March 2026"."""
        return self.month and f"{date.fromisoformat(f'{self.month}-01'):%B %Y}"

    @property
    def is_partial(self) -> bool:
        """Whether it is no month, or lacks an hour or more of one."""
        return minutes_of(self.whole) - minutes_of(self.covered) >= 60
