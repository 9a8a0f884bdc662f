"""The store on disk: Parquet files that never change, and a manifest that lists them.

A run writes new files and then replaces the manifest, so a reader sees all of it or none. Rows
stay as their formats gave them, since a later file can change which of them count.
"""

import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime
from functools import reduce
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import msgspec
import polars as pl

from fabcore import limits
from fabcore._files import STORE_MANIFEST, Locale, Source, is_store, partitions, reading
from fabcore._util import exit_on_sigterm, whole_file
from fabcore.errors import InputError
from fabcore.telemetry.merging import name_parts
from fabcore.telemetry.names import NAMING
from fabcore.telemetry.parsed import Format, Holds, ParsedRows, Trust
from fabcore.telemetry.pieces import SHARED_ID
from fabcore.telemetry.scanning import Scan
from fabcore.telemetry.schema import KIND, OPERATIONS, SERIES, UNNAMED_CAPACITY, USAGE, conform
from fabcore.timepoints import TIME

# Columns of the store's own: a row's input, and its table there.
ORIGIN, TABLE = "_origin", "_table"
# The files that `collect` keeps beside the store, and revises under the same name.
COLLECTED = re.compile(r"[0-9a-f-]{36}_[a-z]+(_\d{4}-\d\d-\d\d)?\.parquet")
USAGE_LABELS = ("capacity", "billable", "billing_mode")
USAGE_VALUES = ("start", "end", "cu_seconds")
# What the manifest keeps of each file's rows, once they are `with_usage`.
DAY_TOTALS = pl.sum("cu_seconds"), pl.max("last")


class Segment(msgspec.Struct, frozen=True, omit_defaults=True):
    """A file of rows in one format. Usage has one per capacity and day; other tables have no day.

    A repeated operation is given but not counted. What is left of one that another source covers
    in part is counted but not given.
    """

    format: str
    holds: Holds
    trust: str
    capacity: str | None = None
    capacity_id: str | None = None
    day: date | None = None
    is_given: bool = True
    is_counted: bool = True
    file: str = ""
    origins: tuple[str, ...] = ()
    rows: int = 0
    cu_seconds: float = 0
    last: datetime = limits.EARLIEST
    rows_with_id: int = 0
    shortest_id: int = 0  # in characters

    @property
    def span(self) -> tuple[date, date]:
        return self.day or date.min, self.last.date()

    def part(self, rows: pl.DataFrame, source: str = "", table: int = 0) -> ParsedRows:
        """Return rows of this segment as their reader gave them."""
        own = Format(self.format, self.holds, Trust[self.trust], {}, (), lambda *_: rows)
        return ParsedRows(own, source, table, rows)


class Origin(msgspec.Struct):
    """An input. It is not read again while its `stamp` stays the same."""

    name: str
    size_bytes: int
    stamp: str
    # The code, template, weight and values of each note on reading it.
    notes: list[tuple[str, str, int, dict[str, Any]]]


class Manifest(msgspec.Struct):
    version: Literal[1] = 1
    origins: dict[str, Origin] = {}
    segments: list[Segment] = []
    # Each name and id in the dated rows, with its latest time: `Names` then reads no rows.
    names: Segment | None = None
    # The files that the last run replaced. They stay until the next, as a command may read them.
    replaced: list[str] = []
    # Whether exports have shown that their short ids only number their rows.
    has_row_numbers: bool = False

    @property
    def files(self) -> set[str]:
        return {each.file for each in (*self.segments, self.names) if each}


def with_usage(rows: pl.DataFrame) -> pl.DataFrame:
    """Return the `capacity`, `day`, load in `cu_seconds` and `last` time of any dated rows."""
    is_off_the_ledger = ~pl.col("billable") | (pl.col("billing_mode") == "OnDemand")
    types = SERIES | {n: OPERATIONS[n] for n in (*USAGE_LABELS, *USAGE_VALUES)} | {"date": TIME}
    return conform(rows, types).select(
        "capacity",
        day=pl.coalesce("start", "timepoint", "date").dt.date(),
        cu_seconds=pl.when(is_off_the_ledger).then(0).otherwise(pl.coalesce("cu_seconds", USAGE)),
        last=pl.coalesce("end", "timepoint", "date"),
    )


def digest(chunks: Iterable[bytes | memoryview]) -> str:
    whole = hashlib.sha256()
    for chunk in chunks:
        whole.update(chunk)
    return whole.hexdigest()[:20]


