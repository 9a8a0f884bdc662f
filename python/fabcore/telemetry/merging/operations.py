"""Each operation once, however many files and formats hold it."""

from collections.abc import Iterator
from itertools import product

import polars as pl

from fabcore.telemetry import schema
from fabcore.telemetry.merging.pool import (
    EXPORT,
    ROW,
    Pool,
    occurrence,
    repeats_across_exports,
    shared_columns,
)
from fabcore.telemetry.parts import Part, Tally, Trust

_ID = "operation_id"
_NAMES = ("capacity", "workspace", "item", "operation", "user")
_FACTS = ("start", "end", "kind", "cu_seconds")
_SECOND = pl.col("start").dt.truncate("1s")
_REPEATED = "Counted {} once that overlapping exports repeat."
_LISTED_AGAIN = "Dropped {}: the app lists an operation in each timepoint that it is smoothed over."
_OUTRANKED = "Dropped {} that a better source also has: events win over exports."


def _of(parts: list[Part], *trusts: Trust) -> list[Part]:
    return [part for part in parts if part.format.trust in trusts and part.frame.height]


def _keyed(rows: pl.DataFrame) -> pl.DataFrame:
    """Make the text comparable: in one case, and a blank equal to a blank."""
    ids = pl.col(_ID).str.to_lowercase() if _ID in rows.columns else pl.lit(None, pl.String)
    names = [name for name in _NAMES if name in rows.columns]
    return rows.with_columns(ids.alias(_ID), pl.col(names).str.to_lowercase().fill_null(""))


def _drop_event_copies(parts: list[Part], tally: Tally) -> None:
    pool = Pool(parts)
    ids = pl.concat((part.frame["_event"] for part in pool.parts), rechunk=False)
    if pool.has_several_exports:
        ids = ids.str.to_lowercase()
    hashes = ids.hash()
    lacks_id = ids.is_null() | (ids == "")
    if not lacks_id.any() and hashes.n_unique() == len(ids):
        return
    rows = pool.rows(("capacity", _ID, "operation", "status", *_FACTS)).with_columns(_event=ids)
    content = [name for name in rows.columns if name not in (ROW, EXPORT, "_event")]
    copies = rows.filter(hashes.is_duplicated() & ~lacks_id)
    copies = copies.sort(["cu_seconds", "end", ROW], descending=[True, True, False])
    extra = copies.filter(~pl.col("_event").is_first_distinct())[ROW]
    versions = copies.unique(["_event", *content])["_event"]
    tally.add(
        versions.filter(versions.is_duplicated()).n_unique(),
        "event",
        "The copies of {} disagree; kept the dearest copy.",
    )
    if lacks_id.any():
        # Without its id, an event is known by its content.
        known = _keyed(rows.with_columns(_lacks_id=lacks_id)).sort("_lacks_id", ROW)
        in_export = pl.when(pl.col(_ID).is_null()).then(occurrence([*content, EXPORT]))
        known = known.with_columns(_occurrence=in_export)
        again = occurrence([*content, "_occurrence"]) > 0
        extra = pl.concat([extra, known.filter(again & pl.col("_lacks_id"))[ROW]])
    tally.add(pool.drop(extra), "duplicate event", "Dropped {}.")


def _drop_canonical_copies(parts: list[Part], tally: Tally) -> None:
    """Only an id shows that like rows of two files are the same operation."""
    pool = Pool(part for part in parts if _ID in part.frame.columns)
    if pool.has_several_exports:
        rows = _keyed(pool.rows(("capacity", _ID, *_FACTS))).drop_nulls(_ID)
        rows = rows.filter(pl.col(_ID).hash().is_duplicated())
        keys = [name for name in rows.columns if name not in (ROW, EXPORT)]
        tally.add(pool.drop(repeats_across_exports(rows, keys)), "operation", _REPEATED)


def _drop_canonical_twins(parts: list[Part], tally: Tally) -> None:
    """With no ids, only a whole table saved twice, in whatever formats, is surely a repeat."""
    with_ids = [part for part in parts if _ID in part.frame.columns]
    without = [part for part in parts if _ID not in part.frame.columns]
    pool = Pool([*with_ids, *without])
    if not without or not pool.has_several_exports:
        return
    lacks_id = pl.col(ROW) >= sum(part.frame.height for part in with_ids)
    rows = pool.rows(shared_columns(parts, (*_NAMES, *_FACTS)))
    rows = rows.select(ROW, EXPORT, hash=rows.drop(ROW, EXPORT).hash_rows())
    tables = rows.group_by(EXPORT, maintain_order=True).agg(pl.len(), pl.sum("hash"), pl.min(ROW))
    twins = tables.filter(lacks_id & ~pl.struct("len", "hash").is_first_distinct())
    others = rows.join(twins, on=EXPORT, how="anti").unique([EXPORT, "hash"]).sort(ROW)
    tally.add(
        others.filter(lacks_id & ~pl.col("hash").is_first_distinct()).height,
        "row",
        "Kept {} that another file also has: with no operation_id they are separate operations.",
    )
    tally.add(pool.drop(rows.join(twins, on=EXPORT, how="semi")[ROW]), "operation", _REPEATED)


