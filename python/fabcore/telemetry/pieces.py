"""Operations in pieces that are read a column at a time: from memory, Parquet or a spill."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import polars as pl

from fabcore._files import (
    READ_ERRORS,
    Chunk,
    ChunkReader,
    Form,
    Locale,
    Options,
    Run,
    Source,
    Spill,
    numbered,
    runs_of,
    split_header,
    typed_table,
    unreadable,
)
from fabcore._native import columns as native
from fabcore._util import Encoded, encoded
from fabcore.errors import InputError
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import CANONICAL, canonical_column
from fabcore.telemetry.parsed import LINE, Context, ParsedRows
from fabcore.telemetry.parsing import parse_rows
from fabcore.timepoints import TIME

# A column that any piece with ids can give: their hashes, 0 or null for one that comes only once.
SHARED_ID = "_shared_id"
PIECE_ROWS = 1_000_000
COLUMNS = schema.OPERATIONS | {"capacity_id": pl.String()}
# With "Timepoint CU (s)", a table is one of the app's.
_KNOWN = {split_header(h)[1] for names in CANONICAL.fields.values() for h in names} | {
    "timepointcus"
}
_TEXT = (pl.String, pl.Categorical, pl.Enum)
Columns = dict[str, Encoded]


class Piece:
    """Clean rows of one table, numbered from `first_row`. This class holds them in memory."""

    first_row = 1
    # Whether a column stays in memory once it is read.
    keeps = True

    def __init__(self, source: str, columns: Collection[str], height: int) -> None:
        self.source, self.columns, self.height = source, set(columns), height
        self._kept = Columns()
        self._is_wanted: pl.Series | None = None

    @classmethod
    def of_frame(cls, frame: pl.DataFrame, source: str = "") -> "Piece":
        piece = Piece(source, frame.columns, frame.height)
        piece._kept = {column.name: Encoded(column) for column in frame}
        return piece

    def read(self, names: Collection[str]) -> Columns:
        """Return those of the columns that the piece has."""
        derived = {LINE, SHARED_ID} if "operation_id" in self.columns else {LINE}
        names = [name for name in names if name in self.columns or name in derived]
        columns = self._whole(names)
        if self._is_wanted is None:
            return columns
        return {name: column.filter(self._is_wanted) for name, column in columns.items()}

    def frame(self, names: Collection[str]) -> pl.DataFrame:
        return pl.DataFrame([column.decoded() for column in self.read(names).values()])

    def drop(self, rows: pl.Series) -> None:
        """Leave some rows out, by their index. It can be done once."""
        self._is_wanted = pl.repeat(True, self.height, eager=True).scatter(rows, False)
        self.height -= len(rows)

    def forget(self, name: str) -> None:
        """Free a column that was derived."""
        if name not in self.columns:
            self._kept.pop(name, None)

    def check(self) -> checks.Extent | None:
        """Raise for the first bad row, and return the extent of rows not checked before."""
        return None

    def _whole(self, names: Sequence[str]) -> Columns:
        columns = dict(self._kept)
        columns |= self._fetch([name for name in names if name not in columns])
        if SHARED_ID in names and SHARED_ID not in columns:
            ids = self._whole(["operation_id"])["operation_id"].decoded().cast(pl.String)
            columns[SHARED_ID] = Encoded(pl.Series(SHARED_ID, native.id_hashes(ids)))
        if self.keeps:  # but ids as text are large, and seldom needed twice
            self._kept |= {name: each for name, each in columns.items() if name != "operation_id"}
        if LINE in names and LINE not in columns:
            height = self.height if self._is_wanted is None else len(self._is_wanted)
            columns[LINE] = Encoded(numbered(self.first_row, height).alias(LINE))
        return {name: columns[name] for name in names}

    def _fetch(self, names: Sequence[str]) -> Columns:
        return {}


class Spilled(Piece):
    """Clean rows in a temporary file."""

    keeps = False

    def __init__(self, frame: pl.DataFrame, source: str, spill: Spill) -> None:
        super().__init__(source, frame.columns, frame.height)
        columns = {c.name: encoded(c) if c.dtype == pl.Categorical else Encoded(c) for c in frame}
        self._spill = spill
        self._places = {name: spill.put(column) for name, column in columns.items()}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": self._fetch(list(self._places)), "_spill": None}

    def _fetch(self, names: Sequence[str]) -> Columns:
        return {name: self._spill.get(self._places[name]) for name in names if name in self._places}


def _stored(run: Run, names: Sequence[str]) -> Columns:
    """Return columns of Parquet as they are written."""
    forms = dict[str, Form]()
    for name in filter(run.file.schema.__contains__, names):
        forms[name] = "plain" if name == "operation_id" else "coded"
    columns = run.read(forms) if forms else {}
    for name in set(names) & run.file.partitions.keys() - forms.keys():
        codes = pl.zeros(run.height, pl.UInt8, eager=True)
        columns[name] = Encoded(pl.Series(name, [run.file.partitions[name]]), codes)
    return columns


class Checked(Piece):
    """Clean rows in Parquet files."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.file.name, run.file.schema, run.height)
        self._run = run

    def _fetch(self, names: Sequence[str]) -> Columns:
        columns = _stored(self._run, names)
        if SHARED_ID in names and SHARED_ID not in columns:
            zero = pl.Series(SHARED_ID, [0], pl.UInt64)
            columns[SHARED_ID] = Encoded(zero, pl.zeros(self._run.height, pl.UInt8, eager=True))
        return {
            name: column._replace(
                values=column.values.cast(schema.KIND if name == "kind" else pl.Categorical)
            )
            if column.codes is not None and name != SHARED_ID
            else column
            for name, column in columns.items()
        }


