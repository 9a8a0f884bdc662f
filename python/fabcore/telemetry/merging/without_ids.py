"""Operations that have no id: one exact rule for each kind of table, and refusal beyond it."""

from datetime import timedelta

import polars as pl

from fabcore.telemetry.merging import pool as pooling
from fabcore.telemetry.merging.pool import EXPORT, ID, NAMES, ROW, TRUST, Pool, occurrence
from fabcore.telemetry.parsed import TO_THE_MINUTE, ParsedRows, Tally, Trust
from fabcore.wording import Weight

_IS_BARE = pl.col(ID).is_null()
_IS_BACKGROUND = pl.col("kind") == "background"
_COST = (pl.col("cu_seconds") * 100 + 0.5).floor()
# Above this share, equal rows are no coincidence.
_MOST_EQUAL = 0.1
# Fabric's ids are longer. One such as "row-7" counts rows only if many recur, each once an export.
_SHORT_ID = r"^.{1,12}$"
_FEWEST_STRANGERS = 20
# Spark sends a slice about once a minute.
_LONGEST_WAIT = timedelta(hours=1)
_UNDECIDED = "may be one operation or two, and no id tells; "
_WITH_IDS = "export the column Operation ID too"


def forget_row_numbers(parts: list[ParsedRows], tally: Tally) -> None:
    """Remove ids that only number the rows of each export, and so recur on unrelated work."""
    with_ids = (p for p in parts if p.format.trust != Trust.EVENTS and Pool([p]).shared([ID]))
    numbered = [p for p in with_ids if p.frame[ID].head(100).str.contains(_SHORT_ID).all()]
    if not numbered:
        return
    rows = Pool(numbered).operations().drop_nulls(ID)
    # The slices of one operation are of one item and user, and follow each other closely.
    wait, whose = pl.col("start") - pl.col("end").shift(), pl.struct("item", "user").hash()
    is_stranger = (wait > _LONGEST_WAIT) | (whose != whose.shift())
    ids = rows.sort("start").group_by("capacity", ID).agg(pl.len(), strangers=is_stranger.sum())
    is_counter = ids["strangers"].sum() >= _FEWEST_STRANGERS and rows[EXPORT, ID].is_unique().all()
    is_sure = is_counter or rows[ID].str.contains(r"^\d+(\.0)?$").all()
    if is_sure and 2 * (ids["strangers"] > 0).sum() > (ids["len"] > 1).sum():
        template = "Ignored the operation_id of {n:# row}: it only numbers the rows of each export."
        tally.count(rows.height, "row_number_ids", template, Weight.NOTE)
        for part in numbered:
            part.frame = part.frame.drop(ID)


def contained_tables(rows: pl.DataFrame, names: list[str], pool: Pool) -> pl.Series:
    """Return the rows of own tables without ids that another table repeats.

    Raises where two tables share many rows of the period that both cover, but not all.
    """
    col, is_own = pl.col, _IS_BARE & (pl.col(TRUST) == int(Trust.CANONICAL))
    if rows[EXPORT].n_unique() == 1 or rows.filter(is_own).is_empty():
        return rows[ROW].clear()
    start = col("_begun").dt.truncate("1m" if rows[TO_THE_MINUTE].any() else "1s")
    key = pl.struct(*names, "kind", start, _COST).hash()
    rows = rows.select(ROW, EXPORT, "start", "cu_seconds", own=is_own, key=key)
    rows = rows.with_columns(occurrence(["key", EXPORT]), size=pl.len().over(EXPORT))
    # Of equal rows, the first is that of a table with ids, or else of the longest.
    ranked = rows.sort(["own", "size", ROW], descending=[False, True, False])
    original = col(ROW, EXPORT).first().over("key", "_occurrence")
    ranked = ranked.with_columns(original.name.suffix("_0"))
    is_equal = col("own") & (col(ROW) != col(f"{ROW}_0"))
    contained = is_equal.all().over(EXPORT)
    repeats = [ranked.filter(contained)[ROW]]
    tables = ranked.partition_by(EXPORT, as_dict=True)
    partly = ranked.filter(is_equal & ~contained)
    for pair, equal in partly.group_by(EXPORT, f"{EXPORT}_0", maintain_order=True):
        periods = (tables[(export,)]["start"].sort()[[0, -1]] for export in pair)
        is_shared = pl.all_horizontal(col("start").is_between(a, b) for a, b in periods)
        own, other = (tables[(export,)].filter(is_shared) for export in pair)
        costly = equal.filter(col("cu_seconds") > 0)
        if own.select(is_equal.all()).item() or equal.height >= other.height:
            repeats.append(equal[ROW])
        elif costly.height > _MOST_EQUAL * own.filter(col("cu_seconds") > 0).height:
            advice = "add a column operation_id, give files that do not overlap, or, if every row"
            advice += " is an operation of its own, join them in one file"
            raise pool.clash(costly[f"{ROW}_0"][0], costly[ROW][0], _UNDECIDED + advice)
    return pl.concat(repeats)


