"""What to know about a capacity's futures before trusting them."""

from collections.abc import Iterator

from fabcore.futures import Demand
from fabcore.telemetry import TWO_WEEKS_DAYS
from fabcore.wording import Caveat, Weight

_WARNINGS = ("after_long_gap", "range_widened", "short_data", "addition_after_horizon")
_NOTES = {
    "after_long_gap": "The forecast{names:on} rests on the rows from {start:day} alone, after a "
    "gap of {days:# day}. Give work that is still to come under [[workload.additions]].",
    "unusual_days": "Demand{names:on} was {factor:.1f} times its level from {start} to {end}, so "
    "some futures are too. If those days say nothing about the future, add [[calendar.unusual]] "
    "with start = {start} and end = {end} to the scenario.",
    "range_widened": "Tried on the last weeks{names:on}, the range was too narrow, so it is "
    "widened up to {factor:.1f} times.",
    "short_data": "The data{names:on} is too short to be sure: {days:# whole day}, where 14 show "
    "each weekday twice. More weeks would narrow the range.",
    "days_missing": "Left out {days:# day} without data{names:on}, as lost and not idle.",
    "no_month_end": "The data{names:on} covers no month end, when load often peaks.",
    "trend_from_bill": "The growth{names:on} is that of {days:# day} of the bill.",
    "range_wide": "Real load wanders, so the range widens with every week. To narrow it, look "
    "fewer weeks ahead, and ask again each month.",
    "additions_alone": "There is no load yet, so this is only as good as the additions' figures.",
    "addition_after_horizon": "To reach the start of {names:list}, raise {--horizon_weeks}.",
    "too_short": "Left out {names:list}, with under a day of data.",
    "pauses_not_repeated": "Recorded pauses that keep no weekly rhythm are not repeated.",
    "backtest": "Tried on the last weeks without seeing them, the load was in its range in {held} "
    "of {weeks:# week}, and the forecast was off by {error_pct:+.0f}%.",
}


def note(code: str, **values: object) -> Caveat:
    weight = Weight.WARNING if code in _WARNINGS else Weight.NOTE
    return Caveat(code, _NOTES[code], weight, **values)


def demand_caveats(demand: Demand, names: list[str]) -> Iterator[Caveat]:
    """Yield the notes on a capacity's demand. `names` holds its name if there are others."""
    dates, coverage = demand.days.dates, demand.outlook.coverage
    if gap := demand.outlook.long_gap:
        yield note("after_long_gap", names=names, start=gap.end, days=round(gap.days))
    if run := demand.days.level.departure(demand.days.are_ordinary):
        first, last, factor = run
        yield note("unusual_days", names=names, factor=factor, start=dates[first], end=dates[last])
    # Less than this is within the noise of the draws.
    if demand.widening.max() > 1.1:
        yield note("range_widened", names=names, factor=demand.widening.max())
    if len(dates) < TWO_WEEKS_DAYS:
        yield note("short_data", names=names, days=len(dates))
    if lost := sum(day > dates[0] for day in coverage.missing_dates):
        yield note("days_missing", names=names, days=lost)
    if not coverage.month_ends:
        yield note("no_month_end", names=names)
    if demand.billed and demand.outlook.growth_pct_per_month is None:
        yield note("trend_from_bill", names=names, days=round(demand.billed.span_days))
