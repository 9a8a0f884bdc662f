"""One capacity's task on a local Spark: the unit from which a cluster is sized."""

import re
from contextlib import suppress
from pathlib import Path

import fabcore
from benches import inputs
from benches.conftest import best
from tests.test_fleet import spark  # noqa: F401


def workers_peak_gb():
    """The workers are the JVM's children, so only Linux's process table knows their peaks."""
    peaks_kib = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"pyspark.daemon" in (process / "cmdline").read_bytes():
                peaks_kib += re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())
    return max(map(int, peaks_kib), default=0) * 1024 / 1e9


def test_fleet(note, spark):  # noqa: F811
    path = str(inputs.named())

    def replay():
        return fabcore.fleet.replay(spark.read.parquet(path), "F256").collect()

    [(seconds, [summary])] = best(replay, rounds=1)
    note("The fleet, 10 million named rows on a local Spark", f"{seconds:.1f} s", "18 s")
    if peak_gb := workers_peak_gb():
        note("Its Python worker's peak memory", f"{peak_gb:.1f} GB", "2 GB")
    alone = fabcore.replay(path, "F256").summary.row(0, named=True)
    assert all(summary[name] == alone[name] for name in ("operations", "delayed", "rejected"))