def _check_single_exports(bare: pl.DataFrame, names: list[str], pool: Pool, tally: Tally) -> None:
    """Raise where a timepoint table has so many equal rows that it holds several exports."""
    same = pl.col(EXPORT, *names, "kind", "start"), pl.when(~_IS_BACKGROUND).then("end")
    rows = bare.filter(pl.col("_timepoint").is_null(), pl.col("cu_seconds") > 0)
    # A job that is still running is dearer in the next export.
    cost = pl.when(~(_IS_BACKGROUND & ~pl.col(TO_THE_MINUTE))).then("cu_seconds").alias("_cost")
    rows = rows.with_columns(key=pl.struct(*same, cost).hash(), size=pl.len().over(EXPORT))
    rows = rows.with_columns(first=pl.col(ROW).first().over("key"))
    is_grown = pl.col("end").n_unique().over("first") > 1
    rows = rows.filter(is_grown | pl.struct("first", "cu_seconds").is_duplicated())
    equal = rows.filter(pl.col(ROW) != pl.col("first"))
    many = equal.filter(pl.len().over(EXPORT) > pl.max_horizontal(1, _MOST_EQUAL * pl.col("size")))
    if many.height:
        advice = f"give each export as a file of its own, or {_WITH_IDS}"
        raise pool.clash(many["first"][0], many[ROW][0], _UNDECIDED + advice)
    template = "Counted {n:# row} that others are identical to: the file has no Operation ID."
    tally.count(equal.height, "identical_rows", template, Weight.NOTE)


def _check_near_misses(unmatched: pl.DataFrame, pool: Pool) -> None:
    """Raise where operations of different exports agree in all but a name or a rounding."""
    col = pl.col
    is_coarse = col(TO_THE_MINUTE) | col(f"{TO_THE_MINUTE}_0")
    apart = (col("_begun") - col("_begun_0")).dt.total_milliseconds()
    ends_apart = (col("end") - col("end_0")).dt.total_milliseconds().abs()
    # Two totals must agree in their ends too, and a slice ends before its total.
    is_close = pl.when("total", "total_0").then(pl.max_horizontal(apart, ends_apart) < 1000)
    is_near = pl.when(is_coarse).then(apart < 60_000).otherwise(is_close.fill_null(apart <= 1000))
    for key, test in (
        (["operation", _COST], is_near),
        (["operation", "item", "user"], is_near & _IS_BACKGROUND & is_coarse),
    ):
        rows = unmatched.filter(col("cu_seconds") > 0)
        rows = rows.with_columns(key=pl.struct("capacity", "kind", *key).hash())
        rows = rows.sort("key", "_begun")
        pairs = rows.with_columns(pl.all().shift().name.suffix("_0"))
        pairs = pairs.filter(col("key") == col("key_0"), col("bare") | col("bare_0"), test)
        for first, second, one, other in pairs[f"{ROW}_0", ROW, "exports_0", "exports"].iter_rows():
            if set(one).isdisjoint(other):
                advice = f"{_WITH_IDS}, or give files that do not overlap"
                raise pool.clash(first, second, _UNDECIDED + advice)


def identified(rows: pl.DataFrame, names: list[str], pool: Pool, tally: Tally) -> pl.DataFrame:
    """Return the rows with an id for each of a timepoint table: its equal's, or a made-up one.

    Equal rows have the same names and start, to the second, and if interactive the same end.
    """
    col, is_bare = pl.col, _IS_BARE & pooling.IS_TOTAL
    if (bare := rows.filter(is_bare)).is_empty():
        return rows
    _check_single_exports(bare, names, pool, tally)
    if rows[EXPORT].n_unique() == 1:
        return rows
    # Slices are joined, over all events and own tables.
    source = pl.when(pooling.IS_TOTAL).then(EXPORT).otherwise(col(TRUST).cast(pl.UInt64))
    rows = rows.with_columns(source=source, alone=pl.when(_IS_BARE).then(ROW))
    firsts = col(ROW, *NAMES[1:], "kind", "status", TO_THE_MINUTE, TRUST).first()
    slices = rows.group_by("source", "capacity", ID, "alone", maintain_order=True)
    whole = slices.agg(firsts, pl.min("_begun"), pl.max("end"), pl.sum("cu_seconds"))
    begun = col("_begun").dt.truncate("1s")
    is_running = col("status").str.contains(pooling.IN_PROGRESS)
    end = pl.when(is_running).then(col("end").max().over(*names, "kind", begun)).otherwise("end")
    second = [begun, pl.when(~_IS_BACKGROUND).then(end.dt.truncate("1s")).alias("end")]
    # Without its seconds, a row equals no other.
    lone = pl.when(col(TO_THE_MINUTE)).then(ROW).alias("lone")
    whole = whole.with_columns(key=pl.struct(*names, "kind", *second, lone).hash())
    whole = whole.sort(["cu_seconds", ROW], descending=[True, False])
    whole = whole.with_columns(occurrence(["key", "source"]), bare=is_bare, total=pooling.IS_TOTAL)
    made_up = pl.format("\n{}/{}", "key", "_occurrence")
    shared = col(ID).drop_nulls().first().over("key", "_occurrence")
    whole = whole.with_columns(pl.coalesce(ID, shared, made_up).alias(ID))
    listed_in = whole.group_by("capacity", ID).agg(
        pl.exclude("source", "bare").first(), col("bare").all(), exports=col("source").unique()
    )
    _check_near_misses(listed_in, pool)
    given = whole.filter(col("alone").is_not_null()).select(ROW, given=ID)
    return rows.join(given, on=ROW, how="left").with_columns(pl.coalesce(ID, "given")).sort(ROW)
