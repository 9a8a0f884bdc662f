"""`fabcore replay --json` as a process: its time and memory as the input grows."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from benches import workloads
from benches.events import write_events


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    folder = tmp_path_factory.mktemp("months")
    paths = [folder / f"{month}.parquet" for month in range(10)]
    for month, path in enumerate(paths):
        workloads.standard(seed=month, first_day=month * workloads.DAYS).write_parquet(path)
    yield paths
    shutil.rmtree(folder)


def replay(paths):
    """Return the operations replayed, and the process's peak memory in GB."""
    # A fresh interpreter in between, since a child starts with its parent's peak.
    measuring = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    command = [sys.executable, "-m", "fabcore", "replay", *paths, "--sku", "F256", "--json"]
    ran = subprocess.run(
        [sys.executable, "-c", measuring, *command], capture_output=True, check=True
    )
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return json.loads(ran.stdout)["summary"][0]["operations"], int(ran.stderr) * unit_bytes / 1e9


pytestmark = pytest.mark.skipif(os.name == "nt", reason="peak memory is read through `resource`")


def test_10_million(timed, months):
    assert timed("10 million from Parquet", lambda: replay(months[:1]), rounds=3)[0] == 10**7


def test_100_million(timed, note, months):
    name = "100 million from Parquet"
    operations, peak_gb = timed(
        name, lambda: replay(months), "10 million from Parquet", 12, rounds=3
    )
    note("its peak memory", f"{peak_gb:.2f} GB", "1.5 GB")
    assert operations == 10**8


@pytest.mark.parametrize("millions", [1, 10])
def test_events(timed, note, tmp_path, millions):
    """Ten million take 8 GB of disk."""
    path, name = tmp_path / "events.jsonl", "{} million events, by the command".format
    write_events(path, millions * 10**6)
    per = name(1) if millions > 1 else None
    operations, peak_gb = timed(name(millions), lambda: replay([path]), per, rounds=2)
    path.unlink()
    note("its peak memory", f"{peak_gb:.2f} GB", "")
    assert operations == millions * 10**6
