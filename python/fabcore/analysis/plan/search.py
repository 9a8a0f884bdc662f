"""Finds the cheapest setup of a space.

Throttling is not monotonic: a rejection now can spare many later. So nothing is bisected. A setup
is skipped only where its least possible cost is no better than the best found.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from fabcore import skus
from fabcore._ledger import combined
from fabcore.analysis.plan.goal import (
    daily_shortfall_cu_hours,
    gap_cost,
    hidden_overage_cost,
    leaves_debt,
)
from fabcore.analysis.plan.space import Candidate, Space
from fabcore.billing import Licences
from fabcore.scenario import Scenario

_BATCH = 64
_UNLIMITED_CU_HOURS = 1e9
_AMPLE = 1.25
_THRESHOLD_STEPS = 24
_ZOOMS = 2
_MOST_TUNED = 8
_UNSEEN_COST = pl.col("hidden_overage_cost") + pl.col("gap_cost")
_LASTING_COST = pl.col("cost_with_licences") + _UNSEEN_COST
# The unseen cost is an estimate, so it overrules the bill only where it makes this difference.
_LASTING_MARGIN = 1.1


def _with_overage(scenario: Scenario, cu_hours: float) -> Scenario:
    return scenario.replace(overage={"threshold_cu_hours": cu_hours})


def _round_up(cu_hours: float) -> float:
    """Three significant digits, and no less than a hundredth."""
    digits = min(2, 2 - math.floor(math.log10(max(cu_hours, 0.01))))
    return round(math.ceil(max(cu_hours, 0.01) * 10.0**digits) / 10.0**digits, digits)


class Search:
    def __init__(self, space: Space, licences: Licences) -> None:
        self.space, self.licences = space, licences
        self._days = (space.last - space.first).total_seconds() / 86_400
        self._tried: dict[Scenario, None] = {}
        self._tables: list[pl.DataFrame] = []
        self._best_cost = math.inf

    def judge(self, scenarios: Sequence[Scenario]) -> pl.DataFrame:
        """A summary per scenario, over all capacities, with what the plan makes of it."""
        summaries = self.space.unthrottled.sweep(scenarios)
        covered = self.space.coverage.without_gaps(summaries)
        verdicts = covered.group_by("number", maintain_order=True).agg(
            meets_goal=self.space.goal.is_met().all(),
            leaves_debt=leaves_debt().any(),
            hidden_overage_cost=hidden_overage_cost().sum(),
            gap_cost=gap_cost().sum(),
            shortfall_cu_hours=daily_shortfall_cu_hours().max(),
        )
        table = combined(summaries, "number").hstack(verdicts.drop("number"))
        licence_costs = [self.licences.cost(skus.sku(sku), self._days) for sku in table["sku"]]
        return table.with_columns(
            licence_cost=pl.Series(licence_costs, dtype=pl.Float64)
        ).with_columns(
            cost_with_licences=pl.col("total_cost") + pl.col("licence_cost"),
            eligible=pl.col("meets_goal") & ~pl.col("leaves_debt"),
        )

    def run(self) -> tuple[pl.DataFrame, list[Scenario]]:
        """Return all that was tried, cheapest first. Of equals, the simplest comes first."""
        candidates = sorted(self.space.candidates(), key=self._least_cost)
        plain = [candidate for candidate in candidates if candidate.is_plain]
        others = [candidate for candidate in candidates if not candidate.is_plain]
        with_overage = self._survey(plain)
        for offset in range(0, len(others), _BATCH):
            with_overage += self._survey(
                [c for c in others[offset : offset + _BATCH] if self._may_win(c)]
            )
        with_overage.sort(key=lambda found: (not found[0].is_plain, found[2]))
        most = sum(candidate.is_plain for candidate, *_ in with_overage) + _MOST_TUNED
        for candidate, peak_cu_hours, _ in with_overage[:most]:
            if self._may_win(candidate):
                self._tune_threshold(candidate.scenario, peak_cu_hours)

        scenarios = list(self._tried)
        controls = [
            sum(map(bool, (s.overage, s.surge_protection, s.on_demand, s.schedule)))
            for s in scenarios
        ]
        table = (
            pl.concat(self._tables)
            .with_columns(number=pl.int_range(pl.len()), controls=pl.Series(controls))
            .sort("cost_with_licences", "controls", "rejected", "delayed", "number")
        )
        borrows = (_UNSEEN_COST > 0) & (_LASTING_MARGIN * self._best_cost < _LASTING_COST)
        table = table.with_columns(
            pl.col("leaves_debt") | (borrows & (pl.col("cost_with_licences") < self._best_cost))
        )
        return table.drop("number", "controls", "shortfall_cu_hours"), [
            scenarios[n] for n in table["number"]
        ]

    def _least_cost(self, candidate: Candidate) -> float:
        return candidate.least_cost + self.licences.cost(
            skus.sku(candidate.scenario.sku), self._days
        )

    def _may_win(self, candidate: Candidate) -> bool:
        return self._least_cost(candidate) < self._best_cost

    def _try(self, scenarios: Iterable[Scenario]) -> pl.DataFrame | None:
        new = [scenario for scenario in dict.fromkeys(scenarios) if scenario not in self._tried]
        if not new:
            return None
        table = self.judge(new)
        self._tried |= dict.fromkeys(new)
        self._tables.append(table)
        self._best_cost = min(
            [self._best_cost, *table.filter("eligible").select(_LASTING_COST).to_series()]
        )
        return table

    def _survey(self, candidates: list[Candidate]) -> list[tuple[Candidate, float, float]]:
        """Try each without overage and, if that fails, with as much as it can use.

        Returns the latter, each with its peak of overage in 24 hours and its cost.
        """
        table = self._try(candidate.scenario for candidate in candidates)
        if table is None or "overage" not in self.space.levers:
            return []
        failed = [
            c for c, eligible in zip(candidates, table["eligible"], strict=True) if not eligible
        ]
        if not failed:
            return []
        unlimited = self.judge([_with_overage(c.scenario, _UNLIMITED_CU_HOURS) for c in failed])
        found, ample = [], []
        for candidate, row in zip(failed, unlimited.iter_rows(named=True), strict=True):
            # The threshold must also cover the average shortfall that a short input hides.
            peak = max(row["peak_overage_cu_hours"], row["shortfall_cu_hours"])
            peak = min(peak, _UNLIMITED_CU_HOURS / 2)
            found.append((candidate, peak, row["cost_with_licences"]))
            if candidate.is_plain or row["cost_with_licences"] < self._best_cost:
                ample.append(_with_overage(candidate.scenario, _round_up(_AMPLE * peak)))
        self._try(ample)
        return found

    def _tune_threshold(self, scenario: Scenario, peak_cu_hours: float) -> None:
        """Scan thresholds up to the peak, then more finely around the cheapest that passes."""
        if peak_cu_hours <= 0:
            return
        shares = [
            *np.linspace(0, 1, _THRESHOLD_STEPS + 1)[1:],
            *np.geomspace(1e-3, 1, _THRESHOLD_STEPS),
        ]
        thresholds, step = peak_cu_hours * np.array(shares), peak_cu_hours / _THRESHOLD_STEPS
        passed = []
        for _ in range(1 + _ZOOMS):
            # Of thresholds that cost the same, the larger leaves more room.
            chosen = sorted({_round_up(threshold) for threshold in thresholds}, reverse=True)
            table = self._try(_with_overage(scenario, threshold) for threshold in chosen)
            if table is not None:
                passed += (
                    table.filter("eligible")
                    .select("total_cost", "overage_threshold_cu_hours")
                    .rows()
                )
            if not passed:
                return
            around = min(passed)[1]
            thresholds = np.linspace(max(around - step, 0), around + step, _THRESHOLD_STEPS)
            step /= _THRESHOLD_STEPS / 4
