"""The setup that really ran. A saved plan is an intention, so records and the bill outrank it."""

from collections.abc import Sequence
from datetime import date

import polars as pl
from msgspec.structs import asdict, astuple, replace

from fabcore.analysis.review.period import covered, span_of
from fabcore.analysis.review.sentences import told
from fabcore.scenario import RECORDED, CapacitySetup, ExpectedMonth, Prices, Scenario, named_skus
from fabcore.telemetry import Coverage, Recorded
from fabcore.timepoints import TIMEPOINT_MICROS
from fabcore.wording import Caveat, as_shown

_SETTINGS = set(CapacitySetup.__struct_fields__) - {"prices", "region"}


class Setup:
    """`scenario` is what to replay, and `caveats` say where that is not the plan's.

    `months` is what the plan expects of each capacity. One that it does not know shares those of
    the capacities that have ended, as after a move from a P SKU, or that were to take its work.
    """

    def __init__(
        self, plan: Scenario, recorded: Recorded, spans: dict[str, Coverage], period: Sequence[date]
    ) -> None:
        self._spans = spans
        self.caveats: list[Caveat] = []
        self.months: dict[str, tuple[ExpectedMonth, ...]] = {}
        self.without_overage: set[str] = set()
        self._recorded = recorded
        self._period = period
        self._bill = recorded.telemetry.billed
        self._billed = self._bill.days.filter(pl.col("date").is_in(period))
        # Growth, additions and moves are in the data by now, or did not happen.
        ran = plan.replace(workload=None, placement=None)
        ran = self._as_followed(plan, *astuple(plan.expected)) if plan.expected else ran
        ran = self._bill.completed(ran, recorded.telemetry.facts)
        setups = {typed: self._with_billed_overage(ran, typed) for typed in ran.capacities}
        self.scenario = ran.replace(capacities=setups)

    def _with_billed_overage(self, ran: Scenario, typed: str) -> object:
        """Return a capacity's setup, with no limit on the overage that only its bill shows."""
        name, own = self._shown(typed), ran.capacities[typed]
        is_paid = self._billed.filter(capacity=name)["overage_cu_hours"].sum()
        if own.overage or ran.overage or name in self._recorded.series or not is_paid:
            return own
        self.caveats.append(told("threshold_unknown", capacity=name))
        return asdict(own) | {"overage": {"threshold_cu_hours": 1e9}}

    def _as_followed(self, plan: Scenario, made: date, months: Sequence[ExpectedMonth]) -> Scenario:
        self._is_in_force = made <= self._period[-1]
        named = [(self._shown(each.capacity), each) for each in months]
        self.months = {name: tuple(m for n, m in named if n == name) for name in dict(named)}
        tables = {self._shown(typed): own for typed, own in plan.capacities.items()}
        days = {name: covered(self._period, span) for name, span in self._spans.items()}
        late = [name for name, span in self._spans.items() if as_shown(span.start).date() >= made]
        new = [n for n in (days if plan.placement else late) if days[n] and n not in self.months]
        old = [n for n in self.months if plan.placement or self._period[-1] not in days.get(n, ())]
        if new and old:
            # A plan holds the same months under a capacity's old name and its proposed one.
            whole = dict.fromkeys(replace(m, capacity="") for n in old for m in self.months[n])
            self.months |= dict.fromkeys(new + old, tuple(whole))
            tables = dict.fromkeys(new, tables.get(old[0], CapacitySetup())) | tables
            self.caveats.append(told("succeeded", old=old, new=new))
        setups = {n: self._as_run(plan, n, tables.get(n, CapacitySetup())) for n in self._spans}
        kept = {key: getattr(plan, key) for key in ("interactive_window", "region")}
        return Scenario(RECORDED, capacities=setups, prices=self._prices(plan.prices), **kept)

    def _shown(self, typed: str) -> str:
        return min(self._recorded.telemetry.names("capacity").meant_by(typed), default=typed)

    def _as_run(self, plan: Scenario, name: str, own: CapacitySetup) -> CapacitySetup:
        planned, recorded = plan.with_setup(own), self._recorded
        # A bill's daily hours show a size only where no schedule or script blurs them.
        steady = recorded.billed(name).get("sku")
        is_blurred = planned.autoscale or (planned.schedule and not steady)
        is_known = recorded.has_sizes(name) and (recorded.resizes(name) or not is_blurred)
        span = span_of(self._period)
        states = recorded.states(Scenario(RECORDED), name, span, False) if is_known else []
        sizes = [each.sku.name for each in states if each.timepoint * TIMEPOINT_MICROS < span[1]]
        others = [] if planned.autoscale else sorted({*sizes} - named_skus(planned))
        keys = {key: getattr(planned, key) for key in _SETTINGS}
        may_pause = not (recorded.pauses(name) or steady in sizes[-1:])
        # Operations date a resize less exactly than a schedule does, if it was kept.
        if sizes and not (may_pause and {*sizes} == named_skus(planned) and not planned.autoscale):
            pauses = [each for each in planned.schedule if each.action and may_pause]
            keys |= {"sku": RECORDED, "schedule": pauses, "changes": (), "autoscale": None}
        overage = self._billed.filter(capacity=name)["overage_cu_hours"]
        is_due = self._is_in_force and (planned.prices.end or date.min) < self._period[-1]
        if others and planned.sku != RECORDED and is_due:
            self.caveats += [told("plan_not_followed", capacity=name, ran=others, sku=planned.sku)]
        is_other_setup = sizes and (sizes[-1] in others or not self._is_in_force)
        # Only a series records pauses and thresholds too, and so can stand for the whole setup.
        if name in recorded.series or is_other_setup:
            keys = {"sku": RECORDED}
        elif planned.overage and len(overage) and not overage.sum():
            # If it was never switched on, replaying it would hide the throttling.
            keys["overage"] = None
            self.without_overage.add(name)
        return CapacitySetup(**keys, prices=own.prices, region=own.region)

    def _prices(self, given: Prices) -> Prices:
        """Return the plan's prices, with the bill's reservations if they are not the plan's."""
        # A plan's general price is that of the F SKUs, and not of a P SKU's contract.
        planned = replace(given, cu_hour=None, f_cu_hour=given.cu_hour or given.f_cu_hour)
        billed = replace(planned, reserved_cu=0, reservations=self._bill.reservations)
        for day in self._billed["date"].unique().sort(descending=True):
            values = {"billed_cu": billed.reserved_on(day), "planned_cu": planned.reserved_on(day)}
            if self._is_in_force and values["billed_cu"] != values["planned_cu"]:
                self.caveats.append(told("reservation_not_as_planned", day=day, **values))
                return billed
        return planned if self._is_in_force else billed
