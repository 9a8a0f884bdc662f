"""A store: replaying it beside DuckDB, the memory that filling it takes, and `watch` on it."""

from functools import partial

import fabcore
from benches import inputs, queries, stores
from benches.test_files import SKU, race_to_summary
from benches.test_process import measured, pytestmark  # noqa: F401


def test_named_store(race):
    name, query = "The named rows from a store", partial(queries.named, inputs.named())
    race_to_summary(race, name, stores.named(), query, 2.5)


def test_ingest(benchmark, note, tmp_path):
    command = "ingest", stores.event_files(), "--into", tmp_path
    answer, cpu_seconds, peak_mb = measured(benchmark, *command)
    note("`ingest` of 10 million events", peak_mb, "MB", 1000)
    note("Its processor time", cpu_seconds, "CPU-seconds")
    assert answer["added_rows"] == stores.EVENTS


def test_watch_on_a_year(beside, note):
    year, six_weeks = stores.history(52), stores.history(6)
    at = fabcore.read(six_weeks).series["timepoint"].max()
    (seconds, ours), (shorter_seconds, theirs) = beside(
        *(partial(fabcore.watch, each, SKU, at) for each in (year, six_weeks))
    )
    note("`watch` on a year's store", seconds / shorter_seconds, "× its time on six weeks", 1.5)
    assert ours.capacities.equals(theirs.capacities)