class Unchecked(Piece):
    """Typed rows in fabcore's columns. Text is cleaned when read, and the engine checks the rest."""

    def __init__(
        self, source: str, table: Run | pl.DataFrame, columns: Collection[str], options: Options
    ) -> None:
        super().__init__(source, columns, table.height)
        self.first_row = table.first_row if isinstance(table, Run) else 1
        self._table, self._options = table, options

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kept": {}}

    def check(self) -> checks.Extent | None:
        # A status says which rows may lack a cost.
        names = [n for n in self.columns if COLUMNS[n] != pl.String or n in ("status", "sku")]
        return self._parsed(self._whole(names)).extent

    def top(self, names: Sequence[str]) -> pl.DataFrame:
        """Return the first rows, as they are written."""
        some = Unchecked(self.source, self._table.head(1000), self.columns, self._options)
        return pl.DataFrame([column.decoded() for column in some._as_written(names).values()])

    def _as_written(self, names: Sequence[str]) -> Columns:
        if isinstance(self._table, Run):
            self._table.file.require_unchanged()
            return _stored(self._table, names)
        return {name: Encoded(self._table[name]) for name in names}

    def _fetch(self, names: Sequence[str]) -> Columns:
        columns = Columns()
        if SHARED_ID in names and isinstance(run := self._table, Run):
            is_text = run.height and run.file.schema["operation_id"] == pl.String
            for hashes in run.read({"operation_id": "hashed"}).values() if is_text else ():
                columns[SHARED_ID] = Encoded(hashes.values.alias(SHARED_ID))
        written = self._as_written([name for name in names if name in self.columns])
        try:
            columns |= {name: self._cleaned(column) for name, column in written.items()}
            required = (columns[name] for name in schema.REQUIRED_OPERATIONS if name in columns)
            if not any(column.values.has_nulls() for column in required):
                return columns
        except InputError:
            pass
        # The whole validation names the bad row, or fills in what a rejected operation lacks.
        needed = {*schema.REQUIRED_OPERATIONS, "status"} & self.columns - written.keys()
        rows = self._parsed(written | self._as_written(sorted(needed))).frame
        return columns | {name: Encoded(rows[name]) for name in written}

    def _cleaned(self, column: Encoded) -> Encoded:
        """Return a column as any container gives it. Text is cleaned once per distinct value."""
        dtype, wanted = column.values.dtype, COLUMNS[name := column.values.name]
        is_utc = isinstance(dtype, pl.Datetime) and dtype.time_zone in ("UTC", None)
        if is_utc or (dtype == wanted and wanted != pl.String):
            return column
        if isinstance(dtype, _TEXT) and column.codes is None and name != "operation_id":
            column = encoded(column.values)
        return column._replace(
            values=canonical_column(self._reader(column.values.to_frame()), name)
        )

    def _reader(self, frame: pl.DataFrame) -> ChunkReader:
        chunk = Chunk(self.source, frame, numbered(self.first_row, frame.height))
        return ChunkReader(chunk, CANONICAL.fields, Locale.from_options(self._options))

    def _parsed(self, columns: Columns) -> ParsedRows:
        frame = pl.DataFrame([column.decoded() for column in columns.values()])
        return parse_rows(CANONICAL, self._reader(frame), Context())


def _is_typed(name: str, dtype: pl.DataType, options: Options) -> bool:
    """Return whether a cell of the column can be converted without knowing the other cells."""
    if COLUMNS[name] == TIME:
        is_settled = isinstance(dtype, pl.Datetime) and bool(dtype.time_zone or not options.zone)
        return is_settled or (dtype == pl.Null and name not in schema.REQUIRED_OPERATIONS)
    if COLUMNS[name].is_numeric():
        return dtype.is_numeric() or dtype == pl.Null
    return not dtype.is_nested() and dtype != pl.Object


def typed_pieces(source: Source, options: Options) -> list[Piece]:
    """Return a frame or Parquet in pieces, or none unless it has fabcore's own typed columns."""
    try:
        table = None if options.columns else typed_table(source)
        parts = (
            [table] if isinstance(table, pl.DataFrame) else list(runs_of(table or (), PIECE_ROWS))
        )
    except READ_ERRORS as error:
        raise unreadable(source.name, error) from error
    pieces: list[Piece] = []
    for part in parts:
        if isinstance(part, Run):
            types = dict.fromkeys(part.file.partitions, pl.String()) | part.file.schema
        else:
            types = part.schema
        known = {name for name in types if split_header(name)[1] in _KNOWN}
        is_own = set(schema.REQUIRED_OPERATIONS) <= known <= set(COLUMNS)
        if not (is_own and all(_is_typed(name, types[name], options) for name in known)):
            return []
        pieces.append(piece := Unchecked(source.name, part, known, options))
        if len(pieces) == 1 and checks.is_too_regular(piece.top(["start", "end", "cu_seconds"])):
            return []
    return pieces


@dataclass
class SpilledRows(ParsedRows):
    """A part whose `frame` is empty, as its rows are in `piece`."""

    piece: Piece = field(kw_only=True)

    def loaded(self) -> ParsedRows:
        frame = self.piece.frame(self.frame.columns)
        return ParsedRows(self.format, self.source, self.table, frame, self.extent)
