"""JSON lines, JSON documents, and JSON in a table's cells. Rust pulls their fields into columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from fabcore._files import bounds, records, text
from fabcore._files.chunk import Chunk, Vocabulary, is_envelope, numbered, quoted
from fabcore._native import columns as native
from fabcore.errors import InputError

_DOCUMENT_BATCH = 20_000
_SHOWN_FIELDS = 20


class Parser:
    """Parses the blocks of one source, and learns on the way how it spells the known fields."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._paths: list[str] = []

    def pull(self, texts: bytes | pl.Series, fewest_fields: int = 0) -> native.Pulled:
        """Return the objects that have so many known fields, and apart from them the rest."""
        # The first few name the usual fields, which saves parsing the first block twice.
        some = texts if self._paths else texts[: 1 << 16 if isinstance(texts, bytes) else 64]
        while True:
            pulled = native.pull_json(some, self._paths, fewest_fields, bounds.MAX_JSON_DEPTH)
            missed = [p for p in pulled.unasked if p in self._vocabulary or is_envelope(p)]
            if some is texts and not missed:
                return pulled
            self._paths += missed
            some = texts

    def frame(self, pulled: native.Pulled, place: Callable[[int], str]) -> pl.DataFrame:
        """Return the objects' fields, or raise for a text that is none. `place` names it."""
        for index, other in pulled.others:
            value = records.decode(place(index), other.replace(b"\n", b" "))
            raise InputError(f"{place(index)}: got {quoted(value)}; use a JSON object")
        by_path = defaultdict(list)
        for field, values in pulled.columns:
            by_path[self._paths[field]].append(pl.Series(values))
        columns = {path: _as_one(by_type) for path, by_type in by_path.items()}
        if len(columns) <= bounds.FEW_KNOWN_COLUMNS:
            blanks = pl.repeat(None, len(pulled.taken), dtype=pl.String, eager=True)
            columns |= dict.fromkeys(pulled.unasked[:_SHOWN_FIELDS], blanks)
        return pl.DataFrame(columns)

    def open_envelopes(self, chunk: Chunk) -> Chunk:
        """Return the chunk with the fields of a `data` column of JSON text in its place."""
        for header, dtype in chunk.frame.schema.items():
            if not (is_envelope(header) and dtype in (pl.String, pl.Enum, pl.Binary)):
                continue
            cells, prefix = chunk.frame[header].cast(pl.String, strict=False), header.strip()
            if not any(some.str.contains(r"^\s*\{").any() for some in (cells.head(1), cells)):
                continue
            columns = {other.name: other for other in chunk.frame if other.name != header}
            for field in self.frame(self.pull(cells), lambda at: chunk.place(at, prefix)):  # noqa: B023
                # Where only some rows hold their object as text, the others have this column.
                own = columns.get(name := f"{prefix}.{field.name}")
                columns[name] = field if own is None else _as_one([own, field])
            return self.open_envelopes(replace(chunk, frame=pl.DataFrame(columns)))
        return chunk


def _as_one(by_type: list[pl.Series]) -> pl.Series:
    """Return a field's values in one column: numbers if they all are, else text."""
    dtype = pl.Float64 if all(values.dtype.is_numeric() for values in by_type) else pl.String
    merged, *others = by_type
    for other in others:
        merged = merged.cast(dtype).fill_null(other.cast(dtype))
    return merged


def _as_lines(name: str, first: bytes, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield blocks with a value on each line. A document's array gives a line to each element."""
    line, _, rest = first.lstrip()[: first.find(b"\n", 100) + 1000].partition(b"\n")
    if line.rstrip().endswith((b"}", b"]")) and rest.lstrip()[:1] not in b",]}":
        for block in chain([first], blocks):
            text.check_row_length(name, block[block.rfind(b"\n") + 1 :])
            yield block
        return
    data = b"".join([first, *blocks])
    # The values stay views of `data` until their batch is parsed.
    values = records.decode(name, data, msgspec.json.Decoder(msgspec.Raw).decode_lines)
    if len(values) == 1 and first.lstrip().startswith(b"["):
        values = records.decode(name, data, msgspec.json.Decoder(list[msgspec.Raw]).decode)
    for at in range(0, max(len(values), 1), _DOCUMENT_BATCH):
        # Valid JSON has no NUL, and a line break only between tokens.
        batch = b"\0".join(values[at : at + _DOCUMENT_BATCH] or [b"[]"])
        yield batch.replace(b"\n", b" ").replace(b"\0", b"\n")


def chunks(name: str, blocks: Iterator[bytes], vocabulary: Vocabulary) -> Iterator[Chunk]:
    """Yield the records. A value that wraps lists of them gives tables of its own."""
    row, table, parser = 1, 0, Parser(vocabulary)

    def place(index: int) -> str:
        return f"{name}, row {row + index}"

    for data in _as_lines(name, next(blocks), blocks):
        pulled = parser.pull(data, records.FEWEST_FIELDS)
        if pulled.others:
            lines = data.split(b"\n")
            for index, line in pulled.others:
                value = records.decode(place(index), line)
                for chunk in _wrapped(name, value, vocabulary, parser):
                    lines[index] = b" "
                    yield replace(chunk, table=(table := table + 1))
                if isinstance(value, dict) and "FrameType" in value:  # Kusto's remarks on a reply
                    lines[index] = b" "
            pulled = parser.pull(b"\n".join(lines))
        if len(pulled.taken) or pulled.others:
            yield Chunk(name, parser.frame(pulled, place), pl.Series(pulled.taken) + row)
        row += pulled.count


def _wrapped(name: str, value: Any, vocabulary: Vocabulary, parser: Parser) -> Iterator[Chunk]:
    """Yield the tables in a value that is no record itself."""
    errors: list[str] = []
    is_record = records.is_record(value, vocabulary)
    tables = [] if is_record else list(records.tables_in(value, vocabulary, errors))
    if errors and not any(tables):
        raise InputError(f"{name}: holds no rows, only the error {quoted(errors[0], 300)}")
    for table in [table for table in tables if table] or tables[:1]:
        pulled = parser.pull(msgspec.json.Encoder().encode_lines(table))
        frame = parser.frame(pulled, lambda index: f"{name}, row {index + 1}")
        yield Chunk(name, frame, numbered(1, frame.height), cut_short=next(iter(errors), None))
