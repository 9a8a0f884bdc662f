"""Gives the requests of query insights, which record no CU, the cost of their operations."""

import numpy as np
import polars as pl

from fabcore.telemetry import Load, measurable_end
from fabcore.wording import Caveat

_ID = pl.col("operation_id").str.to_lowercase().alias("id")
_ITEM = pl.col("item").str.to_lowercase().fill_null("").alias("item_key")
# A request's weight in CPU-ms per microsecond is at least this, so that sums keep their digits.
_LEAST_RATE = 1e-7
_MATCHED = (
    "Of {requests:# request} in query insights, {by_id:,} match an operation by id, {shared:,}"
    " share the CU of operations that they overlap, by CPU time (an estimate), and {left:,}"
    " match none and are left out."
)
_AMBIGUOUS = (
    "Query insights name no workspace, and several have {items:list}, so requests there are"
    " matched by id only."
)


def _by_id(operations: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    """The request has the more exact times, and says which pool it ran in."""
    exact = requests.select("id", "start", "end", "user", "pool")
    return operations.join(exact, on="id", suffix="_request").with_columns(
        *(pl.coalesce(f"{name}_request", name).alias(name) for name in exact.columns[1:]),
        basis=pl.lit("id"),
    )


def _overlaps(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return which spans overlap any of the others. Each array holds starts, then ends."""
    begun = np.searchsorted(np.sort(others[0]), spans[1], "left")
    return np.asarray(begun > np.searchsorted(np.sort(others[1]), spans[0], "right"))


def _split(operations: pl.DataFrame, requests: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Share each operation of one item among the requests that overlap it, by their CPU time.

    Returns the requests that got a share, and the operations that no request overlaps.
    """
    rate = pl.col("cpu_ms") / (measurable_end() - pl.col("start"))
    rates = requests.select(rate.fill_null(rate.median()).fill_null(1).clip(_LEAST_RATE))
    cpu = rates.to_series().to_numpy()
    spans = pl.col("start"), measurable_end()
    asked, billed = (table.select(spans).to_numpy().T for table in (requests, operations))
    weights = Load(asked[0], asked[1], cpu).between(*billed)
    is_covered = _overlaps(billed, asked) & (weights > 0)
    prices = operations["cu_seconds"].to_numpy() / np.where(is_covered, weights, np.inf)
    shares = np.maximum(cpu * Load(billed[0], billed[1], prices).between(*asked), 0)
    known = operations.row(0, named=True)
    priced = requests.with_columns(
        *(pl.lit(known[name], pl.String).alias(name) for name in ("capacity", "workspace", "item")),
        pl.col("pool").fill_null(pl.lit(known["pool"], pl.String)),
        operation=pl.lit(known["operation"], pl.String),
        cu_seconds=pl.Series(shares),
        count=pl.lit(1, pl.Int64),
        basis=pl.lit("cpu_share"),
    )
    return priced.filter(_overlaps(asked, billed)), operations.filter(~is_covered)


def with_requests(
    operations: pl.DataFrame, requests: pl.DataFrame, caveats: list[Caveat]
) -> pl.DataFrame:
    """Replace operations by the requests they billed. The total of CU-seconds stays."""
    columns, total = operations.columns, requests.height
    if operations["item"].n_unique() == 1:
        # Older exports name no database, and some operations no item.
        only = pl.lit(operations["item"][0], pl.String)
        unnamed = operations["item"].has_nulls()
        requests = requests.with_columns(item=only if unnamed else pl.col("item").fill_null(only))
    operations, requests = operations.with_columns(_ID, _ITEM), requests.with_columns(_ID, _ITEM)
    exact = _by_id(operations, requests)
    operations = operations.join(exact, on="id", how="anti")
    requests = requests.join(exact, on="id", how="anti")
    of_item = requests.partition_by("item_key", as_dict=True)
    estimated, left, ambiguous = [], [], []
    for key, part in operations.partition_by("item_key", as_dict=True).items():
        if key in of_item and part.select("capacity", "workspace").n_unique() > 1:
            ambiguous.append(part["item"][0] or "unnamed items")
        elif key in of_item:
            priced, part = _split(part, of_item[key])
            estimated.append(priced)
        left.append(part)
    shared = sum(part.height for part in estimated)
    counts = {"by_id": exact.height, "shared": shared, "left": total - exact.height - shared}
    caveats.append(Caveat("requests_matched", _MATCHED, requests=total, **counts))
    if ambiguous:
        caveats.append(Caveat("items_ambiguous", _AMBIGUOUS, items=ambiguous))
    work = pl.concat(part.select(columns) for part in (exact, *estimated, *left))
    return work.sort("start", "end", "operation_id", maintain_order=True)
