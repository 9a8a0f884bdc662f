"""Columns that several formats spell alike."""

import polars as pl

from fabcore import skus
from fabcore._files import ChunkReader
from fabcore.telemetry import checks, schema
from fabcore.telemetry.ids import caseless, read_ids, real_ids

NAMES = (
    *("capacity", "capacity_id", "workspace", "workspace_id", "domain", "item", "item_id"),
    *("item_kind", "operation", "experience", "billing_category", "user", "status"),
)
CAPACITY = {"capacity": ("capacity", "Capacity name"), "capacity_id": ("Capacity Id",)}
IDS = {"workspace_id": ("Workspace Id",), "item_id": ("Item Id", "Artifact Id")}
_BILLING_MODES = {"capacity": "Capacity", "ondemand": "OnDemand"}
_KINDS = {"interactive": "interactive", "background": "background"}
_BILLABLE = dict.fromkeys(("true", "yes", "1", "billable", "public"), True)
_BILLABLE |= dict.fromkeys(("false", "no", "0", "nonbillable", "notbillable", "preview"), False)


def table(*columns: pl.Series | None, **named: pl.Series | None) -> pl.DataFrame:
    """A frame of those columns that are not None."""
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
    """Null for "Both", which only a sum of operations can be."""
    if "billable" not in reader:
        return None
    if (given := reader.raw("billable")).dtype == pl.Boolean:
        return given
    return reader.choice("billable", _BILLABLE | {"both": None}, pl.Boolean, advice)


def operation_id(reader: ChunkReader) -> pl.Series | None:
    return read_ids(reader, "operation_id") if "operation_id" in reader else None


def number(reader: ChunkReader, column: str, divisor: float = 1) -> pl.Series | None:
    return divided(reader.number(column), divisor) if column in reader else None


def paid_overage(reader: ChunkReader, divisor: float = 1) -> pl.Series | None:
    """Zero is null, since Microsoft documents it as what a source may always send."""
    paid = number(reader, "overage_cu_seconds", divisor)
    return None if paid is None else paid.set((paid == 0).fill_null(False), None)


def divided(values: pl.Series, divisor: float) -> pl.Series:
    """Divide exactly: polars would multiply by a constant's inverse, off in the last digit."""
    return values if divisor == 1 else values / pl.repeat(float(divisor), len(values), eager=True)


def time(reader: ChunkReader, column: str, always_utc: bool = False) -> pl.Series | None:
    return reader.time(column, always_utc) if column in reader else None


def sku(reader: ChunkReader) -> pl.Series | None:
    return checks.sku_names(reader) if "sku" in reader else None


def base_cu(reader: ChunkReader, names: pl.Series | None, divisor: float = 1) -> pl.Series:
    """The recorded size, else that of the SKU's name."""
    size = reader.number("base_cu") / divisor
    if names is None:
        return size
    sizes = {entry.name: entry.cu for entry in skus.SKUS}
    by_name = names.cast(pl.String).replace_strict(sizes, default=None, return_dtype=pl.Float64)
    return size.fill_null(by_name)


def gauges_from_fractions(reader: ChunkReader) -> list[pl.Series]:
    return [reader.number(g, percent_sign=0.01) * 100 for g in schema.GAUGES if g in reader]
