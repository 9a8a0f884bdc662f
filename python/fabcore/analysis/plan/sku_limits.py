"""Whether the limits of Spark and the warehouse would bite on the work that a setup keeps."""

from collections.abc import Iterator, Sequence

import polars as pl

from fabcore import skus, warehouse
from fabcore._util import counted, listed
from fabcore.experiences import SPARK
from fabcore.scenario import Event, Scenario, Workload
from fabcore.spark import peaks_of, spark_operations
from fabcore.telemetry import Telemetry
from fabcore.warehouse import operations_of


def warnings(
    telemetry: Telemetry, capacities: Sequence[str], setup: Scenario, sku: skus.Sku
) -> Iterator[str]:
    """Yield a sentence for each limit that bites on `sku`, the smallest of the setup."""

    if not (setup.on_demand and SPARK in setup.on_demand.experiences):
        yield from _spark(telemetry, capacities, setup.workload, sku)
    yield from _warehouse(telemetry, capacities, setup.workload, sku)


def _spark(
    telemetry: Telemetry, capacities: Sequence[str], workload: Workload, sku: skus.Sku
) -> Iterator[str]:
    merged = workload.merge_capacities
    found = peaks_of(
        telemetry.derived(spark_operations).filter(
            ~telemetry.rows_of("workspace", workload.without_workspaces)
        )
    )
    peaks = [v for name, v in found.items() if merged or name in capacities]
    peak = (sum(peaks) if merged else max(peaks, default=0)) * (1 + workload.growth_pct / 100)
    if peak > sku.spark_burst_vcores:
        yield (
            f"Spark jobs would queue or be refused: they held about {peak:,.0f} vCores at "
            f"once, and an {sku.name} bursts to {sku.spark_burst_vcores:,}."
        )


def _warehouse(
    telemetry: Telemetry, capacities: Sequence[str], workload: Workload, sku: skus.Sku
) -> Iterator[str]:
    work = telemetry.derived(operations_of).filter(
        ~telemetry.rows_of("workspace", workload.without_workspaces)
    )
    if workload.merge_capacities:
        work = work.with_columns(capacity=pl.lit(capacities[0]))
    work = work.filter(pl.col("capacity").is_in(capacities)).with_columns(
        pl.col("cu_seconds") * (1 + workload.growth_pct / 100)
    )
    if work.is_empty():
        return
    bursting = warehouse.Bursting(work, dict.fromkeys(capacities, (Event(0, sku),)), [])
    over = bursting.workspaces.filter("hits_guardrail")["workspace"].fill_null("one workspace")
    if over.is_empty():
        return
    names = listed(over.unique(maintain_order=True).to_list(), 3)
    alone = bursting.summary["guardrail_hits"].sum()
    slowed = f"at least {counted(float(alone), 'operation')}" if alone else "overlapping work"
    yield (
        f"The warehouse guardrail would bite in {names}: {slowed} would run longer "
        f"on an {sku.name}."
    )
