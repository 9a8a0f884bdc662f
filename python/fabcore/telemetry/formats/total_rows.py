"""The total rows of an export, in any language: they are known by their sum."""

import math

import polars as pl

from fabcore._files import ChunkReader
from fabcore.telemetry.parsed import Tally

_NAMING = ("date", "start", "workspace", "workspace_id", "item", "item_id", "item_kind")
# Among fewer rows, one may well be the sum of the others by chance.
_FEWEST_ADDENDS = 3


def _totals(names: pl.DataFrame, costs: pl.Series, row: int) -> pl.Series | None:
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
        if (is_total := _totals(names, costs, row)) is not None:
            tally.count(is_total.sum(), "total_rows", "Left out {n:# total row}.")
            return reader.filter(~is_total & (pl.int_range(len(costs), eager=True) <= last))
    return reader
