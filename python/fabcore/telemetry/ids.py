"""What counts as an id."""

import re
import string

import numpy as np
import polars as pl

from fabcore._files import ChunkReader
from fabcore._native import columns as native

GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# What exports and spreadsheets put in place of one: zeros, dashes, or a word for nothing.
_PLACEHOLDER = r"(?i)^[\W_0]*(n/?a|nan|nat|null|nil|none|blank|empty|unknown|undefined|-1)?[\W_0]*$"
# An id of only these characters has nothing to trim or fold. With a digit that no placeholder has,
# it is already in its usual spelling.
_PLAIN, _TELLING, _OTHER = 0, 1, 2
_CLASSES = dict.fromkeys(string.ascii_lowercase + "01-_.:", _PLAIN) | dict.fromkeys(
    "23456789", _TELLING
)
_BYTE_CLASSES = [_CLASSES.get(chr(byte), _OTHER) for byte in range(256)]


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
    if ids.dtype != pl.String:
        return cleaned(reader)
    is_odd = pl.Series(native.byte_classes(ids, _BYTE_CLASSES) != _TELLING) & ids.is_not_null()
    if not (count := int(is_odd.sum())):
        return ids
    if 2 * count > len(ids):
        return cleaned(reader)
    places = np.arange(len(ids), dtype=np.uint32)
    places[is_odd.to_numpy()] = len(ids) + np.arange(count)
    return pl.concat([ids, cleaned(reader.filter(is_odd))]).gather(places)
