"""Usage by name and day, as several questions need it."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import polars as pl

from fabcore._ledger import UNATTRIBUTED as UNATTRIBUTED
from fabcore._ledger import WINDOW_COLUMNS, Replay
from fabcore.dates import days_span_micros
from fabcore.timepoints import EPOCH
from fabcore.wording import as_shown, shown_zone

UNNAMED = "(unnamed)"


def named(column: str, unnamed: str = UNNAMED) -> pl.Expr:
    """Return a column as text, with one name for all rows that have none."""
    return pl.col(column).cast(pl.String).fill_null(unnamed)


def _local_date(micros: int) -> date:
    return as_shown(EPOCH + timedelta(microseconds=micros)).date()


def daily_sums(replay: Replay, by: Sequence[str], **details: bool) -> pl.DataFrame:
    """Return `Replay.sums` for each local `day` of the data."""
    edges = [edge for span in replay.spans_micros.values() for edge in span]
    days = pl.date_range(_local_date(min(edges)), _local_date(max(edges)), eager=True)
    sums = replay.sums(by, [days_span_micros(day, day, shown_zone()) for day in days], **details)
    return sums.with_columns(day=days.gather(sums["period"])).drop("period")


def admitted(replay: Replay, columns: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield each capacity's billable rows that ran and cost something, in bounded batches."""
    counts = pl.col("outcome").is_in(["ran", "delayed"]) & (pl.col("replayed_cu_seconds") > 0)
    counts &= pl.coalesce(pl.col("^billable$"), True)
    traced = ("capacity", "on_demand", "replayed_cu_seconds", *WINDOW_COLUMNS)
    kept = list(dict.fromkeys([*traced, *columns]))
    for batch in replay.rows([*columns, "billable"]):
        present = [name for name in kept if name in batch.columns]
        rows = batch.lazy().filter(counts).select(present).collect()
        if len(replay.capacities) > 1:
            for (name,), own in rows.partition_by("capacity", as_dict=True).items():
                yield str(name), own
        elif rows.height:
            yield next(iter(replay.capacities)), rows
