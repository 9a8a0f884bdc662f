"""The setups that a plan chooses from for one capacity. The search adds overage to them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, compress
from typing import Any, NamedTuple

import polars as pl

from fabcore import prices, skus
from fabcore.analysis.plan import schedules
from fabcore.analysis.plan.goal import ledger_cu_hours
from fabcore.analysis.plan.judging import Judge
from fabcore.experiences import CATEGORIES, SPARK, WAREHOUSE
from fabcore.scenario import Scenario
from fabcore.skus import Sku
from fabcore.telemetry import names_experiences

# Every combination of categories is tried, so each one more doubles the search.
_MOST_CATEGORIES = 4
# A rule that resizes more often than every other hour is flapping.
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
    """A setup, with a month of the history: its on-demand cost, and the CU-hours that stay."""

    setup: Scenario
    on_demand_cost: float
    ledger_cu_hours: float


class Space:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._question = judge.question
        self._fitter = schedules.Fitter(judge)
        self.fits_schedules = self._fitter.has_enough_days
        has_categories = names_experiences(judge.unthrottled.telemetry.columns)
        possible = {
            "surge_protection": bool(judge.goal.max_rejected_pct) and not judge.is_series,
            "on_demand": has_categories and not judge.is_series,
            "schedules": self.fits_schedules,
            "autoscale": self.fits_schedules,
        }
        self._levers = set(filter(possible.get, possible)) - set(self._question.without)
        self._sizes = [sku for sku in self._question.sizes if sku.cu]
        self.pauses_cut_work = False

    def _monthly(self, setups: list[Scenario]) -> list[Candidate]:
        judge = self._judge
        col = pl.col
        rows = judge.history(setups)
        to_month = prices.HOURS_PER_MONTH / (24 * (col("days") + col("gap_days")).clip(1))
        cost = (col("on_demand_cost") / col("cu_hour_price")).fill_nan(0) * judge.price
        figures = rows.select(cost * to_month, ledger=ledger_cu_hours() * to_month).rows()
        return [Candidate(setup, *own) for setup, own in zip(setups, figures, strict=True)]

    @cached_property
    def _billings(self) -> list[Candidate]:
        """Nothing on demand, then each combination of Spark, the warehouse and the largest."""
        largest = skus.F_SKUS[-1].name

        def moving(choices: list[tuple[str, ...]]) -> list[Candidate]:
            moved = ({"experiences": names} if names else None for names in choices)
            return self._monthly([Scenario(largest).replace(on_demand=each) for each in moved])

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
        candidates = [
            each._replace(setup=each.setup.replace(sku=sku.name))
            for each in self._billings
            for sku in self._sizes
        ]
        if "on_demand" in self._levers and skus.F0 in self._question.sizes:
            candidates += self._monthly([Scenario(skus.F0.name)])
        return candidates

    @cached_property
    def _pauses(self) -> list[schedules.Entries]:
        fitted = list(dict.fromkeys(self._fitter.pauses()))
        safe = [entries for entries in fitted if not self._fitter.cuts_work(entries)]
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
            scalings = dict.fromkeys(self._fitter.scalings(unthrottled, sizes))
            changes += [(sku, {"schedule": entries}) for sku, entries in scalings]
        for sku in sizes:
            larger = [s for s in self._sizes if schedules.may_resize(sku, s) and s.cu <= 4 * sku.cu]
            if "autoscale" in self._levers and larger:
                rules = ({"max_sku": larger[-1].name, **rule} for rule in _AUTOSCALE_RULES)
                changes += [(sku, {"autoscale": rule}) for rule in rules]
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
        rows = self._judge.history(setups)
        return list(compress(setups, rows["resizes"] > _MOST_DAILY_RESIZES * rows["days"]))