def _drop_export_repeats(parts: list[Part], tally: Tally) -> None:
    """An operation is listed in every timepoint it is smoothed over, growing while it runs."""
    pool = Pool(parts)
    names = shared_columns(parts, _NAMES)
    rows = _keyed(pool.rows((*names, _ID, "_timepoint", *_FACTS))).with_columns(_SECOND)
    if "_timepoint" in rows.columns:
        rows = rows.with_columns(pl.struct(EXPORT, "_timepoint").hash().alias(EXPORT))
    with_id = rows.drop_nulls(_ID).sort(["cu_seconds", ROW], descending=[True, False])
    again = (
        occurrence([_ID, "start", *shared_columns(parts, ("capacity", "operation")), EXPORT]) > 0
    )
    extra = [
        with_id.filter(again)[ROW],
        repeats_across_exports(with_id.filter(~again), [_ID, *shared_columns(parts, ["capacity"])]),
        repeats_across_exports(rows.filter(pl.col(_ID).is_null()), [*names, "start", "kind"]),
    ]
    tally.add(pool.drop(pl.concat(extra)), "repeated row", _LISTED_AGAIN)
    if 0 < with_id.height < rows.height:
        pool = Pool(parts)
        rows = _keyed(pool.rows((*names, _ID, *_FACTS)))
        pairs = _pairs(rows.filter(pl.col(_ID).is_null()), rows.drop_nulls(_ID), names)
        matched = pairs.filter(pl.col(EXPORT) != pl.col(f"{EXPORT}_right"))[ROW]
        tally.add(pool.drop(matched), "repeated row", _LISTED_AGAIN)


