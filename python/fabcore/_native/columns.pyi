"""Work on whole columns that knows nothing of Fabric. A Series is read in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

def distinct(columns: Sequence[pl.Series]) -> tuple[NDArray[np.uint32], list[int]]:
    """Return a number for each row, roughly commonest first, and each number's first row.

    The columns hold text, booleans or unsigned integers.
    """

def repeated(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return, once each and in any order, the hashes other than 0 that come more than once."""

def byte_classes(text: pl.Series, classes: Sequence[int]) -> NDArray[np.uint8]:
    """Return for each cell the union of the bits that 256 `classes` give its bytes."""

def iso_times(text: pl.Series, suffix: str) -> NDArray[np.int64] | None:
    """Return microseconds from 1970, if each cell is null (0) or an ISO time and then `suffix`."""

def quoting(data: bytes, separator: int) -> tuple[int, bool] | None:
    """Return the end of the last whole row of a CSV text, and whether every quote is closed.

    None means that a quote stands inside a cell that is not quoted.
    """

def count_lines(data: bytes) -> int:
    """Return how many line feeds there are."""

def medians(
    codes: pl.Series,
    group_of: NDArray[np.uint32],
    count: int,
    columns: Sequence[pl.Series],
    weights: pl.Series | None,
) -> list[NDArray[np.float64]]:
    """Return each column's median in each of the first `count` groups, NaN in an empty one.

    Each row has a code (UInt32), and each code a group.
    """

class Pulled:
    """A table of JSON objects. `rust/columns/src/json/mod.rs` says what each attribute means."""

    count: int
    taken: NDArray[np.uint32]
    others: list[tuple[int, bytes]]
    # Each column is an Arrow array.
    columns: list[tuple[int, Any]]
    unasked: list[str]

def pull_json(
    texts: bytes | pl.Series, fields: Sequence[str], fewest_fields: int, max_depth: int
) -> Pulled:
    """Return these fields of each line, or of each cell, that is a plain and valid JSON object."""
