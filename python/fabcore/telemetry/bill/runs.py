"""Each charge once, from exports that repeat one another."""

import polars as pl

from fabcore.telemetry.bill.exports import SCHEMA
from fabcore.telemetry.parsed import ParsedRows
from fabcore.wording import Caveat, Weight

_CHARGE = [pl.col(name).str.to_lowercase() for name in ("capacity", "region", "line", "meter")]
_REPEATED = "Left out {rows:# row} of the bill that another export, or a later run, holds."
_ACTUAL = (
    "The bill shows actual cost, in which reserved use is free, so its real cost is unknown. "
    "Export FOCUS or amortized cost."
)


def merged(parts: list[ParsedRows]) -> tuple[pl.DataFrame | None, list[Caveat]]:
    """Return the bill's rows, with the purchases of reservations among them, and its notes.

    Each charge comes from the best run that has it: amortized, furthest, and then latest.
    """
    col = pl.col
    if not (filled := [part for part in parts if part.frame.height]):
        return None, [Caveat("bill_without_fabric", "The bill has no Fabric rows.")] * bool(parts)
    given = pl.concat(p.frame[[*SCHEMA]].with_columns(col("_run") + f" {p.table}") for p in filled)
    is_unpriced = col("cost").is_null() & col("capacity").is_not_null()
    runs = given.group_by("_run").agg(
        ~is_unpriced.any() & col("cost").is_not_null().any(),
        pl.max("date", "_written"),
        pl.sum("quantity"),
    )
    ranks = runs.sort(*runs.columns[1:], "_run").with_row_index("rank")
    rows = given.with_columns(rank=col("_run").replace_strict(ranks["_run"], ranks["rank"]))
    # In Azure's own folders a run replaces the period's earlier ones whole.
    is_replaced = (col("_period") != "") & (col("rank") < col("rank").max().over("_period"))
    rows = rows.filter(~is_replaced | (col("line") == "purchase"))
    rows = rows.filter(col("rank") == col("rank").max().over("date", *_CHARGE)).drop("rank")
    caveats = []
    if repeated := given.height - rows.height:
        caveats.append(Caveat("bill_repeated", _REPEATED, Weight.ASIDE, rows=repeated))
    if rows.filter(is_unpriced)["_order"].count():
        caveats.append(Caveat("bill_not_amortized", _ACTUAL, Weight.WARNING))
    return rows.sort("date", "capacity", "line", "meter", maintain_order=True), caveats
