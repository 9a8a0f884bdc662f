"""One JSON value per line or cell. Rust takes the plain objects, and Python judges the rest."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import polars as pl

from fabcore._files import bounds, records
from fabcore._files.chunk import Vocabulary, is_envelope
from fabcore._native import columns as native

_ROW = "\0row"
# The start of a file names its usual fields, which saves parsing its first block twice.
_HEAD_BYTES = 1 << 16
_HEAD_CELLS = 64


@dataclass
class Lines:
    """The records as frames, each with its line's index, and the other values with theirs."""

    count: int
    frames: list[pl.DataFrame]
    others: list[tuple[int, Any]]

    def joined(self) -> tuple[pl.Series, pl.DataFrame]:
        """Return the index of each record's line, and its fields, in the order of the lines."""
        frame = self.frames[0]
        if len(self.frames) > 1:
            frame = pl.concat(self.frames, how="diagonal_relaxed").sort(_ROW)
        return frame[_ROW], frame.drop(_ROW)

    def add(self, values: list[tuple[int, Any]], vocabulary: Vocabulary) -> None:
        frame = records.to_frame((value for _, value in values), vocabulary)
        indexes = pl.Series(_ROW, [index for index, _ in values], pl.UInt32)
        self.frames.append(pl.DataFrame([indexes, *frame]))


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

    def parse(self, texts: bytes | pl.Series, place: records.Place) -> Lines:
        """Return the values of lines or cells. `place` names one by its index, for messages."""
        is_lines = isinstance(texts, bytes)
        if not self._paths:
            self._pull(texts[: _HEAD_BYTES if is_lines else _HEAD_CELLS], 0)
        # A line with fewer known fields may be a wrapper around the records.
        pulled = self._pull(texts, records.FEWEST_FIELDS if is_lines else 0)
        lines = Lines(pulled.count, [self._frame(pulled)] if len(pulled.taken) else [], [])
        plain: list[tuple[int, Any]] = []
        for index, text in pulled.others:
            if text.strip():
                value = records.decode_line(text.replace(b"\n", b" "), place, index)
                is_record = records.is_record(value, self.vocabulary)
                (plain if is_record else lines.others).append((index, value))
        if plain:
            lines.add(plain, self.vocabulary)
        return lines

    def _pull(self, texts: bytes | pl.Series, fewest_fields: int) -> native.Pulled:
        while True:
            pulled = native.pull_json(texts, self._paths, fewest_fields, bounds.MAX_JSON_DEPTH)
            missed = [p for p in pulled.unasked if p in self.vocabulary or is_envelope(p)]
            if not missed:
                return pulled
            self._paths += missed

    def _frame(self, pulled: native.Pulled) -> pl.DataFrame:
        by_path = defaultdict(list)
        for number, (field, values) in enumerate(pulled.columns):
            by_path[self._paths[field]].append(pl.Series(str(number), values))
        frame = pl.DataFrame(
            [pl.Series(_ROW, pulled.taken), *map(_as_one, by_path, by_path.values())]
        )
        shown = records.shown_paths(list(by_path), pulled.unasked)
        return (
            frame.with_columns(pl.lit(None, pl.String).alias(p) for p in shown) if shown else frame
        )
