"""Where one sorted table ends and the next begins, when they share a header."""

import polars as pl

# In no order, every other step goes the wrong way.
_STEPS_PER_BREAK = 4


def sorted_runs(columns: pl.DataFrame) -> pl.Series | None:
    """Number the runs of the column that is most nearly sorted, or None if none is nearly so."""
    best, least = None, float("inf")
    for column in columns:
        steps = column.to_physical().diff().fill_null(0)
        moves = int((steps != 0).sum())
        for breaks in (steps > 0, steps < 0):
            count = int(breaks.sum())
            if moves and count * _STEPS_PER_BREAK <= moves + 1 and count / moves < least:
                best, least = breaks, count / moves
    return None if best is None else best.cum_sum()
