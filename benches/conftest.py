"""Times fabcore beside its peers, and ends the run with the tables of docs/performance.md."""

import os
import platform
import re
import time
from pathlib import Path

import polars as pl
import pytest

_RACES = [
    "| Work | Time | Peer | Its time | Times faster | At least |",
    "|---|--:|---|--:|--:|--:|",
]
_FIGURES = ["| Also | Measured | At most |", "|---|--:|--:|"]


def best(*works, rounds=3, clock=time.perf_counter):
    """Return each work's least seconds and last result. They take turns, to share any noise."""
    found = [(float("inf"), None)] * len(works)
    for _ in range(rounds):
        for number, work in enumerate(works):
            start = clock()
            result = work()
            found[number] = min(found[number][0], clock() - start), result
    return found


def _shown(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


@pytest.fixture
def race():
    """Add a row to the first table. Returns fabcore's answer and the peer's."""

    def run(name, work, peer_name, peer, at_least, rounds=3, times=1):
        (seconds, ours), (peer_seconds, theirs) = best(work, peer, rounds=rounds)
        seconds /= times
        ratio = f"{peer_seconds / seconds:.2f}"
        cells = name, _shown(seconds), peer_name, _shown(peer_seconds), ratio, str(at_least)
        _RACES.append(f"| {' | '.join(cells)} |")
        return ours, theirs

    return run


@pytest.fixture
def note():
    """Add a row to the second table."""
    return lambda name, figure, at_most="": _FIGURES.append(f"| {name} | {figure} | {at_most} |")


def _processor():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write(f"{os.cpu_count()} cores of {_processor()}, polars {pl.__version__}")
    for table in (_RACES, _FIGURES):
        if len(table) > 2:
            write("\n" + "\n".join(table))
