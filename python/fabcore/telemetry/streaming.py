"""The fast case: canonical frames and Parquet files, which are read in place and never held."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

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
    slices,
    split_header,
    unreadable,
)
from fabcore._util import dictionary_encode
from fabcore.errors import InputError
from fabcore.telemetry import checks, schema
from fabcore.telemetry.copies import may_be_copies
from fabcore.telemetry.formats import CANONICAL
from fabcore.telemetry.merging import unify
from fabcore.telemetry.parsed import Context, ParsedRows
from fabcore.telemetry.scanning import Progress, parse_rows
from fabcore.timepoints import TIME

_BY_KEY = {split_header(name)[1]: name for name in schema.OPERATIONS}
_TEXT = (pl.String, pl.Categorical, pl.Enum)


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

    def slices(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        if self.source.frame is not None:
            frame = self.source.frame
            yield pl.DataFrame(
                [self.coded_capacity if n == "capacity" else frame[n] for n in columns]
            )
            return
        assert self.source.path
        try:
            self._require_unchanged()
            table = scan_parquet(self.source.path)
            for frame in slices(table, columns, _batch_rows(columns)):
                self._require_unchanged()
                yield frame
        except READ_ERRORS as error:
            raise unreadable(self.source.name, error) from error

    def scan(self) -> pl.LazyFrame:
        path, frame = self.source.path, self.source.frame
        rows = scan_parquet(path) if path else frame.lazy()  # type: ignore[union-attr]
        return rows.select(self.columns)

    @cached_property
    def coded_capacity(self) -> pl.Series:
        """A frame's column as an Enum, so that its text is looked at only once."""
        assert self.source.frame is not None
        codes, values = dictionary_encode(self.source.frame.select("capacity"))
        names = values["capacity"].cast(pl.String)
        return names.cast(pl.Enum(names.drop_nulls())).gather(pl.Series(codes))

    def capacity_names(self) -> list[str | None]:
        if "capacity" not in self.columns or not self.height:
            return [None] if self.height else []
        if self.source.frame is not None:
            coded = self.coded_capacity
            return [*coded.dtype.categories, *([None] if coded.has_nulls() else [])]  # type: ignore[attr-defined]
        found = (f["capacity"].unique().cast(pl.String).sort() for f in self.slices(["capacity"]))
        return list(dict.fromkeys(name for column in found for name in column))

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
        is_partition = any(split_header(key)[1] in _BY_KEY for key in partitions(source))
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
    known = tuple(name for name in types if split_header(name)[1] in _BY_KEY)
    is_exact = set(schema.REQUIRED_OPERATIONS) <= set(known) <= set(schema.OPERATIONS)
    if not is_exact or not all(_is_typed(name, types[name]) for name in known):
        return None
    is_ready = all(_is_ready(name, types[name], options) for name in known)
    # A frame is in memory anyway, so it is better converted once.
    return _Table(source, known, height, options, is_ready, stamp) if is_ready or stamp else None


def _may_overlap(tables: list[_Table]) -> bool:
    """Whether two tables may hold one operation. Tables of separate periods cannot."""
    if not all(table.is_ready for table in tables):
        return True
    start = pl.col("start").dt.epoch("us").fill_null(0)
    periods = []
    for table in tables:
        edges = (f.select(start.min(), last=start.max()) for f in table.slices(["start"]))
        firsts, lasts = pl.concat(edges)
        periods.append((min(firsts), max(lasts)))
    if all(earlier[1] < later[0] for earlier, later in pairwise(sorted(periods))):
        return False
    key = pl.struct(start, pl.col("operation_id").cast(pl.String).str.to_lowercase()).hash()
    hashes = pl.concat(
        pl.concat(f.select(key) for f in table.slices(["start", "operation_id"])).unique()
        for table in tables
    )
    return hashes.n_unique() < hashes.height


def _may_be_copies(tables: list[_Table]) -> bool:
    by_height = defaultdict(list)
    for table in tables:
        by_height[table.height].append(table)
    as_long = (group for height, group in by_height.items() if height and len(group) > 1)
    try:
        return any(may_be_copies([table.scan() for table in group]) for group in as_long)
    except READ_ERRORS:
        return True  # The full reader names the damaged file.


