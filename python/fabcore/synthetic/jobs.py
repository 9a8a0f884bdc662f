"""Spark jobs of the made-up tenant."""

import numpy as np
import polars as pl

from fabcore import skus
from fabcore.experiences import SPARK
from fabcore.spark import CONTRACT, CU_PER_VCORE, MAX_NODES
from fabcore.telemetry import has_experience

_NAMES = ("capacity", "workspace", "item")
_RUSH_HOUR = 9.5
# The rush asks for this many times the SKU's burst vCores.
_RUSH_BURSTS = 2.5
_MOST_RUSH_JOBS = 60


def generate_jobs(operations: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """Return a jobs table for operations from `generate`, in order of submission.

    It has a job for each Spark operation, at the same cost. On top of those, a pipeline starts many
    short jobs at once each morning, which fills the vCores just as people open their notebooks.
    """
    sku = skus.sku(operations["sku"][0])
    node_vcores = 8 if sku.cu >= 16 else 4
    seconds = (pl.col("end") - pl.col("start")).dt.total_microseconds() / 1e6
    node_seconds = pl.col("cu_seconds") / CU_PER_VCORE / node_vcores
    most_nodes = min(sku.spark_burst_vcores // node_vcores, MAX_NODES)
    nodes = (node_seconds / seconds).ceil().clip(1, most_nodes)
    from_pipeline = pl.col("operation").str.contains("Pipeline")
    recorded = operations.filter(has_experience(operations, SPARK)).select(
        *_NAMES,
        submitted="start",
        duration_seconds=(node_seconds / nodes).round(3),
        origin=pl.when(from_pipeline).then(pl.lit("pipeline")).otherwise(pl.lit("interactive")),
        min_nodes=pl.lit(1, pl.Int64),
        nodes=nodes.cast(pl.Int64),
    )
    rush = _rush(operations, _RUSH_BURSTS * sku.spark_burst_vcores / node_vcores, seed)
    return (
        pl.concat([recorded, rush.select(recorded.columns)])
        .with_columns(node_vcores=pl.lit(node_vcores, pl.Int64))
        .sort("submitted", maintain_order=True)
        .select(*CONTRACT, *_NAMES)
    )


def _rush(operations: pl.DataFrame, nodes_in_all: float, seed: int) -> pl.DataFrame:
    nodes = max(2, round(nodes_in_all / _MOST_RUSH_JOBS))
    days = operations.select("capacity", day=pl.col("start").dt.truncate("1d")).unique()
    tables = pl.DataFrame({"table": np.arange(round(nodes_in_all / nodes)) + 1})
    rows = days.join(tables, how="cross").sort("capacity", "day", "table")
    random = np.random.default_rng([seed, 1])
    due_ms = (_RUSH_HOUR * 3600 + random.uniform(0, 120, rows.height)) * 1000
    return rows.with_columns(
        workspace=pl.lit("Data Platform"),
        item=pl.format("Load table {}", "table"),
        submitted=pl.col("day") + pl.Series(due_ms.astype(np.int64) * 1000).cast(pl.Duration("us")),
        duration_seconds=pl.Series(np.round(random.lognormal(6.2, 0.3, rows.height))),
        origin=pl.lit("pipeline"),
        min_nodes=pl.lit(nodes // 2, pl.Int64),
        nodes=pl.lit(nodes, pl.Int64),
    )
