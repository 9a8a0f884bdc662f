"""Sums per item: they say who used the capacity, but not when, so they cannot be replayed."""

from contextlib import suppress

import polars as pl

from fabcore._files import ChunkReader
from fabcore.errors import InputError
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Tally
from fabcore.wording import option

LEFT_OUT = ("total_rows", "Left out {n:# total row}.")
_NAMES = ("date", "start", "workspace", "workspace_id", "item", "item_id", "item_kind", "operation")
# Among fewer rows, one may well be the sum of the others by chance.
_FEWEST_ADDENDS = 3
_COUNTS = ("users", "rejected", "throttling_minutes")


def _is_sum(total: float, addends: pl.Series) -> bool:
    # Each figure may have been rounded to a whole number.
    return total > 0 and abs(float(addends.sum()) - total) <= min(len(addends) / 2, total / 1000)


def _without_subtotal_word(names: pl.DataFrame, costs: pl.Series) -> pl.DataFrame:
    """Return the names less a word in the last column that holds half of each group's cost."""
    rows, (*group, word) = names.with_columns(costs), names.columns
    whole = pl.sum("cu_seconds").over(group)
    rows = rows.drop_nulls(word).with_columns(off=(2 * pl.col("cu_seconds") / whole - 1).abs())
    halves = rows.filter(pl.col("off") < 1e-3)[word].value_counts(name="groups")
    # Where every group has two rows, neither stands out.
    is_telling = 2 < 2 * (groups := rows.n_unique(group)) < rows.height
    words = halves.filter(pl.col("groups") == groups, is_telling)[word].to_list()
    return names.with_columns(pl.when(~pl.col(word).is_in(words)).then(word))


def without_totals(reader: ChunkReader, tally: Tally) -> ChunkReader:
    """Return the table without its total, its subtotals and a footer below them.

    In any language, such rows name less than the others, and add up to the same.
    """
    costs = reader.number("cu_seconds")
    dates = reader.raw("date")
    if costs.count() < 2 or (dates.dtype.is_temporal() and not dates.has_nulls()):
        return reader
    names = pl.DataFrame([reader.text(name) for name in _NAMES if name in reader])
    if names.width > 1:
        names = _without_subtotal_word(names, costs)
    rows, last = pl.int_range(len(costs), eager=True), costs.is_not_null().arg_true()[-1]
    depths = pl.Series(names.select(pl.sum_horizontal(pl.all().is_not_null())))
    is_timed = names.get_column("date", default=reader.text("start")).is_not_null() & (depths > 1)
    is_total = pl.repeat(False, len(costs), eager=True)
    for depth in depths.unique().sort(descending=True):
        is_level, addends = depths == depth, costs.filter((depths > depth) & ~is_total)
        # A dated row that lacks a name may equal another by chance.
        is_level &= costs.is_not_null() & (~is_timed | (is_level.sum() < len(addends)))
        # Subtotals and their total may name equally much.
        if any(_is_sum(float(costs.filter(is_level).sum()) / n, addends) for n in (1, 2)):
            is_total |= is_level
    above = costs.filter(~is_total & (rows < last))
    # The total of a cut export is larger than its rows. With one column of names, none stands out.
    is_larger = depths[last] < depths.max() and costs[last] > above.sum()
    is_equal = len(above) >= _FEWEST_ADDENDS and _is_sum(costs[last], above)
    is_total[last] |= depths[last] <= 1 and (is_larger or is_equal)
    tally.count(is_total.sum(), *LEFT_OUT)
    return reader.filter(~is_total & (rows <= last)) if is_total.any() else reader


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
