"""Excel workbooks. Every sheet that has a known header is a table."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import fastexcel
import polars as pl

from fabcore._files import bounds, headers_and_footers
from fabcore._files.chunk import Chunk, Vocabulary, distinct_headers, numbered
from fabcore._files.numbers import has_dotted_dates
from fabcore.errors import InputError

_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,9})(\d{1,12})["']""")
_ERROR_CELL = b' t="e"'
_STEP = 1 << 22


def _column_number(letters: bytes) -> int:
    return sum((c - ord("A") + 1) * 26**power for power, c in enumerate(letters.upper()[::-1]))


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    """The parser unpacks everything and lays each sheet out in full, empty cells included."""
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > bounds.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{name}: unpacks to {unpacked >> 20:,} MB, above the limit of"
            f" {bounds.MAX_WORKBOOK_BYTES >> 20} MB for a workbook; save it as CSV"
        )
    for member in archive.infolist():
        rows = columns = 1
        # Reading to the end also refuses a member that is larger than it says.
        with archive.open(member) as stream:
            tail = b""
            while step := stream.read(_STEP):
                if cells := _CELL.findall(tail + step) if "sheet" in member.filename else []:
                    letters, digits = zip(*cells, strict=True)
                    columns = max(columns, *map(_column_number, set(letters)))
                    rows = max(rows, *map(int, set(digits)))
                tail = step[-40:]
        if rows * columns > bounds.MAX_WORKBOOK_CELLS:
            raise InputError(
                f"{name}: a sheet spans {rows:,} rows and {columns:,} columns, above the limit of"
                f" {bounds.MAX_WORKBOOK_CELLS:,} cells; delete stray cells or save it as CSV"
            )


def _with_errors_as_text(data: bytes, archive: zipfile.ZipFile) -> bytes:
    """The parser reads #N/A as a blank, and in some exports a blank is zero."""
    sheets = [name for name in archive.namelist() if "sheets/" in name]
    if not any(_ERROR_CELL in archive.read(name) for name in sheets):
        return data
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as patched:
        for name in dict.fromkeys(archive.namelist()):
            xml = archive.read(name)
            patched.writestr(name, xml.replace(_ERROR_CELL, b' t="str"') if name in sheets else xml)
    return copy.getvalue()


def _sheet(
    book: fastexcel.ExcelReader, sheet: str, dtype: Literal["string", "boolean", "float"]
) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()


def _table(
    name: str, book: fastexcel.ExcelReader, sheet: str, vocabulary: Vocabulary
) -> tuple[int, Chunk] | None:
    cells = _sheet(book, sheet, "string")
    top = cells.head(bounds.MAX_ROWS_ABOVE_HEADER + 1).rows()
    scores = {
        at: headers_and_footers.header_score(row, vocabulary)
        for at, row in enumerate(top)
        if any(row)
    }
    if not scores:
        return None
    at = max(scores, key=scores.__getitem__)
    headers = distinct_headers(top[at])
    # Only a cell that is stored as a number has a truth value, and its text is rounded.
    is_number, numbers = _sheet(book, sheet, "boolean"), _sheet(book, sheet, "float")
    stored = pl.DataFrame(
        values.set(flags.is_null(), None).alias(header)
        for header, values, flags in zip(headers, numbers, is_number, strict=True)
    )
    cells.columns = headers
    rows = numbered(at + 2, cells.height - at - 1)
    body = cells[at + 1 :]
    usual_decimal = None if has_dotted_dates(body) else "."
    return scores[at][0], Chunk(name, body, rows, 0, usual_decimal, stored_numbers=stored[at + 1 :])


def chunks(name: str, data: bytes, vocabulary: Vocabulary) -> Iterator[Chunk]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "xl/workbook.xml" not in archive.namelist():
                raise InputError(f"{name}: an archive, not an xlsx workbook; unpack it first")
            _check_size(name, archive)
            data = _with_errors_as_text(data, archive)
        book = fastexcel.read_excel(data)
        sheets = book.sheet_names
        found = [
            _table(f"{name}, sheet {sheet}" if len(sheets) > 1 else name, book, sheet, vocabulary)
            for sheet in sheets
        ]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, fastexcel.FastExcelError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{name}: a damaged workbook ({reason}); export it again") from error
    scored = [entry for entry in found if entry]
    enough = min(3, max((score for score, _ in scored), default=0))
    table = 0
    for score, whole in scored:
        if score >= enough:
            for chunk in headers_and_footers.tables_in(replace(whole, table=table)):
                table = chunk.table + 1
                yield chunk
