"""What a plan is asked, checked."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import msgspec

from fabcore import skus
from fabcore._ledger import Replay
from fabcore.analysis.forecast import MOST_WEEKS, checked_whole
from fabcore.analysis.plan.goal import Goal
from fabcore.errors import InputError
from fabcore.scenario import check_timezone
from fabcore.wording import option

LEVERS = ("overage", "reservation", "surge_protection", "on_demand", "schedules", "autoscale")


@dataclass(frozen=True)
class Question:
    """`today` is the replay of today's setup, whose workload and prices hold for every other.

    `fabcore.plan` says what the other fields mean.
    """

    today: Replay
    goal: Goal
    growth_pct: float
    min_sku: skus.Sku | None
    max_sku: skus.Sku
    without: Collection[str]
    viewers: int | None
    viewer_monthly_price: float | None
    largest_model_gb: float | None
    timezone: str
    horizon_weeks: int
    confidence_pct: float
    seed: int
    rearrange: bool
    pinned: Collection[str]
    max_capacities: int | None
    progress: Callable[[str], object]

    def checked(self) -> "Question":
        """Return the question with its growth in `today`, or raise for what cannot be meant."""
        if self.min_sku and self.min_sku.cu > self.max_sku.cu:
            raise InputError(
                f"min_sku: got {self.min_sku.name}, which is larger than "
                f"{option('max_sku', self.max_sku.name)}"
            )
        if not self.sizes:
            raise InputError("max_sku: an F0 needs on-demand billing")
        without, pinned = (
            [names] if isinstance(names, str) else list(names)
            for names in (self.without, self.pinned)
        )
        for lever in without:
            if lever not in LEVERS:
                raise InputError(f'without: got "{lever}"; use {", ".join(LEVERS)}')
        for name in ("viewers", "viewer_monthly_price", "largest_model_gb"):
            _check_number(getattr(self, name) or 0, name, 0, 10**9)
        _check_number(self.confidence_pct, "confidence_pct", 50, 100)
        checked_whole(self.horizon_weeks, "horizon_weeks", 0, MOST_WEEKS)
        checked_whole(self.seed, "seed", 0, 2**53)
        if self.max_capacities is not None:
            checked_whole(self.max_capacities, "max_capacities", 1, 1000)
        if (pinned or self.max_capacities) and not self.rearrange:
            raise InputError(
                f"{'pinned' if pinned else 'max_capacities'}: it applies only with "
                f"{option('rearrange')}"
            )
        check_timezone(self.timezone, "schedule_timezone")
        today = self.today
        if self.growth_pct:
            grown = msgspec.structs.replace(today.scenario.workload, growth_pct=self.growth_pct)
            today = today.under(today.scenario.replace(workload=grown))
        return replace(
            self,
            today=today,
            without=without,
            pinned=pinned,
            horizon_weeks=int(self.horizon_weeks),
            seed=int(self.seed),
        )

    @property
    def sizes(self) -> list[skus.Sku]:
        """The SKUs to choose from. An F0 is part of on-demand billing."""
        least = self.min_sku.cu if self.min_sku else 0
        known = skus.F_SKUS if "on_demand" in self.without else (skus.F0, *skus.F_SKUS)
        return [sku for sku in known if least <= sku.cu <= self.max_sku.cu]


def _check_number(value: Any, name: str, least: float, most: float) -> None:
    if not (isinstance(value, Real) and least <= float(value) <= most):
        raise InputError(f"{name}: got {value!r}; use {least:,} to {most:,}")
