"""The files that tenants hold, beside DuckDB, which must find the same operations and cost."""

from functools import partial

import pytest

import fabcore
from benches import inputs, queries

SKU = "F256"
_EVENTS = {
    "parquet": ("1 million events, Parquet to summary", 1.7),
    "jsonl": ("The same as JSON lines", 1.3),
    "csv": ("The same as CSV with `data` as text", 1.3),
}


def race_to_summary(race, name, path, query, at_least):
    def replay():
        return fabcore.replay(path, SKU).summary

    summary, (operations, cu_seconds) = race(name, replay, "DuckDB", query, at_least)
    # DuckDB adds up what was recorded, where an enforced replay turns some of it away.
    recorded = fabcore.replay(path, SKU, as_recorded=True).summary
    assert summary["operations"].item() == operations
    assert recorded["cu_seconds"].item() == pytest.approx(cu_seconds, rel=1e-9)


def test_named(race):
    name, path = "10 million named operations, Parquet to summary", inputs.named()
    race_to_summary(race, name, path, partial(queries.named, path), 1.7)


@pytest.mark.parametrize("form", _EVENTS)
def test_events(race, form):
    (name, at_least), path = _EVENTS[form], inputs.event_file(f".{form}")
    race_to_summary(race, name, path, partial(queries.events, path), at_least)


@pytest.mark.parametrize("question", ["explain", "chargeback", "health", "warehouse", "report"])
def test_question(race, tmp_path, question):
    path = inputs.named()
    work = {
        "explain": lambda: fabcore.replay(path, SKU).explain().height,
        "chargeback": lambda: fabcore.chargeback(path, SKU).table.height,
        "health": lambda: fabcore.health(path, SKU).items.height,
        "warehouse": lambda: fabcore.warehouse.analyse(path, SKU).summary.height,
        "report": lambda: fabcore.replay(path, SKU).report(tmp_path / "r.html").stat().st_size,
    }[question]
    name, at_least = f"`{question}` of the named file", 0.7 if question == "report" else 1
    size, _ = race(name, work, "DuckDB", partial(queries.named, path), at_least)
    assert size > 0
