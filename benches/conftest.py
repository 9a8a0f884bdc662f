"""Times with pytest-benchmark, and ends the run with each figure as a ratio to its yardstick."""

import platform
from os import cpu_count

import polars as pl
import pytest

_SECONDS = {}
_ROWS = []


@pytest.fixture
def timed(benchmark):
    """Time `work` under a name. With `per`, report it as a multiple of other names' times."""

    def run(name, work, per=None, at_most=None, rounds=9):
        result = benchmark.pedantic(work, rounds=rounds)
        _SECONDS[name] = benchmark.stats["min"]
        _ROWS.append((name, per, at_most))
        return result

    return run


@pytest.fixture
def note():
    """Report a figure that is no time."""
    return lambda name, figure, at_most: _ROWS.append((name, figure, at_most))


def pytest_terminal_summary(terminalreporter):
    if not _ROWS:
        return
    write = terminalreporter.write_line
    write(
        f"{cpu_count()} cores, {platform.machine()}, polars {pl.__version__}; best of several runs"
    )
    write("| Benchmark | Time | Measured | At most |\n|---|--:|---|---|")
    for name, per, at_most in _ROWS:
        if name not in _SECONDS:
            write(f"| {name} | | {per} | {at_most} |")
            continue
        others = [other for other in (per if isinstance(per, list) else [per]) if other in _SECONDS]
        ratio = "; ".join(f"{_SECONDS[name] / _SECONDS[other]:.2f} × {other}" for other in others)
        write(f"| {name} | {1000 * _SECONDS[name]:,.0f} ms | {ratio} | {at_most or ''} |")
