"""Small integer codes for text columns, so that per-row work never touches text."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._native import columns as native

Floats = NDArray[np.float64]


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.String, pl.Boolean):
        return column
    is_coded = isinstance(column.dtype, pl.Categorical | pl.Enum)
    return column.to_physical() if is_coded else column.hash()


def dictionary_encode(columns: pl.DataFrame) -> tuple[NDArray[np.uint32], pl.DataFrame]:
    """Return a code per row, and the distinct rows in the order of their codes."""
    codes, first_rows = native.distinct([_comparable(column) for column in columns])
    return codes, columns[first_rows]


def rows_where(
    batch: pl.DataFrame, name: str, test: Callable[[str | None], bool]
) -> NDArray[np.bool_]:
    """Apply a test once per distinct value of a column that the batch may lack."""
    if name not in batch.columns:
        return np.zeros(batch.height, dtype=np.bool_)
    codes, values = dictionary_encode(batch[[name]])
    passes = np.array([test(value) for value in values[name]], dtype=np.bool_)
    return passes.take(codes) if passes.any() else np.zeros(batch.height, dtype=np.bool_)


def map_distinct(values: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Return `change(values)`, computed once per distinct value."""
    codes, distinct = dictionary_encode(values.to_frame())
    changed = change(distinct.to_series()).alias(values.name)
    if len(changed) == 1:
        return changed.new_from_index(0, len(codes))
    return changed.gather(pl.Series(codes))
