"""What counts as an id."""

import re

import polars as pl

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
