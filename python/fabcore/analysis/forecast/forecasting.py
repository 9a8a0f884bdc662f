"""A forecast's tables and notes, and how it would have done on the last weeks."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger import Replay, Stretch
from fabcore.analysis.forecast.projection import FUTURES, Projection, projected, ranged
from fabcore.analysis.replay import setup_name
from fabcore.answers import Answer, Scope, Table
from fabcore.errors import InputError
from fabcore.futures import WEEK_TIMEPOINTS, Demand, Outlook
from fabcore.prices import WEEKS_PER_MONTH
from fabcore.scenario import RECORDED
from fabcore.telemetry import TWO_WEEKS_DAYS, silence_caveats, today_of
from fabcore.timepoints import TIME, time_of
from fabcore.wording import Caveat, Weight, chance, counted, day, money, number, percent

MOST_WEEKS = 104
_IN_THE_ANSWER = ("after_long_gap", "retired", "active_but_silent", "too_short")
_RANGE = "90% range"
_CHANCE = {"throttling_probability": "Chance of throttling"}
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


def _note(code: str, **values: object) -> Caveat:
    weight = Weight.WARNING if code in _WARNINGS else Weight.NOTE
    return Caveat(code, _NOTES[code], weight, **values)


def _caveats_of(demand: Demand, names: list[str]) -> Iterator[Caveat]:
    """Yield the notes on a capacity's demand. `names` holds its name if there are others."""
    dates, coverage = demand.days.dates, demand.outlook.coverage
    if gap := demand.outlook.long_gap:
        yield _note("after_long_gap", names=names, start=gap.end, days=round(gap.days))
    if run := demand.days.level.departure(demand.days.are_ordinary):
        first, last, factor = run
        yield _note("unusual_days", names=names, factor=factor, start=dates[first], end=dates[last])
    # Less than this is within the noise of the draws.
    if demand.widening.max() > 1.1:
        yield _note("range_widened", names=names, factor=demand.widening.max())
    if len(dates) < TWO_WEEKS_DAYS:
        yield _note("short_data", names=names, days=len(dates))
    if lost := sum(day > dates[0] for day in coverage.missing_dates):
        yield _note("days_missing", names=names, days=lost)
    if not coverage.month_ends:
        yield _note("no_month_end", names=names)
    if demand.billed and demand.outlook.workload.growth_pct_per_month is None:
        yield _note("trend_from_bill", names=names, days=round(demand.billed.span_days))


