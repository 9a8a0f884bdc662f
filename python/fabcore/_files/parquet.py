"""Parquet files, which Rust reads by column, with text as dictionary codes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from fabcore._files import bounds
from fabcore._files.sources import unreadable
from fabcore._native import columns as native
from fabcore._util import Encoded
from fabcore.errors import InputError

Form = Literal["plain", "coded", "hashed"]
# By the name of Arrow's type. A store has hundreds of files with the same few types.
_DTYPES: dict[str, pl.DataType] = {}


class ParquetFile:
    """`partitions` are the columns that the names of its folders give."""

    def __init__(self, name: str, path: Path, partitions: Mapping[str, str]) -> None:
        # The working folder may change before the next read.
        self.name, self.path, self.partitions = name, path.absolute(), partitions
        self._stamp = self._stamp_now()

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "footer"}

    @cached_property
    def footer(self) -> native.ParquetFile:
        return native.ParquetFile(self.path)

    @cached_property
    def schema(self) -> dict[str, pl.DataType]:
        """The fields of a struct are columns, named by their path."""
        for name, arrow_type in self.footer.types:
            if arrow_type not in _DTYPES:
                _DTYPES[arrow_type] = pl.Series(self.footer.empty(name)).dtype
        return {name: _DTYPES[arrow_type] for name, arrow_type in self.footer.types}

    def _stamp_now(self) -> tuple[int, ...]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def require_unchanged(self) -> None:
        if not self.path.exists() or self._stamp_now() != self._stamp:
            raise InputError(f"{self.name}: has changed since it was read; read it again")


class _Span(NamedTuple):
    """What one thread reads of a column."""

    file: ParquetFile
    group: int
    offset: int
    rows: int


@dataclass
class Run:
    """Successive rows of files that have the columns of `file`. Rows count from 1."""

    file: ParquetFile
    first_row: int
    spans: list[_Span]
    height: int = 0

    def read(self, forms: Mapping[str, Form]) -> dict[str, Encoded]:
        """Return the columns. One that cannot be hashed before it is cleaned is left out."""
        if not self.spans:
            return {n: Encoded(pl.Series(self.file.footer.empty(n)).alias(n)) for n in forms}
        files = dict.fromkeys(span.file for span in self.spans)
        try:
            spans = [(file.footer, *place) for file, *place in self.spans]
            columns = native.read_parquet(spans, list(forms.items()))
        except OSError as error:
            raise unreadable(self.spans[error.filename or 0].file.name, error) from error
        finally:
            for file in files:
                file.require_unchanged()
        read = {}
        for name, (chunks, dictionary) in zip(forms, columns, strict=True):
            if chunks:
                cells = pl.concat([pl.Series(chunk) for chunk in chunks], rechunk=False).alias(name)
                is_coded = dictionary is not None
                read[name] = (
                    Encoded(pl.Series(dictionary).alias(name), cells) if is_coded else Encoded(cells)
                )
        return read

    def head(self, rows: int) -> "Run":
        spans = [span._replace(rows=min(rows, span.rows)) for span in self.spans[:1]]
        return Run(self.file, self.first_row, spans, sum(span.rows for span in spans))


def runs_of(files: Iterable[ParquetFile], rows: int) -> Iterator[Run]:
    """Yield the files in runs of about so many rows. An empty file gives an empty run."""
    run, step = None, min(rows, bounds.SPAN_ROWS)
    for file in files:
        if run and (file.schema, file.partitions) != (run.file.schema, run.file.partitions):
            yield run
            run = Run(file, run.first_row + run.height, [])
        run = run or Run(file, 1, [])
        for group, height in enumerate(file.footer.group_rows):
            for offset in range(0, height, step):
                if run.height >= rows:
                    yield run
                    run = Run(file, run.first_row + run.height, [])
                run.spans.append(_Span(file, group, offset, min(step, height - offset)))
                run.height += run.spans[-1].rows
    yield from [run] if run else []