def _content(source: Source) -> Iterator[bytes]:
    if source.frame is not None:
        texts = pl.col(pl.Categorical, pl.Enum).cast(pl.String)
        rows = source.frame.select(pl.exclude(pl.Object, pl.List)).with_columns(texts)
        yield from (repr(rows.schema).encode(), rows.hash_rows().to_numpy().tobytes())
    elif source.path and source.path.is_file():
        yield repr(partitions(source.path)).encode()
        with source.path.open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")
    elif source.path and source.path.is_dir():  # a Delta table or a store: its files never change
        yield repr(sorted(each.name for each in source.path.rglob("*"))).encode()
    else:  # a pipe can be read only once
        yield secrets.token_bytes()


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.name = str(path)
        with reading(str(path / STORE_MANIFEST)):
            content = (path / STORE_MANIFEST).read_bytes()
        try:
            self.manifest = msgspec.json.decode(content, type=Manifest)
        except msgspec.MsgspecError as error:
            problem = f"its manifest is damaged, or a later release of fabcore wrote it ({error})"
            raise InputError(f"{path}: {problem}") from error
        self.kept_files = self.manifest.files | set(self.manifest.replaced)

    def key_of(self, source: Source) -> str:
        """Return what an input is known by: its content, or its name if `collect` wrote it here."""
        path = source.path
        if path and COLLECTED.fullmatch(path.name) and path.parent.samefile(self.path.parent):
            return path.name
        return digest(_content(source))

    def has(self, source: Source) -> bool:
        origin = self.manifest.origins.get(self.key_of(source))
        return origin is not None and origin.size_bytes == source.size_bytes

    def read(self, segment: Segment, columns: Iterable[str] | None = None) -> pl.DataFrame:
        path = self.path / Path(segment.file).name
        wanted = pl.exclude(SHARED_ID) if columns is None else f"^({'|'.join(columns)})$"
        with reading(str(path)):
            rows = pl.scan_parquet(path, glob=False, hive_partitioning=False).select(wanted)
            return rows.with_columns(pl.col("^kind$").cast(KIND)).collect()

    def write(self, like: Segment, rows: pl.DataFrame) -> Segment:
        """Return the segment of a new file. Equal rows get an equal name, and change nothing."""
        rows = rows.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
        # Unpacking operations would take a fifth of a replay, and save only a quarter of the disk.
        codec: Any = "uncompressed" if like.holds == "operations" else "lz4"
        rows.rechunk().write_parquet(content := BytesIO(), compression=codec, statistics=False)
        file = f"{like.day or 'all'}_{like.holds}_{digest([content.getbuffer()])}.parquet"
        if file not in self.kept_files:
            (self.path / file).write_bytes(content.getbuffer())
        totals = with_usage(rows).select(DAY_TOTALS).row(0, named=True) if like.day else {}
        ids = conform(rows, {"operation_id": pl.String()}).to_series()
        totals |= {"rows_with_id": ids.count(), "shortest_id": ids.str.len_bytes().min() or 0}
        origins = tuple(sorted(rows[ORIGIN].unique())) if ORIGIN in rows.columns else ()
        return msgspec.structs.replace(like, file=file, origins=origins, rows=rows.height, **totals)

    def scan(self, tables: Iterable[tuple[Segment, pl.DataFrame]]) -> Scan:
        """Return rows as a scan with a part per export, in the order in which those came."""
        origins = self.manifest.origins
        numbers = {key: number for number, key in enumerate(origins, 1)}
        parts = [
            segment.part(own, origins[key].name, (numbers[key] << 32) + table)
            for segment, rows in tables
            for (key, table), own in rows.partition_by(ORIGIN, TABLE, as_dict=True).items()
        ]
        parts.sort(key=lambda part: part.table)
        return Scan(Source(self.name), Locale(), parts)


class Tables:
    """What a store holds for all days: who is who, and the tables without a day, with `others`."""

    def __init__(self, store: Store, others: Iterable[Scan] = ()) -> None:
        self.store = store
        undated = store.scan((s, store.read(s)) for s in store.manifest.segments if not s.day)
        self.scans = [undated, *others]
        listing = [own.part(store.read(own))] if (own := store.manifest.names) else []
        self.names = name_parts([replace(undated, parts=listing), *self.scans])

    def named(self, rows: pl.DataFrame) -> pl.DataFrame:
        return reduce(lambda some, own: own.applied(some), self.names.values(), rows)

    def dated(self, segments: Iterable[Segment]) -> list[tuple[str, Segment]]:
        """Return each segment that has a day, with the name that is shown for its capacity."""
        segments = [each for each in segments if each.day]
        types = dict.fromkeys(NAMING["capacity"], pl.String)
        given = pl.DataFrame([(s.capacity, s.capacity_id) for s in segments], types, orient="row")
        shown = self.named(given)["capacity"].cast(pl.String).fill_null(UNNAMED_CAPACITY)
        return list(zip(shown, segments, strict=True))


@contextmanager
def changing(path: Path) -> Iterator[Store]:
    """Yield a store, new if need be, to one run at a time. Its manifest is saved on success."""
    from filelock import FileLock  # slow to load, and no question needs it

    try:
        path.mkdir(exist_ok=True)
        with exit_on_sigterm(), FileLock(path / "_lock"):
            if not is_store(path):
                if any(path.glob("*.parquet")):
                    raise InputError(f"{path}: its {STORE_MANIFEST} is missing; restore that file")
                _save(Manifest(), path)
            store = Store(path)
            try:
                yield store
                saved = Store(path).manifest
                if msgspec.json.encode(store.manifest) != msgspec.json.encode(saved):
                    for file in store.manifest.files - saved.files:
                        with (path / file).open("ab") as new:
                            os.fsync(new.fileno())
                    store.manifest.replaced = sorted(saved.files - store.manifest.files)
                    _save(store.manifest, path)
            finally:
                for file in {each.name for each in path.glob("*.parquet")} - Store(path).kept_files:
                    with suppress(OSError):  # Windows keeps a file that is being read
                        (path / file).unlink()
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror or error}") from error


def _save(manifest: Manifest, path: Path) -> None:
    with whole_file(path / STORE_MANIFEST) as file:
        file.write(msgspec.json.encode(manifest))
        file.flush()
        os.fsync(file.fileno())
