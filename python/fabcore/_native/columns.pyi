"""Work on whole columns that knows nothing of Fabric. A Series is read in place."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

def distinct(columns: Sequence[pl.Series]) -> tuple[NDArray[np.uint32], list[int]]:
    """Return a number for each row, roughly commonest first, and each number's first row.

    The columns hold text, booleans or unsigned integers.
    """

def repeated_rows(hashes: pl.Series) -> NDArray[np.int64]:
    """Return, in order, the rows whose hash comes more than once. Zero stands for null."""

def distinct_by_code(
    codes: NDArray[np.uint32], columns: Sequence[pl.Series]
) -> list[NDArray[np.int64]]:
    """Return for each code, in no order, the distinct 32-bit numbers that its rows have."""

def sampled_rows(micros: list[int], series: list[int]) -> list[bool]:
    """Return which rows, in a file's order, are only a sample of the series that each is in."""

def tidied(text: pl.Series) -> Any:
    """Return text trimmed and in NFC, null where blank, as an Arrow array. None if it was so."""

def id_hashes(ids: pl.Series) -> NDArray[np.uint64]:
    """Return a hash of each text that is the same in every release, and 0 for a null."""

def are_plain_ids(ids: pl.Series) -> NDArray[np.bool_]:
    """Return whether each cell is null, or an id with nothing to trim or put in lower case."""

def json_depth(text: bytes) -> int:
    """Return how deeply a text nests, whether it is valid JSON or not."""

# The classes' attributes are described in rust/columns/src. One of type `Any` is an Arrow array.

class Times:
    micros: Any
    is_local: Any
    order: str | None
    lacks_seconds: bool
    lacks_clock: bool
    problem: tuple[int, str] | None

def read_times(text: pl.Series, order: str | None) -> Times:
    """Return a column's times in the order "dmy", "mdy" or "ymd", or else in the one it shows."""

class Numbers:
    values: dict[str, Any]
    proven: list[str]
    first_misfit: dict[str, int | None]

def read_numbers(text: pl.Series, percent_sign: float | None) -> Numbers:
    """Return a column's numbers under each decimal mark: "point" and "comma"."""

class Split:
    columns: list[Any]
    rows: Any
    widths: Any
    count: int
    end: int
    problem: tuple[str, int, str] | None

def split_rows(data: bytes, separator: int, width: int, is_last: bool) -> Split:
    """Return the whole rows at the start of a delimited text, as columns of text."""

def suspect_rows(text: Sequence[pl.Series], header: str) -> list[int]:
    """Return the rows of a table's columns of text that may not be data. `header` is its first."""

def odd_row(cells: Sequence[str | None], headers: Sequence[str]) -> str | None:
    """Return "empty row", "total row", "footer row", "cut" or "repeated header", or None."""

def sheet_extent(xml: bytes) -> tuple[int, int]:
    """Return the last row and the last column that a worksheet's XML names."""

class ParquetRun:
    """Successive rows of files with the same columns. An OSError names the file at fault."""

    offset: int
    height: int
    names: list[str]

    def head(self, rows: int) -> ParquetRun: ...
    def read(self, columns: Sequence[tuple[str, str]]) -> list[tuple[list[Any], Any]]:
        """Return each column's chunks, and its dictionary or None.

        A column is a name, and a form for text: "plain", "coded", "hashed", or "cheapest",
        which is coded if its values repeat.
        """

def parquet_runs(paths: Sequence[Path], rows: int) -> list[ParquetRun]:
    """Return the files in runs of about so many rows."""

class Pulled:
    count: int
    taken: NDArray[np.uint32]
    others: list[tuple[int, bytes]]
    columns: list[tuple[int, Any]]
    unasked: list[str]

def pull_json(
    texts: bytes | pl.Series, fields: Sequence[str], fewest_fields: int, max_depth: int
) -> Pulled:
    """Return these fields of each line, or of each cell, that is a valid JSON object."""
