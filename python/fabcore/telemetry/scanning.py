"""Every source, chunk by chunk, through its reader and the validation."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import zip_longest

import polars as pl

from fabcore import _files as files
from fabcore._files import Chunk, Locale, Options, Source
from fabcore._util import ahead
from fabcore.errors import InputError, suggestion
from fabcore.telemetry import checks, small_files, strays
from fabcore.telemetry.formats import recognise, set_samples_aside, vocabulary
from fabcore.telemetry.parsed import Context, ParsedRows, Tally, Trust
from fabcore.telemetry.parsing import parse_rows
from fabcore.wording import Caveat, Weight, listed

# Hears how much is read so far, and how much there is in all.
Progress = Callable[[int, int], object]
# Takes each part of operations, and returns what the scan holds in its place.
Keep = Callable[[ParsedRows], ParsedRows]
# Power BI's caps on a CSV export, on the rows of a visual or a reply, and on an xlsx export.
_ROW_CAPS = (30_000, 100_000, 150_000)
_NEVER_CAPPED = (Trust.EVENTS, Trust.CANONICAL, Trust.COPY_OF_MODEL)
_CUT = (
    "{file} looks cut at a row limit: {evidence}. The missing rows make every figure too low, so"
    " export it again in smaller parts."
)
_SKIPPED = "Skipped {n:# file} that fabcore does not know as telemetry: {files:list}."
_BORROWED = "Read {n:# file} with the order of day and month of files like it."
_YEAR_FIRST = "Read {n:# file} with two-digit years first; if they are last, give {--date_order}."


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
        # Why the source was skipped, if it is not telemetry.
        self.refusal: InputError | None = None
        # By their place in the scan's parts, where an empty part stands in for each.
        self.waiting: dict[int, files.ChunkReader] = {}
        self._keep = keep
        self._exported_rows: Counter[int] = Counter()
        self._has_rows = False
        self._cut_short: str | None = None

    @contextmanager
    def unless_stray(self, chunk: Chunk | None = None) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if self.scan.parts or not strays.is_stray(self.scan.source, chunk, error):
                raise
            self.refusal = error

    def read(self, chunk: Chunk, part: ParsedRows | None = None) -> None:
        """Take in a chunk. `part` is what it gives, where that is known already."""
        scan, columns = self.scan, self.scan.locale.options.columns
        self.headers = {*(self.headers or ()), *map(str.strip, chunk.frame.columns)}
        self._cut_short = self._cut_short or chunk.cut_short
        for what, count in chunk.skipped.items():
            scan.tally.count(count, what.replace(" ", "_") + "s", f"Left out {{n:# {what}}}.")
        if part:
            scan.parts.append(self._taken(part))
            return
        with self.unless_stray(chunk):
            for kind, reader in recognise(chunk, scan.locale, columns, scan.tally):
                self.waiting[len(scan.parts)] = reader
                scan.parts.append(ParsedRows(kind, scan.source.name, chunk.table, pl.DataFrame()))
                with suppress(files.UnsettledError):
                    for place in sorted(self.waiting, reverse=True):
                        self._parse(place, Context())

    def _parse(self, place: int, context: Context) -> None:
        blank = self.scan.parts[place]
        part = parse_rows(blank.format, self.waiting[place], context, blank.source)
        self.scan.parts[place] = self._taken(part)
        self.scan.tally.update(context.tally)
        del self.waiting[place]

    def _taken(self, part: ParsedRows) -> ParsedRows:
        self._has_rows |= part.frame.height > 0
        if part.format.trust not in _NEVER_CAPPED and part.format.holds != "bill":
            self._exported_rows[part.table] += part.frame.height
        return self._keep(part) if self._keep and part.format.holds == "operations" else part

    def finish(self, lookups: list[pl.DataFrame]) -> Scan:
        """Return the scan with its notes, or raise for a table that nothing has settled."""
        for place in list(self.waiting):
            self._parse(place, Context(lookups=lookups))
        tally, locale, file = self.scan.tally, self.scan.locale, self.scan.source.name
        # A cap may count the header or a total row.
        capped = (n for n in self._exported_rows.values() for cap in _ROW_CAPS if 0 <= cap - n <= 2)
        evidence = [f"it says {files.quoted(self._cut_short, 200)}"] if self._cut_short else []
        evidence += [f"it has {rows:,} rows, where Power BI stops" for rows in capped]
        if evidence:
            tally.note(Caveat("export_cut", _CUT, Weight.WARNING, file=file, evidence=evidence[0]))
        set_samples_aside(self.scan.parts, tally)
        is_year_first = locale.date_order == "ymd" != locale.options.date_order
        tally.count(is_year_first, "short_years_first", _YEAR_FIRST, Weight.NOTE, date_order="dmy")
        tally.count(locale.is_order_borrowed, "date_order_borrowed", _BORROWED)
        if not self._has_rows:
            tally.note(Caveat("no_rows", "{file} has no rows that fabcore can use.", file=file))
        return self.scan


def _read_all(scanners: list[_Scanner], known: files.Vocabulary, progress: Progress) -> None:
    """Read each source, but put small CSV files aside, and then type the like ones together."""
    done, total = 0, sum(scanner.scan.source.size_bytes for scanner in scanners)
    for first in range(0, len(scanners), small_files.MOST_FILES):
        alike = defaultdict[object, list[tuple[_Scanner, Chunk]]](list)
        for scanner in scanners[first : first + small_files.MOST_FILES]:
            source = scanner.scan.source
            is_small = 0 < source.size_bytes <= small_files.SMALL_BYTES
            chunks = files.chunks_of(source, known, lambda n: progress(done + n, total))  # noqa: B023
            with scanner.unless_stray():
                for chunk in chunks if is_small else ahead(chunks):
                    if is_small and chunk.guards_formulas:
                        alike[(*chunk.frame.columns, chunk.doubts_points)].append((scanner, chunk))
                    elif scanner.refusal:
                        break
                    else:
                        scanner.read(chunk)
            done += source.size_bytes
        for group in alike.values():
            parts = small_files.typed_together([(own.scan.locale, chunk) for own, chunk in group])
            for (scanner, chunk), part in zip_longest(group, parts):
                scanner.read(chunk, part)


def _share_date_orders(locales: list[Locale], in_doubt: list[Locale]) -> None:
    """Give a file the order of day and month that all files with its kind of dates show."""
    orders = {(locale.date_marks, locale.date_order) for locale in locales}
    for locale in (each for each in in_doubt if each.date_marks and not each.date_order):
        shown = {order for marks, order in orders if order and marks == locale.date_marks}
        if shown in ({"dmy"}, {"mdy"}):
            locale.date_order = shown.pop()
            locale.is_order_borrowed = True


def _check_headers(scanners: list[_Scanner], options: Options, has_company: bool) -> None:
    names = listed([scanner.scan.source.name for scanner in scanners], 3)
    if not has_company and all(scanner.headers is None for scanner in scanners):
        raise InputError(f"{names}: empty; export it again")
    headers = {header for scanner in scanners for header in scanner.headers or ()}
    keys = {files.split_header(header)[1] for header in headers}
    for column, header in options.columns.items() if options.columns_must_exist else ():
        if files.split_header(header)[1] not in keys:
            template = '{files}: no column "{header}", which {--columns} names for {column}.{near}'
            values = {"header": header, "column": column, "near": suggestion(header, headers)}
            raise InputError(template, "no_column", files=names, **values)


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
    every = [_Scanner(source, options, keep) for source in sources]
    _read_all(every, vocabulary(options.columns), progress or (lambda done, total: None))
    scanners = [scanner for scanner in every if not scanner.refusal]
    skipped = {scanner.scan.source: scanner.refusal for scanner in every if scanner.refusal}
    if skipped and not (scanners or has_company):
        raise next(iter(skipped.values()))
    if scanners:
        _check_headers(scanners, options, has_company)
    in_doubt = [scanner.scan.locale for scanner in scanners if scanner.waiting]
    _share_date_orders([scanner.scan.locale for scanner in scanners], in_doubt)
    parts = (part for scanner in scanners for part in scanner.scan.parts)
    lookups = [part.frame for part in parts if part.format.holds == "lookup"]
    scans = [scanner.finish(lookups) for scanner in scanners]
    checks.check_span(edge for scan in scans for part in scan.parts for edge in part.edges)
    if skipped:
        scans = scans or [Scan(next(iter(skipped)), Locale())]
        names = [source.name for source in skipped]
        scans[0].tally.note(Caveat("not_telemetry", _SKIPPED, n=len(names), files=names))
    return scans
