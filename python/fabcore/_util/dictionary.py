"""Small integer codes for text columns, so that per-row work never touches text."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._native import columns as native

Floats = NDArray[np.float64]
_SAMPLE_ROWS = 4096


class Encoded(NamedTuple):
    """A column: `values` themselves, or with `codes` a dictionary whose every entry they use."""

    values: pl.Series
    codes: pl.Series | None = None

    @classmethod
    def constant(cls, value: pl.Series, height: int) -> "Encoded":
        return cls(value, pl.Series(np.zeros(height, np.uint8)))

    def decoded(self, rows: pl.Series | None = None) -> pl.Series:
        """Return all of the column, or some rows. Indexing is three times as fast as `gather`."""
        if self.codes is not None:
            rows = self.codes if rows is None else self.codes[rows]
        if rows is not None and len(self.values) == 1:
            return self.values.new_from_index(0, len(rows))
        return self.values if rows is None else self.values[rows.cast(pl.UInt32)]

    def as_enum(self) -> pl.Series:
        dtype = self.values.dtype if self.codes is None else pl.Enum(self.values.drop_nulls())
        return Encoded(self.values.cast(dtype), self.codes).decoded()


def encoded(column: pl.Series) -> Encoded:
    """Return a column with its distinct values as a dictionary, which an Enum may have already."""
    if isinstance(dtype := column.dtype, pl.Enum) and not column.has_nulls():
        values = dtype.categories.alias(column.name)
        if column.head(_SAMPLE_ROWS).n_unique() == len(values):
            return Encoded(values.cast(dtype), column.to_physical())
    codes, distinct = dictionary_encode(column.to_frame())
    return Encoded(distinct.to_series(), pl.Series(codes))


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Boolean) or column.dtype.is_unsigned_integer():
        return column
    is_coded = isinstance(column.dtype, pl.Categorical | pl.Enum)
    return column.to_physical() if is_coded else column.hash()


def joint_codes(columns: Sequence[Encoded], height: int) -> tuple[NDArray[Any], pl.DataFrame]:
    """Return a code of 8 or 32 bits per row, and the distinct rows in the order of their codes."""
    varying = [column for column in columns if len(column.values) > 1 and column.values.count()]
    if len(varying) == 1 and (own := varying[0].codes) is not None:
        zeros = pl.zeros(len(varying[0].values), pl.UInt32, eager=True)
        distinct = [c.values if c is varying[0] else c.decoded(zeros) for c in columns]
        own = own if own.dtype == pl.UInt8 else own.cast(pl.UInt32)
        return own.to_numpy(), pl.DataFrame(distinct)
    keys = [_comparable(values) if codes is None else codes for values, codes in varying]
    codes, firsts = native.distinct(keys) if keys else (np.zeros(height, np.uint32), [0][:height])
    rows = pl.Series(firsts, dtype=pl.UInt32)
    return codes, pl.DataFrame([column.decoded(rows) for column in columns])


def dictionary_encode(columns: pl.DataFrame) -> tuple[NDArray[np.uint32], pl.DataFrame]:
    """Return `joint_codes` of a frame."""
    return joint_codes([Encoded(column) for column in columns], columns.height)


def rows_where(batch: pl.DataFrame, name: str, test: Callable[[Any], bool]) -> NDArray[np.bool_]:
    """Return which rows pass a test, run once per distinct value of a column that may be absent."""
    if name not in batch.columns:
        return np.zeros(batch.height, dtype=np.bool_)
    codes, values = dictionary_encode(batch[[name]])
    passes = np.array([test(value) for value in values[name]], dtype=np.bool_)
    return passes.take(codes) if passes.any() else np.zeros(batch.height, dtype=np.bool_)


def map_distinct(values: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Return `change(values)`, computed once per distinct value."""
    if isinstance(dtype := values.dtype, pl.Enum) and not values.has_nulls():
        column = Encoded(dtype.categories.alias(values.name), values.to_physical())
    else:
        column = encoded(values)
    return Encoded(change(column.values).alias(values.name), column.codes).decoded()
