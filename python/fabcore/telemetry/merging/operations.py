"""Each operation once, however many files and formats hold it.

A row of a timepoint table is an operation's total. Events and own tables hold its slices.
"""

from datetime import timedelta

import polars as pl

from fabcore.telemetry.merging import history, without_ids
from fabcore.telemetry.merging import pool as pooling
from fabcore.telemetry.merging.pool import EXPORT, ID, IS_TOTAL, NAMES, ROW, TRUST, Pool
from fabcore.telemetry.parsed import TO_THE_MINUTE, ParsedRows, Tally, Trust
from fabcore.telemetry.schema import REQUIRED_OPERATIONS
from fabcore.timepoints import TIME
from fabcore.wording import Weight

_KEY = ("capacity", ID)
_IS_EVENT = pl.col(TRUST) == int(Trust.EVENTS)
# An export may round a total to two decimals, and a time to the second.
_ROUNDING_CU_SECONDS = 0.0051
_SLACK = pl.duration(seconds=pl.when(pl.col(TO_THE_MINUTE)).then(61).otherwise(2))


def _drop_event_copies(parts: list[ParsedRows], tally: Tally) -> None:
    pool = Pool(parts)
    given = pl.concat((part.frame["_event", "_is_numbered"] for part in pool.parts), rechunk=False)
    ids = given.select(pl.when(~pl.col("_is_numbered")).then("_event")).to_series()
    if not ids.has_nulls() and ids.n_unique() == len(ids):
        return
    rows = pool.operations().with_columns(_event=ids, _given=given["_event"])
    content = [*NAMES, ID, *REQUIRED_OPERATIONS]
    copies = rows.filter(ids.is_duplicated() & ids.is_not_null())
    copies = copies.sort(["cu_seconds", "end", ROW], descending=[True, True, False])
    # The id may be a table's own, so rows of different operations are never copies.
    event = pl.struct("_event", ID, "_begun")
    disagreeing = copies.unique(["_event", *content]).filter(~event.is_first_distinct()).height
    template = "The copies of {n:# event} disagree; kept the dearest copy."
    tally.count(disagreeing, "events_disagree", template, Weight.NOTE)
    extra = [copies.filter(~event.is_first_distinct())[ROW]]
    if ids.has_nulls():
        # Equal rows of one export are different operations, unless an id or a number says not.
        is_first = pl.struct(*content, EXPORT, "_given").is_first_distinct()
        rows = rows.sort("_event", ROW, nulls_last=True).with_columns(
            _is_copy=~is_first & pl.col("_given").is_not_null()
        )
        nth = pl.when(pl.col(ID).is_null()).then(pooling.occurrence([*content, EXPORT, "_is_copy"]))
        rows = rows.with_columns(_nth=nth)
        is_again = pl.col("_is_copy") | (pooling.occurrence([*content, "_nth", "_is_copy"]) > 0)
        is_again &= pl.col("_event").is_null()
        extra.append(rows.filter(is_again)[ROW])
    tally.count(pool.drop(pl.concat(extra)), "duplicate_events", "Dropped {n:# duplicate event}.")


def _lesser_totals(totals: pl.DataFrame) -> pl.Series:
    """Return all but the largest total of each operation, which grows while it runs."""
    ranked = totals.sort(["cu_seconds", ROW], descending=[True, False])
    is_again = pooling.occurrence([*_KEY, "operation", "start", EXPORT]) > 0
    across = pooling.repeats_across_exports(ranked.filter(~is_again), _KEY)
    return pl.concat([ranked.filter(is_again)[ROW], across])


def _repeated_slices(slices: pl.DataFrame, pool: Pool) -> pl.Series:
    """Return the rows of own tables that repeat a slice of the same operation."""
    col, key = pl.col, list(_KEY)
    is_copy = pooling.occurrence([*key, EXPORT, *REQUIRED_OPERATIONS, "operation"]) > 0
    left = slices.filter(~is_copy).filter(col(EXPORT).n_unique().over(key) > 1)
    start = pl.when(col(TO_THE_MINUTE).any().over(key)).then(col("start").dt.truncate("1m"))
    left = left.with_columns(_start=start.otherwise("start")).sort(*key, "_start", ROW)
    is_next = pl.struct(key).is_first_distinct() | (col("_start").diff() > timedelta(seconds=1))
    left = left.with_columns(_slice=is_next.cum_sum())
    across = pooling.repeats_across_exports(left, ["_slice"])

    left = pooling.without(left, across).sort(*key, "start", ROW)
    length, before = col("end") - col("start"), col("start", "end", "cu_seconds", EXPORT, ROW)
    pairs = left.with_columns(before.shift().over(key).name.suffix("_0"), _rows=pl.len().over(key))
    shared = pl.min_horizontal("end", "end_0") - col("start")
    shorter = pl.min_horizontal(length, col("end_0") - col("start_0"))
    overlaps = (shared * 2 > shorter) & (shared > _SLACK)
    is_moved = (col("_rows") == 2) & (col("start") - col("end_0") > timedelta(minutes=10))
    is_moved &= (col("cu_seconds") - col("cu_seconds_0")).abs() < _ROUNDING_CU_SECONDS
    clashes = pairs.filter(col(EXPORT) != col(f"{EXPORT}_0"), overlaps | is_moved)
    if clashes.height:
        problem = (
            "share an operation_id, but are neither one row twice nor slices in succession; check"
            " that both files keep one time zone, or give only one of them"
        )
        raise pool.clash(clashes[f"{ROW}_0"][0], clashes[ROW][0], problem)
    return pl.concat([slices.filter(is_copy)[ROW], across])


