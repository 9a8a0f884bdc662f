"""What counts as an id."""

import re

import polars as pl

GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# What exports put in place of an id.
_PLACEHOLDERS = ["00000000-0000-0000-0000-000000000000", "", "null", "NULL", "None", "N/A"]


def real_ids(ids: pl.Expr) -> pl.Expr:
    """Return the ids as text, null where one is a placeholder."""
    text = ids.cast(pl.String)
    return pl.when(~text.is_in(_PLACEHOLDERS)).then(text)
