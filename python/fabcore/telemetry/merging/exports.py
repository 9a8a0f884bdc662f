"""Repeats within the Metrics app's timepoint tables, which may have no ids."""

import numpy as np
import polars as pl

from fabcore._files import sorted_runs
from fabcore.telemetry.merging.matching import (
    ID,
    IS_COARSE,
    IS_RUNNING,
    MAY_GROW,
    NAMES,
    comparable,
    matches,
)
from fabcore.telemetry.merging.pool import (
    EXPORT,
    ROW,
    Pool,
    occurrence,
    repeats_across_exports,
    shared_columns,
)
from fabcore.telemetry.parsed import TO_THE_MINUTE, ParsedRows, Tally
from fabcore.timepoints import TIMEPOINT_SECONDS

_SECOND = pl.col("start").dt.truncate("1s")
_COST = (pl.col("cu_seconds") * 1000 + 0.5).floor().alias("_cost")
# An export may round a total to two decimals.
_ROUNDING = 0.0051
_LISTED_AGAIN = "Dropped {}: the app lists an operation in each timepoint that it is smoothed over."
ALIKE = (
    "Kept {} equal to another in the same timepoint table. If it holds several exports, that is"
    " work counted twice: give each export as its own file, or include the column Operation ID."
)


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
        IS_RUNNING & (in_several.over(*names, "start", "kind") > 1)
    )
    repeats = rows.filter(is_repeat).select(keys).n_unique()
    # One repeat may be chance, unless no single timepoint can hold all of these rows.
    closes = end.dt.epoch("s") + TIMEPOINT_SECONDS * cost / pl.col("_share")
    is_too_long = rows.select(start.dt.epoch("s").max() > closes.min() + 60).item()
    return runs if repeats >= (1 if is_too_long else 2) else None


def _by_export(rows: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Give each timepoint's rows an export of their own, though one table holds several."""
    stated = pl.coalesce(pl.col("^_timepoint$"), pl.lit(None, pl.String))
    rows = rows.with_columns(_timepoint=stated)
    in_doubt = rows.filter(pl.col(ID).is_null(), pl.col("_timepoint").is_null())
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
        evidence.append(work.filter(IS_RUNNING.any().over(keys)).group_by(keys))
    pairs = pl.concat(
        groups.agg(old=pl.min(name), new=pl.max(name), ids=pl.col(ID).drop_nulls().n_unique())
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
    coarse = rows.filter(IS_COARSE).with_columns(_COST)
    # A minute holds many operations of one name, so there the cost must agree or be growing.
    lesser = repeats_across_exports(coarse, keys).to_frame()
    return pl.concat(
        [
            repeats_across_exports(rows.filter(~IS_COARSE), keys),
            repeats_across_exports(coarse, [*keys, "_cost"]),
            coarse.filter(MAY_GROW).join(lesser, on=ROW, how="semi")[ROW],
        ]
    )


def _alike(rows: pl.DataFrame, names: list[str]) -> pl.Series:
    """Like operations of one timepoint, or one operation of several: nothing shows which."""
    keys = [EXPORT, *names, "start", "kind"]
    # Without their seconds, the rejections of one minute are always alike.
    rows = rows.filter(~IS_COARSE | (pl.col("cu_seconds") > 0))
    rows = rows.sort(["cu_seconds", ROW], descending=[True, False])
    is_alike = (occurrence([*keys, "end", "cu_seconds"]) > 0) | (
        IS_RUNNING & (occurrence(keys) > 0)
    )
    return rows.filter(is_alike)[ROW]


def drop_export_repeats(parts: list[ParsedRows], tally: Tally) -> None:
    """An operation is listed in every timepoint it is smoothed over, growing while it runs."""
    pool = Pool(parts)
    names = shared_columns(parts, NAMES)
    rows = comparable(pool, (*names, "_timepoint", "_share")).with_columns(_SECOND)
    rows = _by_export(rows, names)
    has_id = pl.col(ID).is_not_null()
    if rows[ID].null_count() and rows[EXPORT].n_unique() > 1:
        rows = _across_renames(rows, names, tally)
    with_id = rows.filter(has_id).sort(["cu_seconds", ROW], descending=[True, False])
    again = occurrence([ID, "start", *shared_columns(parts, ("capacity", "operation")), EXPORT]) > 0
    extra = [
        with_id.filter(again)[ROW],
        repeats_across_exports(with_id.filter(~again), [ID, *shared_columns(parts, ["capacity"])]),
        _repeats_without_id(rows.filter(~has_id), names),
    ]

    def left(which: pl.Expr) -> pl.DataFrame:
        return rows.filter(which).join(pl.concat(extra).to_frame(), on=ROW, how="anti")

    for vague, exact in ((~has_id & IS_COARSE, ~has_id & ~IS_COARSE), (~has_id, has_id)):
        for found in matches(left(vague), left(exact), [names]):
            pairs = found.filter(pl.col(EXPORT) != pl.col(f"{EXPORT}_right"))
            has_grown = pl.col("cu_seconds") > pl.col("cu_seconds_right") + _ROUNDING
            grown = pairs.filter(has_grown)
            # The id passes to the row that stays, so that events still find it.
            pool.fill(grown[ROW], grown[f"{ID}_right"].alias(ID))
            extra += [pairs.filter(~has_grown)[ROW], grown[f"{ROW}_right"].alias(ROW)]
    alike = _alike(rows.filter(~has_id, pl.col("_timepoint").is_null()), names)
    pool.fill(alike, pl.repeat("yes", len(alike), eager=True).alias("_alike"))
    tally.add(pool.drop(pl.concat(extra)), "repeated row", _LISTED_AGAIN)
