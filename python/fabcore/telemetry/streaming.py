"""The fast case: canonical frames and Parquet files, which are read in place, column by column."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from fabcore._files import (
    BATCH_ROWS,
    PARQUET_MAGIC,
    READ_ERRORS,
    Chunk,
    ChunkReader,
    Locale,
    Options,
    Source,
    numbered,
    partitions,
    scan_parquet,
    split_header,
    unreadable,
)
from fabcore._util import ahead
from fabcore.errors import InputError
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import CANONICAL, canonical_column
from fabcore.telemetry.merging import EXPORT, REPEATED, ROW, quote_row, repeated_slices
from fabcore.telemetry.names import NAMING, Names
from fabcore.telemetry.parsed import TO_THE_MINUTE, Context, ParsedRows
from fabcore.telemetry.parsing import parse_rows
from fabcore.telemetry.scanning import Progress
from fabcore.telemetry.slices import rows_sharing_ids
from fabcore.timepoints import TIME
from fabcore.wording import counted

_KNOWN = {split_header(header)[1] for names in CANONICAL.fields.values() for header in names}
# Headers that make a table one of the app's.
_KNOWN |= {"timepointcus"}
# Reading and coding text cost more than a replay, so the result is kept where memory allows.
MOST_KEPT_ROWS = 20_000_000
_KEPT_BATCH_ROWS = 1_000_000
_TEXT = (pl.String, pl.Categorical, pl.Enum)
_FOR_THE_ENGINE = [name for name, kind in schema.OPERATIONS.items() if kind != pl.String]


def _is_ready(name: str, dtype: pl.DataType, options: Options) -> bool:
    """Whether the engine can read the column as it is."""
    wanted = schema.OPERATIONS[name]
    if wanted == TIME:
        zones = ("UTC",) if options.zone else ("UTC", None)
        return isinstance(dtype, pl.Datetime) and dtype.time_zone in zones
    return isinstance(dtype, _TEXT) if wanted in (pl.String, schema.KIND) else dtype == wanted


def _is_typed(name: str, dtype: pl.DataType) -> bool:
    """Whether a batch of the column can be converted without knowing the other batches."""
    wanted = schema.OPERATIONS[name]
    if wanted == TIME:
        return isinstance(dtype, pl.Datetime) or dtype == pl.Null
    return dtype.is_numeric() or dtype == pl.Null if wanted.is_numeric() else not dtype.is_nested()


def _stamp(source: Source) -> tuple[int, ...]:
    assert source.path
    status = source.path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class _Table:
    source: Source
    columns: tuple[str, ...]
    height: int
    options: Options
    is_ready: bool
    stamp: tuple[int, ...] = ()
    # The columns as `cleaned` gives them, by the offset and length of their batch.
    kept: dict[tuple[int, int], dict[str, pl.Series]] = field(default_factory=dict)
    # Whether a file's columns are kept too, so that each is read once for all passes.
    is_small: bool = False

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"kept": {}}

    def cleaned(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield the columns as any container gives them. The engine checks times and amounts."""
        own = [name for name in self.columns if name in columns or not self.is_ready]
        row = 1
        for frame, kept in self.slices(own or ["cu_seconds"]):
            has_blanks = any(c.has_nulls() for c in frame if c.name in schema.REQUIRED_OPERATIONS)
            if has_blanks or not self.is_ready:
                rows = (
                    self.scan().slice(row - 1, frame.height).collect() if self.is_ready else frame
                )
                yield self.checked(rows, row).frame
            else:
                reader = self._reader(frame, row)
                yield pl.DataFrame([self._column(reader, column, kept) for column in frame])
            row += frame.height

    def _column(
        self, reader: ChunkReader, given: pl.Series, kept: dict[str, pl.Series]
    ) -> pl.Series:
        if given.name in kept:
            return kept[given.name]
        if not isinstance(given.dtype, _TEXT) or given.dtype == schema.KIND:
            return given
        found = canonical_column(reader, given.name)
        # Ids stay text, which is large. A blank has to be found again, in the column as given.
        is_blank = given.name in schema.REQUIRED_OPERATIONS and found.has_nulls()
        if found.dtype != pl.String and not is_blank:
            kept[given.name] = found
        return found

    def _reader(self, frame: pl.DataFrame, first_row: int) -> ChunkReader:
        chunk = Chunk(self.source.name, frame, numbered(first_row, frame.height))
        return ChunkReader(chunk, CANONICAL.fields, Locale.from_options(self.options))

    def checked(self, frame: pl.DataFrame, first_row: int) -> ParsedRows:
        return parse_rows(CANONICAL, self._reader(frame, first_row), Context(), self.source.name)

    def slices(self, columns: Sequence[str]) -> Iterator[tuple[pl.DataFrame, dict[str, pl.Series]]]:
        """Return at least one batch, each with those of its columns that are kept."""
        keeps = self.source.frame is not None or (self.is_small and self.is_ready)
        step = min(BATCH_ROWS, _KEPT_BATCH_ROWS) if keeps else _batch_rows(columns)
        step = step if self.source.frame is None else max(self.height, 1)

        def batch(offset: int) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
            kept = self.kept.setdefault((offset, step), {}) if keeps else {}
            read = self._read([name for name in columns if name not in kept], offset, step)
            kept.update((c.name, c) for c in read if not isinstance(c.dtype, _TEXT))
            return pl.DataFrame([kept[n] if n in kept else read[n] for n in columns]), kept

        batches = map(batch, range(0, max(self.height, 1), step))
        # Where memory is the concern, only one batch is held.
        return ahead(batches) if keeps and self.height > step else batches

    def _read(self, columns: list[str], offset: int, rows: int) -> pl.DataFrame:
        if self.source.frame is not None:
            return pl.DataFrame([self.source.frame[name] for name in columns])
        try:
            self._require_unchanged()
            if not columns:
                return pl.DataFrame()
            frame = self.scan().select(columns).slice(offset, rows).collect()
            self._require_unchanged()
        except READ_ERRORS as error:
            raise unreadable(self.source.name, error) from error
        return frame

    def scan(self) -> pl.LazyFrame:
        path, frame = self.source.path, self.source.frame
        rows = scan_parquet(path) if path else frame.lazy()  # type: ignore[union-attr]
        return rows.select(self.columns)

    def _require_unchanged(self) -> None:
        if _stamp(self.source) != self.stamp:
            raise InputError(f"{self.source.name}: has changed since it was read; read it again")


