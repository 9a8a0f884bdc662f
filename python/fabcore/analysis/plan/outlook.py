"""How one setup of the whole tenant did on the history, and what it will cost."""

import math
from functools import cached_property
from typing import Any

from fabcore._ledger import Replay
from fabcore.analysis.forecast import Forecast
from fabcore.analysis.plan.options import summaries_of
from fabcore.analysis.plan.tenant import Tenant

_COSTS = ("monthly_cost", "monthly_cost_low", "monthly_cost_high")


class Outlook:
    """With 0 `weeks` it has no forecast, and a month costs what the history did."""

    def __init__(self, tenant: Tenant, replay: Replay, weeks: int) -> None:
        self._tenant = tenant
        self.replay = replay
        self.weeks = weeks

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The summary over the history and all capacities, as in a plan's `options`."""
        return summaries_of(self._tenant, [self.replay.scenario]).row(0, named=True)

    @cached_property
    def forecast(self) -> Forecast | None:
        if not self.weeks:
            return None
        question = self._tenant.question
        question.progress("Pricing the coming weeks")
        return Forecast(self.replay, self.weeks, question.seed, question.zone)

    @cached_property
    def capacity_costs(self) -> dict[str, float | None]:
        """Each capacity's monthly cost. One without a forecast goes on as it was."""
        tables = [self.replay.summary, *([self.forecast.summary] if self.forecast else [])]
        return dict(row for table in tables for row in table["capacity", "monthly_cost"].rows())

    @cached_property
    def costs(self) -> dict[str, float] | None:
        """The tenant's `monthly_cost`, licences included, with its range."""
        total = self.forecast.total if self.forecast else dict.fromkeys(_COSTS, 0.0)
        projected = self.forecast.projections if self.forecast else {}
        rest = [cost for name, cost in self.capacity_costs.items() if name not in projected]
        if None in rest or math.isnan(total["monthly_cost"]):
            return None
        added = sum(filter(None, rest)) + self.summary["monthly_licence_cost"]
        return {name: total[name] + added for name in _COSTS}

    @property
    def monthly_cost(self) -> float | None:
        return self.costs["monthly_cost"] if self.costs else None
