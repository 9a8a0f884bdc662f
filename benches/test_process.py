"""`fabcore replay --json` as a whole process: its start-up and its peak memory."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest

from benches import inputs, workloads
from benches.conftest import best

pytestmark = pytest.mark.skipif(os.name == "nt", reason="peak memory is read through `resource`")
# A fresh interpreter in between, since a child starts with its parent's peak.
_MEASURING = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
)


def _python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True)


def _command(path):
    return "-m", "fabcore", "replay", path, "--sku", "F256", "--json"


def _peak(path):
    """Return the operations replayed, and the process's peak memory."""
    ran = _python("-c", _MEASURING, sys.executable, *_command(path))
    peak_bytes = int(ran.stderr.split()[-1]) * (1 if sys.platform == "darwin" else 1024)
    operations = sum(row["operations"] for row in json.loads(ran.stdout)["summary"])
    return operations, f"{peak_bytes / 1e6:,.0f} MB"


def test_many_capacities(note, tmp_path):
    workloads.many_capacities().write_parquet(path := tmp_path / "rows.parquet")
    operations, peak = _peak(path)
    note("`fabcore replay` of 50 capacities over 4 weeks, 400,000 rows", peak, "500 MB")
    assert operations == 400_000


def test_many_generated_capacities(note, tmp_path):
    path, options = tmp_path / "rows.parquet", "--capacities 50 --days 28 --operations 8000"
    _python("-m", "fabcore", "generate", path, *options.split())
    operations, peak = _peak(path)
    note("The same from `fabcore generate`", peak, "500 MB")
    assert operations >= 300_000


def test_four_years(note, tmp_path):
    rows = pl.concat(workloads.standard(1, 1, first_day=day) for day in (0, 4 * 365 - 2))
    rows.with_columns(cu_seconds=1.0).write_csv(path := tmp_path / "rows.csv")
    operations, peak = _peak(path)
    note("`fabcore replay` of two rows four years apart", peak, "1,000 MB")
    assert operations == 2


def test_100_million(note):
    def write(folder):
        folder.mkdir(exist_ok=True)
        for month in range(10):
            rows = workloads.standard(seed=month, first_day=month * workloads.DAYS)
            rows.write_parquet(folder / f"{month}.parquet")

    operations, peak = _peak(inputs.cached("months", write))
    note("`fabcore replay` of 100 million rows in four columns of Parquet", peak, "1,500 MB")
    assert operations == 10**8


def test_events_memory(note):
    operations, peak = _peak(inputs.event_file(".jsonl"))
    note("`fabcore replay` of 1 million events", peak)
    assert operations == inputs.EVENTS


def test_start_up(note, tmp_path, monkeypatch):
    # An installed package has its bytecode, as numpy and polars do.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path))
    workloads.standard(50, 1).write_csv(path := tmp_path / "rows.csv")
    (seconds, ran), (importing, _) = best(
        lambda: _python(*_command(path)), lambda: _python("-c", "import numpy, polars"), rounds=7
    )
    figure = f"{seconds / importing:.2f} × importing numpy and polars"
    note("`fabcore replay` of 50 rows, whole process", figure, "1.4 ×")
    assert json.loads(ran.stdout)["summary"][0]["operations"] == 50
