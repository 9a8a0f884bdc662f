"""Small integer codes for text columns, so that per-row work never touches text."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._native import columns as native

Floats = NDArray[np.float64]


class Encoded(NamedTuple):
    """A column: `values` themselves, or with `codes` the dictionary that those index."""

    values: pl.Series
    codes: pl.Series | None = None

    def decoded(self, rows: pl.Series | None = None) -> pl.Series:
        """Return all of the column, or some rows."""
        if self.codes is None:
            return self.values if rows is None else self.values.gather(rows)
        codes = self.codes if rows is None else self.codes.gather(rows)
        if len(self.values) == 1:
            return self.values.new_from_index(0, len(codes))
        return self.values.gather(codes.cast(pl.UInt32))

    def as_enum(self) -> pl.Series:
        if self.codes is None:
            return self.values
        return Encoded(self.values.cast(pl.Enum(self.values.drop_nulls())), self.codes).decoded()

    def filter(self, keep: pl.Series) -> "Encoded":
        if self.codes is None:
            return Encoded(self.values.filter(keep))
        return Encoded(self.values, self.codes.filter(keep))


def encoded(column: pl.Series) -> Encoded:
    """Return a column with its distinct values as a dictionary, which an Enum has already."""
    if isinstance(column.dtype, pl.Enum) and not column.has_nulls():
        return Encoded(column.dtype.categories.alias(column.name), column.to_physical())
    codes, distinct = dictionary_encode(column.to_frame())
    return Encoded(distinct.to_series(), pl.Series(codes))


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Boolean) or column.dtype.is_unsigned_integer():
        return column
    is_coded = isinstance(column.dtype, pl.Categorical | pl.Enum)
    return column.to_physical() if is_coded else column.hash()


def joint_codes(columns: Sequence[Encoded], height: int) -> tuple[NDArray[np.uint32], pl.DataFrame]:
    """Return a code per row, and the distinct rows in the order of their codes."""
    varying = [
        _comparable(values) if codes is None else codes
        for values, codes in columns
        if len(values) > 1 and values.count()
    ]
    codes, first_rows = np.zeros(height, np.uint32), [0][:height]
    if varying:
        codes, first_rows = native.distinct(varying)
    rows = pl.Series(first_rows, dtype=pl.UInt32)
    return codes, pl.DataFrame([column.decoded(rows) for column in columns])


def dictionary_encode(columns: pl.DataFrame) -> tuple[NDArray[np.uint32], pl.DataFrame]:
    """Return `joint_codes` of a frame."""
    return joint_codes([Encoded(column) for column in columns], columns.height)


def rows_where(
    batch: pl.DataFrame, name: str, test: Callable[[str | None], bool]
) -> NDArray[np.bool_]:
    """Return which rows pass a test, run once per distinct value of a column that may be absent."""
    if name not in batch.columns:
        return np.zeros(batch.height, dtype=np.bool_)
    codes, values = dictionary_encode(batch[[name]])
    passes = np.array([test(value) for value in values[name]], dtype=np.bool_)
    return passes.take(codes) if passes.any() else np.zeros(batch.height, dtype=np.bool_)


def map_distinct(values: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Return `change(values)`, computed once per distinct value."""
    distinct, codes = encoded(values)
    return Encoded(change(distinct).alias(values.name), codes).decoded()
