"""Operation events from JSON lines, beside polars merely parsing the same file."""

import polars as pl
import pytest

import fabcore
from benches.events import write_events

EVENTS = 1_000_000


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    path = tmp_path_factory.mktemp("events") / "events.jsonl"
    write_events(path, EVENTS)
    yield path
    path.unlink()


def test_polars_alone(timed, events):
    assert timed("pl.read_ndjson", lambda: pl.read_ndjson(events).height, rounds=3) == EVENTS


def test_replay(timed, events):
    def summary():
        return fabcore.replay(events, "F256").summary

    found = timed("1 million events to summary", summary, "pl.read_ndjson", 1.5, rounds=3)
    assert found["operations"].item() == EVENTS
