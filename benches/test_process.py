"""Commands as whole processes: their start-up, processor time and peak memory."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest

from benches import inputs, workloads

pytestmark = pytest.mark.skipif(os.name == "nt", reason="peak memory is read through `resource`")
# A fresh interpreter in between, since a child starts with its parent's peak.
_MEASURING = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)"
)


def _python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True)


def measured(benchmark, *arguments):
    """Return what a command prints as JSON, its CPU-seconds and its peak memory in MB."""
    command = "-c", _MEASURING, sys.executable, "-m", "fabcore", *arguments, "--json"
    ran = benchmark.pedantic(_python, command)
    cpu_seconds, peak = map(float, ran.stderr.split()[-2:])
    return json.loads(ran.stdout), cpu_seconds, peak / (1e6 if sys.platform == "darwin" else 976.6)


def _replayed(benchmark, path):
    """Return the operations replayed, the CPU-seconds and the peak memory."""
    answer, *used = measured(benchmark, "replay", path, "--sku", "F256")
    return sum(row["operations"] for row in answer["summary"]), *used


def test_small_exports(benchmark, note):
    folder = inputs.exports()
    operations, cpu_seconds, _ = _replayed(benchmark, folder)
    note(f"`replay` of {inputs.EXPORTS:,} small app exports", cpu_seconds, "CPU-seconds", 15)
    assert operations == sum(path.read_bytes().count(b"\n") - 1 for path in folder.iterdir())


def test_many_capacities(benchmark, note, tmp_path):
    workloads.many_capacities().write_parquet(path := tmp_path / "rows.parquet")
    operations, _, peak_mb = _replayed(benchmark, path)
    note("`replay` of 50 capacities over 4 weeks, 400,000 rows", peak_mb, "MB", 500)
    assert operations == 400_000


def test_many_generated_capacities(benchmark, note, tmp_path):
    path, options = tmp_path / "rows.parquet", "--capacities 50 --days 28 --operations 8000"
    _python("-m", "fabcore", "generate", path, *options.split())
    operations, _, peak_mb = _replayed(benchmark, path)
    note("The same from `generate`", peak_mb, "MB", 500)
    assert operations >= 300_000


def test_four_years(benchmark, note, tmp_path):
    rows = pl.concat(workloads.standard(1, 1, first_day=day) for day in (0, 4 * 365 - 2))
    rows.with_columns(cu_seconds=1.0).write_csv(path := tmp_path / "rows.csv")
    operations, _, peak_mb = _replayed(benchmark, path)
    note("`replay` of two rows four years apart", peak_mb, "MB", 1000)
    assert operations == 2


def test_100_million(benchmark, note):
    def write(folder):
        folder.mkdir(exist_ok=True)
        for month in range(10):
            rows = workloads.standard(seed=month, first_day=month * workloads.DAYS)
            rows.write_parquet(folder / f"{month}.parquet")

    operations, _, peak_mb = _replayed(benchmark, inputs.cached("months", write))
    note("`replay` of 100 million rows in four columns of Parquet", peak_mb, "MB", 1500)
    assert operations == 10**8


def test_events_memory(benchmark, note):
    operations, _, peak_mb = _replayed(benchmark, inputs.event_file(".jsonl"))
    note("`replay` of 1 million events", peak_mb, "MB")
    assert operations == inputs.EVENTS


def test_hotspots(benchmark, note, tmp_path):
    workloads.named(workloads.standard(300_000)).write_parquet(path := tmp_path / "rows.parquet")
    answer, cpu_seconds, peak_mb = measured(benchmark, "hotspots", path, "--sku", "F256")
    note("`hotspots` of 300,000 named rows", cpu_seconds, "CPU-seconds", 4)
    note("Its peak memory", peak_mb, "MB", 500)
    assert answer["items"]


def test_start_up(beside, note, tmp_path, monkeypatch):
    # An installed package has its bytecode, as numpy and polars do.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path))
    workloads.standard(50, 1).write_csv(path := tmp_path / "rows.csv")
    (seconds, ran), (importing, _) = beside(
        lambda: _python("-m", "fabcore", "replay", path, "--sku", "F256", "--json"),
        lambda: _python("-c", "import numpy, polars"),
        rounds=7,
    )
    note("`replay` of 50 rows", seconds / importing, "× importing numpy and polars", 1.4)
    assert json.loads(ran.stdout)["summary"][0]["operations"] == 50