def _table(rows: Iterable[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame([*rows], schema_overrides={"outgrown_at": TIME}).fill_nan(None)


def _weeks_of(projections: Mapping[str, Projection]) -> pl.DataFrame:
    return _table(
        {"capacity": name, "week": time_of(mark), **ranged("cu_hours", own.cu_hours[:, n])}
        | {**own.figures(slice(n, n + 1)), **ranged("cost", own.costs[:, n])}
        for name, own in projections.items()
        for n, mark in enumerate(own.marks[:-1])
    )


def cost_range_text(total: Mapping[str, float], currency: str) -> str:
    cost, low, high = (money(amount, currency, 0) for amount in total.values())
    return f"{cost} a month" + ("" if low == high else f" (9 times in 10, {low} to {high})")


class Forecast(Answer):
    """The coming weeks on one setup. Figures are medians, and `_low` to `_high` is a 90% range."""

    def __init__(self, replay: Replay, horizon_weeks: int, seed: int, zone: tzinfo) -> None:
        self.horizon_weeks = horizon_weeks
        self.currency = replay.scenario.prices.currency
        self._seed = seed
        today = today_of(replay.recorded, replay.scenario)
        today = {name: own for name, own in today.items() if name in replay.capacities}
        self._of_today = list(silence_caveats(today, datetime.now(zone)))
        # Whoever asks only about retired capacities gets them.
        retired = {name for name, own in today.items() if own.retired}
        self._replay = replay.only(replay.capacities.keys() - retired or retired)
        self._setups = {name: own.scenario for name, own in self._replay.capacities.items()}
        self._irregular = []
        demands = {}
        for name, given in self._setups.items():
            account = today.get(name) if given.sku == RECORDED else None
            self._irregular += [name] if account and account.pauses.value is None else []
            self._setups[name] = setup = (account and account.setup) or given
            # Work that has gone on demand must be told apart in all the history.
            moved = {"on_demand": setup.on_demand} if setup.on_demand != given.on_demand else {}
            outlook = Outlook(replay.under(replay.scenario.replace(**moved)), name, zone)
            demands[name] = Demand(outlook)
        if not (known := {name: own for name, own in demands.items() if own.is_known}):
            raise InputError("a forecast needs at least a day of data, and is sound on four weeks")
        self.projections = self._projected(known, horizon_weeks)
        has_history = any(own.days.cu_seconds.any() for own in known.values())
        self._is_real = has_history or not replay.scenario.workload.additions

    def _projected(self, demands: Mapping[str, Demand], weeks: int) -> dict[str, Projection]:
        # With one seed, capacities rise and fall together, which keeps their total's range wide.
        asked = FUTURES, weeks * WEEK_TIMEPOINTS, (self._seed, 0)
        futures = {name: (demand, demand.futures(*asked)) for name, demand in demands.items()}
        return projected(self._replay, self._setups, futures, weeks)

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per capacity, over the whole horizon."""
        return _table(
            {"capacity": name, "sku": own.sku.name, "start": time_of(own.marks[0])}
            | {"end": time_of(own.marks[-1]), **own.figures(slice(None)), "currency": self.currency}
            for name, own in self.projections.items()
        )

    @cached_property
    def weeks(self) -> pl.DataFrame:
        """A row per capacity and `week`, named by its start, with the `cu_hours` admitted."""
        return _weeks_of(self.projections)

    @cached_property
    def total_weeks(self) -> pl.DataFrame:
        """A row per `week`, with the `cu_hours` and `cost` of all capacities together."""
        each = self.projections.values()
        cu_hours, costs = np.sum([(own.cu_hours, own.costs) for own in each], axis=0)
        weeks = [time_of(mark) for mark in max(list(own.marks[:-1]) for own in each)]
        return pl.DataFrame({"week": weeks} | ranged("cu_hours", cu_hours) | ranged("cost", costs))

    @cached_property
    def total(self) -> dict[str, float]:
        """The `monthly_cost` of all capacities together, with its range. NaN is unknown."""
        costs = np.sum([own.costs.mean(axis=1) for own in self.projections.values()], axis=0)
        return ranged("monthly_cost", costs * WEEKS_PER_MONTH)

    @cached_property
    def backtest(self) -> pl.DataFrame:
        """The last weeks as forecast without seeing them, beside what they were. It needs four."""
        tables = []
        for name, (demand, *_) in self.projections.items():
            if self._is_real and (past := demand.past):
                weeks = past.weeks_ago
                real = past, [[Stretch(past.first, demand.now)]]
                actual = projected(self._replay, self._setups, {name: real}, weeks)[name]
                table = _weeks_of(self._projected({name: past}, weeks)).select(
                    *("capacity", "week", "^cu_hours.*$", "^cost.*$", *_CHANCE),
                    actual_cu_hours=actual.cu_hours[0],
                    actual_cost=pl.Series(actual.costs[0], nan_to_null=True),
                    was_throttled=actual.totals["throttled_timepoints"][0] > 0,
                )
                # A week with missing or unusual days is no test.
                days_seen = np.diff(demand.days.starts.searchsorted(actual.marks))
                tables.append(table.filter(days_seen > 5))
        return pl.concat(tables) if tables else pl.DataFrame()

    @cached_property
    def demand_caveats(self) -> list[Caveat]:
        """The notes on the futures themselves, whatever the setup."""
        caveats: list[Caveat] = []
        for name, own in self.projections.items():
            caveats += _caveats_of(own.demand, [name] if len(self.projections) > 1 else [])
        return [*caveats, _note("range_wide")] if self._is_real else [_note("additions_alone")]

    @cached_property
    def caveats(self) -> list[Caveat]:
        end = max(self.summary["end"]).date()
        additions = self._replay.scenario.workload.additions
        named = {
            "too_short": [name for name in self._setups if name not in self.projections],
            "addition_after_horizon": [a.name for a in additions if a.start and a.start >= end],
            "pauses_not_repeated": self._irregular,
        }
        caveats = [_note(code, names=names) for code, names in named.items() if names]
        if (tried := self.backtest).height:
            actual = tried["actual_cu_hours"]
            held = actual.is_between(tried["cu_hours_low"], tried["cu_hours_high"]).sum()
            error_pct = round((sum(tried["cu_hours"]) / max(sum(actual), 1e-9) - 1) * 100)
            caveats.append(_note("backtest", held=held, weeks=tried.height, error_pct=error_pct))
        of_data = self._of_today + self._replay.caveats if self._is_real else []
        return self.demand_caveats + caveats + of_data

    def _answer(self) -> str:
        worst = self.summary.sort(-pl.col(*_CHANCE), "outgrown_at", nulls_last=True).to_dicts()[0]
        who = worst["capacity"] if self.summary.height > 1 else "the capacity"
        outgrown = f", probably by {day(worst['outgrown_at'])}" if worst["outgrown_at"] else ""
        growth = worst["growth_pct_per_month"]
        moving = f"{'growing' if growth > 0 else 'falling'} by about {percent(abs(growth))} a month"
        is_todays = self._replay.scenario.sku == RECORDED and len(self._setups) == 1
        setup = self._setups[worst["capacity"]].label if is_todays else setup_name(self._replay)
        when = f"the next {counted(self.horizon_weeks, 'week')}"
        risk = f"{chance(worst['throttling_probability'])}{outgrown}"
        sentences = [f"On {setup}, the chance that {who} is throttled in {when} is {risk}."]
        sentences.append(f"Its demand is {moving if abs(growth) >= 1 else 'taken to stay level'}.")
        if not np.isnan(self.total["monthly_cost"]):
            sentences.append(f"Expect {cost_range_text(self.total, self.currency)}.")
        if self._replay.lacks:
            sentences.append("The input hides some demand, so these are at least what to expect.")
        return " ".join(sentences + [c.sentence for c in self.caveats if c.code in _IN_THE_ANSWER])

    def _tables(self) -> Iterator[Table]:
        weekly = {"week": "Week from", "cu_hours": "", "cu_hours_range": _RANGE}
        weekly |= _CHANCE | {"cost": "", "cost_range": _RANGE}
        whole = {"capacity": "", "sku": "", "growth_pct_per_month": "Growth a month"} | _CHANCE
        whole |= {"outgrown_at": "Outgrown by", "monthly_cost": "", "monthly_cost_range": _RANGE}
        cells = {"week": day, "outgrown_at": day, "cu_hours": number, "cu_hours_range": number}
        style: dict[str, Any] = {"cells": cells, "money_decimals": 0, "most_rows": 1000}
        yield Table("weeks", self.weeks, weekly if self.summary.height == 1 else (), **style)
        yield Table("summary", self.summary, whole if self.summary.height > 1 else (), **style)
        yield Table("backtest", self.backtest)

    def _scope(self) -> Scope:
        return Scope(self.currency, min(self.summary["start"]), max(self.summary["end"]))
