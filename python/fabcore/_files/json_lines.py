"""One JSON object per line or cell, whose known fields Rust pulls into columns."""

from collections import defaultdict
from typing import Any

import msgspec
import polars as pl

from fabcore._files import bounds, records
from fabcore._files.chunk import Vocabulary, is_envelope, quoted
from fabcore._native import columns as native
from fabcore.errors import InputError

# The start of a file names its usual fields, which saves parsing its first block twice.
_HEAD_BYTES = 1 << 16
_HEAD_CELLS = 64
_SHOWN_FIELDS = 20


def _as_one(path: str, by_type: list[pl.Series]) -> pl.Series:
    """Return a field's values in one column: numbers if they all are, else text."""
    if len(by_type) == 1:
        return by_type[0].alias(path)
    dtype = pl.Float64 if all(values.dtype.is_numeric() for values in by_type) else pl.String
    return pl.DataFrame(by_type).select(pl.coalesce(pl.all().cast(dtype)))[:, 0].alias(path)


class Parser:
    """Parses the blocks of one source, and learns on the way how it spells the known fields."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._paths: list[str] = []

    def pull(self, texts: bytes | pl.Series, fewest_fields: int = 0) -> native.Pulled:
        """Return the objects that have so many known fields, and apart from them the rest."""
        head = texts[: _HEAD_BYTES if isinstance(texts, bytes) else _HEAD_CELLS]
        while True:
            some = texts if self._paths else head
            pulled = native.pull_json(some, self._paths, fewest_fields, bounds.MAX_JSON_DEPTH)
            missed = [p for p in pulled.unasked if p in self.vocabulary or is_envelope(p)]
            if some is texts and not missed:
                return pulled
            self._paths += missed
            head = texts

    def objects(self, texts: bytes | pl.Series, place: records.Place) -> native.Pulled:
        """Return texts that must all be objects. `place` names one by its index, for messages."""
        pulled = self.pull(texts)
        for index, text in pulled.others[:1]:
            value = records.decode(place(index), text.replace(b"\n", b" "))
            raise InputError(f"{place(index)}: got {quoted(value)}; use a JSON object")
        return pulled

    def decoded(self, values: list[Any], place: records.Place) -> pl.DataFrame:
        """Return the table of some objects that Python has decoded."""
        return self.frame(self.objects(msgspec.json.Encoder().encode_lines(values), place))

    def frame(self, pulled: native.Pulled) -> pl.DataFrame:
        by_path = defaultdict(list)
        for number, (field, values) in enumerate(pulled.columns):
            by_path[self._paths[field]].append(pl.Series(values).alias(str(number)))
        columns = list(map(_as_one, by_path, by_path.values()))
        if len(columns) <= bounds.FEW_KNOWN_COLUMNS:
            blanks = pl.repeat(None, len(pulled.taken), dtype=pl.String, eager=True)
            columns += map(blanks.alias, pulled.unasked[:_SHOWN_FIELDS])
        return pl.DataFrame(columns)
