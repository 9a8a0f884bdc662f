"""Each operation once, however many files and formats hold it."""

from itertools import chain

import polars as pl

from fabcore.telemetry import schema
from fabcore.telemetry.merging.exports import ALIKE, drop_export_repeats
from fabcore.telemetry.merging.history import drop_history_repeats, weigh_history
from fabcore.telemetry.merging.matching import (
    FACTS,
    ID,
    NAMES,
    REPEATED,
    comparable,
    keyed,
    matches,
    namings_of,
    with_trust,
)
from fabcore.telemetry.merging.pool import (
    EXPORT,
    ROW,
    Pool,
    occurrence,
    repeats_across_exports,
    shared_columns,
)
from fabcore.telemetry.parsed import ParsedRows, Tally, Trust

_OUTRANKED = "Dropped {} that a better source also has: events win over exports."


def _drop_event_copies(parts: list[ParsedRows], tally: Tally) -> None:
    pool = Pool(parts)
    ids = pl.concat((part.frame["_event"] for part in pool.parts), rechunk=False)
    if pool.has_several_exports:
        ids = ids.str.to_lowercase()
    hashes = ids.hash()
    lacks_id = ids.is_null() | (ids == "")
    if not lacks_id.any() and hashes.n_unique() == len(ids):
        return
    rows = pool.rows(("capacity", ID, "operation", "status", *FACTS)).with_columns(_event=ids)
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
        known = keyed(rows.with_columns(_lacks_id=lacks_id)).sort("_lacks_id", ROW)
        in_export = pl.when(pl.col(ID).is_null()).then(occurrence([*content, EXPORT]))
        known = known.with_columns(_occurrence=in_export)
        again = occurrence([*content, "_occurrence"]) > 0
        extra = pl.concat([extra, known.filter(again & pl.col("_lacks_id"))[ROW]])
    tally.add(pool.drop(extra), "duplicate event", "Dropped {}.")


def _drop_canonical_copies(parts: list[ParsedRows], tally: Tally) -> None:
    """Only an id shows that like rows of two files are the same operation."""
    pool = Pool(part for part in parts if ID in part.frame.columns)
    if pool.has_several_exports:
        rows = keyed(pool.rows(("capacity", ID, *FACTS))).drop_nulls(ID)
        rows = rows.filter(pl.col(ID).hash().is_duplicated())
        keys = [name for name in rows.columns if name not in (ROW, EXPORT)]
        tally.add(pool.drop(repeats_across_exports(rows, keys)), "operation", REPEATED)


def _drop_canonical_twins(parts: list[ParsedRows], tally: Tally) -> None:
    """With no ids, only a whole table saved twice, in whatever formats, is surely a repeat."""
    with_ids = [part for part in parts if ID in part.frame.columns]
    without = [part for part in parts if ID not in part.frame.columns]
    pool = Pool([*with_ids, *without])
    if not without or not pool.has_several_exports:
        return
    lacks_id = pl.col(ROW) >= sum(part.frame.height for part in with_ids)
    rows = pool.rows(shared_columns(parts, (*NAMES, *FACTS)))
    rows = rows.select(ROW, EXPORT, hash=rows.drop(ROW, EXPORT).hash_rows())
    tables = rows.group_by(EXPORT, maintain_order=True).agg(pl.len(), pl.sum("hash"), pl.min(ROW))
    twins = tables.filter(lacks_id & ~pl.struct("len", "hash").is_first_distinct())
    others = rows.join(twins, on=EXPORT, how="anti").unique([EXPORT, "hash"]).sort(ROW)
    tally.add(
        others.filter(lacks_id & ~pl.col("hash").is_first_distinct()).height,
        "row",
        "Kept {} that another file also has: with no operation_id they are separate operations.",
    )
    tally.add(pool.drop(rows.join(twins, on=EXPORT, how="semi")[ROW]), "operation", REPEATED)


def _drop_outranked(worse: list[ParsedRows], better: list[ParsedRows], tally: Tally) -> None:
    names = shared_columns([*worse, *better], NAMES)
    pool = Pool(worse)
    losers, winners = (comparable(p, (*names, "_begun")) for p in (pool, Pool(better)))
    same_id = [ID, *(name for name in names if name == "capacity")]
    extra = losers.join(winners.drop_nulls(ID), on=same_id, how="semi")[ROW]
    # What is left can match only where one side has no id to say otherwise.
    unpaired = winners.join(losers.drop_nulls(ID), on=same_id, how="anti")
    left = losers.join(extra.to_frame(), on=ROW, how="anti")
    has_no_id = pl.col(ID).is_null()
    namings = namings_of(names, [*worse, *better])
    found = chain(
        matches(left.filter(has_no_id), unpaired, namings),
        matches(left.filter(~has_no_id), unpaired.filter(has_no_id), namings),
    )
    extra = pl.concat([extra, *(pairs[ROW] for pairs in found)])
    tally.add(pool.drop(extra), "row", _OUTRANKED)


def _note_unbilled(parts: list[ParsedRows], tally: Tally) -> None:
    for frame in (part.frame for part in parts if "billable" in part.frame.columns):
        tally.add(
            (~frame["billable"]).sum(), "row", "Not billable, so no load on the capacity: {}."
        )


def deduplicate(parts: list[ParsedRows], tally: Tally) -> None:
    """Drop repeated rows from the parts, and the columns that only served to find them."""
    exports = (Trust.MODEL, Trust.EXPORT)
    for trusts, drop_repeats in (
        ((Trust.EVENTS,), _drop_event_copies),
        ((Trust.CANONICAL,), _drop_canonical_copies),
        ((Trust.CANONICAL,), _drop_canonical_twins),
        (exports, drop_export_repeats),
        ((Trust.HISTORY,), drop_history_repeats),
    ):
        if own := with_trust(parts, *trusts):
            drop_repeats(own, tally)
    complete = (Trust.EVENTS, Trust.CANONICAL)
    for first, second, settle in (
        ((Trust.CANONICAL,), (Trust.EVENTS,), _drop_outranked),
        (exports, complete, _drop_outranked),
        ((Trust.HISTORY,), (*complete, *exports), weigh_history),
    ):
        if (these := with_trust(parts, *first)) and (those := with_trust(parts, *second)):
            settle(these, those, tally)
    _note_unbilled(parts, tally)
    for part in parts:
        if "_alike" in part.frame.columns:  # only now, as events may have replaced them
            tally.add(part.frame["_alike"].count(), "row", ALIKE)
        part.frame = part.frame.select(c for c in schema.OPERATIONS if c in part.frame.columns)
