"""Each operation once, however many files and formats hold it."""

from collections.abc import Iterable, Iterator
from itertools import chain, product

import numpy as np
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
from fabcore.telemetry.parts import TO_THE_MINUTE, Part, Tally, Trust
from fabcore.telemetry.tables.runs import sorted_runs

_ID = "operation_id"
_NAMES = ("capacity", "workspace", "item", "operation", "user")
_FACTS = ("start", "end", "kind", "cu_seconds")
_SECOND = pl.col("start").dt.truncate("1s")
_COST = (pl.col("cu_seconds") * 1000 + 0.5).floor().alias("_cost")
_IS_COARSE = pl.col(TO_THE_MINUTE)
_IS_RUNNING = pl.col("status").str.contains("(?i)^in ?progress")
# With no status to say so, only background work runs long enough to be seen growing.
_MAY_GROW = _IS_RUNNING.fill_null(pl.col("kind") == "background")
# An export may round a total to two decimals.
_ROUNDING = 0.0051
_REPEATED = "Counted {} once that overlapping exports repeat."
_LISTED_AGAIN = "Dropped {}: the app lists an operation in each timepoint that it is smoothed over."
_ALIKE = (
    "Kept {} equal to another in the same timepoint table. If it holds several exports, that is"
    " work counted twice: give each export as its own file, or include the column Operation ID."
)
_OUTRANKED = "Dropped {} that a better source also has: events win over exports."


def _of(parts: list[Part], *trusts: Trust) -> list[Part]:
    return [part for part in parts if part.format.trust in trusts and part.frame.height]


def _keyed(rows: pl.DataFrame) -> pl.DataFrame:
    """Make the text comparable: in one case, and a blank equal to a blank."""
    ids = pl.col(_ID).str.to_lowercase() if _ID in rows.columns else pl.lit(None, pl.String)
    names = [name for name in _NAMES if name in rows.columns]
    return rows.with_columns(ids.alias(_ID), pl.col(names).str.to_lowercase().fill_null(""))


def _comparable(pool: Pool, columns: Iterable[str]) -> pl.DataFrame:
    """Keyed rows, with what `_matches` needs whether or not a source has it."""
    rows = _keyed(pool.rows((*columns, _ID, "status", TO_THE_MINUTE, *_FACTS)))
    return rows.with_columns(
        pl.coalesce(pl.col(f"^{TO_THE_MINUTE}$"), False).alias(TO_THE_MINUTE),
        status=pl.coalesce(pl.col("^status$"), pl.lit(None, pl.String)),
    )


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


def _appended_exports(table: pl.DataFrame, names: list[str]) -> pl.Series | None:
    """Number the exports that share a header, if the rows show that there are several.

    An export is sorted, so its own equal rows stand together, and the next one starts over.
    """
    start, end, cost = pl.col("start"), pl.col("end"), pl.col("cu_seconds")
    runs = sorted_runs(table.select(cost, "_share", start, end, duration=end - start))
    if runs is None or not runs[-1]:
        return None
    keys = [*(name for name in names if name != "workspace"), "start", "kind"]
    rows = table.with_columns(_run=runs).filter(cost > 0)
    in_several = pl.col("_run").n_unique()
    is_repeat = (in_several.over(*keys, "end", "cu_seconds") > 1) | (
        _IS_RUNNING & (in_several.over(*names, "start", "kind") > 1)
    )
    repeats = rows.filter(is_repeat).select(keys).n_unique()
    # One repeat may be chance, unless no single timepoint can hold all of these rows.
    closes = end.dt.epoch("s") + 30 * cost / pl.col("_share")
    is_too_long = rows.select(start.dt.epoch("s").max() > closes.min() + 60).item()
    return runs if repeats >= (1 if is_too_long else 2) else None


