"""One JSON value per line: by layout where many lines share one, else line by line."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fabcore._files import bounds, layouts, records
from fabcore._files.chunk import Vocabulary

# Below this, the calls cost more than the cutting saves.
FEWEST_BYTES_TO_CUT = 1 << 16
_SAMPLE_LINES = 16
_LONGEST_SAMPLE_BYTES = 1 << 14
_ROW = "\0row"


@dataclass
class Lines:
    """The records as frames, each with its line's index, and the other values with theirs."""

    count: int
    frames: list[pl.DataFrame]
    others: list[tuple[int, Any]]

    def joined(self) -> tuple[pl.Series, pl.DataFrame]:
        """The index of each record's line, and its fields, in the order of the lines."""
        frame = self.frames[0]
        if len(self.frames) > 1:
            frame = pl.concat(self.frames, how="diagonal_relaxed").sort(_ROW)
        return frame[_ROW], frame.drop(_ROW)

    def add(self, values: list[tuple[int, Any]], vocabulary: Vocabulary) -> None:
        frame = records.to_frame((value for _, value in values), vocabulary)
        indexes = pl.Series(_ROW, [index for index, _ in values], pl.UInt32)
        self.frames.append(pl.DataFrame([indexes, *frame]))


def _sample(data: bytes) -> list[bytes]:
    steps = range(0, len(data), len(data) // _SAMPLE_LINES + 1)
    starts = (data.rfind(b"\n", 0, at) + 1 for at in steps)
    lines = (data[at : at + _LONGEST_SAMPLE_BYTES].partition(b"\n")[0] for at in starts)
    return [line for line in lines if line.count(b"{") + line.count(b"[") <= bounds.MAX_JSON_DEPTH]


def _usual_layout(data: bytes, vocabulary: Vocabulary) -> layouts.Layout | None:
    sample = _sample(data)
    usual = Counter(line.count(b'"') for line in sample).most_common(1)
    for line in (line for line in sample if line.count(b'"') == usual[0][0]):
        try:
            is_record = records.is_record(msgspec.json.decode(line), vocabulary)
        except (msgspec.DecodeError, UnicodeDecodeError):
            continue
        if is_record and (layout := layouts.layout_of(line, vocabulary)):
            return layout
    return None


def parse(data: bytes, vocabulary: Vocabulary, place: records.Place) -> Lines:
    """`place` names a line by its index, for messages."""
    lines = Lines(0, [], [])
    indexes = None
    while len(data) >= FEWEST_BYTES_TO_CUT and (layout := _usual_layout(data, vocabulary)):
        if (found := layouts.read_layout(data, layout)) is None:
            break
        fits, frame = found
        if indexes is None:
            lines.count, indexes = len(fits), np.arange(len(fits), dtype=np.uint32)
        is_taken = fits.to_numpy()
        lines.frames.append(frame.with_columns(pl.Series(_ROW, indexes[is_taken])))
        if is_taken.all():
            return lines
        texts = data.split(b"\n")
        data = b"\n".join([texts[at] for at in np.flatnonzero(~is_taken)]) + b"\n"
        indexes = indexes[~is_taken]
        if is_taken.mean() < 0.1:
            break
    texts = data.removesuffix(b"\n").split(b"\n")
    if indexes is None:
        lines.count, indexes = len(texts), np.arange(len(texts), dtype=np.uint32)
    plain: list[tuple[int, Any]] = []
    for index, text in zip(indexes.tolist(), texts, strict=True):
        if text.strip():
            value = records.decode_line(text, place, index)
            (plain if records.is_record(value, vocabulary) else lines.others).append((index, value))
    if plain:
        lines.add(plain, vocabulary)
    return lines
