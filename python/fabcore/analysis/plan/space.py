"""The setups that a plan chooses from for one capacity. The search adds overage to them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time, timedelta
from functools import cached_property
from itertools import combinations, compress, product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fabcore import billing, prices, skus
from fabcore._ledger import Replay
from fabcore.analysis.plan.judging import LEDGER_CU_HOURS, Judge
from fabcore.dates import local_date, midnight_micros
from fabcore.experiences import CATEGORIES, SPARK, WAREHOUSE
from fabcore.scenario import WEEKDAYS, OnDemand, Scenario, Schedule
from fabcore.skus import Sku
from fabcore.telemetry import TWO_WEEKS_DAYS, month_end_offset, names_experiences
from fabcore.throttling import GAUGES
from fabcore.timepoints import HOUR_MICROS, TIMEPOINT_SECONDS, micros_of, time_at

Keys = dict[str, Any]
Entries = tuple[Schedule, ...]
# A resize across this size cancels running jobs.
LARGE_CU = 512
_MOST_SCALE = 8
# Every combination of categories is tried, so each one more doubles the search.
_MOST_CATEGORIES = 4
# A rule that resizes more often than every other hour is flapping.
_MOST_DAILY_RESIZES = 12
_UNNAMED_SHARE = 0.01
_SURGE_PCT = [(pct, pct - gap) for pct in (90, 70, 50, 30) for gap in (0, 10, 20)]
# One rule that waits as published ones do, and one that acts at once.
_AUTOSCALE_RULES: tuple[Keys, ...] = (
    {},
    {"up_above_pct": 70, "up_after_minutes": 0.5, "down_below_pct": 25, "cooldown_minutes": 5},
)


def may_resize(small: Sku, large: Sku) -> bool:
    """Return whether a capacity can go back and forth without losing licences or running jobs."""
    borders = (billing.LICENCE_CU, LARGE_CU)
    return small.cu < large.cu and all((small.cu < cu) == (large.cu < cu) for cu in borders)


class Fitter:
    """Schedules that fit the data before the `cut`. The search then tests them on all of it.

    Time is counted in hours, from the local midnight before the data begins.
    """

    def __init__(self, judge: Judge, cut: datetime) -> None:
        self._judge = judge
        self._zone = judge.question.zone
        self._by_month = len({day < cut.date() for day in judge.coverage.month_ends}) == 2
        since, until = judge.unthrottled.spans_micros[judge.name]
        self._origin = midnight_micros(local_date(since, self._zone), self._zone)
        self._cut = (micros_of(cut) - self._origin) // HOUR_MICROS
        hours = range(self._origin, until + 1, HOUR_MICROS)
        self._times = [time_at(micros).astimezone(self._zone) for micros in hours]
        self._week_hours = np.array([24 * each.weekday() + each.hour for each in self._times])

    def _hours(self, column: str, less_micros: int = 0) -> pl.Expr:
        return (pl.col(column).dt.epoch("us") - less_micros - self._origin).clip(0) // HOUR_MICROS

    @cached_property
    def pauses(self) -> list[Entries]:
        """Pauses in which nothing ever ran. For the weeks to come, they keep an hour clear."""
        is_working = np.zeros(len(self._times), np.bool_)
        for batch in () if self._judge.is_series else self._judge.unthrottled.rows(["end"]):
            spans = batch.drop_nulls("outcome").select(self._hours("start"), self._hours("end", 1))
            for first, last in spans.unique().rows():
                is_working[first : max(first, last) + 1] = True
        hours = np.flatnonzero(is_working)
        weeks = self._around(hours[hours < self._cut], (1,) if self._judge.weeks else (0, 1))
        safe = (is_on for is_on in weeks if is_on[self._week_hours[hours]].all())
        return [self._weekly(is_on, {"action": "resume"}, {"action": "pause"}) for is_on in safe]

    def scalings(self, unthrottled: Replay, sizes: Sequence[Sku]) -> Iterator[tuple[Sku, Entries]]:
        """Yield small SKUs, each with a larger one for the hours in which the load exceeds it."""
        cu = pl.sum_horizontal("^(interactive|background)_cu_seconds$") / TIMEPOINT_SECONDS
        gauge_cu = cu.rolling_mean(GAUGES[0].horizon_timepoints)
        load = unthrottled.timeline.select(hour=self._hours("timepoint"), cu=gauge_cu)
        hours = load.group_by("hour").agg(peak=pl.max("cu"), mean=pl.mean("cu"))
        # The peaks call for more hours; by the mean, overage or patience covers the rest.
        for low, measure in product(sizes, ("peak", "mean")):
            busy = hours.filter(pl.col(measure) > low.cu, pl.col("hour") < self._cut)["hour"]
            for high in (s for s in sizes if may_resize(low, s) and s.cu <= _MOST_SCALE * low.cu):
                effects = {"sku": high.name}, {"sku": low.name}
                yield from ((low, self._weekly(on, *effects)) for on in self._around(busy, (0, 1)))
                yield from ((low, each) for each in self._at_month_end(busy, *effects))

    def _around(self, hours: Any, margins: Sequence[int]) -> Iterator[Any]:
        """Yield, with each margin, the week's hours in one stretch a day that covers these."""
        week = np.isin(np.arange(7 * 24), self._week_hours[hours])
        busy = np.flatnonzero(week.reshape(7, 24).any(axis=0))
        gaps = np.diff(busy, append=busy[:1] + 24) - 1
        is_workday = np.isin(np.arange(7), list(self._judge.demand.days.workdays))
        for spare in margins if week.any() else ():
            idle_hours = max(gaps.max() - 2 * spare, 0)
            begins = (np.roll(busy, -1)[gaps.argmax()] - spare) % 24 if idle_hours else 0
            busy_days = np.roll(week, -begins).reshape(7, 24)
            # One quiet Tuesday is luck, so working days go together, and so does the weekend.
            days = [busy_days[is_workday == kind].any() for kind in is_workday]
            if idle_hours or not all(days):
                yield np.roll(np.outer(days, np.arange(24) < 24 - idle_hours).ravel(), begins)

    def _weekly(self, is_on: Any, on: Keys, off: Keys) -> Entries:
        def entry(has_effect: Any, effect: Keys) -> Schedule:
            days, hours = np.divmod(np.flatnonzero(has_effect & ~np.roll(has_effect, 1)), 24)
            names = None if len(days) == 7 else tuple(WEEKDAYS[day] for day in days)
            return Schedule(time(hours[0]), days=names, timezone=str(self._zone), **effect)

        return entry(is_on, on), entry(~is_on, off)

    def _at_month_end(self, hours: pl.Series, up: Keys, down: Keys) -> Iterator[Entries]:
        offsets: set[Any] = {month_end_offset(self._times[hour].date()) for hour in hours}
        if self._by_month and offsets and None not in offsets:
            # The last day of a month is -1 in both, but its first is offset 0 and day 1.
            days = min(*offsets, -1), max(*offsets, -1) + 2
            yield tuple(
                Schedule(time(0), days_of_month=(day,), timezone=str(self._zone), **effect)
                for day, effect in zip(days, (up, down), strict=True)
            )


