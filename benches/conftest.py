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
    """Add a row per peer to the first table. Returns fabcore's answer and the peers'."""

    def run(name, work, peers, at_least, rounds=3, times=1):
        (seconds, ours), *others = best(work, *peers.values(), rounds=rounds)
        own = [name, _shown(seconds / times), str(at_least)]
        for peer, (peer_seconds, _) in zip(peers, others, strict=True):
            ratio = f"{peer_seconds * times / seconds:.2f}"
            cells = *own[:2], peer, _shown(peer_seconds), ratio, own[2]
            _RACES.append(f"| {' | '.join(cells)} |")
            own = ["", "", ""]
        return ours, *(theirs for _, theirs in others)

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
