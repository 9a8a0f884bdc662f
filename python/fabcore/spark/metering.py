"""Joins the cluster to the ledger: held vCores become usage, and throttling refuses jobs."""

from itertools import groupby

import polars as pl
from msgspec import structs

from fabcore import billing, limits
from fabcore._ledger import Replay, Stepper
from fabcore.errors import InputError
from fabcore.experiences import SPARK
from fabcore.scenario import RECORDED, OnDemand, Scenario, Workload
from fabcore.spark.cluster import Change
from fabcore.spark.limits import CU_PER_VCORE, Limits
from fabcore.spark.other_work import OtherWork
from fabcore.telemetry import names_experiences
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS
from fabcore.timepoints import TIMEPOINT_MICROS
from fabcore.wording import option

_BLOCK_MICROS = BACKGROUND_BLOCK_TIMEPOINTS * TIMEPOINT_MICROS
_MAX_SPAN_MICROS = int(limits.MAX_SPAN.total_seconds()) * 1_000_000


def check_scenario(scenario: Scenario, autoscale: bool) -> None:
    """Refuse what would apply to the operations but not to the jobs."""
    if scenario.sku == RECORDED:
        raise InputError(
            f"Spark's limits depend on it; name one, such as {option('scenario', 'F64')}",
            parameter="sku",
        )
    moves_spark = scenario.on_demand is not None and SPARK in scenario.on_demand.experiences
    if moves_spark and not autoscale:
        raise InputError(
            "Spark's vCores then depend on the most CU that you allow; give"
            f" it with {option('autoscale_max_cu')}",
            parameter="on_demand.experiences",
        )
    unsupported = {
        "workspace_limit": scenario.workspace_limit is not None,
        "workload": scenario.workload != Workload(),
        "autoscale": scenario.autoscale,
        "placement": scenario.placement,
        "capacities": scenario.capacities,
        "on_demand.limit_cu_hours": autoscale
        and scenario.on_demand is not None
        and scenario.on_demand.limit_cu_hours is not None,
    }
    for key, used in unsupported.items():
        if used:
            raise InputError("Spark admission cannot simulate it; leave it out", parameter=key)


def without_resizes(scenario: Scenario) -> Scenario:
    kept = {
        key: tuple(
            structs.replace(entry, sku=None)
            for entry in getattr(scenario, key)
            if entry.action or entry.overage_cu_hours is not None
        )
        for key in ("changes", "schedule")
    }
    return scenario.replace(**kept)


class Meter:
    """One capacity's ledger under the cluster.

    Fabric books a session in slices while it runs. All slices of a 10-minute block open together,
    so the block's usage is booked as one. `limits` hold at the first submission, and each of
    `changes` from a later time on.
    """

    def __init__(self, stepper: Stepper, first_micros: int, spark: Limits) -> None:
        self._stepper, self._autoscale = stepper, spark.autoscale_max_cu is not None
        states = stepper.capacity.states
        changes = [
            Change(next(together).timepoint * TIMEPOINT_MICROS, spark.on(sku), paused)
            for (sku, paused), together in groupby(states, key=lambda s: (s.sku, s.paused))
        ]
        self.limits = [each.limits for each in changes if each.micros <= first_micros][-1]
        self.changes = [each for each in changes if each.micros > first_micros]
        self._latest_micros = first_micros + _MAX_SPAN_MICROS
        self._now = self._block_end = self._last_held = first_micros
        self._vcore_micros = self._autoscale_vcore_micros = 0
        self._asked: int | None = None
        self._refusal: str | None = None

    def hold(self, until_micros: int, vcores: int) -> None:
        if until_micros > self._latest_micros:
            raise InputError(
                f"the jobs run for more than {limits.MAX_SPAN.days // 365} years; check their"
                " submitted, duration_seconds and nodes"
            )
        while until_micros >= self._block_end:
            self._accrue(self._block_end, vcores)
            self._book()
            reached = self._block_end if vcores else until_micros
            self._block_end = (reached // _BLOCK_MICROS + 1) * _BLOCK_MICROS
        self._accrue(until_micros, vcores)

    def _accrue(self, until_micros: int, vcores: int) -> None:
        if vcores and until_micros > self._now:
            self._vcore_micros += vcores * (until_micros - self._now)
            self._last_held = min(until_micros, self._block_end - 1)
        self._now = until_micros

    def _book(self) -> None:
        if self._autoscale:
            self._autoscale_vcore_micros += self._vcore_micros
        elif self._vcore_micros:
            self._stepper.add_background(self._last_held, self._vcore_micros * CU_PER_VCORE / 1e6)
        self._vcore_micros = 0

    def refusal(self, at_micros: int) -> str | None:
        if at_micros // TIMEPOINT_MICROS != self._asked:
            self._asked = at_micros // TIMEPOINT_MICROS
            rule = self._stepper.background_refusal(at_micros)
            # Only a pause stops work that is billed on demand.
            self._refusal = None if self._autoscale and rule != "pause" else rule
        return self._refusal

    def finish(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The summary and the timeline of the capacity."""
        self._book()
        summary, timeline = self._stepper.finish(self._now)
        if self._autoscale:
            summary = _with_on_demand(summary, self._autoscale_vcore_micros * CU_PER_VCORE / 1e6)
        return summary, timeline


def _with_on_demand(summary: pl.DataFrame, cu_seconds: float) -> pl.DataFrame:
    """Return the summary with the jobs under autoscale billing, which never meet the ledger."""
    cu_hours = cu_seconds / 3600
    return billing.totalled(
        summary.with_columns(
            pl.col("cu_seconds") + cu_seconds,
            pl.col("on_demand_cu_hours") + cu_hours,
            pl.col("on_demand_cost")
            + billing.charge("on_demand", pl.lit(cu_hours), pl.col("cu_hour_price")),
        )
    )


def meter(
    scenario: Scenario,
    spark: Limits,
    others: OtherWork | None,
    capacity: str,
    span: tuple[int, int],
) -> Meter:
    """Return a meter for a `span` from the first submission to the latest possible end."""
    autoscale = spark.autoscale_max_cu is not None
    scenario = scenario.replace(sku=spark.sku.name)
    span = span[0], min(span[1], span[0] + _MAX_SPAN_MICROS)
    replay, source = Replay(None, scenario), capacity
    if others and others.replay:
        if autoscale and names_experiences(others.replay.telemetry.columns):
            moved = scenario.on_demand.experiences if scenario.on_demand else ()
            scenario = scenario.replace(on_demand=OnDemand((*moved, SPARK)))
        replay, source = others.replay.under(scenario), others.capacities[capacity]
        first, last = replay.spans_micros.get(source, (span[0], span[0]))
        if max(span[0], last) - min(span[0], first) > _MAX_SPAN_MICROS:
            raise InputError(
                "they and the jobs are years apart; give one period", parameter="operations"
            )
    return Meter(replay.stepper(source, span, capacity), span[0], spark)
