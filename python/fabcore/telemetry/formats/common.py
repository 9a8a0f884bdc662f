"""Columns that several formats spell alike."""

import polars as pl

from fabcore import limits, skus
from fabcore._files import ChunkReader
from fabcore.telemetry import checks, schema
from fabcore.telemetry.ids import caseless, read_ids, real_ids
from fabcore.telemetry.parsed import Context
from fabcore.telemetry.schema import THRESHOLD

NAMES = (
    *("capacity", "capacity_id", "workspace", "workspace_id", "domain", "item", "item_id"),
    *("item_kind", "operation", "experience", "billing_category", "user", "status"),
)
CAPACITY = {
    "capacity": ("capacity", "Capacity name", "Premium capacity name"),
    "capacity_id": ("Capacity Id", "Premium capacity Id", "Capacity GUID"),
}
TIMES = ("Start", "Operation start time", "Timepoint", "End")
IDS = {"workspace_id": ("Workspace Id",), "item_id": ("Item Id", "Artifact Id")}
_BILLING_MODES = {"capacity": "Capacity", "ondemand": "OnDemand"}
_KINDS = {"interactive": "interactive", "background": "background"}
_BILLABLE = dict.fromkeys(("true", "yes", "1", "billable", "public"), True)
_BILLABLE |= dict.fromkeys(("false", "no", "0", "nonbillable", "notbillable", "preview"), False)


def table(*columns: pl.Series | None, **named: pl.Series | None) -> pl.DataFrame:
    """Return a frame of those columns that are not None."""
    aliased = [values.alias(name) for name, values in named.items() if values is not None]
    return pl.DataFrame([values for values in columns if values is not None] + aliased)


def label(reader: ChunkReader, column: str) -> pl.Series:
    """Return a column of names or of ids in its usual spelling."""
    if column == "user":
        return reader.label(column, lambda user: caseless(user.str.replace_all("(?i)</?euii>", "")))
    return reader.label(column, real_ids if column.endswith("_id") else None)


def labels(reader: ChunkReader) -> list[pl.Series]:
    return [label(reader, column) for column in NAMES if column in reader]


def billing_mode(reader: ChunkReader) -> pl.Series:
    """Return null for a mode that Microsoft has added since, which counts as the capacity's."""
    return reader.choice("billing_mode", _BILLING_MODES, pl.Categorical, None)


def kind(reader: ChunkReader) -> pl.Series:
    return reader.choice("kind", _KINDS, schema.KIND, 'use "interactive" or "background"')


def billable(
    reader: ChunkReader, advice: str = 'use "Billable" or "Nonbillable"'
) -> pl.Series | None:
    """Return null for "Both", which only a sum of operations can be."""
    if "billable" not in reader:
        return None
    if (given := reader.raw("billable")).dtype == pl.Boolean:
        return given
    return reader.choice("billable", _BILLABLE | {"both": None}, pl.Boolean, advice)


def operation_id(reader: ChunkReader) -> pl.Series | None:
    return read_ids(reader, "operation_id") if "operation_id" in reader else None


def number(reader: ChunkReader, column: str, divisor: float = 1) -> pl.Series | None:
    return divided(reader.number(column), divisor) if column in reader else None


def unless_zero(values: pl.Series | None) -> pl.Series | None:
    """Return null for zero, which Microsoft says a source may always send for overage."""
    return None if values is None else values.set((values == 0).fill_null(False), None)


def overage_threshold(reader: ChunkReader, divisor: float = 1) -> pl.Series | None:
    if (threshold := number(reader, THRESHOLD, divisor)) is not None:
        checks.check_amount(threshold, reader, limits.MAX_CU_SECONDS, "CU-hours")
    return threshold


def has_header(reader: ChunkReader, *headers: str) -> bool:
    return "any" in ChunkReader(reader.chunk, {"any": headers})


def count_unbilled(amounts: pl.Series, context: Context) -> None:
    template = "Left out the unbilled usage of {n:# timepoint}."
    context.tally.count((amounts > 0).sum(), "unbilled_usage", template)


def divided(values: pl.Series, divisor: float) -> pl.Series:
    """Divide exactly: polars would multiply by a constant's inverse, off in the last digit."""
    return values if divisor == 1 else values / pl.repeat(float(divisor), len(values), eager=True)


def time(reader: ChunkReader, column: str, always_utc: bool = False) -> pl.Series | None:
    return reader.time(column, always_utc) if column in reader else None


def sku(reader: ChunkReader) -> pl.Series | None:
    return checks.sku_names(reader) if "sku" in reader else None


def base_cu(reader: ChunkReader, names: pl.Series | None, divisor: float = 1) -> pl.Series:
    """Return the recorded size, else that of the SKU's name."""
    size = reader.number("base_cu") / divisor
    if names is None:
        return size
    sizes = {entry.name: entry.cu for entry in skus.SKUS}
    by_name = names.cast(pl.String).replace_strict(sizes, default=None, return_dtype=pl.Float64)
    return size.fill_null(by_name)


def gauges_from_fractions(reader: ChunkReader) -> list[pl.Series]:
    return [reader.number(g, percent_sign=0.01) * 100 for g in schema.GAUGES if g in reader]
