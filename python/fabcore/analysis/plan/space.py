"""The setups that a plan chooses from for one capacity. The search adds overage to them."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations, compress, product
from typing import Any, NamedTuple

import polars as pl

from fabcore import prices, skus
from fabcore.analysis.plan import schedules
from fabcore.analysis.plan.debts import LEDGER_CU_HOURS
from fabcore.analysis.plan.judging import Judge
from fabcore.experiences import CATEGORIES, SPARK, WAREHOUSE
from fabcore.scenario import Scenario
from fabcore.skus import Sku
from fabcore.telemetry import names_experiences

# Every combination of categories is tried, so each one more doubles the search.
_MOST_CATEGORIES = 4
# A rule that resizes more often than every other hour is flapping.
_MOST_DAILY_RESIZES = 12
_UNNAMED_SHARE = 0.01
_SURGE_PCT = [(pct, pct - gap) for pct in (90, 70, 50, 30) for gap in (0, 10, 20)]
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

    def _monthly(self, setups: list[Scenario]) -> list[Candidate]:
        judge = self._judge
        col = pl.col
        rows = judge.history(setups)
        to_month = prices.HOURS_PER_MONTH / (24 * (col("days") + col("gap_days")).clip(1))
        cost = (col("on_demand_cost") / col("cu_hour_price")).fill_nan(0) * judge.price
        figures = rows.select(cost * to_month, ledger=LEDGER_CU_HOURS * to_month).rows()
        return [Candidate(setup, *own) for setup, own in zip(setups, figures, strict=True)]

    def _moving(self, choices: Iterable[tuple[str, ...]]) -> list[Candidate]:
        moved = ({"experiences": names} if names else None for names in choices)
        largest = Scenario(skus.F_SKUS[-1].name)
        return self._monthly([largest.replace(on_demand=each) for each in moved])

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
        if "on_demand" in self._levers and skus.F0 in self._question.sizes:
            # Work of no known category has no known price on an F0.
            (rest,) = self._moving([tuple(CATEGORIES)])
            if rest.ledger_cu_hours <= _UNNAMED_SHARE * self._billings[0].ledger_cu_hours + 1e-9:
                candidates += self._monthly([Scenario(skus.F0.name)])
        return candidates

    def changing_sizes(self, like: Scenario) -> Iterator[Candidate]:
        """Yield schedules, autoscale rules and surge protection, with the billing of a setup."""
        alike = (each for each in self._billings if each.setup.on_demand == like.on_demand)
        base = next(alike, self._billings[0])
        # No setup is the cheapest for being far below the mean load, or far above the best SKU.
        least_cu = base.ledger_cu_hours / prices.HOURS_PER_MONTH / 4
        sizes = [s for s in self._sizes if least_cu <= s.cu <= 8 * max(skus.sku(like.sku).cu, 2)]
        changes: list[tuple[Sku, dict[str, Any]]] = []
        if "schedules" in self._levers:
            unthrottled = self._judge.unthrottled.under(self._judge.whole(base.setup))
            scalings = self._fitter.scalings(unthrottled, sizes)
            fitted = [*product(sizes, self._fitter.pauses), *scalings]
            changes += [(sku, {"schedule": entries}) for sku, entries in dict.fromkeys(fitted)]
        for sku in sizes:
            larger = [s for s in self._sizes if schedules.may_resize(sku, s) and s.cu <= 4 * sku.cu]
            if "autoscale" in self._levers and larger:
                rules = ({"max_sku": larger[-1].name, **rule} for rule in _AUTOSCALE_RULES)
                changes += [(sku, {"autoscale": rule}) for rule in rules]
            if "surge_protection" in self._levers:
                levels = ({"rejection_pct": on, "recovery_pct": off} for on, off in _SURGE_PCT)
                changes += [(sku, {"surge_protection": each}) for each in levels]
        setups = [base.setup.replace(sku=sku.name, **keys) for sku, keys in changes]
        flapping = self._flapping([each for each in setups if each.autoscale])
        yield from (base._replace(setup=each) for each in setups if each not in flapping)

    def _flapping(self, setups: list[Scenario]) -> list[Scenario]:
        """Return the setups whose autoscale rule would have gone up and down all day."""
        if not setups:
            return []
        rows = self._judge.history(setups)
        return list(compress(setups, rows["resizes"] > _MOST_DAILY_RESIZES * rows["days"]))
