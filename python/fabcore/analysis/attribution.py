"""The rows and names that explain and chargeback share usage among."""

from collections.abc import Iterator, Sequence

import polars as pl

from fabcore._ledger import WINDOW_COLUMNS, Replay

UNNAMED = "(unnamed)"
UNATTRIBUTED = "(no operations)"


def named(column: str, unnamed: str = UNNAMED) -> pl.Expr:
    """Return a column as text, with one name for all rows that have none."""
    return pl.col(column).cast(pl.String).fill_null(unnamed)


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