def _batch_rows(columns: Sequence[str]) -> int:
    return BATCH_ROWS * 4 // max(len(columns), 4)


def _table(source: Source, options: Options) -> _Table | None:
    stamp: tuple[int, ...] = ()
    if source.frame is not None:
        types, height = source.frame.schema, source.frame.height
    else:
        assert source.path
        is_partition = any(split_header(key)[1] in _KNOWN for key in partitions(source))
        if is_partition or not source.path.is_file():
            return None
        try:
            with source.path.open("rb") as stream:
                if stream.read(4) != PARQUET_MAGIC:
                    return None
            # The working folder may change before the next scan.
            source = Source(source.name, source.path.absolute(), None, source.size_bytes)
            stamp, table = _stamp(source), scan_parquet(source.path)  # type: ignore[arg-type]
            types, height = table.collect_schema(), table.select(pl.len()).collect().item()
        except READ_ERRORS as error:
            raise unreadable(source.name, error) from error
    known = tuple(name for name in types if split_header(name)[1] in _KNOWN)
    is_exact = set(schema.REQUIRED_OPERATIONS) <= set(known) <= set(schema.OPERATIONS)
    if not is_exact or not all(_is_typed(name, types[name]) for name in known):
        return None
    is_ready = all(_is_ready(name, types[name], options) for name in known)
    # A frame is in memory anyway, so it is better converted once.
    return _Table(source, known, height, options, is_ready, stamp) if is_ready or stamp else None


