"""What counts as an id."""

import re

import polars as pl

from fabcore._files import ChunkReader
from fabcore._native import columns as native

GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# What exports and spreadsheets put in place of one: zeros, dashes, or a word for nothing.
_PLACEHOLDER = r"(?i)^[\W_0]*(n/?a|nan|nat|null|nil|none|blank|empty|unknown|undefined|-1)?[\W_0]*$"


def caseless(text: pl.Expr) -> pl.Expr:
    """Return GUIDs and emails in lower case, and other text as it is."""
    has_no_case = text.str.contains(rf"(?i)^\{{?{GUID.pattern}\}}?$|^\S+@\S+$")
    return pl.when(has_no_case).then(text.str.to_lowercase().str.strip_chars("{}")).otherwise(text)


def real_ids(ids: pl.Expr) -> pl.Expr:
    """Return trimmed ids in their usual spelling, null where one is a placeholder."""
    return pl.when(~ids.str.contains(_PLACEHOLDER)).then(caseless(ids))


def read_ids(reader: ChunkReader, column: str) -> pl.Series:
    """Return `real_ids` of a column in which most values differ, so that `label` would not help."""
    ids = reader.raw(column)
    if ids.dtype == pl.String and native.are_plain_ids(ids).all():
        return ids
    ids = reader.text(column)
    is_plain = pl.Series(native.are_plain_ids(ids))
    others = ids.set(is_plain, None).to_frame().select(real_ids(pl.col(column)))
    return ids.zip_with(is_plain, others.to_series())
