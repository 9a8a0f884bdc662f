"""What to know about a forecast before trusting it."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.forecast.projection import Projection
from fabcore.futures import Demand
from fabcore.scenario import RECORDED, Scenario
from fabcore.telemetry import TWO_WEEKS_DAYS
from fabcore.timepoints import time_of
from fabcore.wording import Caveat, Weight, listed

# A level that is missed by less than this is within the noise of the draws.
_NOTABLE_WIDENING = 1.1
_UNUSUAL = "[[calendar.unusual]] with start = {start} and end = {end}"
_NOTES = {
    "short_data": "The data{names:on} is too short to be sure: {days:# whole day}, where 14 show "
    "each weekday twice.",
    "after_long_gap": "The forecast{names:on} rests on the rows from {start:day} alone, after a "
    "gap of {gap_days:# day}. Give work that is still to come under [[workload.additions]].",
    "days_missing": "Left out {days:# day} without data{names:on}, as lost and not idle.",
    "level_changed": "Demand{names:on} changed to {factor:.1f} times its level on {start}. The "
    "longer that lasts, the more futures keep it. If those days say nothing about the future, add "
    f"{_UNUSUAL} to the scenario.",
    "unusual_days": "Demand{names:on} was {factor:.1f} times its level from {start} to {end}, and "
    f"that may happen again. If it will not, add {_UNUSUAL} to the scenario.",
    "range_widened": "Tried on the last weeks{names:on}, the range was too narrow, so it is "
    "widened up to {factor:.1f} times.",
    "no_month_end": "The data{names:on} covers no month end, when load often peaks.",
    "trend_from_bill": "The growth{names:on} is that of {days:# day} of the bill.",
    "range_wide": "Real load wanders, so the range{names:on} widens with every week. To narrow it, "
    "{remedies}.",
}


def demand_caveats(demand: Demand, names: list[str]) -> Iterator[Caveat]:
    """Yield the notes on a capacity's demand. `names` holds its name if there are others."""

    def note(code: str, weight: Weight = Weight.NOTE, **values: Any) -> Caveat:
        return Caveat(code, _NOTES[code], weight, names=names, **values)

    dates, outlook = demand.days.dates, demand.outlook
    coverage = outlook.coverage
    assert coverage
    remedies = ["look fewer weeks ahead and ask again each month"]
    if gap := outlook.long_gap:
        yield note("after_long_gap", Weight.WARNING, start=gap.end, gap_days=round(gap.days))
    if run := demand.days.level.departure(demand.days.are_ordinary):
        # A weekend may follow the run's last busy day.
        code = "level_changed" if (dates[-1] - dates[run.last]).days <= 2 else "unusual_days"
        yield note(code, factor=run.factor, start=dates[run.first], end=dates[run.last])
        remedies.append("mark unusual days in the scenario")
    if (factor := demand.widening.max()) > _NOTABLE_WIDENING:
        yield note("range_widened", Weight.WARNING, factor=factor)
    if len(dates) < TWO_WEEKS_DAYS:
        yield note("short_data", Weight.WARNING, days=len(dates))
        remedies.append("collect four weeks of data")
    if lost := [day for day in coverage.missing_dates if day > dates[0]]:
        yield note("days_missing", days=len(lost))
    if not coverage.month_ends:
        yield note("no_month_end")
    if demand.billed and outlook.growth_pct_per_month is None:
        yield note("trend_from_bill", days=round(demand.billed.span_days))
    yield note("range_wide", remedies=listed(remedies))


def setup_caveats(
    replay: Replay,
    setups: Mapping[str, Scenario],
    projections: Mapping[str, Projection],
    backtest: pl.DataFrame,
) -> Iterator[Caveat]:
    """Yield what the forecast leaves out, and how it would have done on the last weeks."""
    if short := [name for name in setups if name not in projections]:
        yield Caveat("too_short", "Left out {names:list}, with under a day of data.", names=short)
    if paused := [
        name
        for name, own in replay.capacities.items()
        if own.scenario.sku == RECORDED and not setups[name].schedule
        if any(state.paused for state in own.states)
    ]:
        template = "The recorded pauses{names:on} keep no rhythm, and are not repeated."
        yield Caveat("pauses_not_repeated", template, names=paused if len(setups) > 1 else [])
    end = time_of(max(own.marks[-1] for own in projections.values())).date()
    additions = replay.scenario.workload.additions
    if late := [each.name for each in additions if each.start and each.start >= end]:
        template = "The forecast ends before {names:list} begins; raise {--horizon_weeks}."
        yield Caveat("addition_after_horizon", template, Weight.WARNING, names=late)
    if backtest.height:
        actual = backtest["actual_cu_hours"]
        error_pct = (sum(backtest["cu_hours"]) / max(sum(actual), 1e-9) - 1) * 100
        yield Caveat(
            "backtest",
            "Tried on the last weeks without seeing them, the load was in its range in {held} of "
            "{weeks:# week}, and the forecast was off by {error_pct:+.0f}%.",
            held=actual.is_between(backtest["cu_hours_low"], backtest["cu_hours_high"]).sum(),
            weeks=backtest.height,
            error_pct=round(error_pct),
        )
