"""What counts as an id."""

import re

import numpy as np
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

    def cleaned(some: ChunkReader) -> pl.Series:
        return some.text(column).to_frame().select(real_ids(pl.col(column)))[:, 0].alias(column)

    ids = reader.raw(column)
    if ids.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cleaned(reader)
    ids = ids.cast(pl.String)
    is_odd = ~pl.Series(native.are_plain_ids(ids))
    if not (count := int(is_odd.sum())):
        return ids
    places = np.arange(len(ids), dtype=np.uint32)
    places[is_odd.to_numpy()] = len(ids) + np.arange(count)
    return pl.concat([ids, cleaned(reader.filter(is_odd))]).gather(places)
