"""Typed tables that are read a column at a time: a frame, Parquet, or a frame spilled to disk."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Mapping
from functools import cached_property
from typing import IO, Any

import polars as pl

from fabcore._files.sources import reading
from fabcore._native import columns as native
from fabcore._util import Encoded, encoded
from fabcore.errors import InputError

Columns = dict[str, Encoded]


class Table:
    """Rows of a source that are numbered from `first_row`. This class holds them in a frame."""

    def __init__(self, name: str, frame: pl.DataFrame, first_row: int = 1) -> None:
        self.name = name
        self.first_row = first_row
        self.height = frame.height
        self.schema: Mapping[str, pl.DataType] = frame.schema
        self._frame = frame

    def read(self, forms: Mapping[str, str], most_rows: int | None = None) -> Columns:
        """Return columns in the forms of `ParquetRun.read`, less those that it cannot hash."""
        return {n: Encoded(self._frame[n][:most_rows]) for n in forms if forms[n] != "hashed"}

    def whole(self) -> pl.DataFrame:
        return frame_of(self.read(dict.fromkeys(self.schema, "plain")))


class ParquetTable(Table):
    """`partitions` are the columns that the names of the files' folders give."""

    def __init__(self, name: str, run: native.ParquetRun, partitions: Mapping[str, str]) -> None:
        super().__init__(name, pl.DataFrame(), run.offset + 1)
        self.height = run.height
        self._run = run
        self._partitions = {key: v for key, v in partitions.items() if key not in run.names}
        empty = self.read(dict.fromkeys([*run.names, *self._partitions], "plain"), 0)
        self.schema = {name: column.values.dtype for name, column in empty.items()}

    def read(self, forms: Mapping[str, str], most_rows: int | None = None) -> Columns:
        run = self._run if most_rows is None else self._run.head(most_rows)
        given = (pl.Series(key, [value]) for key, value in self._partitions.items() if key in forms)
        columns = {value.name: Encoded.constant(value, run.height) for value in given}
        stored = {name: form for name, form in forms.items() if name not in columns}
        with reading(self.name):
            for name, (chunks, dictionary) in zip(stored, run.read([*stored.items()]), strict=True):
                if chunks:
                    cells = pl.concat(map(pl.Series, chunks), rechunk=False).alias(name)
                    values = pl.Series(dictionary).alias(name) if dictionary else cells
                    columns[name] = Encoded(values, cells if dictionary else None)
        return columns


class Spill:
    """A temporary file, which has no name and goes when the last of its tables does."""

    lock = threading.Lock()

    @cached_property
    def file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


class SpilledTable(Table):
    def __init__(self, name: str, frame: pl.DataFrame, spill: Spill) -> None:
        super().__init__(name, frame.clear())
        self.height = frame.height
        self._spill = spill
        self._places = {}
        try:
            for column in frame:
                self._places[column.name] = spill.file.tell()
                is_text = column.dtype == pl.Categorical
                pickle.dump(encoded(column) if is_text else Encoded(column), spill.file)
            spill.file.flush()
        except OSError as error:
            problem = f"{tempfile.gettempdir()}: cannot hold the input's rows ({error.strerror})"
            raise InputError(f"{problem}; set TMPDIR to a folder with more room") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.name, self.whole())

    def read(self, forms: Mapping[str, str], most_rows: int | None = None) -> Columns:
        columns = Columns()
        with self._spill.lock:
            for name in (name for name in forms if forms[name] != "hashed"):
                self._spill.file.seek(self._places[name])
                columns[name] = pickle.load(self._spill.file)
        return columns


def frame_of(columns: Columns, rows: pl.Series | None = None) -> pl.DataFrame:
    return pl.DataFrame([column.decoded(rows) for column in columns.values()])
