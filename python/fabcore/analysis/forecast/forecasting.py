"""The tables of a forecast, and how it would have done on the last weeks."""

from collections.abc import Iterator, Mapping
from datetime import datetime, tzinfo
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger import Replay, Stretch
from fabcore._util import Floats
from fabcore.analysis.forecast.projection import FUTURES, WEEKS_PER_MONTH, Projection, projections
from fabcore.analysis.replay import setup_name
from fabcore.errors import InputError
from fabcore.futures import WEEK_TIMEPOINTS, Demand
from fabcore.scenario import RECORDED
from fabcore.timepoints import TIME, TIMEPOINT_MINUTES, time_of
from fabcore.wording import counted, listed, moment, money, percent, share

MOST_WEEKS = 104
_RANGE_PCT = (5, 95)
_MOST_UNSEEN_WEEKS = 4
SURE_FROM_DAYS = 13


def checked_whole(value: Any, name: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not (
        isinstance(value, Real) and least <= float(value) <= most and float(value) % 1 == 0
    ):
        raise InputError(f"{name}: got {value!r}; use a whole number from {least} to {most:,}")
    return int(float(value))


def _ranged(name: str, values: Floats) -> dict[str, float]:
    """Return the mean over futures, and its 90% range. Rare dear futures can lift the mean."""
    (low, high), mean = np.percentile(values, _RANGE_PCT), values.mean()
    return {
        name: float(mean),
        f"{name}_low": float(min(low, mean)),
        f"{name}_high": float(max(high, mean)),
    }


def _figures(own: Projection, weeks: slice) -> dict[str, Any]:
    costs, throttled = own.costs[:, weeks], own.totals["throttled_timepoints"][:, weeks].sum(axis=1)
    return {
        "growth_pct_per_month": own.demand.growth_pct_per_month,
        "throttling_probability": float(np.mean(throttled > 0)),
        "throttled_minutes": float(throttled.mean() * TIMEPOINT_MINUTES),
        "outgrown_at": _outgrown_at(own),
        **_ranged("monthly_cost", costs.mean(axis=1) * WEEKS_PER_MONTH),
    }


def _outgrown_at(own: Projection) -> datetime | None:
    """Return the time by which half of the futures have been throttled."""
    firsts = np.sort(own.totals["first_throttled"].min(axis=1))
    middle = int(firsts[(len(firsts) - 1) // 2])
    return time_of(middle) if middle < own.marks[-1] else None


def _table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    times: dict[str, pl.DataType] = {
        name: TIME for name in ("outgrown_at", "week", "start", "end") if rows and name in rows[0]
    }
    return pl.DataFrame(rows, schema_overrides=times).fill_nan(None)


class Forecast:
    """The coming weeks on one setup. Each `_low` and `_high` bound a 90% range."""

    def __init__(self, replay: Replay, horizon_weeks: int, seed: int, zone: tzinfo) -> None:
        self.horizon_weeks = checked_whole(horizon_weeks, "horizon_weeks", 1, MOST_WEEKS)
        self._replay, self._seed = replay, checked_whole(seed, "seed", 0, 2**53)
        self.currency = replay.scenario.prices.currency
        demands = {name: Demand(replay.work_of(name), zone) for name in replay.capacities}
        self._demands = {name: demand for name, demand in demands.items() if demand.is_known}
        self._too_short = sorted(demands.keys() - self._demands.keys())
        if not self._demands:
            raise InputError(
                "a forecast needs at least a day of data, and four weeks make it sound"
            )
        self.projections = self._projected(self._demands, self.horizon_weeks, FUTURES)

    def _projected(
        self, demands: Mapping[str, Demand], weeks: int, count: int
    ) -> dict[str, Projection]:
        futures = {
            name: demand.futures(count, weeks * WEEK_TIMEPOINTS, (self._seed, 0))
            for name, demand in demands.items()
        }
        return projections(self._replay, demands, futures, weeks)

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per capacity, over the whole horizon."""
        return _table(
            [
                {
                    "capacity": name,
                    "sku": own.sku.name,
                    "start": time_of(own.marks[0]),
                    "end": time_of(own.marks[-1]),
                    **_figures(own, slice(None)),
                    "currency": self.currency,
                }
                for name, own in self.projections.items()
            ]
        )

    @cached_property
    def weeks(self) -> pl.DataFrame:
        """A row per capacity and `week`, named by its start, with the `cu_hours` admitted."""
        return _table(
            [
                {
                    "capacity": name,
                    "week": time_of(mark),
                    **_ranged("cu_hours", own.cu_hours[:, week]),
                    **_figures(own, slice(week, week + 1)),
                    **_ranged("cost", own.costs[:, week]),
                }
                for name, own in self.projections.items()
                for week, mark in enumerate(own.marks[:-1])
            ]
        )

    @cached_property
    def total(self) -> dict[str, float]:
        """The `monthly_cost` of all capacities together, with its range. NaN is unknown."""
        costs = np.sum([own.costs.mean(axis=1) for own in self.projections.values()], axis=0)
        return _ranged("monthly_cost", costs * WEEKS_PER_MONTH)

    @cached_property
    def backtest(self) -> pl.DataFrame:
        """The last weeks as forecast without seeing them, beside what they were. It needs four."""
        days = min(len(demand.days.dates) for demand in self._demands.values())
        if not (weeks := min((days + 1) // 28, _MOST_UNSEEN_WEEKS)):
            return pl.DataFrame()
        demands = {
            name: Demand(each.work, each.zone, each.now - weeks * WEEK_TIMEPOINTS)
            for name, each in self._demands.items()
        }
        real = {name: [[Stretch(each.first, each.work.end)]] for name, each in demands.items()}
        actual, rows = projections(self._replay, demands, real, weeks), []
        for name, own in self._projected(demands, weeks, FUTURES).items():
            for week, mark in enumerate(own.marks[:-1]):
                rows.append(
                    {
                        "capacity": name,
                        "week": time_of(mark),
                        **_ranged("cu_hours", own.cu_hours[:, week]),
                        "actual_cu_hours": float(actual[name].cu_hours[0, week]),
                        **_ranged("cost", own.costs[:, week]),
                        "actual_cost": float(actual[name].costs[0, week]),
                        "throttling_probability": _figures(own, slice(week, week + 1))[
                            "throttling_probability"
                        ],
                        "was_throttled": bool(actual[name].totals["throttled_timepoints"][0, week]),
                    }
                )
        return _table(rows)

    @cached_property
    def answer(self) -> str:
        """How demand is moving, when the setup is outgrown, and what it will cost."""
        worst = self.summary.sort(
            -pl.col("throttling_probability"), "outgrown_at", nulls_last=True
        ).row(0, named=True)
        who = worst["capacity"] if self.summary.height > 1 else "the capacity"
        growth, chance = worst["growth_pct_per_month"], chance_text(worst["throttling_probability"])
        moving = (
            "steady"
            if abs(growth) < 1
            else f"{'growing' if growth > 0 else 'falling'} by about {percent(abs(growth))} a month"
        )
        outgrown = (
            f", probably by {moment(worst['outgrown_at'])[:10]}" if worst["outgrown_at"] else ""
        )
        sentences = [
            f"On {setup_name(self._replay)}, the chance that {who} is throttled in the next "
            f"{counted(self.horizon_weeks, 'week')} is {chance}{outgrown}.",
            f"Its demand is {moving}.",
        ]
        if not np.isnan(self.total["monthly_cost"]):
            least = "at least " if self._replay.lacks else ""
            sentences.append(f"Expect {least}{cost_range_text(self.total, self.currency)}.")
        if self._replay.lacks:
            sentences.append(
                "The input hides some of the demand, so the real chance may be higher."
            )
        if self._too_short:
            sentences.append(f"Left out {listed(self._too_short)}, with less than a day of data.")
        return " ".join(sentences)

    @cached_property
    def notes(self) -> list[str]:
        """What to know before trusting the figures."""
        return [*self.demand_notes(), *self._track_record(), *self._replay.notes]

    def demand_notes(self) -> Iterator[str]:
        for name, demand in self._demands.items():
            on, days = f" on {name}" if len(self._demands) > 1 else "", demand.days
            if len(days.dates) < SURE_FROM_DAYS:
                yield (
                    f"The data{on} is too short to be sure: "
                    f"{counted(len(days.dates), 'whole day')}, where 14 show each weekday twice."
                )
            if change := demand.level_change:
                yield (
                    f"Demand{on} changed to {change[1]:.1f} times its level on {change[0]}, and is "
                    "taken to stay there."
                )
            if days.lost_days:
                yield (
                    f"Left out {counted(days.lost_days, 'day')} without data{on}, as lost and not "
                    "idle."
                )
            own = self._replay.capacities[name]
            if own.scenario.sku == RECORDED and any(state.paused for state in own.states):
                yield f"The recorded pauses{on} are not repeated. A scenario can schedule them."
        if not all(demand.has_month_end for demand in self._demands.values()):
            yield "The data covers no month end, when load often peaks."

    def _track_record(self) -> Iterator[str]:
        if (tried := self.backtest).height:
            within = tried["actual_cu_hours"].is_between(
                tried["cu_hours_low"], tried["cu_hours_high"]
            )
            off = (sum(tried["cu_hours"]) / max(sum(tried["actual_cu_hours"]), 1e-9) - 1) * 100
            yield (
                "Tried on the last weeks without seeing them, the load was in its range in "
                f"{within.sum()} of {counted(tried.height, 'week')}, "
                f"and the forecast was {percent(abs(off))} too {'high' if off > 0 else 'low'}."
            )

    def __repr__(self) -> str:
        return f"<fabcore.Forecast: {self.answer}>"


def chance_text(probability: float) -> str:
    """Return a chance that does not claim certainty.

    >>> chance_text(0), chance_text(0.25), chance_text(1)
    ('under 1%', '25%', 'over 99%')
    """
    return "over 99%" if probability > 0.99 else share(max(100 * probability, 0.1))


def cost_range_text(total: Mapping[str, float], currency: str) -> str:
    cost, low, high = (
        money(total[f"monthly_cost{end}"], currency, 0) for end in ("", "_low", "_high")
    )
    return f"{cost} a month" + ("" if low == high else f" (9 times in 10, {low} to {high})")
