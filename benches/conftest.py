"""Times fabcore beside its peers with pytest-benchmark, and says which targets are missed.

Each benchmark's `extra_info`, in the JSON, has its ratio to the peer and its target. The run ends
with the tables of docs/performance.md.
"""

import os
import platform
import re
import time
from pathlib import Path

import polars as pl
import pytest

_RACES = [
    "| Work | Time | Peer | Its time | Times faster | Target |",
    "|---|--:|---|--:|--:|--:|",
]
_FIGURES = ["| Also | Measured | At most |", "|---|--:|--:|"]
_MISSED = []


def _shown(seconds):
    return f"{seconds:.2f} s" if round(seconds, 3) >= 1 else f"{1000 * seconds:.3g} ms"


@pytest.fixture
def beside(benchmark):
    """Time a work and a peer in turns, so that they share any noise.

    Returns the least seconds and the last result of each.
    """

    def run(work, peer, rounds=3):
        peer_seconds, peer_results = [], []

        def time_peer():
            start = time.perf_counter()
            peer_results[:] = [peer()]
            peer_seconds.append(time.perf_counter() - start)

        result = benchmark.pedantic(work, setup=time_peer, rounds=rounds)
        benchmark.extra_info["peer_seconds"] = min(peer_seconds)
        return (benchmark.stats["min"], result), (min(peer_seconds), peer_results[0])

    return run


@pytest.fixture
def race(benchmark, beside):
    """Add a row to the first table. Returns fabcore's answer and the peer's."""

    def run(name, work, peer_name, peer, at_least=None, rounds=3, times=1):
        (seconds, ours), (peer_seconds, theirs) = beside(work, peer, rounds)
        ratio = peer_seconds * times / seconds
        is_met = at_least is None or ratio >= at_least
        benchmark.extra_info.update(
            work=name, peer=peer_name, times_faster=ratio, at_least=at_least, is_met=is_met
        )
        cells = name, _shown(seconds / times), peer_name, _shown(peer_seconds), f"{ratio:.2f}"
        _RACES.append(f"| {' | '.join(cells)} | {at_least or ''} |")
        if not is_met:
            _MISSED.append(f"{name}: {ratio:.2f} times {peer_name}, against {at_least}")
        return ours, theirs

    return run


@pytest.fixture
def note(benchmark):
    """Add a row to the second table."""

    def add(name, figure, unit, at_most=None):
        is_met = at_most is None or figure <= at_most
        benchmark.extra_info[name] = {unit: figure, "at_most": at_most, "is_met": is_met}
        shown = f"{figure:,.{0 if figure >= 100 else 2}f} {unit}"
        _FIGURES.append(f"| {name} | {shown} | {'' if at_most is None else f'{at_most:,}'} |")
        if not is_met:
            _MISSED.append(f"{name}: {shown}, against at most {at_most:,}")

    return add


def _processor():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write(f"{os.cpu_count()} cores of {_processor()}, polars {pl.__version__}")
    for table in (_RACES, _FIGURES):
        if len(table) > 2:
            write("\n" + "\n".join(table))
    write("\nMissed targets:\n- " + "\n- ".join(_MISSED) if _MISSED else "\nNo target is missed.")
