"""Admission together with the ledger, and the same jobs under other setups."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from fabcore import billing, skus
from fabcore.errors import bad_value
from fabcore.scenario import Scenario
from fabcore.spark import metering
from fabcore.spark.admission import Run, outcomes_of, run_each_capacity
from fabcore.spark.jobs import Jobs
from fabcore.spark.limits import MAX_AUTOSCALE_CU, Limits
from fabcore.spark.livy import duration_seconds
from fabcore.spark.other_work import OtherWork


def _counts() -> list[pl.Expr]:
    outcome, wait = pl.col("outcome"), pl.col("wait_seconds").filter(pl.col("outcome") == "ran")
    counts = {"jobs": outcome.is_not_null(), "ran": outcome == "ran", "queued": wait > 0}
    counts |= {name: outcome == name for name in ("refused", "expired")}
    running = pl.col("finished") - pl.col("started")
    return [
        *(test.sum().cast(pl.Int64).alias(name) for name, test in counts.items()),
        wait.max().fill_null(0).alias("longest_wait_seconds"),
        (running.dt.total_microseconds().max().fill_null(0) / 1e6).alias("longest_run_seconds"),
        pl.col("cu_seconds").sum(),
    ]


class Admitted:
    """What happened to the jobs under one setup. Its tables are built when first asked for."""

    def __init__(
        self, source: Jobs, scenario: Scenario, limits: Limits, others: OtherWork | None = None
    ) -> None:
        self.source, self.scenario, self.limits, self.others = source, scenario, limits, others
        meter = partial(metering.meter, scenario, limits, others)
        self._runs = run_each_capacity(source, limits, meter)
        met = {each for run in self._runs for _, each in run.sizes}
        # The limits that the jobs met, smallest first: one, unless the scenario resizes.
        self.sizes = sorted(met, key=lambda each: (each.sku.cu, each.sku.name))

    @property
    def label(self) -> str:
        """The setup's name, with the range of SKUs if it is resized while there are jobs."""
        largest = self.sizes[-1].label
        return largest if len(self.sizes) == 1 else f"{self.sizes[0].sku.name} to {largest}"

    @cached_property
    def outcomes(self) -> pl.DataFrame:
        """The columns that admission adds, in the input's order."""
        return outcomes_of(self._runs)

    @cached_property
    def jobs(self) -> pl.DataFrame:
        """The same table as `admit` returns."""
        return self.source.table.with_columns(self.outcomes)

    @cached_property
    def timeline(self) -> pl.DataFrame:
        """`vcores` in use and `queue_length`, from each `time` at which they change."""
        return pl.concat(run.timeline for run in self._runs)

    @cached_property
    def _ledgers(self) -> list[tuple[pl.DataFrame, pl.DataFrame]]:
        return [run.meter.finish() for run in self._runs if run.meter]

    @cached_property
    def capacity_summary(self) -> pl.DataFrame:
        """A replay's summary, for the jobs and the other operations together.

        Its `on_demand_cost` includes the `autoscale_cost` of `summary`.
        """
        return pl.concat(summary for summary, _ in self._ledgers)

    @cached_property
    def capacity_timeline(self) -> pl.DataFrame:
        """A replay's timeline, for the jobs and the other operations together."""
        return pl.concat(timeline for _, timeline in self._ledgers)

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per capacity. `queued` counts the jobs that waited and then ran.

        With resizes, the limits are the highest that the jobs met.
        """
        on_autoscale = self.limits.autoscale_max_cu is not None
        price = billing.cu_hour_price(self.limits.sku, self.scenario.prices) if on_autoscale else 0
        cost = billing.charge("on_demand", pl.sum("cu_seconds") / 3600, pl.lit(price))
        rows = (
            run.outcomes.select(
                pl.lit(run.capacity).alias("capacity"),
                pl.lit(self.limits.sku.name).alias("sku"),
                *_counts(),
                peak_vcores=pl.lit(run.timeline["vcores"].max(), pl.Int64),
                limit_vcores=pl.lit(max(each.vcores for _, each in run.sizes), pl.Int64),
                peak_queue_length=pl.lit(run.timeline["queue_length"].max(), pl.Int64),
                limit_queue_length=pl.lit(max(own.queue_length for _, own in run.sizes), pl.Int64),
                autoscale_cost=cost,
            )
            for run in self._runs
        )
        ledger = ("throttled_minutes", "peak_background_rejection_pct")
        return pl.concat(rows).hstack(self.capacity_summary.select(ledger))

    @cached_property
    def totals(self) -> dict[str, Any]:
        """The counts of `summary`, over all capacities."""
        return self.outcomes.select(_counts()).row(0, named=True)

    @property
    def turned_away(self) -> int:
        return int(self.totals["refused"] + self.totals["expired"])

    def _run_of(self, row: int) -> Run:
        if not 0 <= row < self.outcomes.height:
            raise bad_value("row", row, f"use 0 to {self.outcomes.height - 1}")
        return next(run for run in self._runs if (run.jobs["row"] == row).any())

    def limits_met(self, row: int) -> Limits:
        """The limits that held when the job in `row` (from 0) came."""
        run = self._run_of(row)
        submitted = run.jobs.filter(row=row)["submitted"].item()
        return [each for since, each in run.sizes if since <= submitted][-1]

    def holders(self, row: int) -> pl.DataFrame:
        """The jobs that held vCores when the job in `row` (from 0) came, largest first."""
        held = self._run_of(row).holders(row).sort(["vcores", "row"], descending=[True, False])
        return self.jobs[held["row"]].with_columns(held)

    def under(self, limits: Limits) -> "Admitted":
        """The same jobs and operations under other settings, with the scenario's resizes."""
        return Admitted(self.source, self.scenario, limits, self.others)

    def _always_under(self, limits: Limits) -> "Admitted":
        return Admitted(self.source, metering.without_resizes(self.scenario), limits, self.others)

    def _other_setups(self) -> Iterator["Admitted"]:
        """Yield a smaller setup, this one, the other choice of bursting, then ever larger ones."""
        sku, bursting, cu = self.limits.sku, self.limits.job_bursting, self.limits.autoscale_max_cu
        sized = self.under
        if cu is None:
            sizes, sized = [self.limits.on(other) for other in skus.F_SKUS], self._always_under
            most = self.sizes[-1].vcores
            smaller = [each for each in sizes if each.vcores < most][-1:]
            larger = [each for each in sizes if each.vcores > most]
            if len(self.sizes) > 1:
                smaller, larger = self.sizes[:1], [self.sizes[-1], *larger]
            toggled = [] if sku.family == "Trial" else [Limits.for_sku(sku, not bursting)]
        else:
            doubled = (cu << n for n in range(1, MAX_AUTOSCALE_CU.bit_length()))
            smaller = [Limits.for_sku(sku, bursting, cu // 2)] if cu > 1 else []
            larger = [Limits.for_sku(sku, bursting, n) for n in doubled if n <= MAX_AUTOSCALE_CU]
            toggled = [Limits.for_sku(sku, bursting)]
        yield from map(sized, smaller)
        yield (last := self)
        yield from map(self.under, toggled)
        for number, limits in enumerate(larger):
            # No size helps a job that comes during a pause.
            paused = (last.outcomes["reason"] == "pause").sum()
            if last.turned_away == paused and (number or not last.totals["queued"]):
                break
            yield (last := sized(limits))

    @cached_property
    def alternatives(self) -> pl.DataFrame:
        """The same jobs on nearby setups, up to the first that turns none away."""
        rows = [
            {
                "setup": each.label,
                "current": each is self,
                "sku": each.limits.sku.name,
                "job_bursting": each.limits.job_bursting,
                "autoscale_max_cu": each.limits.autoscale_max_cu,
                "limit_vcores": each.sizes[-1].vcores,
                **each.totals,
                "throttled_minutes": each.capacity_summary["throttled_minutes"].sum(),
            }
            for each in self._other_setups()
        ]
        return pl.DataFrame(rows, schema_overrides={"autoscale_max_cu": pl.Int64})

    def on_full_starter_pools(self) -> "Admitted":
        """The same, if each job of assumed size grew as far as a starter pool lets it."""
        most = pl.when(size_source="assumed").then(self.limits.sku.starter_pool_nodes)
        rows = self.source.rows.with_columns(nodes=most.otherwise("nodes"))
        grown = replace(self.source, rows=rows.with_columns(duration_seconds()))
        return Admitted(grown, self.scenario, self.limits, self.others)