class Candidate(NamedTuple):
    """A setup, with a month of the history: its on-demand cost, and the CU-hours that stay."""

    setup: Scenario
    on_demand_cost: float = 0
    ledger_cu_hours: float = 0


class Space:
    """The candidates that the question and the capacity's data allow."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        # Hours that a gap hides would look idle, so each half needs a week without one.
        first, last = max(judge.coverage.stretches, key=lambda each: each[1] - each[0])
        self._fitter = Fitter(judge, max(first + (last - first) / 2, first + timedelta(days=7)))
        self.fits_schedules = last - first >= timedelta(days=TWO_WEEKS_DAYS)
        has_categories = names_experiences(judge.unthrottled.telemetry.columns)
        possible = {
            "surge_protection": bool(judge.goal.max_rejected_pct) and not judge.is_series,
            "on_demand": has_categories and not judge.is_series,
            **dict.fromkeys(("schedules", "autoscale"), self.fits_schedules),
        }
        self._levers = set(filter(possible.get, possible)) - set(judge.question.without)
        self._sizes = [sku for sku in judge.question.sizes if sku.cu]

    def _monthly(self, setups: list[Scenario]) -> list[Candidate]:
        rows = self._judge.history(setups)
        to_month = prices.HOURS_PER_MONTH / (24 * (pl.col("days") + pl.col("gap_days")).clip(1))
        cost = (pl.col("on_demand_cost") / pl.col("cu_hour_price")).fill_nan(0) * self._judge.price
        figures = rows.select(cost * to_month, ledger=LEDGER_CU_HOURS * to_month).rows()
        return [Candidate(setup, *own) for setup, own in zip(setups, figures, strict=True)]

    def _moving(self, choices: Iterable[tuple[str, ...]]) -> list[Candidate]:
        moved = (OnDemand(experiences=names) if names else None for names in choices)
        return self._monthly([Scenario(skus.F_SKUS[-1].name, on_demand=each) for each in moved])

    @cached_property
    def _billings(self) -> list[Candidate]:
        """Nothing on demand, then each combination of Spark, the warehouse and the largest."""
        if "on_demand" not in self._levers:
            return self._moving([()])
        none, *alone = self._moving([(), *((name,) for name in CATEGORIES)])
        left = {name: each.ledger_cu_hours for name, each in zip(CATEGORIES, alone, strict=True)}
        used = (name for name in CATEGORIES if left[name] < none.ledger_cu_hours)
        ranked = sorted(used, key=lambda name: (name not in (SPARK, WAREHOUSE), left[name]))
        names = sorted(ranked[:_MOST_CATEGORIES])
        return self._moving(c for size in range(len(names) + 1) for c in combinations(names, size))

    @cached_property
    def fixed_sizes(self) -> list[Candidate]:
        """Each SKU with each choice of billing."""
        pairs = product(self._billings, self._sizes)
        candidates = [each._replace(setup=each.setup.replace(sku=sku.name)) for each, sku in pairs]
        if "on_demand" in self._levers and skus.F0 in self._judge.question.sizes:
            # Work of no known category has no known price on an F0.
            (rest,) = self._moving([tuple(CATEGORIES)])
            if rest.ledger_cu_hours <= _UNNAMED_SHARE * self._billings[0].ledger_cu_hours + 1e-9:
                candidates += self._monthly([Scenario(skus.F0.name)])
        return candidates

    def changing_sizes(self, around: str, on_demand: OnDemand | None) -> list[Candidate]:
        """Return schedules, autoscale rules and surge protection, near a SKU and with a billing."""
        base = min(self._billings, key=lambda each: each.setup.on_demand != on_demand)
        # No setup is the cheapest for being far below the mean load, or far above the best SKU.
        least_cu = base.ledger_cu_hours / prices.HOURS_PER_MONTH / 4
        sizes = [s for s in self._sizes if least_cu <= s.cu <= 8 * max(skus.sku(around).cu, 2)]
        changes: list[tuple[Sku, Keys]] = []
        if "schedules" in self._levers:
            unthrottled = self._judge.unthrottled.under(self._judge.whole(base.setup))
            scalings = self._fitter.scalings(unthrottled, sizes)
            today = self._judge.question.accounts.get(self._judge.name)
            pauses = filter(None, [today and today.pauses.value, *self._fitter.pauses])
            fitted = [*product(sizes, pauses), *scalings]
            changes += [(sku, {"schedule": entries}) for sku, entries in dict.fromkeys(fitted)]
        for sku in sizes:
            larger = [s for s in self._sizes if may_resize(sku, s) and s.cu <= 4 * sku.cu]
            if "autoscale" in self._levers and larger:
                rules = ({"max_sku": larger[-1].name, **rule} for rule in _AUTOSCALE_RULES)
                changes += [(sku, {"autoscale": rule}) for rule in rules]
            if "surge_protection" in self._levers:
                levels = ({"rejection_pct": on, "recovery_pct": off} for on, off in _SURGE_PCT)
                changes += [(sku, {"surge_protection": each}) for each in levels]
        setups = [base.setup.replace(sku=sku.name, **keys) for sku, keys in changes]
        if scaled := [each for each in setups if each.autoscale]:
            rows = self._judge.history(scaled)
            flapping = set(compress(scaled, rows["resizes"] > _MOST_DAILY_RESIZES * rows["days"]))
            setups = [each for each in setups if each not in flapping]
        return [base._replace(setup=each) for each in setups]
