"""Spark admission on a busy F64: jobs grow, queue and are refused all the time."""

import numpy as np
import polars as pl

from fabcore.spark import admit, simulate
from fabcore.spark.limits import ORIGINS

JOBS = 100_000
_FIRST_US = 1_772_409_600 * 10**6
_NAME = "Spark admission, 100,000 jobs"


def jobs(count):
    random = np.random.default_rng(0)
    micros = _FIRST_US + np.cumsum(random.exponential(20e6, count)).astype(np.int64)
    return pl.DataFrame(
        {
            "submitted": pl.Series(micros).cast(pl.Datetime("us", "UTC")),
            "duration_seconds": random.lognormal(5, 0.8, count),
            "origin": pl.Series(ORIGINS).gather(random.integers(len(ORIGINS), size=count)),
            "node_vcores": random.choice([4, 8, 8, 16], count),
            "min_nodes": random.integers(1, 3, count),
            "nodes": random.integers(2, 9, count),
        }
    )


def test_admit(benchmark, note):
    table = jobs(JOBS)
    result = benchmark.pedantic(lambda: admit(table, "F64"), rounds=2)
    note(_NAME, benchmark.stats["min"], "s", 3)
    assert (result["wait_seconds"] > 0).mean() > 0.1
    assert (result["outcome"] == "refused").mean() > 0.1


def test_with_the_ledger(benchmark, note):
    table = jobs(JOBS)
    summary = benchmark.pedantic(lambda: simulate(table, "F512").summary, rounds=2)
    note("The same with the ledger of an F512", benchmark.stats["min"], "s", 3)
    assert summary["jobs"].item() == JOBS
