"""The setup that really ran. A saved plan is an intention, so records and the bill outrank it."""

from collections.abc import Sequence
from datetime import date

import polars as pl
from msgspec.structs import replace

from fabcore.analysis.review.period import covered, span_of
from fabcore.analysis.review.sentences import told
from fabcore.scenario import RECORDED, CapacitySetup, ExpectedMonth, Prices, Scenario, named_skus
from fabcore.telemetry import Recorded
from fabcore.timepoints import TIMEPOINT_MICROS
from fabcore.wording import Caveat, as_shown

_SETTINGS = set(CapacitySetup.__struct_fields__) - {"prices", "region"}


class Setup:
    """`scenario` is what to replay, and `caveats` say where that is not the plan's.

    `months` is what the plan expects of each capacity. New capacities share the months of those
    that have ended, since the move from a P SKU to an F SKU gives the work a new name.
    """

    def __init__(self, plan: Scenario, recorded: Recorded, period: Sequence[date]) -> None:
        self.scenario = plan
        self.caveats: list[Caveat] = []
        self.months: dict[str, tuple[ExpectedMonth, ...]] = {}
        self.without_overage: set[str] = set()
        if plan.expected is None:
            return
        self._recorded = recorded
        self._period = period
        self._is_in_force = plan.expected.made <= period[-1]
        self._bill = recorded.telemetry.billed
        self._billed = self._bill.days.filter(pl.col("date").is_in(period))
        named = [(self._shown(each.capacity), each) for each in plan.expected.months]
        self.months = {name: tuple(m for n, m in named if n == name) for name in dict(named)}
        tables = {self._shown(typed): own for typed, own in plan.capacities.items()}
        new, old = self._succession(plan.expected.made)
        if new and old:
            self.months |= dict.fromkeys(new + old, sum((self.months[name] for name in old), ()))
            tables = dict.fromkeys(new, tables.get(old[0], CapacitySetup())) | tables
            self.caveats.append(told("succeeded", old=old, new=new))
        setups = {n: self._as_run(n, tables.get(n, CapacitySetup())) for n in recorded.last_seen}
        # The plan's growth, additions and moves are in the data by now, or did not happen.
        kept = {key: getattr(plan, key) for key in ("interactive_window", "region", "expected")}
        self.scenario = Scenario(RECORDED, capacities=setups, prices=self._prices(), **kept)

    def _shown(self, typed: str) -> str:
        return min(self._recorded.telemetry.names("capacity").meant_by(typed), default=typed)

    def _succession(self, planned_on: date) -> tuple[list[str], list[str]]:
        """Return the capacities that began after the plan, and the planned ones that have ended."""
        names = filter(self._recorded.has_usage, self._recorded.last_seen)
        spans = {name: self._recorded.coverage(name) for name in names}
        new = [n for n, own in spans.items() if as_shown(own.start).date() >= planned_on]
        alive = [n for n, own in spans.items() if self._period[-1] in covered(self._period, own)]
        return [n for n in new if n not in self.months], [n for n in self.months if n not in alive]

    def _as_run(self, name: str, own: CapacitySetup) -> CapacitySetup:
        planned = self.scenario.with_setup(own)
        sizes = self._sizes(name)
        others = [] if planned.autoscale else sorted({*sizes} - named_skus(planned))
        keys = {key: getattr(planned, key) for key in _SETTINGS}
        keys |= {"sku": RECORDED} if others else {}
        if sizes and self._recorded.pauses(name):
            keys |= {"sku": RECORDED, "schedule": (), "autoscale": None}
        overage = self._billed.filter(capacity=name)["overage_cu_hours"]
        if others and planned.sku != RECORDED and self._is_in_force:
            self.caveats += [told("plan_not_followed", capacity=name, ran=others, sku=planned.sku)]
        is_other_setup = sizes and (sizes[-1] in others or not self._is_in_force)
        # Only a series records pauses and thresholds too, and so can stand for the whole setup.
        if name in self._recorded.series or is_other_setup:
            keys = {"sku": RECORDED}
        elif planned.overage and len(overage) and not overage.sum():
            # If it was never switched on, replaying it would hide the throttling.
            keys["overage"] = None
            self.without_overage.add(name)
        return CapacitySetup(**keys, prices=own.prices, region=own.region)

    def _sizes(self, name: str) -> list[str]:
        """Return the SKUs that a capacity is known to have had in the period, in order."""
        span = span_of(self._period)
        is_known = self._recorded.has_sizes(name)
        states = self._recorded.states(Scenario(RECORDED), name, span, False) if is_known else []
        return [each.sku.name for each in states if each.timepoint * TIMEPOINT_MICROS < span[1]]

    def _prices(self) -> Prices:
        """Return the plan's prices, with the bill's reservations if they are not the plan's."""
        given = self.scenario.prices
        # A plan's general price is that of the F SKUs, and not of a P SKU's contract.
        planned = replace(given, cu_hour=None, f_cu_hour=given.cu_hour or given.f_cu_hour)
        billed = replace(planned, reserved_cu=0, reservations=self._bill.reservations)
        for day in self._billed["date"].unique().sort(descending=True):
            values = {"billed_cu": billed.reserved_on(day), "planned_cu": planned.reserved_on(day)}
            if self._is_in_force and values["billed_cu"] != values["planned_cu"]:
                self.caveats.append(told("reservation_not_as_planned", day=day, **values))
                return billed
        return planned if self._is_in_force else billed