def _needs_care(column: pl.Series) -> bool:
    """Whether a column has blanks or spellings that the full reader must see to first."""
    if column.name in schema.REQUIRED_OPERATIONS and column.null_count():
        return True
    if column.name == "kind" and isinstance(column.dtype, pl.Enum):
        return not set(column.dtype.categories) <= set(schema.KIND.categories)
    return False


class Stream:
    """Operations that are scanned anew each time."""

    def __init__(self, tables: list[_Table]) -> None:
        self._tables = tables
        present = {name for table in tables for name in table.columns}
        self.columns = tuple(name for name in schema.OPERATIONS if name in present)
        self.height = sum(table.height for table in tables)

    @classmethod
    def open(cls, sources: list[Source], options: Options) -> "Stream | None":
        """Return None unless every source is ready as it is, with nothing to de-duplicate."""
        if options.columns:
            return None
        tables = []
        for source in sources:
            if (table := _table(source, options)) is None:
                return None
            tables.append(table)
        with_ids = [table for table in tables if "operation_id" in table.columns and table.height]
        may_repeat = (len(with_ids) > 1 and _may_overlap(with_ids)) or _may_be_copies(tables)
        return None if may_repeat else cls(tables)

    def _parts(self, table: _Table, columns: Sequence[str]) -> Iterator[tuple[pl.DataFrame, int]]:
        row = 1
        for frame in table.slices(columns):
            yield frame, row
            row += frame.height

    @staticmethod
    def _checked(table: _Table, frame: pl.DataFrame, first_row: int) -> ParsedRows:
        chunk = Chunk(table.source.name, frame, numbered(first_row, frame.height))
        reader = ChunkReader(chunk, CANONICAL.fields, Locale.from_options(table.options))
        return parse_rows(CANONICAL, reader, Context(), table.source.name)

    def check(self, progress: Progress | None = None) -> None:
        extents, done = [], 0
        for table in self._tables:
            for frame, row in self._parts(table, table.columns):
                extents.append(self._checked(table, frame, row).extent)
                done += frame.height
                if progress:
                    progress(done, self.height)
        checks.check_span(extents)
        if "capacity" in self.columns:
            _ = self._capacity_names  # raises for rows that no capacity can claim

    @cached_property
    def _capacity_names(self) -> dict[str | None, str | None]:
        """What each spelling in the `capacity` column, and a blank, stands for."""
        spellings, parts = [], []
        for table in self._tables:
            names = table.capacity_names()
            frame = pl.DataFrame({"capacity": names}, {"capacity": pl.String})
            chunk = Chunk(table.source.name, frame, numbered(1, len(names)))
            tidy = ChunkReader(chunk, CANONICAL.fields).label("capacity").to_frame()
            parts.append(ParsedRows(CANONICAL, table.source.name, 0, tidy))
            spellings += names
        unify(parts)
        usual = [name for part in parts for name in part.frame["capacity"]]
        return dict(zip(spellings, usual, strict=True))

    def _with_capacity(self, frame: pl.DataFrame) -> pl.DataFrame:
        names = self._capacity_names
        if "capacity" in frame.columns and all(old == new for old, new in names.items()):
            return frame
        if None in names:
            return frame.with_columns(capacity=pl.lit(names[None], pl.String))
        return frame.with_columns(pl.col("capacity").cast(pl.String).replace(names))

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield at least these columns, as far as each table has them."""
        for table in self._tables:
            own = [name for name in table.columns if name in columns or not table.is_ready]
            own = own or ["cu_seconds"]
            for frame, row in self._parts(table, own):
                if not table.is_ready:
                    frame = self._checked(table, frame, row).frame
                elif "kind" in own and not isinstance(frame["kind"].dtype, pl.Enum):
                    kinds = frame["kind"].cast(pl.String).cast(schema.KIND, strict=False)
                    frame = frame.with_columns(kinds)
                if any(map(_needs_care, frame)):
                    whole_rows = table.scan().slice(row - 1, frame.height).collect()
                    frame = self._checked(table, whole_rows, row).frame
                yield self._with_capacity(frame) if "capacity" in columns else frame
