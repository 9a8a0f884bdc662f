"""One name per capacity across all sources."""

from collections.abc import Iterable

import polars as pl

from fabcore._util import listed
from fabcore.errors import InputError
from fabcore.telemetry.ids import GUID
from fabcore.telemetry.parsed import ParsedRows


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """FUAM writes an id in capitals and events do not. The first spelling stands for all."""
    first: dict[str, str] = {}
    return {n: first.setdefault(n.lower() if GUID.fullmatch(n) else n, n) for n in names}


def unify(parts: list[ParsedRows]) -> None:
    """Give every part a full `capacity` column, if any names a capacity."""
    parts = [p for p in parts if p.frame.height and p.format.holds not in ("lookup", "domains")]
    held = [
        part.frame["capacity"].unique(maintain_order=True).to_list()
        if "capacity" in part.frame.columns
        else [None]
        for part in parts
    ]
    spelling = _spellings(name for names in held for name in names if name is not None)
    named = list(dict.fromkeys(spelling.values()))
    for part, names in zip(parts, held, strict=True):
        if not named or all(name is not None and spelling[name] == name for name in names):
            continue
        if None in names and len(named) > 1:
            raise InputError(
                f"{part.source}: has rows that name no capacity, while the input has"
                f' {len(named)}: {listed(named)}; add a column "capacity", or read one capacity\'s'
                " files at a time"
            )
        column = pl.col("capacity").cast(pl.String).replace(spelling)
        name = pl.lit(named[0]) if None in names else column
        part.frame = part.frame.with_columns(capacity=name.cast(pl.Categorical))
