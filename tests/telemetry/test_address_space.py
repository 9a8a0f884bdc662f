"""Reading and refusing under `ulimit -v`."""

import json
import os
import subprocess
import sys
import tracemalloc

import pytest

from fabcore import read
from tests.telemetry import writers as w

EVENT = json.dumps(w.event(w.operation()))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("second_line", "status", "words"),
    [("", 0, "not throttled"), ('{"data":' * 10_000 + "1" + "}" * 10_000, 2, "nested deeper")],
    ids=["read", "refused"],
)
def test_one_gigabyte_of_address_space_is_enough(text_file, second_line, status, words):
    path = text_file(f"{EVENT}\n{second_line}\n", "e.jsonl")
    capped = ["sh", "-c", 'ulimit -v 1000000 && exec "$@"', "sh"]
    threads = ("POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    done = subprocess.run(
        [*capped, sys.executable, "-m", "fabcore", "replay", path],
        capture_output=True,
        text=True,
        env=os.environ | dict.fromkeys(threads, "2"),
        check=False,
    )
    assert done.returncode == status, done.stderr
    assert words in done.stdout + done.stderr


def test_a_small_workbook_reserves_little(tmp_path):
    path = w.save_xlsx(tmp_path / "ops.xlsx", [w.operation()])
    tracemalloc.start()
    try:
        read(path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 64 << 20
