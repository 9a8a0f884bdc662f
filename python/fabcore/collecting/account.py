"""What a run stored, and what it doubts."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import polars as pl

from fabcore.collecting.clock import DAY
from fabcore.wording import counted, listed

DAYS_SCHEMA: dict[str, pl.DataType] = {
    "table": pl.String(),
    "day": pl.Date(),
    "outcome": pl.String(),
    "fetched_rows": pl.Int64(),
    "stored_rows": pl.Int64(),
    "added_rows": pl.Int64(),
}


class SuspectDataWarning(UserWarning):
    """The model's replies may be incomplete. `Collection.suspect` has the same sentences."""


@dataclass(frozen=True, repr=False)
class Collection:
    """The account of one run of `collect`.

    `days` has a row per table and UTC day. Its `outcome` is `stored`, `open` (stored, but it can
    still change), `shrunk` (the reply lacks rows that are stored), `empty`, `paused` or `expired`.
    """

    capacity: str
    folder: Path
    days: pl.DataFrame
    suspect: tuple[str, ...]
    notes: tuple[str, ...]
    queries: int
    name: str

    @property
    def fetched_rows(self) -> int:
        return int(self.days["fetched_rows"].sum())

    def __repr__(self) -> str:
        queries = counted(self.queries, "query", "queries")
        lines = [f"Capacity {self.name}: {queries}, into {self.folder}"]
        for (table,), days in self.days.group_by("table", maintain_order=True):
            fetched = days.filter(pl.col("fetched_rows") > 0)
            rows = counted(int(fetched["fetched_rows"].sum()), "row")
            span = f" for {spans(fetched['day'])}" if fetched.height else ""
            lines.append(f"  {table}: {rows}{span}, {int(days['added_rows'].sum()):,} new")
        lines += [f"Suspect: {sentence}" for sentence in self.suspect]
        lines += [f"Note: {sentence}" for sentence in self.notes]
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class TenantCollection:
    """The account of one run of `collect_tenant`. `failures` has a sentence per capacity."""

    folder: Path
    workspace: str
    capacities: tuple[Collection, ...]
    failures: tuple[str, ...]
    notes: tuple[str, ...]
    queries: int

    @property
    def sentences(self) -> list[str]:
        """Every doubt and note, each capacity's under its name."""
        found = list(self.notes)
        for run in self.capacities:
            own = (*run.suspect, *run.notes)
            if own and not run.fetched_rows:
                own = ("The model sent no rows. It may be paused, unused or not yet in the app.",)
            found += [f"{run.name}: {sentence}" for sentence in own]
        return found

    def __repr__(self) -> str:
        lines = [*map(repr, self.capacities), *(f"Note: {note}" for note in self.notes)]
        return "\n".join([*lines, *(f"Failed: {failure}" for failure in self.failures)])


def spans(days: Iterable[date]) -> str:
    """Runs of consecutive days, in words.

    >>> spans([date(2026, 3, day) for day in (1, 2, 3, 7)])
    '2026-03-01 to 2026-03-03 and 2026-03-07'
    """
    given = set(days)
    firsts = sorted(day for day in given if day - DAY not in given)
    lasts = sorted(day for day in given if day + DAY not in given)
    runs = zip(firsts, lasts, strict=True)
    return listed([f"{a}" if a == b else f"{a} to {b}" for a, b in runs])
