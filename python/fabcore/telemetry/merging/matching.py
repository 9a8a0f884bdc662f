"""How rows of two sources are known to be one operation."""

from collections.abc import Iterable, Iterator
from itertools import product

import polars as pl

from fabcore.telemetry.merging.pool import ROW, Pool, occurrence
from fabcore.telemetry.parsed import TO_THE_MINUTE, ParsedRows, Trust

ID = "operation_id"
NAMES = ("capacity", "workspace", "item", "operation", "user")
FACTS = ("start", "end", "kind", "cu_seconds")
IS_COARSE = pl.col(TO_THE_MINUTE)
IS_RUNNING = pl.col("status").str.contains("(?i)^in ?progress")
# With no status to say so, only background work runs long enough to be seen growing.
MAY_GROW = IS_RUNNING.fill_null(pl.col("kind") == "background")
REPEATED = "Counted {} once that overlapping exports repeat."


def with_trust(parts: list[ParsedRows], *trusts: Trust) -> list[ParsedRows]:
    return [part for part in parts if part.format.trust in trusts and part.frame.height]


def keyed(rows: pl.DataFrame) -> pl.DataFrame:
    """Make the text comparable: in one case, and a blank equal to a blank."""
    ids = pl.col(ID).str.to_lowercase() if ID in rows.columns else pl.lit(None, pl.String)
    names = [name for name in NAMES if name in rows.columns]
    return rows.with_columns(ids.alias(ID), pl.col(names).str.to_lowercase().fill_null(""))


def comparable(pool: Pool, columns: Iterable[str]) -> pl.DataFrame:
    """Keyed rows, with what `matches` needs whether or not a source has it."""
    rows = keyed(pool.rows((*columns, ID, "status", TO_THE_MINUTE, *FACTS)))
    return rows.with_columns(
        pl.coalesce(pl.col(f"^{TO_THE_MINUTE}$"), False).alias(TO_THE_MINUTE),
        status=pl.coalesce(pl.col("^status$"), pl.lit(None, pl.String)),
    )


def _pairs(
    losers: pl.DataFrame, winners: pl.DataFrame, names: list[str], step: str, decimals: int | None
) -> pl.DataFrame:
    """Pair rows off, dearest first, by names, start to the `step` and cost to the `decimals`."""
    keys = [*names, "start", "kind", "_cost"]
    cost = pl.lit(0) if decimals is None else (pl.col("cu_seconds") * 10**decimals + 0.5).floor()
    losers, winners = (
        rows.with_columns(pl.col("start").dt.truncate(step), _cost=cost)
        for rows in (losers, winners)
    )
    losers, winners = (
        rows.sort(["cu_seconds", ROW], descending=[True, False]).with_columns(occurrence(keys))
        for rows in (losers, winners.join(losers, on=keys, how="semi"))
    )
    return losers.join(winners, on=[*keys, "_occurrence"])


def _attempts(
    losers: pl.DataFrame, winners: pl.DataFrame, names: list[str]
) -> Iterator[tuple[pl.Expr, pl.Expr, str, int | None]]:
    """Which losers and winners to compare, to what step and decimals: the surest way first."""
    every, has_names = IS_COARSE.is_not_null(), {"item", "operation"} <= set(names)
    is_slice = pl.col(ID).is_not_null() & pl.col(ID).is_duplicated()
    yield ~IS_COARSE, ~IS_COARSE, "1s", 3
    if has_names:
        yield ~IS_COARSE, ~IS_COARSE, "1s", None
    for rows, these, those in ((losers, IS_COARSE, every), (winners, every, IS_COARSE)):
        if rows[TO_THE_MINUTE].any():
            yield these, those, "1m", 3
            if has_names:
                yield these, those, "1m", 2
                # A minute holds many operations of one name, so only a part may differ in cost.
                yield these & MAY_GROW, those, "1m", None
                yield these, those & (MAY_GROW | is_slice), "1m", None


def matches(
    losers: pl.DataFrame, winners: pl.DataFrame, namings: list[list[str]]
) -> Iterator[pl.DataFrame]:
    """Pair rows off where one side has no id: by each list of names, and each start it may show.

    The app shows when an operation began, perhaps rounded. An event's own start is later if it was
    delayed or is a slice.
    """
    begun = pl.coalesce(pl.col("^_begun$"), "start")
    for names in namings:
        starts = (pl.col("start"), begun, begun.dt.round("1s"))
        attempts = _attempts(losers, winners, names)
        for (these, those, step, decimals), start in product(attempts, starts):
            if losers.is_empty() or winners.is_empty():
                return
            shown = winners.filter(those).with_columns(start=start)
            pairs = _pairs(losers.filter(these), shown, names, step, decimals)
            if pairs.is_empty():
                continue
            yield pairs
            losers = losers.join(pairs, on=ROW, how="anti")
            winners = winners.join(pairs, left_on=ROW, right_on=f"{ROW}_right", how="anti")


def namings_of(names: list[str], parts: list[ParsedRows]) -> list[list[str]]:
    """Fabric's own sources differ on names: renamed items, placeholders, ids.

    A user's table with other names may be other work.
    """
    if with_trust(parts, Trust.CANONICAL):
        return [names]
    return [names, [name for name in names if name in ("capacity", "operation", "kind")]]
