"""Every source, chunk by chunk, through its reader and the validation."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from fabcore._files import (
    Chunk,
    ChunkReader,
    Locale,
    Options,
    Source,
    UnsettledError,
    chunks_of,
    quoted,
    split_header,
)
from fabcore._util import ahead
from fabcore.errors import InputError, suggestion
from fabcore.telemetry import checks, small_files, strays
from fabcore.telemetry.formats import recognise, set_samples_aside, vocabulary
from fabcore.telemetry.parsed import Context, Format, ParsedRows, Tally, Trust
from fabcore.telemetry.parsing import parse_rows
from fabcore.wording import Caveat, Weight, listed

# Hears how much is read so far, and how much there is in all.
Progress = Callable[[int, int], object]
# Takes each part of operations, and returns what the scan holds in its place.
Keep = Callable[[ParsedRows], ParsedRows]
# Power BI's caps on a CSV export, on the rows of a visual or a reply, and on an xlsx export.
_ROW_CAPS = (30_000, 100_000, 150_000)
_CUT = (
    "{file} looks cut at a row limit: {evidence}. The missing rows make every figure too low, so"
    " export it again in smaller parts."
)


@dataclass
class Scan:
    """What one source held."""

    source: Source
    locale: Locale
    parts: list[ParsedRows] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)


class _Scanner:
    """Fills a scan. A table that cannot be read yet waits until later rows or files settle it."""

    def __init__(self, source: Source, options: Options, keep: Keep | None) -> None:
        self.scan = Scan(source, Locale.from_options(options))
        self.headers: set[str] | None = None
        # By their place in the scan's parts, where an empty part stands in for each.
        self.waiting: dict[int, tuple[Format, ChunkReader, UnsettledError]] = {}
        self._keep = keep
        self._rows: Counter[int] = Counter()
        self._has_rows = False
        self._cut_short: str | None = None

    def read(self, chunk: Chunk, part: ParsedRows | None = None) -> None:
        """Take in a chunk. `part` is what it gives, where that is known already."""
        scan = self.scan
        self.headers = {*(self.headers or ()), *map(str.strip, chunk.frame.columns)}
        self._cut_short = self._cut_short or chunk.cut_short
        for what, count in chunk.skipped.items():
            scan.tally.count(count, what.replace(" ", "_") + "s", f"Left out {{n:# {what}}}.")
        if part:
            scan.parts.append(self._taken(part))
            return
        for kind, reader in recognise(chunk, scan.locale, scan.locale.options.columns, scan.tally):
            scan.parts.append(ParsedRows(kind, scan.source.name, chunk.table, pl.DataFrame()))
            if self._parse(len(scan.parts) - 1, kind, reader):
                self.retry()

    def retry(self, lookups: list[pl.DataFrame] | None = None) -> None:
        for place, (kind, reader, _) in list(self.waiting.items()):
            if self._parse(place, kind, reader, lookups):
                del self.waiting[place]

    def borrow(self, date_order: str) -> None:
        self.scan.locale.date_order = date_order
        template = "Read {n:# file} with the order of day and month of files like it."
        self.scan.tally.count(1, "date_order_borrowed", template)

    def _parse(
        self,
        place: int,
        kind: Format,
        reader: ChunkReader,
        lookups: list[pl.DataFrame] | None = None,
    ) -> bool:
        context = Context(lookups=lookups)
        try:
            part = parse_rows(kind, reader, context, self.scan.source.name)
        except UnsettledError as error:
            self.waiting[place] = kind, reader, error
            return False
        self.scan.tally.update(context.tally)
        self.scan.parts[place] = self._taken(part)
        return True

    def _taken(self, part: ParsedRows) -> ParsedRows:
        self._has_rows |= part.frame.height > 0
        is_exported = part.format.trust not in (Trust.EVENTS, Trust.CANONICAL, Trust.COPY_OF_MODEL)
        if is_exported and part.format.holds != "bill":
            self._rows[part.table] += part.frame.height
        return self._keep(part) if self._keep and part.format.holds == "operations" else part

    def finish(self) -> Scan:
        """Return the scan with its notes, or raise for a table that is still waiting."""
        for _, _, error in self.waiting.values():
            raise error
        scan, file = self.scan, self.scan.source.name
        # A cap may count the header or a total row.
        capped = [n for n in self._rows.values() if any(0 <= cap - n <= 2 for cap in _ROW_CAPS)]
        evidence = [f"it has {rows:,} rows, where Power BI stops" for rows in capped]
        if self._cut_short:
            evidence = [f"it says {quoted(self._cut_short, 200)}"]
        if evidence:
            scan.tally.note(
                Caveat("export_cut", _CUT, Weight.WARNING, file=file, evidence=evidence[0])
            )
        set_samples_aside(scan.parts, scan.tally)
        if scan.locale.date_order == "ymd" != scan.locale.options.date_order:
            template = (
                "Read {n:# file} with two-digit years first; if they are last, give {--date_order}."
            )
            scan.tally.count(1, "short_years_first", template, Weight.NOTE, date_order="dmy")
        if not self._has_rows:
            scan.tally.note(
                Caveat("no_rows", "{file} has no rows that fabcore can use.", file=file)
            )
        return scan


def _read_alike(group: list[tuple[_Scanner, Chunk]], options: Options) -> None:
    exports = small_files.parsed_together([chunk for _, chunk in group], options)
    for (scanner, chunk), export in zip(group, exports, strict=True):
        if export:
            scanner.scan.locale = export.locale
            if export.borrowed_order:
                scanner.borrow(export.borrowed_order)
        scanner.read(chunk, export.part if export else None)
    group.clear()


def _settle(scanners: list[_Scanner]) -> None:
    """Read the tables that wait, with what the other sources have shown."""
    orders = defaultdict[str | None, set[str | None]](set)
    for locale in (scanner.scan.locale for scanner in scanners):
        orders[locale.date_marks] |= {locale.date_order} - {None}
    parts = (part for scanner in scanners for part in scanner.scan.parts)
    lookups = [part.frame for part in parts if part.format.holds == "lookup"]
    for scanner in filter(lambda scanner: scanner.waiting, scanners):
        locale = scanner.scan.locale
        for order in ("dmy", "mdy") if locale.date_marks and not locale.date_order else ():
            if orders[locale.date_marks] == {order}:
                scanner.borrow(order)
        scanner.retry(lookups)


def _check_headers(scanners: list[_Scanner], options: Options) -> None:
    files = listed([scanner.scan.source.name for scanner in scanners], 3)
    if all(scanner.headers is None for scanner in scanners):
        raise InputError(f"{files}: empty; export it again")
    headers = {header for scanner in scanners for header in scanner.headers or ()}
    keys = {split_header(header)[1] for header in headers}
    for column, header in options.columns.items() if options.columns_must_exist else ():
        if split_header(header)[1] not in keys:
            template = '{files}: no column "{header}", which {--columns} names for {column}.{near}'
            near = suggestion(header, headers)
            raise InputError(
                template, "no_column", files=files, header=header, column=column, near=near
            )


def scan_all(
    sources: list[Source],
    options: Options,
    progress: Progress | None,
    keep: Keep | None = None,
    has_company: bool = False,
) -> list[Scan]:
    """Return a scan of each source, but for files in a folder that are plainly not telemetry.

    Those are named in a note. `has_company` says that other sources are read in another way.
    """
    total, done = sum(source.size_bytes for source in sources), 0
    known, skipped, scanners = vocabulary(options.columns), [], []
    alike: dict[object, list[tuple[_Scanner, Chunk]]] = {}

    def on_bytes(count: int) -> None:
        if progress:
            progress(done + count, total)

    for source in sources:
        scanner, chunk = _Scanner(source, options, keep), None
        chunks = chunks_of(source, known, on_bytes)
        try:
            is_small = source.path and 0 < source.size_bytes <= small_files.SMALL_BYTES
            whole = list(chunks) if is_small else []
            likeness = small_files.likeness(whole)
            # The first of its kind is read alone, which shows that the kind is telemetry.
            if likeness not in alike:
                for chunk in whole if is_small else ahead(chunks):
                    scanner.read(chunk)
        except InputError as error:
            if scanner.scan.parts or not strays.is_stray(source, chunk, error):
                raise
            skipped.append((source, error))
        else:
            scanners.append(scanner)
            if likeness in alike:
                alike[likeness].append((scanner, whole[0]))
                if len(alike[likeness]) >= small_files.MOST_FILES:
                    _read_alike(alike[likeness], options)
            elif likeness:
                alike[likeness] = []
        done += source.size_bytes
        on_bytes(0)
    for group in alike.values():
        _read_alike(group, options)
    if scanners or not has_company:
        for _, error in () if scanners else skipped:
            raise error
        _check_headers(scanners, options)
    _settle(scanners)
    scans = [scanner.finish() for scanner in scanners]
    checks.check_span(part.extent for scan in scans for part in scan.parts)
    if skipped:
        scans = scans or [Scan(skipped[0][0], Locale())]
        scans[0].tally.note(strays.caveat([source.name for source, _ in skipped]))
    return scans
