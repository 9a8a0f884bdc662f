"""The setups that a plan chooses from for one capacity, short of their overage."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, compress
from typing import Any, NamedTuple

import polars as pl

from fabcore import prices, skus
from fabcore.analysis.plan import schedules
from fabcore.analysis.plan.goal import ledger_cu_hours
from fabcore.analysis.plan.judging import Judge
from fabcore.billing import LICENCE_CU
from fabcore.experiences import CATEGORIES, SPARK, WAREHOUSE
from fabcore.scenario import Scenario
from fabcore.skus import Sku
from fabcore.telemetry import names_experiences

_MOST_CATEGORIES = 4
_MOST_DAILY_RESIZES = 12
_SURGE_PCT = tuple(
    (pct, pct - gap) for pct in range(90, 10, -20) for gap in (0, 10, 20) if pct > gap
)
# One rule that waits as published ones do, and one that acts at once.
_AUTOSCALE_RULES: tuple[dict[str, Any], ...] = (
    {},
    {"up_above_pct": 70, "up_after_minutes": 0, "down_below_pct": 25, "cooldown_minutes": 5},
)


class Candidate(NamedTuple):
    """A setup, and by the history a month's on-demand cost and the CU-hours left for the ledger."""

    setup: Scenario
    on_demand_cost: float
    ledger_cu_hours: float


def may_resize(small: Sku, large: Sku) -> bool:
    """Return whether a capacity can go back and forth without losing licences or running jobs."""
    return small.cu < large.cu and all(
        (small.cu < cu) == (large.cu < cu) for cu in (LICENCE_CU, 512)
    )


class Space:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._question, coverage = judge, judge.question, judge.coverage
        self._is_series = judge.demand.work.is_series
        self.fits_schedules = (
            min(coverage.shortest_days, coverage.longest_stretch.days) >= schedules.LEAST_DAYS
        )
        possible = {
            "surge_protection": bool(self._question.goal.max_rejected_pct) and not self._is_series,
            "on_demand": names_experiences(judge.unthrottled.telemetry.columns)
            and not self._is_series,
            "schedules": self.fits_schedules,
            "autoscale": self.fits_schedules,
        }
        self._levers = {lever for lever, may in possible.items() if may} - set(
            self._question.without
        )
        self._sizes = [sku for sku in self._question.sizes if sku.cu]
        self._fitter = schedules.Fitter(
            coverage, self._question.timezone, has_margin=judge.weeks > 0
        )
        self.pauses_cut_work = False

    def _monthly(self, setups: list[Scenario]) -> list[Candidate]:
        judge, col = self._judge, pl.col
        rows = judge.unthrottled.sweep([judge.whole(each) for each in setups])
        to_month = prices.HOURS_PER_MONTH / (24 * col("days").clip(1))
        cost = (col("on_demand_cost") / col("cu_hour_price")).fill_nan(0) * judge.price
        figures = rows.select(cost * to_month, ledger=ledger_cu_hours() * to_month).rows()
        return [Candidate(setup, *own) for setup, own in zip(setups, figures, strict=True)]

    @cached_property
    def _billings(self) -> list[Candidate]:
        """No category on demand, then each combination of the largest and the limited."""
        largest = skus.F_SKUS[-1].name

        def moving(choices: list[tuple[str, ...]]) -> list[Candidate]:
            return self._monthly(
                [
                    Scenario.from_dict(
                        {"sku": largest, "on_demand": {"experiences": names} if names else None}
                    )
                    for names in choices
                ]
            )

        if "on_demand" not in self._levers:
            return moving([()])
        none, *alone = moving([(), *((name,) for name in CATEGORIES)])
        used = sorted(
            (each.ledger_cu_hours, name)
            for name, each in zip(CATEGORIES, alone, strict=True)
            if each.on_demand_cost > none.on_demand_cost
        )
        names = sorted((name for _, name in used), key=lambda name: name not in (SPARK, WAREHOUSE))
        names = sorted(names[:_MOST_CATEGORIES])
        return moving(
            [moved for size in range(len(names) + 1) for moved in combinations(names, size)]
        )

    @cached_property
    def fixed_sizes(self) -> list[Candidate]:
        """Each SKU with each choice of billing."""
        found = [
            each._replace(setup=each.setup.replace(sku=sku.name))
            for each in self._billings
            for sku in self._sizes
        ]
        if "on_demand" in self._levers and skus.F0 in self._question.sizes:
            found += self._monthly([Scenario(skus.F0.name)])
        return found

    @cached_property
    def _pauses(self) -> list[schedules.Entries]:
        unthrottled = self._judge.unthrottled
        fitted = list(dict.fromkeys(self._fitter.pauses(unthrottled)))
        safe = [
            entries
            for entries in fitted
            if not schedules.cuts_work(
                unthrottled.under(unthrottled.scenario.replace(schedule=entries))
            )
        ]
        self.pauses_cut_work = len(safe) < len(fitted)
        return safe

    def changing_sizes(self, like: Scenario) -> Iterator[Candidate]:
        """Yield schedules, autoscale rules and surge protection, with the billing of a setup."""
        base = next(
            (each for each in self._billings if each.setup.on_demand == like.on_demand),
            self._billings[0],
        )
        # No setup is the cheapest for being far below the mean load, or far above the best SKU.
        sizes = [
            sku
            for sku in self._sizes
            if sku.cu * prices.HOURS_PER_MONTH >= base.ledger_cu_hours / 4
            and sku.cu <= 8 * max(skus.sku(like.sku).cu, 2)
        ]
        changes: list[tuple[Sku, dict[str, Any]]] = []
        if "schedules" in self._levers:
            changes += [(sku, {"schedule": entries}) for sku in sizes for entries in self._pauses]
            unthrottled = self._judge.unthrottled.under(self._judge.whole(base.setup))
            changes += [
                (sku, {"schedule": entries})
                for sku, entries in dict.fromkeys(
                    self._fitter.scalings(unthrottled, sizes, may_resize)
                )
            ]
        for sku in sizes:
            if "autoscale" in self._levers and (
                larger := [
                    each for each in self._sizes if may_resize(sku, each) and each.cu <= 4 * sku.cu
                ]
            ):
                changes += [
                    (sku, {"autoscale": {"max_sku": larger[-1].name, **rule}})
                    for rule in _AUTOSCALE_RULES
                ]
            if "surge_protection" in self._levers:
                changes += [
                    (sku, {"surge_protection": {"rejection_pct": on, "recovery_pct": off}})
                    for on, off in _SURGE_PCT
                ]
        setups = [base.setup.replace(sku=sku.name, **keys) for sku, keys in changes]
        flapping = self._flapping([each for each in setups if each.autoscale])
        yield from (base._replace(setup=each) for each in setups if each not in flapping)

    def _flapping(self, setups: list[Scenario]) -> list[Scenario]:
        """Return the setups whose autoscale rule would have gone up and down all day."""
        if not setups:
            return []
        rows = self._judge.unthrottled.sweep([self._judge.whole(each) for each in setups])
        return list(compress(setups, rows["resizes"] > _MOST_DAILY_RESIZES * rows["days"]))
