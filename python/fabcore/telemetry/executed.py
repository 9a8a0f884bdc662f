"""The operations of one experience, and how much of them runs at the same time."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._util import Floats, dictionary_encode, rows_where
from fabcore.experiences import traits
from fabcore.telemetry.schema import OPERATIONS, TELLING_EXPERIENCE, UNNAMED_CAPACITY, is_rejected
from fabcore.telemetry.telemetry import Telemetry

# Exports round times to seconds, so a shorter duration says nothing about a rate.
SHORTEST_MICROS = 1_000_000
Micros = NDArray[np.int64]


def names_experiences(columns: Sequence[str]) -> bool:
    return any(name in columns for name in TELLING_EXPERIENCE)


def has_experience(batch: pl.DataFrame, experience: str) -> NDArray[np.bool_]:
    telling = [name for name in TELLING_EXPERIENCE if name in batch.columns]
    if not telling or batch.is_empty():
        return np.zeros(batch.height, np.bool_)
    codes, names = dictionary_encode(batch[telling])
    found = [traits(**row).experience == experience for row in names.iter_rows(named=True)]
    return np.array(found, np.bool_).take(codes)


def running_times(columns: Sequence[str]) -> tuple[pl.Expr, pl.Expr]:
    """Return `start` and `end` in microseconds, with any recorded delay taken off the front."""
    start, end = pl.col("start").dt.epoch("us"), pl.col("end").dt.epoch("us")
    if "delay_seconds" not in columns:
        return start, end
    delay_micros = (pl.col("delay_seconds").fill_null(0) * 1e6).cast(pl.Int64)
    return pl.min_horizontal(start + delay_micros, end).alias("start"), end


def as_running(rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Return the rows in the columns of `operations_that_ran`."""
    wanted = dict.fromkeys(["capacity", "cu_seconds", *columns])
    given = ((n, pl.col(n) if n in rows.columns else pl.lit(None)) for n in wanted)
    return rows.select(
        *(values.cast(OPERATIONS[name]).alias(name) for name, values in given),
        *running_times(rows.columns),
    ).with_columns(pl.col("capacity").fill_null(UNNAMED_CAPACITY))


def operations_that_ran(
    telemetry: Telemetry, experience: str | None, columns: Sequence[str]
) -> pl.DataFrame:
    """Return the rows that ran, of one experience or for None of all.

    They have `capacity`, `cu_seconds`, `running_times` and `columns`, null where absent.
    """
    parts = [as_running(pl.DataFrame(schema=OPERATIONS), columns)]
    if experience and not names_experiences(telemetry.columns):
        return parts[0]
    telemetry.check()
    wanted = ["start", "end", "cu_seconds", "capacity", "status", "delay_seconds"]
    for batch in telemetry.batches([*wanted, *TELLING_EXPERIENCE, *columns], derive=False):
        keep = ~rows_where(batch, "status", is_rejected)
        if experience:
            keep &= has_experience(batch, experience)
        parts.append(as_running(batch.filter(pl.Series(keep)), columns))
    return pl.concat(parts)


def measurable_end() -> pl.Expr:
    return pl.max_horizontal("end", pl.col("start") + SHORTEST_MICROS).alias("end")


class Load:
    """The sum of rates that each hold from a start to an end.

    >>> load = Load(np.array([0, 2]), np.array([4, 6]), np.array([1.0, 3.0]))
    >>> load.levels.tolist(), load.between(np.array([1]), np.array([3])).tolist()
    ([1.0, 4.0, 3.0], [5.0])
    """

    def __init__(self, starts: Micros, ends: Micros, rates: Floats) -> None:
        self.times, places = np.unique(np.concatenate([starts, ends]), return_inverse=True)
        running = np.cumsum(np.bincount(places, np.repeat([1.0, -1.0], len(starts))))
        sums = np.cumsum(np.bincount(places, np.concatenate([rates, -rates])))
        # Where nothing runs the sum is zero, so rounding errors end there.
        last_idle = np.maximum.accumulate(np.where(running == 0, np.arange(len(sums)), -1))
        sums -= np.where(last_idle >= 0, sums[last_idle], 0)
        # `levels[n]` holds from `times[n]` to `times[n + 1]`.
        self.levels: Floats = np.asarray(sums[:-1], np.float64)

    def between(self, starts: Micros, ends: Micros) -> Floats:
        """The integral over each span, in rate times microseconds."""
        so_far = np.concatenate([[0], np.cumsum(self.levels * np.diff(self.times))])
        first = self.times[0]
        at_ends, at_starts = (
            np.interp(times - first, self.times - first, so_far) for times in (ends, starts)
        )
        totals: Floats = at_ends - at_starts
        return totals


def cu_load(work: pl.DataFrame) -> Load:
    """CU over time, with each row's CU-seconds spread evenly over its run."""
    starts, ends = work["start"].to_numpy(), work.select(measurable_end())["end"].to_numpy()
    return Load(starts, ends, work["cu_seconds"].to_numpy() * 1e6 / (ends - starts))
