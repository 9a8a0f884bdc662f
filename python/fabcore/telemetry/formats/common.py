"""The reading of a field by its name in the schema, which all formats share."""

import re

import polars as pl

from fabcore import limits, skus
from fabcore._files import ChunkReader
from fabcore.telemetry import checks, schema
from fabcore.telemetry.ids import caseless, read_ids, real_ids
from fabcore.telemetry.parsed import Context
from fabcore.timepoints import TIME

TYPES = schema.FACTS | schema.STATES | schema.TOTALS | schema.SERIES | schema.OPERATIONS
TYPES |= dict.fromkeys(("capacity_id", "_domain_key", "_timepoint"), pl.String())
TYPES |= {"_window": TIME}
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


def canonical_column(reader: ChunkReader, name: str) -> pl.Series:
    """Return one column of operations in fabcore's own columns, from any container."""
    if name == "count":
        return checks.whole_numbers(reader, name, 1, limits.MAX_COUNT)
    values = column(reader, name)
    if name == "sku":
        # In a table of one's own, a size between Microsoft's is a slip.
        unknown = (sku for sku in values.unique().drop_nulls() if not skus.find(sku))
        if slips := [sku for sku in unknown if re.fullmatch(r"F\d{1,3}", sku)]:
            reader.refuse(values.cast(pl.String).is_in(slips), name, f"use {skus.KNOWN_NAMES}")
    return values


def own(reader: ChunkReader, context: Context) -> pl.DataFrame:
    """Return operations in fabcore's own columns, or in a user's, renamed with `--column`."""
    names = (name for name in reader.fields if name in reader)
    return pl.DataFrame([canonical_column(reader, name) for name in names])


def divided(values: pl.Series, divisor: float) -> pl.Series:
    """Divide exactly: polars would multiply by a constant's inverse, off in the last digit."""
    return values / pl.repeat(float(divisor), len(values), eager=True)


def size_cu(reader: ChunkReader) -> pl.Series:
    """Return a series' recorded size, or else that of its SKU's name."""
    sizes = {entry.name: entry.cu for entry in skus.SKUS}
    names = column(reader, "sku").cast(pl.String)
    by_name = names.replace_strict(sizes, default=None, return_dtype=pl.Float64)
    return reader.number("base_cu").fill_null(by_name)


def count_unbilled(reader: ChunkReader, context: Context) -> None:
    """Note the timepoints of a series that have usage which is not billed."""
    interactive, background = (
        reader.number(f"{kind}_unbilled", percent_sign=0.01) > 0 for kind in schema.KIND.categories
    )
    template = "Left out the unbilled usage of {n:# timepoint}."
    context.tally.count((interactive | background).sum(), "unbilled_usage", template)
