"""Operations that can be scanned any number of times, a piece and a few columns at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial, reduce
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._files import ParquetFile, Source, runs_of
from fabcore._native import columns as native
from fabcore._util import Encoded, ahead, joint_codes
from fabcore.telemetry import checks, schema
from fabcore.telemetry.names import NAMING, Names
from fabcore.telemetry.pieces import COLUMNS, PIECE_ROWS, SHARED_ID, Checked, Columns, Piece
from fabcore.telemetry.scanning import Progress

# Decoding costs more than a replay, so columns are kept up to here: about 60 bytes a row.
MOST_KEPT_ROWS = 20_000_000
_SLICE_FACTS = {name: COLUMNS[name] for name in ("capacity", *schema.REQUIRED_OPERATIONS)}


class Stream:
    """`names` gives the `Names` of a column, where more than these rows decide them."""

    def __init__(
        self,
        pieces: Sequence[Piece],
        names: Callable[[str], Names] | None = None,
        is_named: bool = False,
    ) -> None:
        """`is_named` says that the rows have the names that are shown already."""
        self.pieces = [piece for piece in pieces if piece.height]
        self._given_names, self._is_named = names, is_named
        self._names: dict[str, Names] = {}
        self._is_checked = False
        self._stored = {*schema.REQUIRED_OPERATIONS}.union(*(piece.columns for piece in pieces))
        named = {name for name, columns in NAMING.items() if columns[1] in self._stored}
        self.columns = tuple(n for n in schema.OPERATIONS if n in self._stored or n in named)
        if self.height > MOST_KEPT_ROWS:
            for piece in pieces:
                piece.keeps = False

    @classmethod
    def of_checked(cls, sources: Sequence[Source], names: Mapping[str, Names]) -> "Stream":
        """Return rows that were cleaned, checked and deduplicated before, but are not yet named."""
        pieces: list[Piece] = []
        files = []
        for source in [*sources, Source("", frame=pl.DataFrame())]:
            if source.path:
                files.append(ParquetFile(source.name, source.path, {}))
            elif source.frame is not None:
                pieces += [*map(Checked, runs_of(files, PIECE_ROWS)), Piece.of_frame(source.frame)]
                files = []
        return cls(pieces, names.__getitem__)

    @property
    def height(self) -> int:
        return sum(piece.height for piece in self.pieces)

    def names(self, column: str) -> Names:
        if self._given_names:
            return self._given_names(column)
        if column not in self._names:
            has_ids = NAMING[column][1] in self._stored
            self._names[column] = Names(column, partial(self._sightings, column), has_ids)
        return self._names[column]

    def _sightings(self, column: str, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield the rows that `Names` asks for. Without their times, each distinct one will do."""
        if column in self.columns and "start" in columns:
            yield from self.frames([n for n in columns if n in COLUMNS], unnamed=column)
        elif column in self.columns:
            yield from (labels for _, labels, _ in self.coded(columns, unnamed=column))

    def _naming(
        self, columns: Collection[str], unnamed: str | None
    ) -> tuple[list[str], list[Names]]:
        """Return the columns to read in order to name these, and what gives the names."""
        needed = dict.fromkeys(columns)
        naming = []
        for column in () if self._is_named else reversed(NAMING):
            if column in needed and column in self.columns and column != unnamed:
                naming.insert(0, self.names(column))
                # Without ids, an item's workspace does not help to name it.
                has_ids = self._given_names or NAMING[column][1] in self._stored
                needed |= dict.fromkeys(NAMING[column] if has_ids else ())
        return list(needed), naming

    def _scan(self, names: Sequence[str]) -> Iterator[tuple[int, Columns]]:
        """Yield each piece's height and all the columns, while the next piece is read."""

        def read(piece: Piece) -> tuple[int, Columns]:
            columns = piece.read(names)
            for name in set(names) - columns.keys():
                blank = pl.Series(name, [None], COLUMNS.get(name, pl.UInt64))
                columns[name] = Encoded(blank, pl.zeros(piece.height, pl.UInt8, eager=True))
            return piece.height, columns

        batches = map(read, self.pieces)
        return ahead(batches) if len(self.pieces) > 1 else batches

    def frames(self, columns: Sequence[str], unnamed: str | None = None) -> Iterator[pl.DataFrame]:
        """Yield the columns, with names as they are shown, except in the column `unnamed`."""
        needed, naming = self._naming(columns, unnamed)
        for _, read in self._scan(needed):
            frame = pl.DataFrame([read[name].decoded() for name in needed])
            yield reduce(lambda rows, names: names.applied(rows), naming, frame)[list(columns)]

    def coded(
        self, labels: Sequence[str], values: Sequence[str] = (), unnamed: str | None = None
    ) -> Iterator[tuple[NDArray[np.uint32], pl.DataFrame, pl.DataFrame]]:
        """Yield a code for each row, the `labels` of each code, and the `values` of each row."""
        needed, naming = self._naming(labels, unnamed)
        for height, read in self._scan([*needed, *values]):
            codes, distinct = joint_codes([read[name] for name in needed], height)
            distinct = reduce(lambda rows, names: names.applied(rows), naming, distinct)
            yield codes, distinct, pl.DataFrame([read[name].decoded() for name in values])

    def repeated(self, key: Sequence[str]) -> NDArray[np.int64]:
        """Return the rows that equal another in the columns of `key`, of which one is a hash."""
        hashes = [pl.Series(dtype=pl.UInt64)]
        for _, read in self._scan(key):
            frame = pl.DataFrame([read[name].decoded() for name in key])
            hashes.append(
                frame.hash_rows().alias(key[0]) if len(key) > 1 else frame.to_series().fill_null(0)
            )
        return native.repeated_rows(pl.concat(hashes, rechunk=False))

    def located(self, rows: NDArray[np.int64]) -> Iterator[tuple[Piece, int, pl.Series]]:
        """Yield each piece that has any of these sorted rows, its offset, and its own indexes."""
        offsets = list(accumulate((piece.height for piece in self.pieces), initial=0))
        parts = np.split(rows, np.searchsorted(rows, offsets[1:]))
        for piece, offset, own in zip(self.pieces, offsets, parts, strict=False):
            if len(own):
                yield piece, offset, pl.Series(own - offset)

    def drop(self, rows: NDArray[np.int64]) -> None:
        """Leave these sorted rows out. It can be done once."""
        for piece, _, own in list(self.located(rows)):
            piece.drop(own)
            vars(self).pop("shared_rows", None)
        self.pieces = [piece for piece in self.pieces if piece.height]

    @cached_property
    def shared_rows(self) -> NDArray[np.int64]:
        """The rows whose `operation_id` comes more than once."""
        has_ids = "operation_id" in self.columns
        return self.repeated([SHARED_ID]) if has_ids else np.empty(0, np.int64)

    def sharing_ids(self) -> pl.DataFrame:
        """Return the `row`, hashed id, capacity and times of each row that shares its id."""
        types = _SLICE_FACTS | {"row": pl.Int64(), "operation_id": pl.UInt64()}
        parts = [schema.empty(types)]
        for piece, offset, own in self.located(self.shared_rows):
            columns = piece.read([*_SLICE_FACTS, "capacity_id", SHARED_ID]).values()
            some = pl.DataFrame([column.decoded(own) for column in columns])
            some = some if self._is_named else self.names("capacity").applied(some)
            some = some.with_columns(pl.col("kind").cast(pl.String), row=own + offset)
            parts.append(schema.conform(some.rename({SHARED_ID: "operation_id"}), types))
        for piece in self.pieces:
            piece.forget(SHARED_ID)
        return pl.concat(parts).with_columns(pl.col("capacity").fill_null(""))

    def check(self, progress: Progress | None = None) -> None:
        """Raise for the first bad row."""
        if self._is_checked:
            return
        extents = []
        for done, piece in enumerate(self.pieces, 1):
            extents.append(piece.check())
            if progress:
                progress(done, len(self.pieces))
        checks.check_span(extents)
        self.names("capacity")  # raises for rows that no capacity can claim
        self._is_checked = True
