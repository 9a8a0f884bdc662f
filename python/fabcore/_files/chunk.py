"""A run of rows as a file holds them, and how headers are matched to names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby, pairwise

import polars as pl

from fabcore._files import bounds
from fabcore._native import columns as native

_DAX_HEADER = re.compile(r"(.*?)\[(.+)\]\s*", re.DOTALL)
_NESTED_HEADER = re.compile(r"((?:data[._])+)(.+)", re.IGNORECASE | re.DOTALL)
_DOTTED_DATE = r"^\s*\d\d?\. ?\d\d?\. ?(?:\d{4}\b|\d\d,? \d\d?[:.]\d\d)"


def squash(text: str) -> str:
    """Return a text without case, spaces and punctuation, but for `%`.

    >>> squash("Total CU (s)"), squash("Interactive %")
    ('totalcus', 'interactive%')
    """
    return re.sub(r"[^\w%]|_", "", unicodedata.normalize("NFKC", text).lower())


@lru_cache(maxsize=4096)
def split_header(header: str) -> tuple[str, str]:
    """Return a header's owner (a DAX table or an enclosing object) and its name, both squashed.

    >>> split_header("Items[Item name]"), split_header("data.itemName")
    (('items', 'itemname'), ('data', 'itemname'))
    """
    match = _DAX_HEADER.fullmatch(header) or _NESTED_HEADER.fullmatch(header.strip())
    if not match:
        return "", squash(header)
    owner, name = squash(match[1]), squash(match[2])
    if len(name) < 3 and owner != "data":  # a unit, as in "CU [s]"
        return "", squash(header)
    # Power BI calls the measure of a column "Sum<column>".
    return owner, name if owner else name.removeprefix("sum")


class Vocabulary:
    """The names that a caller understands, which tell headers and records from what is around."""

    def __init__(self, names: Iterable[str]) -> None:
        self._keys = {split_header(name)[1] for name in names}

    def __contains__(self, header: str) -> bool:
        return split_header(header)[1] in self._keys

    def count(self, headers: Iterable[str]) -> int:
        """Return how many different known names the headers hold."""
        return len({split_header(header)[1] for header in headers} & self._keys)

    def header_score(self, row: Sequence[str | None]) -> tuple[int, int]:
        """Return how much a row looks like the header: by its known names, or else its width."""
        cells = [cell for cell in row if cell and cell.strip() and len(cell) < 200]
        known = self.count(cells) + 2 * any(map(is_envelope, cells))
        # One known word may be a value, such as "Background".
        return (known, 0) if known > 1 else (0, len(cells))


def is_envelope(header: str) -> bool:
    """Return whether a column holds further fields, as the `data` of a CloudEvent does."""
    return split_header(header)[1] == "data"


def distinct_headers(headers: Iterable[str | None]) -> list[str]:
    """Return headers made unique by trailing spaces, which neither matching nor messages see."""
    seen: Counter[str] = Counter()
    names = []
    for header in headers:
        name = (header or "").strip()
        names.append(name + " " * (seen[name] + (not name)))
        seen[name] += 1
    return names


@dataclass(frozen=True)
class Chunk:
    """Some rows of one table, under the source's own headers and in its own types."""

    name: str
    frame: pl.DataFrame
    # As a person would count them: a spreadsheet's row, a line of JSON lines, else from 1.
    rows: pl.Series
    # Pieces of one source with equal `table` are parts of one export.
    table: int = 0
    # Whether "1.234" may be a thousand, unless other cells settle it.
    doubts_points: bool = False
    # Whether a leading apostrophe may only be there to keep a spreadsheet from running a cell.
    guards_formulas: bool = False
    # In a workbook: the cells that are stored as numbers, whose text is not to be parsed.
    stored_numbers: pl.DataFrame | None = None
    # Rows that were left out, by reason, and what the source says about being incomplete.
    skipped: Counter[str] = field(default_factory=Counter)
    cut_short: str | None = None

    @cached_property
    def headers_by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for header in self.frame.columns:
            by_key.setdefault(split_header(header)[1], []).append(header)
        return by_key

    def place(self, index: int, header: str) -> str:
        return f"{self.name}, row {self.rows[index]}, column {header}"

    def filter(self, keep: pl.Series) -> "Chunk":
        if keep.all():
            return self
        stored = None if self.stored_numbers is None else self.stored_numbers.filter(keep)
        frame, rows = self.frame.filter(keep), self.rows.filter(keep)
        return replace(self, frame=frame, rows=rows, stored_numbers=stored)

    def tables(self) -> Iterator["Chunk"]:
        """Yield the rows less empty ones, totals and footers. A repeated header starts a table."""
        headers = self.frame.columns
        text = [each.cast(pl.String) for each in self.frame if each.dtype in (pl.String, pl.Enum)]
        suspects = native.suspect_rows(text, next(filter(str.strip, headers), ""))
        rows = self.frame[suspects].cast(pl.String, strict=False).rows() if suspects else []
        kinds = (native.odd_row(cells, headers) for cells in rows)
        odd = {at: kind for at, kind in zip(suspects, kinds, strict=True) if kind}
        if not odd:
            yield self
            return
        cuts = (cells for at, cells in zip(suspects, rows, strict=True) if odd.get(at) == "cut")
        said = next(("".join(filter(None, cells)).strip() for cells in cuts), self.cut_short)
        skipped = Counter(kind.replace("cut", "footer row") for kind in odd.values())
        index = pl.int_range(len(self.rows), eager=True)
        starts = [0, *(at for at, kind in odd.items() if kind == "repeated header"), len(index)]
        for table, (start, stop) in enumerate(pairwise(starts), self.table):
            own = self.filter(index.is_between(start, stop, "left") & ~index.is_in(list(odd)))
            yield replace(own, table=table, skipped=skipped, cut_short=said)
            skipped = Counter()


def has_dotted_dates(frame: pl.DataFrame) -> bool:
    """Return whether dates look like 17.03.2026, as they do where the decimal mark is a comma."""
    return any(column.str.contains(_DOTTED_DATE).any() for column in frame.head(100))


def stacked(run: list[Chunk]) -> Chunk:
    """Return the rows of chunks with the same columns, under the name of the first."""
    # Many short pieces cost more to handle than to copy.
    frame = pl.concat((chunk.frame for chunk in run), rechunk=len(run[0].rows) < 1000)
    rows = pl.concat((chunk.rows for chunk in run), rechunk=True)
    skipped = sum((chunk.skipped for chunk in run), Counter[str]())
    return replace(run[0], frame=frame, rows=rows, skipped=skipped)


def joined(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Yield the same rows in fewer chunks, of about `CHUNK_ROWS` each."""

    def likeness(chunk: Chunk) -> object:
        if chunk.stored_numbers is not None or chunk.cut_short or chunk.rows.is_empty():
            return object()
        stretch = chunk.rows[0] // bounds.CHUNK_ROWS
        return chunk.table, chunk.doubts_points, chunk.frame.schema, stretch

    return (stacked(list(run)) for _, run in groupby(chunks, likeness))


def numbered(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True)


def quoted(value: object, most: int = 80) -> str:
    """Return a cell's value, for a message."""
    if value is None or value == "":
        return "nothing"
    text = str(value)
    return f'"{text[:most]}…"' if len(text) > most else f'"{text}"'
