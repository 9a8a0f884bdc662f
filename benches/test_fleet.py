"""The fleet's rate on a local Spark with two workers, for sizing a cluster."""

import polars as pl
import pytest

import fabcore
from benches import workloads
from tests.test_fleet import spark  # noqa: F401

CAPACITIES = 10


@pytest.mark.parametrize("columns", ["four", "real"])
def test_ten_million(timed, spark, tmp_path, columns):  # noqa: F811
    for number in range(CAPACITIES):
        rows = workloads.standard(workloads.ROWS // CAPACITIES, seed=number)
        rows = workloads.with_real_columns(rows) if columns == "real" else rows
        rows = rows.with_columns(pl.col("kind").cast(pl.String), capacity=pl.lit(f"c{number}"))
        rows.write_parquet(tmp_path / f"{number}.parquet")

    def replay():
        return fabcore.fleet.replay(spark.read.parquet(str(tmp_path)), "F256").collect()

    summaries = timed(f"10 million on Spark, {columns} columns", replay, rounds=2)
    assert sum(row["operations"] for row in summaries) == workloads.ROWS
