"""A run of rows as a file holds them, and how headers are matched to names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import polars as pl

from fabcore._files import bounds

_DAX_HEADER = re.compile(r"(.*?)\[(.+)\]\s*", re.DOTALL)
_NESTED_HEADER = re.compile(r"((?:data[._])+)(.+)", re.IGNORECASE | re.DOTALL)


def squash(text: str) -> str:
    """Drop case, spaces and punctuation, but not `%`.

    >>> squash("Total CU (s)"), squash("Interactive %")
    ('totalcus', 'interactive%')
    """
    return "".join(
        c for c in unicodedata.normalize("NFKC", text).lower() if c.isalnum() or c == "%"
    )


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
    """The field names that a caller understands, in their usual spelling.

    They find the header row, tell JSON records from their wrappers, and say what may be skipped.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._keys = {split_header(name)[1] for name in names}

    def __contains__(self, header: str) -> bool:
        return split_header(header)[1] in self._keys

    def count(self, headers: Iterable[str]) -> int:
        """How many different known names the headers hold."""
        return len({split_header(header)[1] for header in headers} & self._keys)


def is_envelope(header: str) -> bool:
    """Whether a column holds further fields, as the `data` of a CloudEvent does."""
    return split_header(header)[1] == "data"


def distinct_headers(headers: Iterable[str | None]) -> list[str]:
    """Make headers unique with trailing spaces, which neither matching nor messages see."""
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
    # The decimal mark of "1.234" if nothing else settles it. None means that it is ambiguous.
    usual_decimal: str | None = "."
    # Whether a leading apostrophe may only be there to keep a spreadsheet from running a cell.
    guards_formulas: bool = False
    # In a workbook: the cells that are stored as numbers, whose text is not to be parsed.
    stored_numbers: pl.DataFrame | None = None
    # Rows that were left out, by reason, and what the source says about being incomplete.
    skipped: Counter[str] = field(default_factory=Counter)
    cut_short: str | None = None

    @cached_property
    def headers_by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for header in self.frame.columns:
            found.setdefault(split_header(header)[1], []).append(header)
        return found

    def filter(self, keep: pl.Series) -> "Chunk":
        if keep.all():
            return self
        stored = self.stored_numbers
        return replace(
            self,
            frame=self.frame.filter(keep),
            rows=self.rows.filter(keep),
            stored_numbers=None if stored is None else stored.filter(keep),
        )


def _continues(last: Chunk, chunk: Chunk) -> bool:
    is_plain = all(c.stored_numbers is None and not c.cut_short for c in (last, chunk))
    facts = [(c.name, c.table, c.usual_decimal, c.frame.schema) for c in (last, chunk)]
    return is_plain and facts[0] == facts[1]


def stacked(run: list[Chunk]) -> Chunk:
    """Return the rows of chunks with the same columns, under the name of the first."""
    if len(run) == 1:
        return run[0]
    return replace(
        run[0],
        frame=pl.concat((chunk.frame for chunk in run), rechunk=False),
        rows=pl.concat(chunk.rows for chunk in run),
        skipped=sum((chunk.skipped for chunk in run), Counter()),
    )


def joined(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Yield the same rows in fewer chunks."""
    run: list[Chunk] = []
    for chunk in chunks:
        if run and not _continues(run[-1], chunk):
            yield stacked(run)
            run = []
        run.append(chunk)
        if len(run) >= bounds.CHUNK_BLOCKS or sum(len(c.rows) for c in run) >= bounds.CHUNK_ROWS:
            yield stacked(run)
            run = []
    if run:
        yield stacked(run)


def numbered(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True)


def quoted(value: object, most: int = 80) -> str:
    """A cell's value, for a message."""
    if value is None or value == "":
        return "nothing"
    text = str(value)
    return f'"{text[:most]}…"' if len(text) > most else f'"{text}"'
