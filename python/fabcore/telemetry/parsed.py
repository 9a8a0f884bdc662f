"""What a reader makes of one chunk of a file, and what a format is."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, SupportsInt

import polars as pl

from fabcore._files import ChunkReader, Fields, Table
from fabcore.telemetry.checks import Edge
from fabcore.wording import Caveat, Weight

# "carryforward" is any table of further columns for a series: carryforward, gauges or overage.
_Timed = Literal["operations", "series", "carryforward", "peaks", "sizes", "states", "breakdown"]
Holds = _Timed | Literal["totals", "bill", "facts", "names", "lookup", "domains"]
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
    """The notes on reading. Counts under one code add up over chunks and files."""

    def __init__(self) -> None:
        self._counts: Counter[Caveat] = Counter()

    def count(
        self, n: SupportsInt, code: str, template: str, weight: Weight = Weight.ASIDE, **values: Any
    ) -> None:
        """Add to a note's `n`, which its template shows as in "{n:# row}"."""
        if int(n):
            self._counts[Caveat(code, template, weight, **values)] += int(n)

    def note(self, caveat: Caveat) -> None:
        self._counts[caveat] += 1

    def update(self, other: "Tally") -> None:
        self._counts.update(other._counts)

    def caveats(self) -> list[Caveat]:
        return [
            Caveat(each.code, each.template, each.weight, **{"n": n, **each.values})
            for each, n in self._counts.items()
        ]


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
    # Whether a table with the required columns is really of this format.
    fits: Callable[[ChunkReader], bool] = lambda reader: True


@dataclass
class ParsedRows:
    """Rows in the schema's columns. A column whose name starts with `_` serves only the merge."""

    format: Format
    source: str
    # Parts with the same `source` and `table` belong to one export.
    table: int
    frame: pl.DataFrame
    edges: Sequence[Edge] = ()
    duplicates: int = 0
    # The rows on disk, if `frame` is empty for that reason.
    spilled: Table | None = None
