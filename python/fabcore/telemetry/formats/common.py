"""The reading of a field by its name in the schema, which all formats share."""

import polars as pl

from fabcore import limits, skus
from fabcore._files import ChunkReader
from fabcore.telemetry import checks, schema
from fabcore.telemetry.ids import caseless, read_ids, real_ids
from fabcore.timepoints import TIME

CAPACITY = {
    "capacity": ("capacity", "Capacity name", "Premium capacity name"),
    "capacity_id": ("Capacity Id", "Premium capacity Id", "Capacity GUID"),
}
ITEM = {
    "workspace": ("Workspace name", "Workspace"),
    "workspace_id": ("Workspace Id",),
    "item": ("Item name", "Item", "Items", "Artifact name"),
    "item_id": ("Item Id", "Artifact Id"),
}
# Every table of usage may say this about its work.
WORK = {
    **CAPACITY,
    **ITEM,
    "item_kind": ("Item kind", "Artifact kind"),
    "operation": ("Operation", "Operation name"),
    "user": ("User",),
    "status": ("Status",),
    "experience": ("Experience",),
    "domain": ("Domain",),
    "billable": ("Billing type",),
}
TIMES = ("Start", "Operation start time", "Timepoint", "End")
TYPES = schema.FACTS | schema.STATES | schema.TOTALS | schema.SERIES | schema.OPERATIONS
TYPES |= {"capacity_id": pl.String()}
# Only a sum of operations can be "Both".
_BILLABLE = dict.fromkeys(("true", "yes", "1", "billable", "public"), True) | {"both": None}
_BILLABLE |= dict.fromkeys(("false", "no", "0", "nonbillable", "notbillable", "preview"), False)
# The meanings of a column's words, its type, and the advice for any other word.
_CHOICES = {
    "kind": (
        {kind: kind for kind in schema.KIND.categories},
        schema.KIND,
        'use "interactive" or "background"',
    ),
    "billable": (_BILLABLE, pl.Boolean, 'use "true" or "false", or "Billable" or "Nonbillable"'),
    # A mode that Microsoft has added since is null, and counts as the capacity's.
    "billing_mode": ({"capacity": "Capacity", "ondemand": "OnDemand"}, pl.Categorical, None),
}


def column(reader: ChunkReader, name: str, always_utc: bool = False) -> pl.Series:
    """Return one of the schema's columns, typed and cleaned. It is null if the table lacks it."""
    if TYPES[name] == TIME:
        return reader.time(name, always_utc)
    if TYPES[name] == pl.Boolean and (name != "billable" or reader.raw(name).dtype == pl.Boolean):
        return reader.flag(name)
    if name in _CHOICES:
        return reader.choice(name, *_CHOICES[name])
    if name == "operation_id":
        return read_ids(reader, name)
    if name == "sku":
        return checks.sku_names(reader)
    if name == "user":
        return reader.label(name, lambda user: caseless(user.str.replace_all("(?i)</?euii>", "")))
    if TYPES[name] == pl.String:
        return reader.label(name, real_ids if name.endswith("_id") else None)
    if name == "count":
        return checks.whole_numbers(reader, name, 0, limits.MAX_COUNT)
    values = reader.number(name, percent_sign=1 if name in schema.GAUGES else None)
    if name in (schema.THRESHOLD, "model_gb"):
        checks.check_amount(values, reader, limits.MAX_CU_SECONDS, "")
    return values


def table(
    reader: ChunkReader, *, always_utc: bool = False, but: tuple[str, ...] = ()
) -> pl.DataFrame:
    """Return all of the schema's columns that a table has, but for some."""
    names = (name for name in reader.fields if name in TYPES and name not in but)
    return pl.DataFrame([column(reader, name, always_utc) for name in names if name in reader])


def divided(values: pl.Series, divisor: float) -> pl.Series:
    """Divide exactly: polars would multiply by a constant's inverse, off in the last digit."""
    return values / pl.repeat(float(divisor), len(values), eager=True)


def has_header(reader: ChunkReader, *headers: str) -> bool:
    return "any" in ChunkReader(reader.chunk, {"any": headers})


def size_cu(reader: ChunkReader) -> pl.Series:
    """Return a series' recorded size, or else that of its SKU's name."""
    sizes = {entry.name: entry.cu for entry in skus.SKUS}
    names = column(reader, "sku").cast(pl.String)
    by_name = names.replace_strict(sizes, default=None, return_dtype=pl.Float64)
    return reader.number("base_cu").fill_null(by_name)


def operation_id(reader: ChunkReader) -> pl.Series | None:
    return read_ids(reader, "operation_id") if "operation_id" in reader else None
