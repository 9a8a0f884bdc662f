"""The operations of one experience, and how much of them runs at the same time."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._util import Floats, dictionary_encode, rows_where
from fabcore.experiences import traits
from fabcore.telemetry import schema
from fabcore.telemetry.schema import OPERATIONS, TELLING_EXPERIENCE, conform
from fabcore.telemetry.telemetry import Telemetry

Micros = NDArray[np.int64]


def names_experiences(columns: Sequence[str]) -> bool:
    return any(name in columns for name in TELLING_EXPERIENCE)


def has_experience(batch: pl.DataFrame, experience: str) -> NDArray[np.bool_]:
    if not names_experiences(batch.columns) or batch.is_empty():
        return np.zeros(batch.height, np.bool_)
    codes, names = dictionary_encode(batch.select(n for n in TELLING_EXPERIENCE if n in batch))
    is_own = [traits(**row).experience == experience for row in names.iter_rows(named=True)]
    return np.array(is_own, np.bool_).take(codes)


def as_running(rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Return `capacity`, `cu_seconds` and `columns`, null where absent, and `start` and `end`.

    The times are in microseconds, with any recorded delay taken off the front.
    """
    start, end = pl.col("start").dt.epoch("us"), pl.col("end").dt.epoch("us")
    delay_micros = (pl.coalesce(pl.col("^delay_seconds$"), 0) * 1e6).cast(pl.Int64)
    times = rows.select(start=pl.min_horizontal(start + delay_micros, end), end=end)
    named = conform(rows, {name: OPERATIONS[name] for name in ("capacity", "cu_seconds", *columns)})
    return named.with_columns(pl.col("capacity").fill_null(schema.UNNAMED_CAPACITY), *times)


def operations_that_ran(
    telemetry: Telemetry, experience: str | None, columns: Sequence[str]
) -> pl.DataFrame:
    """Return the rows that ran, `as_running`: those of one experience, or for None all."""
    parts = [as_running(pl.DataFrame(schema=OPERATIONS), columns)]
    telemetry.check()
    rows = []
    for codes, labels, _ in telemetry.coded(["status", *TELLING_EXPERIENCE], derive=False):
        keep = ~rows_where(labels, "status", schema.is_rejected)
        keep &= has_experience(labels, experience) if experience else True
        rows.append(pl.Series(np.flatnonzero(keep[codes])))
    wanted = ["start", "end", "cu_seconds", "capacity", "delay_seconds", *columns]
    parts += (as_running(batch, columns) for batch in telemetry.batches(wanted, False, rows))
    return pl.concat(parts)


def measurable_end() -> pl.Expr:
    """Return an end a second or more after the start: exports round times to seconds."""
    return pl.max_horizontal("end", pl.col("start") + 1_000_000).alias("end")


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
        """Return the integral over each span, in rate times microseconds."""
        so_far = np.concatenate([[0], np.cumsum(self.levels * np.diff(self.times))])
        first = self.times[0]
        at_edges = np.interp(np.stack([starts, ends]) - first, self.times - first, so_far)
        return np.asarray(at_edges[1] - at_edges[0], np.float64)


def cu_load(work: pl.DataFrame) -> Load:
    """Return CU over time, with each row's CU-seconds spread evenly over its run."""
    starts, ends = work["start"].to_numpy(), work.select(measurable_end())["end"].to_numpy()
    return Load(starts, ends, work["cu_seconds"].to_numpy() * 1e6 / (ends - starts))
