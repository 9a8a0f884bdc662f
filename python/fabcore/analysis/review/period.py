"""The days that a review is about."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, tzinfo

import polars as pl

from fabcore.dates import DAY, Span, dates_between, days_span_micros, month_named
from fabcore.errors import InputError, bad_value
from fabcore.telemetry import Coverage
from fabcore.wording import as_shown, shown_zone

# The month if one was asked for, and whether the weeks since the plan were.
When = tuple[str | date | None, bool]
# Each capacity's days, in order.
Days = Mapping[str, Sequence[date]]


def all_of(days: Days) -> list[date]:
    return sorted({day for own in days.values() for day in own})


def span_of(days: Sequence[date], zone: tzinfo | None = None) -> Span:
    return days_span_micros(days[0], days[-1], zone or shown_zone())


def days_of_month(day: date) -> list[date]:
    first = day.replace(day=1)
    return dates_between(first, (first + 31 * DAY).replace(day=1) - DAY)


def covered(days: Sequence[date], coverage: Coverage) -> list[date]:
    """Return the days whose noon the data reaches, or all if it lacks only days off."""
    noons = (datetime.combine(day, time(12), shown_zone()) for day in days)
    reached = [noon.date() for noon in noons if coverage.start <= noon <= coverage.end]
    lacks_work = any(day.weekday() in coverage.working_weekdays for day in {*days} - {*reached})
    return reached if lacks_work or not reached else list(days)


def paid_days(days: Days, bill: pl.DataFrame) -> Days:
    """Return the days on which each capacity has data or is billed, as far as the bill reaches."""
    bill = bill.filter("is_whole", pl.col("cu_hours") > 0)
    first, last = min(bill["date"], default=date.min), max(bill["date"], default=date.max)
    dates = [day for day in all_of(days) if first <= day <= last]
    known = {name: {*own, *bill.filter(capacity=name)["date"]} for name, own in days.items()}
    return {name: [d for d in dates if d in known[name]] or own for name, own in days.items()}


def month_before(day: date, coverage: Coverage) -> list[date]:
    """Return the days with data in the month up to a day."""
    days = dates_between(day - len(days_of_month(day - DAY)) * DAY, day - DAY)
    return sorted({*covered(days, coverage)} - coverage.missing_dates)


def reviewed_days(coverage: Coverage, when: When, planned_on: date | None) -> list[date]:
    """Return the days of a month, or of the whole weeks since the plan.

    By default it is the last whole month. If the plan is younger than that, it is the weeks since
    the plan, and without either it is all the data.
    """
    month, since_plan = when
    first, last = as_shown(coverage.start).date(), as_shown(coverage.end).date()
    if month is not None:
        if since_plan:
            raise InputError("give either this or {--since_plan}", "two_periods", parameter="month")
        name = month_named(month)
        if days := covered(days_of_month(date.fromisoformat(f"{name}-01")), coverage):
            return days
        raise bad_value("month", name, f"the data runs from {first} to {last}")
    since = covered(dates_between(planned_on, last), coverage) if planned_on else []
    weeks = since[: len(since) // 7 * 7]
    if since_plan and not weeks:
        problem = "it needs a scenario that `plan` has written, and a week of data since"
        raise InputError(problem, parameter="since_plan")
    months = (days_of_month(day) for day in (last, last.replace(day=1) - DAY))
    whole = next((days for days in months if covered(days, coverage) == days), [])
    if weeks and (since_plan or not whole or whole[0] < weeks[0]):
        return weeks
    return whole or covered(dates_between(first, last), coverage) or [last]
