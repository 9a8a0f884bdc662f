"""Some operations in the schema's columns, which are read and cleaned only when asked for."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import polars as pl

from fabcore import _files as files
from fabcore._files import Columns, Options, Table, frame_of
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
_KNOWN = {files.split_header(header)[1] for names in CANONICAL.fields.values() for header in names}
# This header makes a table one of the app's.
_KNOWN |= {"timepointcus"}


class Piece:
    """A table whose rows are clean. Without `hashes_ids`, only it says which ids are shared."""

    def __init__(self, table: Table, hashes_ids: bool = True) -> None:
        self.table = table
        self.height = table.height
        self.columns = set(table.schema)
        # Whether a column stays in memory once it is read.
        self.keeps = not isinstance(table, files.SpilledTable)
        self.kept = Columns()
        self.hashes_ids = hashes_ids and "operation_id" in self.columns
        self._rows: pl.Series | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"kept": {}}

    def read(self, names: Collection[str]) -> Columns:
        """Return the columns. One that the piece lacks is all null."""
        kept = dict(self.kept)
        new = self._fetch([name for name in names if name not in kept and name in self.columns])
        new |= {name: self._derived(name) for name in set(names) - self.columns - kept.keys()}
        if self._rows is not None:
            new = {name: Encoded(column.decoded(self._rows)) for name, column in new.items()}
        if self.keeps:  # but ids as text are large, and seldom needed twice
            self.kept |= {name: column for name, column in new.items() if name != "operation_id"}
        return {name: (kept | new)[name] for name in names}

    def drop(self, rows: pl.Series) -> None:
        """Leave some rows out, by their index. It can be done once."""
        self._rows = pl.repeat(True, self.height, eager=True).scatter(rows, False).arg_true()
        self.kept = Columns()
        self.height = len(self._rows)

    def check(self) -> Sequence[checks.Edge]:
        """Raise for the first bad row, and return the edges of rows not checked before."""
        return ()

    def _derived(self, name: str) -> Encoded:
        if name == LINE:
            return Encoded(files.numbered(self.table.first_row, self.table.height).alias(LINE))
        if name != SHARED_ID or not self.hashes_ids:
            blank = pl.Series(name, [None], COLUMNS.get(name, pl.UInt64))
            return Encoded.constant(blank, self.table.height)
        is_text = self.table.height and self.table.schema["operation_id"] == pl.String
        for hashes in self.table.read({"operation_id": "hashed"}).values() if is_text else ():
            return Encoded(hashes.values.alias(name))
        ids = self._fetch(["operation_id"])["operation_id"].decoded()
        return Encoded(pl.Series(name, native.id_hashes(ids.cast(pl.String))))

    def _written(self, names: Collection[str]) -> Columns:
        return self.table.read({n: "plain" if n == "operation_id" else "coded" for n in names})

    def _fetch(self, names: Sequence[str]) -> Columns:
        return {
            name: Encoded(values if codes is None else values.cast(pl.Categorical), codes)
            for name, (values, codes) in self._written(names).items()
        }


class _Unchecked(Piece):
    """A table as the user gave it. Text is cleaned when read, and the engine checks the rest."""

    def __init__(self, table: Table, columns: set[str], options: Options) -> None:
        super().__init__(table)
        self.columns = columns
        self._options = options

    def check(self) -> Sequence[checks.Edge]:
        # A status says which rows may lack a cost.
        names = [n for n in self.columns if COLUMNS[n] != pl.String or n in ("status", "sku")]
        # A bad row is refused even if it was dropped as a copy.
        return self._parsed(self.read(names) if self._rows is None else self._fetch(names)).edges

    def _fetch(self, names: Sequence[str]) -> Columns:
        written = self._written(names)
        with suppress(InputError):
            columns = {name: self._cleaned(column) for name, column in written.items()}
            required = columns.keys() & set(schema.REQUIRED_OPERATIONS)
            if not any(columns[name].values.has_nulls() for name in required):
                return columns
        # The whole validation names the bad row, or fills in what a rejected operation lacks.
        needed = {*schema.REQUIRED_OPERATIONS, "status"} & self.columns - written.keys()
        rows = self._parsed(written | self._written(needed)).frame
        return {name: Encoded(rows[name]) for name in names}

    def _cleaned(self, column: Encoded) -> Encoded:
        """Return a column as any container gives it. Text is cleaned once per distinct value."""
        dtype, name = column.values.dtype, column.values.name
        if dtype in (pl.String, pl.Categorical, pl.Enum):
            is_coded = column.codes is not None or name == "operation_id"
            column = column if is_coded else encoded(column.values)
        elif dtype == COLUMNS[name] or getattr(dtype, "time_zone", "") in ("UTC", None):
            return column
        return Encoded(canonical_column(self._reader(column.values.to_frame()), name), column.codes)

    def _reader(self, frame: pl.DataFrame) -> files.ChunkReader:
        lines = files.numbered(self.table.first_row, frame.height)
        chunk = files.Chunk(self.table.name, frame, lines)
        return files.ChunkReader(chunk, CANONICAL.fields, files.Locale.from_options(self._options))

    def _parsed(self, columns: Columns) -> ParsedRows:
        return parse_rows(CANONICAL, self._reader(frame_of(columns)), Context())


def _is_typed(name: str, dtype: pl.DataType, options: Options) -> bool:
    """Return whether a cell of the column can be converted without knowing the other cells."""
    if dtype == pl.Null:
        return name not in schema.REQUIRED_OPERATIONS
    if COLUMNS[name] == TIME:
        return isinstance(dtype, pl.Datetime) and bool(dtype.time_zone or not options.zone)
    return dtype.is_numeric() or not COLUMNS[name].is_numeric()


def typed_pieces(source: files.Source, options: Options) -> list[Piece]:
    """Return a frame or Parquet in pieces, or none unless it has fabcore's own typed columns."""
    rows = PIECE_ROWS if source.frame is None else source.frame.height + 1
    pieces: list[Piece] = []
    for table in [] if options.columns else files.tables_of(source, rows):
        known = {name for name in table.schema if files.split_header(name)[1] in _KNOWN}
        is_own = set(schema.REQUIRED_OPERATIONS) <= known <= set(COLUMNS)
        if not (is_own and all(_is_typed(name, table.schema[name], options) for name in known)):
            return []
        top = {} if pieces else dict.fromkeys(("start", "end", "cu_seconds"), "plain")
        if checks.is_too_regular(frame_of(table.read(top, 1000))):
            return []
        pieces.append(_Unchecked(table, known, options))
    return pieces
