"""Operations that can be scanned any number of times, a piece and a few columns at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._files import Columns, ParquetTable, Source, Table, frame_of
from fabcore._native import columns as native
from fabcore._util import ahead, encoded, joint_codes
from fabcore.telemetry import checks, schema
from fabcore.telemetry.names import NAMING, Names
from fabcore.telemetry.pieces import COLUMNS, PIECE_ROWS, SHARED_ID, Piece

# Decoding costs more than a replay, so columns are kept up to here: about 60 bytes a row.
MOST_KEPT_ROWS = 20_000_000
_GUID_BYTES = 36
Namer = Callable[[str], Names] | None


class Stream:
    """`names` gives a column's `Names`, where more than these rows decide them.

    `is_named` says that the rows are to keep the names that they have.
    """

    def __init__(self, pieces: list[Piece], names: Namer = None, is_named: bool = False) -> None:
        self.pieces = [piece for piece in pieces if piece.height]
        self.height = sum(piece.height for piece in pieces)
        self._given_names = names
        self._is_named = is_named
        self._names: dict[str, Names] = {}
        self._stored = {*schema.REQUIRED_OPERATIONS}.union(*(piece.columns for piece in pieces))
        named = {name for name, columns in NAMING.items() if columns[1] in self._stored}
        self.columns = tuple(n for n in schema.OPERATIONS if n in self._stored or n in named)
        for piece in pieces:
            piece.keeps &= self.height <= MOST_KEPT_ROWS

    @classmethod
    def of_checked(cls, sources: Sequence[Source], names: Mapping[str, Names]) -> "Stream":
        """Return rows that were cleaned, checked and deduplicated before, but are not yet named."""
        runs = native.parquet_runs([s.path.absolute() for s in sources if s.path], PIECE_ROWS)
        tables = [Table(each.name, each.frame) for each in sources if each.frame is not None]
        tables += [ParquetTable(sources[0].name, run, {}) for run in runs]
        return cls([Piece(table, hashes_ids=False) for table in tables], names.__getitem__)

    def names(self, column: str) -> Names:
        if not (self._given_names or column in self._names):
            sightings = partial(self._sightings, column)
            self._names[column] = Names(column, sightings, self._has_ids(column))
        return (self._given_names or self._names.__getitem__)(column)

    def _has_ids(self, column: str) -> bool:
        return bool(self._given_names) or NAMING[column][1] in self._stored

    def _sightings(self, column: str, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield the rows that `Names` asks for. Without their times, each distinct one will do."""
        if column in self.columns and "start" in columns:
            yield from self.frames([name for name in columns if name in COLUMNS], unnamed=column)
        elif column in self.columns and self.pieces:
            pieces = self.coded(columns, unnamed=column)
            yield pl.concat(labels.cast(pl.String) for _, labels, _ in pieces)

    def _with_ids(self, columns: Collection[str]) -> list[str]:
        """Return the columns to read in order to name these."""
        needed = dict.fromkeys(columns)
        for column in () if self._is_named else reversed(NAMING):
            if column in needed and self._has_ids(column):
                needed |= dict.fromkeys(NAMING[column])
        return list(needed)

    def named(self, frame: pl.DataFrame, unnamed: str | None = None) -> pl.DataFrame:
        """Return rows with names as they are shown, except in the column `unnamed`."""
        for column in () if self._is_named else NAMING:
            is_asked = column != unnamed and {*NAMING[column][:2]} & {*frame.columns}
            if not (is_asked and column in self.columns):
                continue
            # Without ids, only a capacity or a GUID is shown in another spelling.
            is_spelled = column == "capacity" or self._has_ids(column)
            if is_spelled or _GUID_BYTES in encoded(frame[column]).values.cast(str).str.len_bytes():
                frame = self.names(column).applied(frame)
        return frame

    def _scan(self, names: Sequence[str]) -> Iterator[tuple[int, Columns]]:
        """Yield each piece's height and columns, while the next piece is read."""
        batches = ((piece.height, piece.read(names)) for piece in self.pieces)
        return ahead(batches) if self.pieces[1:] else batches

    def frames(
        self, columns: Sequence[str], unnamed: str | None = None, rows: Sequence[pl.Series] = ()
    ) -> Iterator[pl.DataFrame]:
        """Yield each piece, or only its `rows`, which spares decoding the others."""
        for number, (_, read) in enumerate(self._scan(self._with_ids(columns))):
            yield self.named(frame_of(read, rows[number] if rows else None), unnamed)[list(columns)]

    def coded(
        self, labels: Sequence[str], values: Sequence[str] = (), unnamed: str | None = None
    ) -> Iterator[tuple[NDArray[np.uint32], pl.DataFrame, pl.DataFrame]]:
        """Yield a code for each row, the `labels` of each code, and the `values` of each row."""
        needed = self._with_ids(labels)
        for height, read in self._scan([*needed, *values]):
            codes, distinct = joint_codes([read[name] for name in needed], height)
            yield codes, self.named(distinct, unnamed), frame_of({n: read[n] for n in values})

    def repeated(self, key: Sequence[str]) -> NDArray[np.int64]:
        """Return the rows that equal another in the columns of `key`. A single one holds hashes."""
        frames = (frame_of(read) for _, read in self._scan(key))
        hashes = [frame.hash_rows() if key[1:] else frame[key[0]].fill_null(0) for frame in frames]
        return native.repeated_rows(pl.concat([pl.Series(dtype=pl.UInt64), *hashes], rechunk=False))

    @cached_property
    def shared_rows(self) -> NDArray[np.int64]:
        """The rows whose `operation_id` comes more than once."""
        may_share = any(piece.hashes_ids or SHARED_ID in piece.columns for piece in self.pieces)
        return self.repeated([SHARED_ID]) if may_share else np.empty(0, np.int64)

    def located(self, rows: NDArray[np.int64]) -> Iterator[tuple[Piece, int, pl.Series]]:
        """Yield each piece that has any of these sorted rows, its offset, and its own indexes."""
        offsets = list(accumulate((piece.height for piece in self.pieces), initial=0))
        parts = np.split(rows, np.searchsorted(rows, offsets[1:]))
        for piece, offset, own in zip(self.pieces, offsets, parts, strict=False):
            if len(own):
                yield piece, offset, pl.Series(own - offset)

    def sharing_ids(self) -> pl.DataFrame:
        """Return the `row`, hashed id, capacity, kind and start of each row that shares its id."""
        types = {name: COLUMNS[name] for name in ("capacity", "kind", "start")}
        parts = [pl.DataFrame(schema=types | {"row": pl.Int64(), "operation_id": pl.UInt64()})]
        for piece, offset, own in self.located(self.shared_rows):
            some = self.named(frame_of(piece.read([*types, "capacity_id", SHARED_ID]), own))
            facts = schema.conform(some.cast({"kind": pl.String}), types)
            parts.append(facts.with_columns(row=own + offset, operation_id=some[SHARED_ID]))
        for piece in self.pieces:
            piece.kept.pop(SHARED_ID, None)
        return pl.concat(parts).with_columns(pl.col("capacity").fill_null(""))

    def check(self) -> None:
        """Raise for the first bad row."""
        checks.check_span(edge for piece in self.pieces for edge in piece.check())
        self.names("capacity")  # raises for rows that no capacity can claim
