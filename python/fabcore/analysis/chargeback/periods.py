"""The stretch of time that a chargeback covers."""

import re
from datetime import date, datetime, tzinfo
from typing import NamedTuple

from fabcore import limits
from fabcore.billing import Span
from fabcore.errors import InputError
from fabcore.timepoints import TIMEPOINT_MICROS, micros_of, time_of
from fabcore.wording import moment, shown_zone

Month = str | date | None
_ALWAYS = (-(2**62), 2**62)


class Period(NamedTuple):
    """In microseconds: `billed` is the part of the data in the month, whose whole is `month`.

    `counted` reaches past the data's ends, so that what is billed after the last operation falls
    in its month, and the months add up to the whole.
    """

    billed: Span
    counted: Span
    month: Span | None

    def clip(self, span: Span) -> Span:
        first, last = (min(max(edge, self.billed[0]), self.billed[1]) for edge in span)
        return first, last


def period_of(month: Month, spans: list[Span], zone: tzinfo) -> Period:
    first, last = min(span[0] for span in spans), max(span[1] for span in spans)
    if month is None:
        return Period((first, last), _ALWAYS, None)
    start, end = _bounds(month, zone)
    if end <= first or (start >= last and start > first):
        since, until = (moment(time_of(edge // TIMEPOINT_MICROS)) for edge in (first, last))
        raise InputError(
            f"month: got {month}, and the data runs from {since} to {until} {shown_zone()}"
        )
    counted = (start if start > first else _ALWAYS[0], end if end < last else _ALWAYS[1])
    return Period((max(start, first), min(end, last)), counted, (start, end))


def _bounds(month: str | date, zone: tzinfo) -> Span:
    year, number = map(int, month_named(month).split("-"))
    index = 12 * year + number - 1
    start, end = (
        micros_of(datetime(each // 12, each % 12 + 1, 1, tzinfo=zone))
        for each in (index, index + 1)
    )
    return start, end


def month_named(month: str | date) -> str:
    """Return a month as "2026-03"."""
    text = f"{month:%Y-%m}" if isinstance(month, date) else str(month).strip()
    found = re.fullmatch("([0-9]{4})-(0?[1-9]|1[0-2])", text)
    if not found or not limits.EARLIEST.year <= int(found[1]) < limits.LATEST.year:
        raise InputError(f'month: got "{month}"; use a year and a month, such as 2026-03')
    return f"{found[1]}-{int(found[2]):02}"


def months_of(first: datetime, last: datetime) -> list[str]:
    """Return the months from that of `first` to that of `last`."""
    numbers = range(12 * first.year + first.month - 1, 12 * last.year + last.month)
    return [f"{number // 12}-{number % 12 + 1:02}" for number in numbers]
