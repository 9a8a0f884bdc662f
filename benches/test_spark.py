"""Spark admission on a busy F64: jobs grow, queue and are refused all the time."""

import numpy as np
import polars as pl
import pytest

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


def test_admit(timed):
    table = jobs(JOBS)
    result = timed(_NAME, lambda: admit(table, "F64"), at_most="3 s", rounds=5)
    assert (result["wait_seconds"] > 0).mean() > 0.1
    assert (result["outcome"] == "refused").mean() > 0.1


def test_ten_times_as_many(timed):
    table = jobs(10 * JOBS)
    name = "Spark admission, 1,000,000 jobs"
    result = timed(name, lambda: admit(table, "F64"), per=_NAME, at_most="about 10", rounds=2)
    assert result["outcome"].count() == 10 * JOBS


@pytest.mark.parametrize("sku", ["F64", "F512"])
def test_with_the_ledger(timed, sku):
    table = jobs(JOBS)
    name = f"{_NAME}, with the ledger of an {sku}"
    summary = timed(name, lambda: simulate(table, sku).summary, at_most="3 s", rounds=3)
    assert summary["jobs"].item() == JOBS
