"""The files that tenants hold, beside DuckDB, which must find the same operations and cost."""

import time
from functools import partial

import polars as pl
import pytest

import fabcore
from benches import inputs, queries
from benches.conftest import best

SKU = "F256"
_EVENTS = {
    "jsonl": "1 million events, JSON lines to summary",
    "csv": "The same as CSV with `data` as text",
    "parquet": "The same as Parquet",
}


def _race_to_summary(race, name, path, query, tuned):
    peers = {"DuckDB": partial(query, path), "DuckDB, tuned": partial(tuned, path)}
    summary, *answers = race(name, lambda: fabcore.replay(path, SKU).summary, peers, 2)
    # DuckDB adds up what was recorded, where an enforced replay turns some of it away.
    recorded = fabcore.replay(path, SKU, as_recorded=True).summary
    for operations, cu_seconds in answers:
        assert summary["operations"].item() == operations
        assert recorded["cu_seconds"].item() == pytest.approx(cu_seconds, rel=1e-9)


def test_named(race):
    name = "10 million named operations, Parquet to summary"
    _race_to_summary(race, name, inputs.named(), queries.named, queries.named_tuned)


@pytest.mark.parametrize("form", _EVENTS)
def test_events(race, form):
    path = inputs.event_file(f".{form}")
    _race_to_summary(race, _EVENTS[form], path, queries.events, queries.events_tuned)


@pytest.fixture(scope="module")
def frame():
    return pl.read_parquet(inputs.named())


@pytest.mark.parametrize("question", ["health", "warehouse", "report", "explain", "chargeback"])
def test_question(race, frame, tmp_path, question):
    work = {
        "health": lambda: fabcore.health(frame, SKU).items,
        "warehouse": lambda: fabcore.warehouse.analyse(frame, SKU).answer,
        "report": lambda: fabcore.replay(frame, SKU).report(tmp_path / "report.html"),
        "explain": lambda: fabcore.replay(frame, SKU).explain(),
        "chargeback": lambda: fabcore.replay(frame, SKU).chargeback(),
    }[question]
    name = f"`{question}` of the named rows in a frame"
    peer = partial(queries.named, inputs.named())
    _, (operations, _) = race(name, work, {"DuckDB's summary": peer}, 1, rounds=2)
    assert operations == frame.height


def test_small_exports(note):
    folder = inputs.exports()
    [(seconds, summary)] = best(
        lambda: fabcore.replay(folder, SKU).summary, rounds=1, clock=time.process_time
    )
    note(f"{inputs.EXPORTS:,} small app exports", f"{seconds:.1f} CPU-seconds", "15")
    rows = sum(path.read_bytes().count(b"\n") - 1 for path in folder.iterdir())
    assert summary["operations"].item() == rows