def _may_share_rows(tables: list[_Table]) -> bool:
    """Return whether a table without ids has a row whose start and cost another table has too."""
    if len(tables) < 2 or all("operation_id" in table.columns for table in tables):
        return False
    micros = pl.col("start").dt.epoch("us")
    periods = []
    for table in tables:
        edges = (f.select(micros.min(), last=micros.max()) for f in table.cleaned(["start"]))
        firsts, lasts = pl.concat(edges)
        periods.append((min(firsts), max(lasts)))
    if all(earlier[1] < later[0] for earlier, later in pairwise(sorted(periods))):
        return False
    named = ["capacity"] if all("capacity" in table.columns for table in tables) else []
    names = (pl.col(name).cast(pl.String).str.to_lowercase() for name in named)
    key = pl.struct(micros // 1_000_000, (pl.col("cu_seconds") * 100 + 0.5).floor(), *names).hash()
    hashes = pl.concat(
        pl.concat(f.select(key) for f in table.cleaned(["start", "cu_seconds", *named])).unique()
        for table in tables
    )
    return hashes.n_unique() < hashes.height


class Stream:
    """Operations that are scanned anew each time."""

    def __init__(self, tables: list[_Table]) -> None:
        present = {name for table in tables for name in table.columns}
        # With no other columns there is only one pass.
        has_passes = len(present) > len(schema.REQUIRED_OPERATIONS)
        is_small = has_passes and sum(table.height for table in tables) <= MOST_KEPT_ROWS
        self._tables = [replace(table, is_small=is_small) for table in tables]
        self._names = dict[str, Names]()
        present |= {name for name, columns in NAMING.items() if columns[1] in present}
        self.columns = tuple(name for name in schema.OPERATIONS if name in present)
        self._ends = list(accumulate(table.height for table in tables))
        self._repeats, self._is_checked = np.empty(0, np.int64), False
        self._sharing_ids = rows_sharing_ids(
            self.frames if "operation_id" in present else lambda _: ()
        )
        if self._sharing_ids.height:
            self._find_repeats()
        self.height = self._ends[-1] - len(self._repeats)
        self.notes = (
            [REPEATED.format(counted(len(self._repeats), "row"))] if len(self._repeats) else []
        )

    @classmethod
    def open(cls, sources: list[Source], options: Options) -> "Stream | None":
        """Return None unless every source is typed, and ids show all that it repeats."""
        tables = []
        for source in sources:
            if options.columns or (table := _table(source, options)) is None:
                return None
            top = table.scan().select("start", "end", "cu_seconds").head(1000).collect()
            if top.dtypes[0] == pl.Datetime and checks.is_too_regular(top):
                return None
            tables.append(table)
        return None if _may_share_rows([table for table in tables if table.height]) else cls(tables)

    def _find_repeats(self) -> None:
        shared = self._sharing_ids
        tables = pl.Series(EXPORT, np.searchsorted(self._ends, shared["row"], side="right"))
        facts = shared.with_columns(
            tables, pl.col("row").alias(ROW), pl.lit(False).alias(TO_THE_MINUTE)
        )
        repeats = repeated_slices(facts, self._quote).sort()
        kept = shared.join(repeats.to_frame("row"), on="row", how="anti")
        self._repeats = repeats.to_numpy()
        self._sharing_ids = kept.with_columns(
            kept["row"] - np.searchsorted(self._repeats, kept["row"])
        )

    def _quote(self, row: int) -> str:
        self.check()  # a bad row is the likelier cause
        number = bisect_right(self._ends, row)
        table = self._tables[number]
        found = self._sharing_ids.filter(row=row).row(0, named=True)
        return quote_row(table.source.name, row - self._ends[number] + table.height + 1, found)

    def sharing_ids(self) -> pl.DataFrame:
        return self._sharing_ids

    def names(self, column: str) -> Names:
        if column not in self._names:
            is_present = column in self.columns
            scan = partial(self._scan, unnamed=column) if is_present else lambda _: ()
            self._names[column] = Names(column, scan, NAMING[column][1] in self.columns)
        return self._names[column]

    def check(self, progress: Progress | None = None) -> None:
        if self._is_checked:
            return
        extents, done = [], 0
        for table in self._tables:
            # Text is checked as it is cleaned. A status says which rows may lack a cost.
            own = [n for n in table.columns if n in (*_FOR_THE_ENGINE, "status", "sku")]
            row = 1
            for frame, _ in table.slices(own):
                extents.append(table.checked(frame, row).extent)
                row, done = row + frame.height, done + frame.height
                if progress:
                    progress(done, self._ends[-1])
        checks.check_span(extents)
        self.names("capacity")  # raises for rows that no capacity can claim
        self._is_checked = True

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield at least these columns, as far as each table has them."""
        return self._scan(columns)

    def _scan(self, columns: Sequence[str], unnamed: str | None = None) -> Iterator[pl.DataFrame]:
        """Yield the rows, with every name but those of the column `unnamed` as it is shown."""
        needed = set(columns)
        for column in reversed(NAMING):
            if column in needed and NAMING[column][1] in self.columns:
                needed |= set(NAMING[column])
        naming = [
            self.names(n) for n in NAMING if n in needed and n in self.columns and n != unnamed
        ]
        offset = 0
        for table in self._tables:
            for frame in table.cleaned(list(needed)):
                first, offset = offset, offset + frame.height
                if len(
                    own := self._repeats[slice(*np.searchsorted(self._repeats, [first, offset]))]
                ):
                    frame = frame.filter(
                        pl.repeat(True, frame.height, eager=True).scatter(own - first, False)
                    )
                yield reduce(lambda rows, names: names.applied(rows), naming, frame)
