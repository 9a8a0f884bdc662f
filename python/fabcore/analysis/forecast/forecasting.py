"""The tables of a forecast, and how it would have done on the last weeks."""

from collections.abc import Iterator, Mapping
from datetime import datetime, tzinfo
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger import Replay, Stretch
from fabcore._util import Floats
from fabcore.analysis.forecast.caveats import demand_caveats, setup_caveats
from fabcore.analysis.forecast.projection import FUTURES, WEEKS_PER_MONTH, Projection, projections
from fabcore.analysis.replay import setup_name
from fabcore.answers import Answer, Scope, Table
from fabcore.errors import InputError
from fabcore.futures import RANGE_PCT, WEEK_TIMEPOINTS, Demand, demand_of
from fabcore.scenario import RECORDED
from fabcore.telemetry import silence_caveats, today_of
from fabcore.timepoints import TIME, TIMEPOINT_MINUTES, time_of
from fabcore.wording import Caveat, chance, counted, day, money, number, percent

_IN_THE_ANSWER = ("after_long_gap", "retired", "active_but_silent", "too_short")
_CHANCE = {"throttling_probability": "Chance of throttling"}


def _ranged(name: str, values: Floats) -> dict[str, float]:
    """Return the median over futures, and the 90% range."""
    figures = np.percentile(values, (50, *RANGE_PCT)).tolist()
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))


def _week(cu_hours: Floats, costs: Floats, week: int) -> dict[str, float]:
    return _ranged("cu_hours", cu_hours[:, week]) | _ranged("cost", costs[:, week])


def _figures(own: Projection, weeks: slice) -> dict[str, Any]:
    throttled = own.totals["throttled_timepoints"][:, weeks].sum(axis=1)
    # The time by which half of the futures have been throttled.
    outgrown = int(np.percentile(own.totals["first_throttled"].min(axis=1), 50, method="lower"))
    return {
        "growth_pct_per_month": own.demand.growth_pct_per_month,
        "throttling_probability": float(np.mean(throttled > 0)),
        "throttled_minutes": float(np.median(throttled) * TIMEPOINT_MINUTES),
        "outgrown_at": time_of(outgrown) if outgrown < own.marks[-1] else None,
        **_ranged("monthly_cost", own.costs[:, weeks].mean(axis=1) * WEEKS_PER_MONTH),
    }


def _table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    times = {"outgrown_at", "week", "start", "end"}.intersection(*rows[:1] or [()])
    return pl.DataFrame(rows, schema_overrides=dict.fromkeys(times, TIME)).fill_nan(None)


