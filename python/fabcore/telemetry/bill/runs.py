"""Each charge once, from exports that repeat one another, at its amortized cost."""

import polars as pl

from fabcore.telemetry.bill.exports import SCHEMA
from fabcore.telemetry.parsed import ParsedRows
from fabcore.wording import Caveat, Weight

_CHARGE = ("date", "region", "line", *(pl.col(n).str.to_lowercase() for n in ("capacity", "meter")))


def merged(parts: list[ParsedRows]) -> tuple[pl.DataFrame, list[Caveat]]:
    """Return the bill's rows, with the purchases of reservations among them, and its notes."""
    frames = (part.frame.with_columns(pl.col("_run") + f" {part.table}") for part in parts)
    given = pl.concat([pl.DataFrame(schema=SCHEMA), *(frame.select(*SCHEMA) for frame in frames)])
    if given.is_empty():
        return given, [Caveat("bill_without_fabric", "The bill has no Fabric rows.")] * bool(parts)
    rows, caveats = _once(given), []
    if repeated := given.height - rows.height:
        template = "Left out {rows:# row} of the bill that another export, or a later run, holds."
        caveats.append(Caveat("bill_repeated", template, Weight.ASIDE, rows=repeated))
    if rows.select(_is_unpriced().any()).item():
        template = (
            "The bill shows actual cost, in which reserved use is free. Its amortized cost is "
            "worked out where the reservation's price shows. Export FOCUS or amortized cost."
        )
        caveats.append(Caveat("bill_not_amortized", template, Weight.WARNING))
        rows = _amortized(rows)
    return rows.sort("date", "capacity", "line", "meter", maintain_order=True), caveats


def _is_unpriced() -> pl.Expr:
    return (
        pl.col("cost").is_null() & pl.col("_order").is_not_null() & pl.col("capacity").is_not_null()
    )


def _once(rows: pl.DataFrame) -> pl.DataFrame:
    """Return each charge from the best run that has it: amortized, furthest, and then latest."""
    col = pl.col
    runs = rows.group_by("_run").agg(
        is_priced=col("cost").is_not_null().any() & ~_is_unpriced().any(),
        reach=col("date").max(),
        written=col("_written").max(),
        total=col("quantity").sum(),
    )
    ranks = runs.sort("is_priced", "reach", "written", "total", "_run").with_row_index("rank")
    rank = col("_run").replace_strict(ranks["_run"], ranks["rank"])
    rows = rows.with_columns(rank=rank)
    # In Azure's own folders a run replaces the period's earlier ones whole.
    is_replaced = col("_period").is_not_null() & (col("rank") < col("rank").max().over("_period"))
    rows = rows.filter(~is_replaced | (col("line") == "purchase"))
    return rows.filter(col("rank") == col("rank").max().over(_CHARGE)).drop("rank")


def _amortized(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with reserved use priced, and with what such days left of the reservation."""
    col, is_purchase = pl.col, pl.col("line") == "purchase"
    is_priced = col("_order").is_not_null() & ~is_purchase & (col("cost") > 0)
    rate = pl.coalesce(
        col("cost").filter(is_priced).sum().replace(0, None)
        / col("quantity").filter(is_priced).sum(),
        col("_price").filter(is_purchase & (col("_price") > 0)).last(),
    )
    rows = rows.with_columns(
        rate=rate.over("_order", "region"),
        cu=col("quantity").filter(is_purchase).max().over("_order", "region"),
    )
    unused = (
        rows.filter(_is_unpriced() & (col("date") < col("date").max()))
        .group_by("date", "region", "_order", "currency", "rate", "cu")
        .agg(col("quantity").sum())
        .with_columns(quantity=(24 * col("cu") - col("quantity")).round(6))
        .filter(col("quantity") > 0)
        .with_columns(
            line=pl.lit("unused_reservation"),
            meter=pl.lit("Fabric Capacity CU"),
            cost=col("quantity") * col("rate"),
        )
    )
    cost = pl.when(_is_unpriced()).then(col("quantity") * col("rate")).otherwise("cost")
    return pl.concat([rows.with_columns(cost=cost), unused], how="diagonal").select(*SCHEMA)
