"""What a plan is asked, checked."""

from collections.abc import Collection
from dataclasses import dataclass

import msgspec

from fabcore import skus
from fabcore._ledger import Replay
from fabcore.analysis.arguments import chosen_capacities
from fabcore.analysis.plan.goal import Goal
from fabcore.analysis.plan.space import LEVERS
from fabcore.billing import Licences
from fabcore.errors import InputError, option
from fabcore.scenario import check_timezone


@dataclass(frozen=True)
class Question:
    """`today` is the replay of today's setup, whose workload and prices hold for every other."""

    today: Replay
    goal: Goal
    sizes: list[skus.Sku]
    levers: list[str]
    licences: Licences
    timezone: str

    @classmethod
    def checked(
        cls,
        goal: Goal,
        growth_pct: float,
        sku_range: tuple[skus.Sku, skus.Sku],
        without: Collection[str],
        viewers_and_price: tuple[int | None, float | None],
        timezone: str,
        today: Replay,
        capacity: str | None,
    ) -> "Question":
        if growth_pct:
            grown = msgspec.structs.replace(today.scenario.workload, growth_pct=growth_pct)
            today = today.under(today.scenario.replace(workload=grown))
        (least, most), (viewers, price) = sku_range, viewers_and_price
        if not (sizes := [sku for sku in skus.F_SKUS if least.cu <= sku.cu <= most.cu]):
            raise InputError(
                f"min_sku: got {least.name}, which is larger than {option('max_sku', most.name)}"
            )
        ruled_out = [without] if isinstance(without, str) else without
        for lever in ruled_out:
            if lever not in LEVERS:
                raise InputError(f'without: got "{lever}"; use {", ".join(LEVERS)}')
        if (viewers is None) != (price is None):
            raise InputError("viewers: give both the number of viewers and their monthly price")
        licences = Licences(viewers or 0, price or 0)
        if not all(0 <= figure <= 10**9 for figure in licences):
            raise InputError(f"viewers: got {viewers} at {price}; use 0 or more")
        check_timezone(timezone, "schedule_timezone")
        today = today.only(chosen_capacities(today, capacity))
        levers = [lever for lever in LEVERS if lever not in ruled_out]
        return cls(today, goal, sizes, levers, licences, timezone)