def _pairs(losers: pl.DataFrame, winners: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Pair rows off where one side has no id: by names and start, or by cost if names are few."""
    keys = [*names, "start", "kind", *([] if {"item", "operation"} <= set(names) else ["_cost"])]
    cost = (pl.col("cu_seconds") * 1000 + 0.5).floor().alias("_cost")
    losers, winners = (
        rows.with_columns(_SECOND, cost)
        .sort(["cu_seconds", ROW], descending=[True, False])
        .with_columns(occurrence(keys))
        for rows in (losers, winners)
    )
    return losers.join(winners, on=[*keys, "_occurrence"])


def _matches(
    losers: pl.DataFrame, winners: pl.DataFrame, namings: list[list[str]]
) -> Iterator[pl.Series]:
    """Pair rows off by each list of names in turn, and by each start that a source may show.

    The app shows when an operation began, perhaps rounded. An event's own start is later if it was
    delayed or is a slice.
    """
    begun = pl.coalesce(pl.col("^_begun$"), "start")
    for names, start in product(namings, (pl.col("start"), begun, begun.dt.round("1s"))):
        if losers.is_empty() or winners.is_empty():
            return
        pairs = _pairs(losers, winners.with_columns(start=start), names)
        yield pairs[ROW]
        losers = losers.join(pairs, on=ROW, how="anti")
        winners = winners.join(pairs, left_on=ROW, right_on=f"{ROW}_right", how="anti")


def _namings(names: list[str], parts: list[Part]) -> list[list[str]]:
    """Fabric's own sources differ on names: renamed items, placeholders, ids.

    A user's table with other names may be other work.
    """
    if _of(parts, Trust.CANONICAL):
        return [names]
    return [names, [name for name in names if name in ("capacity", "operation", "kind")]]


def _drop_outranked(worse: list[Part], better: list[Part], tally: Tally) -> None:
    names = shared_columns([*worse, *better], _NAMES)
    pool = Pool(worse)
    columns = (*names, _ID, "_begun", *_FACTS)
    losers, winners = (_keyed(p.rows(columns)) for p in (pool, Pool(better)))
    same_id = [_ID, *(name for name in names if name == "capacity")]
    extra = losers.join(winners.drop_nulls(_ID), on=same_id, how="semi")[ROW]
    # What is left can match only where one side has no id to say otherwise.
    unpaired = winners.join(losers.drop_nulls(_ID), on=same_id, how="anti")
    left = losers.join(extra.to_frame(), on=ROW, how="anti")
    has_no_id = pl.col(_ID).is_null()
    namings = _namings(names, [*worse, *better])
    extra = pl.concat(
        [
            extra,
            *_matches(left.filter(has_no_id), unpaired, namings),
            *_matches(left.filter(~has_no_id), unpaired.filter(has_no_id), namings),
        ]
    )
    tally.add(pool.drop(extra), "row", _OUTRANKED)


def _drop_history_repeats(parts: list[Part], tally: Tally) -> None:
    pool = Pool(parts)
    if pool.has_several_exports:
        keys = shared_columns(parts, (*_NAMES, "item_kind", "status", "_window", "start", "end"))
        rows = pool.rows((*keys, "kind", "cu_seconds"))
        repeats = [repeats_across_exports(rows, [*keys, "kind"])]
        if "status" in keys:
            repeats.append(_overtaken(rows, [*keys, "kind"]))
        tally.add(pool.drop(pl.concat(repeats)), "row", _REPEATED)


def _overtaken(rows: pl.DataFrame, keys: list[str]) -> pl.Series:
    """A row that one pull caught running has grown by the next, with another end and status."""
    lasting = rows.select(key for key in keys if key not in ("status", "end"))
    rows = rows.with_columns(_key=lasting.hash_rows(), _state=rows.select(keys).hash_rows())
    # A row that both pulls have is no later state of its neighbour.
    rows = rows.filter(pl.col(EXPORT).n_unique().over("_state") == 1)
    running = rows.filter(pl.col("status").str.contains("(?i)^in ?progress"))
    return running.join(rows, on="_key").filter(
        pl.col(EXPORT) != pl.col(f"{EXPORT}_right"),
        pl.col("end") < pl.col("end_right"),
        pl.col("cu_seconds") <= pl.col("cu_seconds_right"),
    )[ROW]


def _by_minute(pool: Pool, keys: list[str]) -> pl.DataFrame:
    """Item History files every slice under the minute in which its operation began."""
    rows = _keyed(pool.rows((*keys, _ID, "_begun", "start", "cu_seconds")))
    first = pl.when(pl.col(_ID).is_not_null()).then(pl.col("start").min().over(_ID))
    begun = pl.coalesce(pl.col("^_begun$"), first, "start")
    return rows.with_columns(_minute=begun.dt.truncate("1m"))


def _weigh_history(history: list[Part], single: list[Part], tally: Tally) -> None:
    """Either side may be partial, so per item, operation and minute the fuller one stays."""
    names = [*shared_columns([*history, *single], _NAMES), "kind"]
    pools = Pool(history), Pool(single)
    sums, rows = (_by_minute(pool, names) for pool in pools)
    lost_sums, lost_rows = [], []
    for keys in ([*names, "_minute"] for names in _namings(names, single)):
        both = sums.group_by(keys).agg(summed=pl.sum("cu_seconds"))
        both = both.join(rows.group_by(keys).agg(listed=pl.sum("cu_seconds")), on=keys)
        is_listed = pl.col("listed") >= pl.col("summed") * 0.999
        lost_sums.append(sums.join(both.filter(is_listed), on=keys, how="semi")[ROW])
        lost_rows.append(rows.join(both.filter(~is_listed), on=keys, how="semi")[ROW])
        sums, rows = (side.join(both, on=keys, how="anti") for side in (sums, rows))
    dropped = pools[0].drop(pl.concat(lost_sums)) + pools[1].drop(pl.concat(lost_rows))
    tally.add(dropped, "row", "Dropped {} where Item History and another source overlap.")


def _note_unbilled(parts: list[Part], tally: Tally) -> None:
    for frame in (part.frame for part in parts if "billable" in part.frame.columns):
        tally.add(
            (~frame["billable"]).sum(), "row", "Not billable, so no load on the capacity: {}."
        )


def deduplicate(parts: list[Part], tally: Tally) -> None:
    """Drop repeated rows from the parts, and the columns that only served to find them."""
    exports = (Trust.MODEL, Trust.EXPORT)
    for trusts, drop_repeats in (
        ((Trust.EVENTS,), _drop_event_copies),
        ((Trust.CANONICAL,), _drop_canonical_copies),
        ((Trust.CANONICAL,), _drop_canonical_twins),
        (exports, _drop_export_repeats),
        ((Trust.HISTORY,), _drop_history_repeats),
    ):
        if own := _of(parts, *trusts):
            drop_repeats(own, tally)
    complete = (Trust.EVENTS, Trust.CANONICAL)
    for first, second, settle in (
        ((Trust.CANONICAL,), (Trust.EVENTS,), _drop_outranked),
        (exports, complete, _drop_outranked),
        ((Trust.HISTORY,), (*complete, *exports), _weigh_history),
    ):
        if (these := _of(parts, *first)) and (those := _of(parts, *second)):
            settle(these, those, tally)
    _note_unbilled(parts, tally)
    for part in parts:
        part.frame = part.frame.select(c for c in schema.OPERATIONS if c in part.frame.columns)
