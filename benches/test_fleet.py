"""One capacity's task on a local Spark: the unit from which a cluster is sized."""

import re
from contextlib import suppress
from pathlib import Path

import fabcore
from benches import inputs
from tests.test_fleet import spark  # noqa: F401


def workers_peak_gb():
    """The workers are the JVM's children, so only Linux's process table knows their peaks."""
    peaks_kib = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"pyspark.daemon" in (process / "cmdline").read_bytes():
                peaks_kib += re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())
    return max(map(int, peaks_kib), default=0) * 1024 / 1e9


def test_fleet(race, note, spark):  # noqa: F811
    path = str(inputs.named())

    def replay():
        return fabcore.fleet.replay(spark.read.parquet(path), "F256").collect()

    def repartition():
        """The least that any job by capacity costs: the same rows, shuffled and thrown away."""
        rows = spark.read.parquet(path).repartition("capacity")
        rows.write.format("noop").mode("overwrite").save()

    name = "The fleet, 10 million named rows on a local Spark"
    [summary], _ = race(name, replay, "a bare Spark repartition", repartition, rounds=2)
    if peak_gb := workers_peak_gb():
        note("The fleet's Python worker, at its peak", peak_gb, "GB", 2)
    alone = fabcore.replay(path, "F256").summary.row(0, named=True)
    assert all(summary[name] == alone[name] for name in ("operations", "delayed", "rejected"))
