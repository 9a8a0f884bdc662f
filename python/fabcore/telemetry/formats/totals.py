"""Sums per item: they say who used the capacity, but not when, so they cannot be replayed."""

import math
from contextlib import suppress

import polars as pl

from fabcore._files import ChunkReader
from fabcore.errors import InputError
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Tally
from fabcore.wording import option

LEFT_OUT = ("total_rows", "Left out {n:# total row}.")
_NAMING = ("date", "start", "workspace", "workspace_id", "item", "item_id", "item_kind")
# Among fewer rows, one may well be the sum of the others by chance.
_FEWEST_ADDENDS = 3
_COUNTS = ("users", "rejected", "throttling_minutes")


def _total_rows(names: pl.DataFrame, costs: pl.Series, row: int) -> pl.Series | None:
    """Return which rows are totals, if this one is the grand total. Subtotals share its word."""
    words = [cell for cell in names.row(row) if cell]
    is_last = row == costs.is_not_null().arg_true()[-1]
    is_itself = pl.int_range(len(costs), eager=True) == row
    has_word = names.select(pl.any_horizontal(pl.all().is_in(words[:1])).fill_null(False))[:, 0]
    for is_total in (is_itself | has_word, is_itself) if len(words) <= 1 else ():
        addends = costs.filter(~is_total).drop_nulls()
        fullest = names.select(pl.sum_horizontal(pl.all().is_not_null()).max()).item()
        stands_out = len(words) < fullest or (is_last and len(addends) >= _FEWEST_ADDENDS)
        # Each figure may have been rounded to a whole number.
        slack = min(len(addends) / 2, costs[row] / 1000)
        if stands_out and costs[row] > 0 and math.isclose(addends.sum(), costs[row], abs_tol=slack):
            return is_total
    return None


def without_totals(reader: ChunkReader, tally: Tally) -> ChunkReader:
    """Return the table without a total at its top or bottom, its subtotals, and a footer below."""
    costs = reader.number("cu_seconds")
    if costs.count() < 2:
        return reader
    names = pl.DataFrame([reader.text(column) for column in _NAMING if column in reader])
    first, last = costs.is_not_null().arg_true()[[0, -1]]
    for row in (last, first):
        if (is_total := _total_rows(names, costs, row)) is not None:
            tally.count(is_total.sum(), *LEFT_OUT)
            return reader.filter(~is_total & (pl.int_range(len(costs), eager=True) <= last))
    return reader


def read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    frame = common.table(reader, but=("date", "status", *_COUNTS))
    frame = frame.with_columns(pl.col("cu_seconds").fill_null(0))
    for name in filter(reader.__contains__, _COUNTS):
        # A user's own column of such a name may hold something else.
        with suppress(InputError):
            frame = frame.with_columns(reader.number(name).cast(schema.TOTALS[name], strict=False))
    if "date" in reader:
        # A day is the app's own, so no zone moves it.
        times = reader.time("date", always_utc=True)
        frame = frame.with_columns(times.dt.date(), _time=times)
        checks.require(frame, reader, ["date"])
    elif timed := [own.name.strip() for own in reader.chunk.frame if _looks_timed(own)]:
        raise InputError(
            f'{reader.chunk.name}: if "{timed[0]}" says when the work ran, give'
            f" {option('columns', {'date': timed[0]})}; if not, remove that column"
        )
    return frame


def _looks_timed(column: pl.Series) -> bool:
    top = column.head(20).drop_nulls()
    if column.dtype != pl.String:
        return column.dtype in (pl.Date, pl.Datetime)
    return bool(len(top) and top.str.contains(r"^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}([ T]|$)").all())
