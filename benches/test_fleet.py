"""One capacity's task on a local Spark: the unit from which a cluster is sized."""

import re
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import fabcore
from benches import workloads
from tests.test_fleet import spark  # noqa: F401


def workers_peak_gb():
    """The workers are the JVM's children, so only Linux's process table knows their peaks."""
    peaks_kib = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"pyspark.daemon" in (process / "cmdline").read_bytes():
                peaks_kib += re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())
    return max(map(int, peaks_kib), default=0) * 1024 / 1e9


@pytest.mark.parametrize("columns", ["four", "real"])
def test_one_task(timed, note, spark, tmp_path, columns):  # noqa: F811
    rows = workloads.standard()
    rows = workloads.with_real_columns(rows) if columns == "real" else rows
    rows.with_columns(pl.col("kind").cast(pl.String)).write_parquet(tmp_path / "rows.parquet")

    def replay():
        return fabcore.fleet.replay(spark.read.parquet(str(tmp_path)), "F256").collect()

    [summary] = timed(f"10 million on Spark, {columns} columns", replay, rounds=2)
    if peak_gb := workers_peak_gb():
        note("its worker's peak memory", f"{peak_gb:.1f} GB", "")
    assert summary["operations"] == workloads.ROWS
