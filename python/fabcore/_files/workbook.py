"""Excel workbooks. Every sheet that has a known header is a table."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import IO

import fastexcel
import polars as pl

from fabcore._files import bounds
from fabcore._files.chunk import Chunk, Vocabulary, distinct_headers, has_dotted_dates, numbered
from fabcore._native import columns as native
from fabcore.errors import InputError


def _opened(name: str, archive: zipfile.ZipFile) -> fastexcel.ExcelReader:
    """Return the workbook, if it fits: the parser lays each sheet out, empty cells included."""
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError(f"{name}: an archive, not an xlsx workbook; unpack it first")
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > bounds.MAX_WORKBOOK_BYTES:
        limit = f"the limit of {bounds.MAX_WORKBOOK_BYTES >> 20} MB for a workbook"
        raise InputError(f"{name}: unpacks to {unpacked >> 20:,} MB, above {limit}; save it as CSV")
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as patched:
        for member in dict.fromkeys(archive.namelist()):
            xml, is_sheet = archive.read(member), "sheet" in member
            rows, columns = native.sheet_extent(xml) if is_sheet else (1, 1)
            if rows * columns > bounds.MAX_WORKBOOK_CELLS:
                raise InputError(
                    f"{name}: a sheet spans {rows:,} rows and {columns:,} columns, above the limit"
                    f" of {bounds.MAX_WORKBOOK_CELLS:,} cells; delete stray cells or save it as CSV"
                )
            # The parser reads #N/A as a blank, and in some exports a blank is zero.
            patched.writestr(member, xml.replace(b' t="e"', b' t="str"') if is_sheet else xml)
    return fastexcel.read_excel(copy.getvalue())


def _table(
    name: str, book: fastexcel.ExcelReader, sheet: str, vocabulary: Vocabulary
) -> Iterator[tuple[int, Chunk]]:
    """Yield the sheet's table, if it has one, after the count of its known headers."""
    cells, is_number, numbers = (
        book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        for dtype in ("string", "boolean", "float")
    )
    top = cells.head(bounds.MAX_ROWS_ABOVE_HEADER + 1).rows()
    scores = {at: vocabulary.header_score(row) for at, row in enumerate(top) if any(row)}
    if scores:
        at = max(scores, key=scores.__getitem__)
        # Only a cell that is stored as a number has a truth value, and its text is rounded.
        pairs = zip(numbers, is_number, strict=True)
        stored = pl.DataFrame(values.set(flags.is_null(), None) for values, flags in pairs)
        cells.columns = stored.columns = distinct_headers(top[at])
        body, stored = cells[at + 1 :], stored[at + 1 :]
        rows = numbered(at + 2, body.height)
        yield scores[at][0], Chunk(name, body, rows, 0, has_dotted_dates(body), False, stored)


def chunks(name: str, stream: IO[bytes], vocabulary: Vocabulary) -> Iterator[Chunk]:
    # One read of the limit would reserve all of it, however small the file.
    megabytes = islice(iter(lambda: stream.read(1 << 20), b""), bounds.MAX_WORKBOOK_BYTES >> 20)
    try:
        book = _opened(name, zipfile.ZipFile(io.BytesIO(b"".join(megabytes))))
        names = {
            s: f"{name}, sheet {s}" if book.sheet_names[1:] else name for s in book.sheet_names
        }
        scored = [pair for sheet in names for pair in _table(names[sheet], book, sheet, vocabulary)]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, fastexcel.FastExcelError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{name}: a damaged workbook ({reason}); export it again") from error
    enough, table = min(3, max((score for score, _ in scored), default=0)), 0
    for score, whole in scored:
        for chunk in replace(whole, table=table).tables() if score >= enough else ():
            table = chunk.table + 1
            yield chunk