def _by_export(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Give each timepoint's rows an export of their own, though one table holds several."""
    stated = pl.coalesce(pl.col("^_timepoint$"), pl.lit(None, pl.String))
    rows = rows.with_columns(_timepoint=stated)
    in_doubt = rows.filter(pl.col(_ID).is_null(), pl.col("_timepoint").is_null())
    in_doubt = in_doubt.filter(pl.struct(EXPORT, "start").is_duplicated().any().over(EXPORT))
    runs = np.zeros(rows.height, np.uint32)
    for table in in_doubt.partition_by(EXPORT):
        if (own := _appended_exports(table, names)) is not None:
            runs[table[ROW].to_numpy()] = own.to_numpy()
    rows = rows.with_columns(_run=pl.Series(runs))
    return rows.with_columns(pl.struct(EXPORT, "_timepoint", "_run").hash().alias(EXPORT))


def _renames(rows: pl.DataFrame, name: str, names: list[str]) -> dict[str, str]:
    """Two names are one if the same work has both, and no export has both."""
    keys = [*(other for other in names if other != name), "start", "kind"]
    # One user's work often starts at once on several items, so for those only a cost is evidence.
    work = rows if name == "workspace" else rows.filter(pl.col("cu_seconds") > 0)
    if rows[TO_THE_MINUTE].any():
        work = work.with_columns(pl.col("start", "end").dt.truncate("1m"))
    work = work.with_columns(pl.col("end").dt.truncate("1s"), _COST)
    evidence = [work.group_by(*keys, "end", "_cost")]
    if name == "workspace":
        evidence.append(work.filter(_IS_RUNNING.any().over(keys)).group_by(keys))
    pairs = pl.concat(
        groups.agg(old=pl.min(name), new=pl.max(name), ids=pl.col(_ID).drop_nulls().n_unique())
        .filter(pl.col("old") != pl.col("new"), pl.col("ids") <= 1)
        .select("old", "new")
        for groups in evidence
    )
    if pairs.is_empty():
        return {}
    exports = {n: set(own) for n, own in rows.group_by(name).agg(pl.col(EXPORT).unique()).rows()}
    merged: dict[str, str] = {}

    def root(each: str) -> str:
        while each in merged:
            each = merged[each]
        return each

    for pair in pairs.unique().sort("old", "new").rows():
        old, new = map(root, pair)
        if exports[old].isdisjoint(exports[new]):
            exports[old] |= exports[new]
            merged[new] = old
    return {each: root(each) for each in merged}


def _across_renames(rows: pl.DataFrame, names: list[str], tally: Tally) -> pl.DataFrame:
    """The app shows each name as it is on the day of the export."""
    for name in ("workspace", "item"):
        if name == "item" and {"workspace", "item"} <= set(names):
            within = pl.concat_str("workspace", "item", separator="\n")
            rows = rows.with_columns(item=within)
        if name in names and (renames := _renames(rows, name, names)):
            rows = rows.with_columns(pl.col(name).replace(renames))
            tally.add(len(renames), name, "Matched {} that the exports name in two ways.")
    return rows


def _repeats_without_id(rows: pl.DataFrame, names: list[str]) -> pl.Series:
    keys = [*names, "start", "kind"]
    coarse = rows.filter(_IS_COARSE).with_columns(_COST)
    # A minute holds many operations of one name, so there the cost must agree or be growing.
    lesser = repeats_across_exports(coarse, keys).to_frame()
    return pl.concat(
        [
            repeats_across_exports(rows.filter(~_IS_COARSE), keys),
            repeats_across_exports(coarse, [*keys, "_cost"]),
            coarse.filter(_MAY_GROW).join(lesser, on=ROW, how="semi")[ROW],
        ]
    )


def _drop_export_repeats(parts: list[Part], tally: Tally) -> None:
    """An operation is listed in every timepoint it is smoothed over, growing while it runs."""
    pool = Pool(parts)
    names = shared_columns(parts, _NAMES)
    rows = _comparable(pool, (*names, "_timepoint", "_share")).with_columns(_SECOND)
    rows = _by_export(rows, names)
    has_id = pl.col(_ID).is_not_null()
    if rows[_ID].null_count() and rows[EXPORT].n_unique() > 1:
        rows = _across_renames(rows, names, tally)
    with_id = rows.filter(has_id).sort(["cu_seconds", ROW], descending=[True, False])
    again = (
        occurrence([_ID, "start", *shared_columns(parts, ("capacity", "operation")), EXPORT]) > 0
    )
    extra = [
        with_id.filter(again)[ROW],
        repeats_across_exports(with_id.filter(~again), [_ID, *shared_columns(parts, ["capacity"])]),
        _repeats_without_id(rows.filter(~has_id), names),
    ]

    def left(which: pl.Expr) -> pl.DataFrame:
        return rows.filter(which).join(pl.concat(extra).to_frame(), on=ROW, how="anti")

    for vague, exact in ((~has_id & _IS_COARSE, ~has_id & ~_IS_COARSE), (~has_id, has_id)):
        for found in _matches(left(vague), left(exact), [names]):
            pairs = found.filter(pl.col(EXPORT) != pl.col(f"{EXPORT}_right"))
            has_grown = pl.col("cu_seconds") > pl.col("cu_seconds_right") + _ROUNDING
            grown = pairs.filter(has_grown)
            # The id passes to the row that stays, so that events still find it.
            pool.fill(grown[ROW], grown[f"{_ID}_right"].alias(_ID))
            extra += [pairs.filter(~has_grown)[ROW], grown[f"{ROW}_right"].alias(ROW)]
    alike = _alike(rows.filter(~has_id, pl.col("_timepoint").is_null()), names)
    pool.fill(alike, pl.repeat("yes", len(alike), eager=True).alias("_alike"))
    tally.add(pool.drop(pl.concat(extra)), "repeated row", _LISTED_AGAIN)


def _alike(rows: pl.DataFrame, names: list[str]) -> pl.Series:
    """Like operations of one timepoint, or one operation of several: nothing shows which."""
    keys = [EXPORT, *names, "start", "kind"]
    # Without their seconds, the rejections of one minute are always alike.
    rows = rows.filter(~_IS_COARSE | (pl.col("cu_seconds") > 0))
    rows = rows.sort(["cu_seconds", ROW], descending=[True, False])
    is_alike = (occurrence([*keys, "end", "cu_seconds"]) > 0) | (
        _IS_RUNNING & (occurrence(keys) > 0)
    )
    return rows.filter(is_alike)[ROW]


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
    every, has_names = _IS_COARSE.is_not_null(), {"item", "operation"} <= set(names)
    is_slice = pl.col(_ID).is_not_null() & pl.col(_ID).is_duplicated()
    yield ~_IS_COARSE, ~_IS_COARSE, "1s", 3
    if has_names:
        yield ~_IS_COARSE, ~_IS_COARSE, "1s", None
    for rows, these, those in ((losers, _IS_COARSE, every), (winners, every, _IS_COARSE)):
        if rows[TO_THE_MINUTE].any():
            yield these, those, "1m", 3
            if has_names:
                yield these, those, "1m", 2
                # A minute holds many operations of one name, so only a part may differ in cost.
                yield these & _MAY_GROW, those, "1m", None
                yield these, those & (_MAY_GROW | is_slice), "1m", None


def _matches(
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
    losers, winners = (_comparable(p, (*names, "_begun")) for p in (pool, Pool(better)))
    same_id = [_ID, *(name for name in names if name == "capacity")]
    extra = losers.join(winners.drop_nulls(_ID), on=same_id, how="semi")[ROW]
    # What is left can match only where one side has no id to say otherwise.
    unpaired = winners.join(losers.drop_nulls(_ID), on=same_id, how="anti")
    left = losers.join(extra.to_frame(), on=ROW, how="anti")
    has_no_id = pl.col(_ID).is_null()
    namings = _namings(names, [*worse, *better])
    found = chain(
        _matches(left.filter(has_no_id), unpaired, namings),
        _matches(left.filter(~has_no_id), unpaired.filter(has_no_id), namings),
    )
    extra = pl.concat([extra, *(pairs[ROW] for pairs in found)])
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
    running = rows.filter(_IS_RUNNING)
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
        if "_alike" in part.frame.columns:  # only now, as events may have replaced them
            tally.add(part.frame["_alike"].count(), "row", _ALIKE)
        part.frame = part.frame.select(c for c in schema.OPERATIONS if c in part.frame.columns)
