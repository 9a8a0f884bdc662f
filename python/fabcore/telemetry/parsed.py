"""What a reader makes of one chunk of a file, and what a format is."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, SupportsInt

import polars as pl

from fabcore._files import ChunkReader, Fields
from fabcore.telemetry.checks import Extent
from fabcore.wording import counted

Holds = Literal[
    "operations",
    "series",
    "carryforward",
    "states",
    "totals",
    "lookup",
    "domains",
    "peaks",
    "breakdown",
    "facts",
]
# A column of operations: true where the file has lost the seconds of the start.
TO_THE_MINUTE = "_to_the_minute"
# A column of operations: the row's number in its file.
LINE = "_line"


class Trust(IntEnum):
    """Where two sources hold the same thing, the lower one wins."""

    EVENTS = 0
    CANONICAL = 1
    MODEL = 2
    COPY_OF_MODEL = 3
    EXPORT = 4
    HISTORY = 5


class Tally:
    """Counts for the notes. A sentence has `{}` where its count goes, as in "3 rows"."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    def add(self, count: SupportsInt, noun: str, sentence: str) -> None:
        if int(count):
            self._counts[noun, sentence] += int(count)

    def update(self, other: "Tally") -> None:
        self._counts.update(other._counts)

    def sentences(self) -> list[str]:
        return [text.replace("{}", counted(n, noun), 1) for (noun, text), n in self._counts.items()]


@dataclass
class Context:
    """What readers share beyond their own cells."""

    tally: Tally = field(default_factory=Tally)
    # Tables that others are joined with. None until every source has been seen once.
    lookups: list[pl.DataFrame] | None = None


@dataclass(frozen=True)
class Format:
    name: str
    holds: Holds
    trust: Trust
    fields: Fields
    # The columns that tell it from the other formats. "a|b" asks for either.
    required: tuple[str, ...]
    read: Callable[[ChunkReader, Context], pl.DataFrame]
    # Whether `--column` may rename its fields, which needs them to be in fabcore's units.
    mappable: bool = False


@dataclass
class ParsedRows:
    """Rows in the schema's columns. A column whose name starts with `_` serves only the merge."""

    format: Format
    source: str
    # Parts with the same `source` and `table` belong to one export.
    table: int
    frame: pl.DataFrame
    extent: Extent | None = None
    duplicates: int = 0