class Forecast(Answer):
    """The coming weeks on one setup. Figures are medians, and `_low` to `_high` is a 90% range.

    `now` tells how old the data is. A replay that is not `is_real` stands in for missing telemetry.
    """

    def __init__(
        self,
        replay: Replay,
        horizon_weeks: int,
        seed: int,
        zone: tzinfo,
        now: datetime | None = None,
        is_real: bool = True,
    ) -> None:
        self.horizon_weeks = horizon_weeks
        self.currency = replay.scenario.prices.currency
        self._seed = seed
        self._is_real = is_real
        today = today_of(replay.recorded, replay.scenario)
        retired = {name for name in replay.capacities if name in today and today[name].retired}
        # Whoever asks only about retired capacities gets them.
        names = sorted(replay.capacities.keys() - retired or retired)
        self._replay = replay.only(names)
        self._setups = {name: replay.scenario_of(name) for name in names}
        demands = {}
        for name, given in self._setups.items():
            setup = given.sku == RECORDED and name in today and today[name].setup
            self._setups[name] = setup or given
            moved = self._setups[name].on_demand
            # Work that has gone on demand must be told apart in all the history.
            own = replay.scenario.replace(on_demand=moved) if moved != given.on_demand else None
            demands[name] = demand_of(replay.under(own or replay.scenario), name, zone)
        self._demands = {name: demand for name, demand in demands.items() if demand.is_known}
        if not self._demands:
            raise InputError(
                "a forecast needs at least a day of data, and four weeks make it sound"
            )
        self.projections = self._projected(self._demands, horizon_weeks)
        self._of_today = [
            each
            for each in silence_caveats(today, now)
            if each.values.get("capacity", names[0]) in replay.capacities
        ]

    def _projected(self, demands: Mapping[str, Demand], weeks: int) -> dict[str, Projection]:
        # With one seed, capacities rise and fall together, which keeps their total's range wide.
        futures = {
            name: demand.futures(FUTURES, weeks * WEEK_TIMEPOINTS, (self._seed, 0))
            for name, demand in demands.items()
        }
        return projections(self._replay, self._setups, demands, futures, weeks)

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per capacity, over the whole horizon."""
        rows = [
            {"capacity": name, "sku": own.sku.name}
            | {"start": time_of(own.marks[0]), "end": time_of(own.marks[-1])}
            | _figures(own, slice(None))
            | {"currency": self.currency}
            for name, own in self.projections.items()
        ]
        return _table(rows)

    @cached_property
    def weeks(self) -> pl.DataFrame:
        """A row per capacity and `week`, named by its start, with the `cu_hours` admitted."""
        rows = [
            {"capacity": name, "week": time_of(mark)}
            | _week(own.cu_hours, own.costs, week)
            | _figures(own, slice(week, week + 1))
            for name, own in self.projections.items()
            for week, mark in enumerate(own.marks[:-1])
        ]
        return _table(rows)

    @cached_property
    def total_weeks(self) -> pl.DataFrame:
        """A row per `week`, with the `cu_hours` and `cost` of all capacities together."""
        each = self.projections.values()
        cu_hours, costs = np.sum([(own.cu_hours, own.costs) for own in each], axis=0)
        marks = enumerate(max(own.marks[:-1] for own in each))
        return _table([{"week": time_of(mark), **_week(cu_hours, costs, n)} for n, mark in marks])

    @cached_property
    def total(self) -> dict[str, float]:
        """The `monthly_cost` of all capacities together, with its range. NaN is unknown."""
        costs = np.sum([own.costs.mean(axis=1) for own in self.projections.values()], axis=0)
        return _ranged("monthly_cost", costs * WEEKS_PER_MONTH)

    @cached_property
    def backtest(self) -> pl.DataFrame:
        """The last weeks as forecast without seeing them, beside what they were. It needs four."""
        rows = []
        for name, demand in self._demands.items():
            if not (self._is_real and (past := demand.past)):
                continue
            weeks = (demand.now - past.now) // WEEK_TIMEPOINTS
            real = {name: [[Stretch(past.first, demand.now, layer=past.outlook.periods[0].layer)]]}
            actual = projections(self._replay, self._setups, {name: past}, real, weeks)[name]
            own = self._projected({name: past}, weeks)[name]
            rows += [
                {"capacity": name, "week": time_of(mark)}
                | _week(own.cu_hours, own.costs, week)
                | {
                    "actual_cu_hours": actual.cu_hours[0, week],
                    "actual_cost": actual.costs[0, week],
                    "throttling_probability": np.mean(
                        own.totals["throttled_timepoints"][:, week] > 0
                    ),
                    "was_throttled": bool(actual.totals["throttled_timepoints"][0, week]),
                }
                for week, mark in enumerate(own.marks[:-1])
                if np.ptp(np.searchsorted(demand.days.starts, own.marks[week : week + 2])) >= 6
            ]
        return _table(rows)

    @cached_property
    def demand_caveats(self) -> list[Caveat]:
        """The notes on the futures themselves, whatever the setup."""
        if not self._is_real:
            template = "There is no telemetry, so this is only as good as the additions' figures."
            return [Caveat("additions_alone", template)]
        names = {name: [name] if len(self._demands) > 1 else [] for name in self._demands}
        return [c for name, own in self._demands.items() for c in demand_caveats(own, names[name])]

    @cached_property
    def caveats(self) -> list[Caveat]:
        of_setup = setup_caveats(self._replay, self._setups, self.projections, self.backtest)
        of_history = [*self._of_today, *self._replay.caveats] if self._is_real else []
        return [*self.demand_caveats, *of_setup, *of_history]

    def _answer(self) -> str:
        ranked = self.summary.sort(-pl.col(*_CHANCE), "outgrown_at", nulls_last=True)
        worst = ranked.row(0, named=True)
        who = worst["capacity"] if self.summary.height > 1 else "the capacity"
        outgrown = f", probably by {day(worst['outgrown_at'])}" if worst["outgrown_at"] else ""
        growth = worst["growth_pct_per_month"]
        moving = f"{'growing' if growth > 0 else 'falling'} by about {percent(abs(growth))} a month"
        is_one = self._replay.scenario.sku == RECORDED and len(self._setups) == 1
        setup = self._setups[worst["capacity"]].label if is_one else setup_name(self._replay)
        sentences = [
            f"On {setup}, the chance that {who} is throttled in the next "
            f"{counted(self.horizon_weeks, 'week')} is "
            f"{chance(worst['throttling_probability'])}{outgrown}.",
            f"Its demand is {moving if abs(growth) >= 1 else 'steady'}.",
        ]
        if not np.isnan(self.total["monthly_cost"]):
            least = "at least " if self._replay.lacks else ""
            sentences.append(f"Expect {least}{cost_range_text(self.total, self.currency)}.")
        if self._replay.lacks:
            sentences.append("The input hides some demand, so the real chance may be higher.")
        sentences += [each.sentence for each in self.caveats if each.code in _IN_THE_ANSWER]
        return " ".join(sentences)

    def _tables(self) -> Iterator[Table]:
        weekly = {"week": "Week from", "cu_hours": "", "cu_hours_range": "90% range"}
        weekly |= _CHANCE | {"cost": "", "cost_range": "90% range"}
        whole = {"capacity": "", "sku": "", "growth_pct_per_month": "Growth a month"} | _CHANCE
        whole |= {"outgrown_at": "Outgrown by", "monthly_cost": "A month"}
        whole |= {"monthly_cost_range": "90% range"}
        cells = {"week": day, "outgrown_at": day, "cu_hours": number, "cu_hours_range": number}
        style: dict[str, Any] = {"cells": cells, "money_decimals": 0, "most_rows": 1000}
        yield Table("weeks", self.weeks, weekly if self.summary.height == 1 else (), **style)
        yield Table("summary", self.summary, whole if self.summary.height > 1 else (), **style)
        yield Table("backtest", self.backtest)

    def _scope(self) -> Scope:
        return Scope(self.currency, min(self.summary["start"]), max(self.summary["end"]))


def cost_range_text(total: Mapping[str, float], currency: str) -> str:
    cost, low, high = (
        money(total[f"monthly_cost{end}"], currency, 0) for end in ("", "_low", "_high")
    )
    return f"{cost} a month" + ("" if low == high else f" (9 times in 10, {low} to {high})")
