"""What a run stored, and what it doubts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from fabcore.answers import Answer, Table
from fabcore.dates import DAY
from fabcore.wording import Caveat, Weight, listed, worded

DAYS_SCHEMA = pl.Schema(
    {"table": pl.String(), "day": pl.Date(), "outcome": pl.String()}
    | dict.fromkeys(("fetched_rows", "stored_rows", "added_rows"), pl.Int64())
)


class SuspectDataWarning(UserWarning):
    """The model's replies may be incomplete. `Collection.suspect` has the same sentences."""


@dataclass(frozen=True, repr=False)
class Collection(Answer):
    """The account of one capacity's copy.

    `days` has a row per table and UTC day. Its `outcome` is `stored`, `open` (stored, but it can
    still change), `shrunk` (the reply lacks rows that are stored), `empty`, `paused` or `expired`.
    """

    capacity: str
    name: str
    folder: Path
    days: pl.DataFrame
    caveats: list[Caveat]
    queries: int
    _JSON_KEYS = ("capacity", "name", "folder", "days", "suspect", "notes", "queries")

    @property
    def fetched_rows(self) -> int:
        return int(self.days["fetched_rows"].sum())

    @property
    def suspect(self) -> tuple[str, ...]:
        return tuple(each.sentence for each in self.caveats if each.weight is Weight.WARNING)

    def _answer(self) -> str:
        template = "Copied {rows:# row} of {name} into {folder}, in {queries:# query|queries}."
        return worded(template, rows=self.fetched_rows, **vars(self))

    def _tables(self) -> Iterator[Table]:
        sums = pl.sum("fetched_rows", "added_rows")
        view = self.days.group_by("table", maintain_order=True).agg(sums)
        yield Table("days", self.days, view.columns, view=view)


@dataclass(frozen=True, repr=False)
class TenantCollection(Answer):
    """The account of one run of `collect_tenant`. `failures` has a sentence per capacity."""

    folder: Path
    workspace: str
    capacities: tuple[Collection, ...]
    failures: tuple[str, ...]
    app_caveats: list[Caveat]
    queries: int

    @property
    def caveats(self) -> list[Caveat]:
        """The app's notes, then each capacity's under its name, or one if it sent nothing."""
        silent = Caveat("no_rows", "The model sent no rows. It may be paused, unused or new.")
        return self.app_caveats + [
            Caveat(own.code, "{of}: " + own.template, own.weight, of=copy.name, **own.values)
            for copy in self.capacities
            for own in ([silent] if copy.caveats and not copy.fetched_rows else copy.caveats)
        ]

    def _answer(self) -> str:
        count = sum(each.fetched_rows > 0 for each in self.capacities)
        copied = worded("Copied {n:# capacity|capacities} into {to}.", n=count, to=self.folder)
        return copied if self.failures else f"{copied} Next, give that folder to `fabcore plan`."

    def _tables(self) -> Iterator[Table]:
        rows = [_sums(each.name, each.days) for each in self.capacities]
        sums = pl.concat([_sums("", pl.DataFrame(schema=DAYS_SCHEMA)).clear(), *rows])
        yield Table("copied", sums, sums.columns, most_rows=sums.height)

    def _json(self) -> Mapping[str, Any]:
        own = {name: getattr(self, name) for name in ("folder", "workspace", "failures", "queries")}
        return own | {"capacities": [each._json() for each in self.capacities]}


def _sums(name: str, days: pl.DataFrame) -> pl.DataFrame:
    fetched = pl.col("fetched_rows")
    return days.filter(pl.col("table").is_in(["operations", "series"]), fetched > 0).select(
        capacity=pl.lit(name),
        days=pl.n_unique("day"),
        operation_rows=fetched.filter(pl.col("table") == "operations").sum(),
        timepoints=fetched.filter(pl.col("table") == "series").sum(),
        new_rows=pl.sum("added_rows"),
    )


def spans(days: Iterable[date]) -> str:
    """Return runs of consecutive days, in words.

    >>> spans([date(2026, 3, day) for day in (1, 2, 3, 7)])
    '2026-03-01 to 2026-03-03 and 2026-03-07'
    """
    given = set(days)
    firsts = sorted(day for day in given if day - DAY not in given)
    lasts = sorted(day for day in given if day + DAY not in given)
    runs = zip(firsts, lasts, strict=True)
    return listed([f"{a}" if a == b else f"{a} to {b}" for a, b in runs])