def _outranked(worse: pl.DataFrame, better: pl.DataFrame, pool: Pool) -> pl.Series:
    """Return the rows that `better` covers. One that reaches further keeps the cost beyond it."""
    col, key = pl.col, list(_KEY)
    covered = better.group_by(key).agg(
        first=pl.min("start"), last=pl.max("end"), known=pl.sum("cu_seconds")
    )
    rows = worse.join(covered, on=key)
    is_apart = (col("end") <= col("first") + _SLACK) | (col("start") >= col("last") - _SLACK)
    is_earlier, is_later = col("start") < col("first") - _SLACK, col("end") > col("last") + _SLACK
    is_same = (col("cu_seconds") - col("known")).abs() < _ROUNDING_CU_SECONDS
    is_same &= pl.len().over(key) == 1
    rows = rows.filter(IS_TOTAL | is_same | ~(is_apart & (is_earlier | is_later)))
    rest = (
        rows.with_columns(beyond=col("cu_seconds").sum().over(key) - col("known"))
        .filter(is_earlier | is_later, col("beyond") > _ROUNDING_CU_SECONDS)
        .sort("start", ROW)
        .unique(key, keep="first")
    )
    end = pl.when(is_later).then("end").otherwise(pl.min_horizontal("end", "first"))
    window = dict.fromkeys(("smoothing_start", "smoothing_end"), pl.lit(None, TIME))
    pool.update(rest.select(ROW, cu_seconds=col("beyond").round(6), end=end, **window))
    return rows.join(rest, on=ROW, how="anti")[ROW]


def _drop_repeats(parts: list[ParsedRows], tally: Tally) -> None:
    without_ids.forget_row_numbers(parts, tally)
    pool = Pool(parts)
    is_one_own_table = not pool.has_several_exports and parts[0].format.trust == Trust.CANONICAL
    if is_one_own_table and ID not in parts[0].frame.columns:
        return  # every row counts
    rows = pool.operations()
    names = pool.shared(NAMES)
    # Each timepoint of a table is an export of its own.
    rows = rows.with_columns(pl.struct(EXPORT, "_timepoint").hash().alias(EXPORT))
    extra = [without_ids.contained_tables(rows, names, pool)]
    rows = without_ids.identified(rows, names, pool, tally)
    rows = rows.filter(pl.col(ID).is_not_null() & pl.col(ID).hash().is_duplicated())
    extra.append(_lesser_totals(rows.filter(IS_TOTAL)))
    extra.append(_repeated_slices(rows.filter(~IS_TOTAL & ~_IS_EVENT), pool))
    for is_worse, is_better in ((~IS_TOTAL & ~_IS_EVENT, _IS_EVENT), (IS_TOTAL, ~IS_TOTAL)):
        rows = pooling.without(rows, *extra)
        if rows.filter(is_worse).height and rows.filter(is_better).height:
            extra.append(_outranked(rows.filter(is_worse), rows.filter(is_better), pool))
            costs = pool.rows({"cu_seconds": pl.Float64()})[ROW, "cu_seconds"]
            rows = rows.drop("cu_seconds").join(costs, on=ROW)
    pool.drop_repeats(pl.concat(extra), tally)


def deduplicate(parts: list[ParsedRows], tally: Tally) -> None:
    """Drop repeated rows from the parts."""
    sums = [part for part in parts if part.frame.height and part.format.trust == Trust.HISTORY]
    single = [part for part in parts if part.frame.height and part.format.trust != Trust.HISTORY]
    if events := [part for part in single if part.format.trust == Trust.EVENTS]:
        _drop_event_copies(events, tally)
    if len(single) > len(events):
        _drop_repeats(single, tally)
    if sums:
        history.drop_repeats(sums, tally)
    if sums and single:
        history.weigh(sums, single, tally)
