"""The stores that the benchmarks read, and the events that they ingest."""

import polars as pl

import fabcore
from benches import events, inputs, workloads

EVENTS = 10_000_000
_ROWS_A_DAY = 10_000


def named():
    """Return a store of the named file's rows."""
    return inputs.cached("named-store", lambda path: fabcore.ingest(inputs.named(), path))


def event_files():
    """Return a folder of 10 million events over 30 days, as Parquet, with none twice."""

    def write(folder):
        folder.mkdir(exist_ok=True)
        events.write_events(folder / "events.parquet", EVENTS)

    return inputs.cached("many-events", write)


def history(weeks):
    """Return a store of operations and their series. All such stores end in the same weeks."""

    def write(path):
        for week in range(52 - weeks, 52):
            rows = workloads.standard(7 * _ROWS_A_DAY, 7, seed=week, first_day=7 * week)
            rows = workloads.named(rows, seed=week)
            timeline = fabcore.replay(rows, "F256", as_recorded=True).timeline
            own = pl.col("timepoint").is_between(rows["start"].min(), rows["start"].max())
            fabcore.ingest([rows, timeline.filter(own)], path)

    return inputs.cached(f"store-of-{weeks}-weeks", write)
