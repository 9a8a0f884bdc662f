"""Every source, chunk by chunk, through its reader and the validation."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import polars as pl

from fabcore._files import (
    Chunk,
    Locale,
    Options,
    Source,
    UnsettledError,
    chunks_of,
    is_sample,
    quoted,
    split_header,
)
from fabcore._util import ahead
from fabcore.errors import InputError, suggestion
from fabcore.telemetry import checks
from fabcore.telemetry.formats import CHART, recognise, vocabulary
from fabcore.telemetry.parsed import Context, ParsedRows, Tally, Trust
from fabcore.telemetry.parsing import parse_rows
from fabcore.telemetry.small_files import Export, read_together
from fabcore.wording import counted, listed, option

# Hears the bytes read so far, and the bytes in all.
Progress = Callable[[int, int], object]
# Power BI's caps on a CSV export, on the rows of a visual or a reply, and on an xlsx export.
_ROW_CAPS = (30_000, 100_000, 150_000)
_BORROWED = "Read {} with the order of day and month of files like it."
_SAMPLED_CHART = replace(CHART, name="Metrics app chart, sampled", holds="peaks")


@dataclass
class Scan:
    """What one source held."""

    source: Source
    locale: Locale
    parts: list[ParsedRows] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    notes: list[str] = field(default_factory=list)
    headers: set[str] = field(default_factory=set)

    saw_table: bool = False
    unsettled: UnsettledError | None = None
    # The order of day and month that it was read with, where only other files showed it.
    borrowed_order: str | None = None


def _note_chunk(scan: Scan, chunk: Chunk) -> None:
    scan.saw_table = True
    scan.headers.update(header.strip() for header in chunk.frame.columns)
    for reason, count in chunk.skipped.items():
        scan.tally.add(count, reason, "Left out {}.")
    if chunk.cut_short:
        scan.notes.append(_cut_note(scan, f"it says {quoted(chunk.cut_short, 200)}"))


def _read_chunk(scan: Scan, chunk: Chunk, options: Options, context: Context) -> None:
    _note_chunk(scan, chunk)
    for found, reader in recognise(chunk, scan.locale, options.columns, scan.tally):
        try:
            scan.parts.append(parse_rows(found, reader, context, scan.source.name))
        except UnsettledError as error:
            scan.unsettled = scan.unsettled or error


def _cut_note(scan: Scan, evidence: str) -> str:
    return (
        f"{scan.source.name} looks cut at a row limit: {evidence}. The missing rows make every"
        " figure too low, so export it again in smaller parts."
    )


def _note_row_caps(scan: Scan) -> None:
    rows: Counter[int] = Counter()
    for part in scan.parts:
        if part.format.trust not in (Trust.EVENTS, Trust.CANONICAL, Trust.COPY_OF_MODEL):
            rows[part.table] += part.frame.height
    # A cap may count the header or a total row.
    capped = [count for count in rows.values() if any(0 <= cap - count <= 2 for cap in _ROW_CAPS)]
    if capped and not scan.notes:
        scan.notes.append(_cut_note(scan, f"it has {capped[0]:,} rows, where Power BI stops"))


def _set_sampled_chart_aside(scan: Scan) -> None:
    charts = [p for p in scan.parts if p.format is CHART and p.frame.height]
    if not charts:
        return
    capacity = pl.coalesce(pl.col("^capacity$").cast(pl.String), pl.lit("")).alias("capacity")
    rows = pl.concat(part.frame.select("timepoint", capacity) for part in charts)
    sampled, start = is_sample(rows["timepoint"], rows["capacity"]), 0
    for part in charts:
        own = sampled[start : start + part.frame.height]
        start += len(own)
        if own.all():
            part.format = _SAMPLED_CHART
        elif own.any():
            scan.parts.append(replace(part, format=_SAMPLED_CHART, frame=part.frame.filter(own)))
            part.frame = part.frame.filter(~own)
    if count := int(sampled.sum()):
        scan.notes.append(
            f"Left out {'part of ' if count < len(sampled) else ''}{scan.source.name}"
            f" ({counted(count, 'row')}): it is a sampled chart, which keeps only the peak of every"
            " few minutes and so runs high."
        )


def _scan(
    source: Source,
    locale: Locale,
    options: Options,
    lookups: list[pl.DataFrame] | None,
    chunks: Iterable[Chunk] | None = None,
) -> Scan:
    scan = Scan(source, locale)
    context = Context(scan.tally, lookups)
    for chunk in chunks or ahead(chunks_of(source, vocabulary(options.columns))):
        _read_chunk(scan, chunk, options, context)
    _note_row_caps(scan)
    _set_sampled_chart_aside(scan)
    if locale.date_order == "ymd" != options.date_order:
        sentence = (
            "Read {} with two-digit years first; if they are last, give "
            + option("date_order", "dmy")
            + "."
        )
        scan.tally.add(1, "file", sentence)
    if not scan.unsettled and not any(part.frame.height for part in scan.parts):
        scan.notes.append(f"{source.name} has no rows that fabcore can use.")
    return scan


def _scan_of(source: Source, export: Export) -> Scan:
    scan = Scan(source, export.locale, [export.part], borrowed_order=export.borrowed_order)
    _note_chunk(scan, export.chunk)
    _note_row_caps(scan)
    return scan


def _settle(scan: Scan, scans: list[Scan], orders: set[str], options: Options) -> Scan:
    """Return a source read again, with what its later rows and the other sources have shown.

    `orders` are those of day and month in the sources that write dates as it does.
    """
    borrows = scan.locale.date_order is None and orders in ({"dmy"}, {"mdy"})
    if borrows:
        (scan.locale.date_order,) = orders
    if borrows and scan.locale.date_order == scan.borrowed_order:
        scan.tally.add(1, "file", _BORROWED)
        return scan
    lookups = [part.frame for s in scans for part in s.parts if part.format.holds == "lookup"]
    path = scan.source.path
    if scan.unsettled and path and not (path.is_file() or path.is_dir()):
        raise scan.unsettled  # a pipe cannot be read twice
    again = _scan(scan.source, scan.locale, options, lookups)
    if again.unsettled:
        raise InputError(str(again.unsettled))

    if borrows:
        again.tally.add(1, "file", _BORROWED)
    return again


def _check_columns_used(scans: list[Scan], options: Options) -> None:
    headers = {header for scan in scans for header in scan.headers}
    keys = {split_header(header)[1] for header in headers}
    for column, header in options.columns.items():
        if split_header(header)[1] not in keys:
            raise InputError(
                f'{listed([scan.source.name for scan in scans], 3)}: no column "{header}", which'
                f" {option('columns')} names for {column}.{suggestion(header, headers)}"
            )


def scan_all(sources: list[Source], options: Options, progress: Progress | None) -> list[Scan]:
    total, done = sum(source.size_bytes for source in sources), 0

    def on_bytes(count: int) -> None:
        if progress:
            progress(done + count, total)

    scans = []
    for source, early in zip(sources, read_together(sources, options), strict=True):
        if isinstance(early, Export):
            scans.append(_scan_of(source, early))
        else:
            chunks = early or ahead(chunks_of(source, vocabulary(options.columns), on_bytes))
            scans.append(_scan(source, Locale.from_options(options), options, None, chunks))
        done += source.size_bytes
        on_bytes(0)
    orders = defaultdict[str | None, set[str]](set)
    for locale in (scan.locale for scan in scans):
        orders[locale.date_marks].update(filter(None, [locale.date_order]))
    scans = [
        _settle(scan, scans, orders[scan.locale.date_marks], options)
        if scan.unsettled or scan.borrowed_order
        else scan
        for scan in scans
    ]
    if not any(scan.saw_table for scan in scans):
        raise InputError(
            f"{listed([source.name for source in sources], 3)}: empty; export it again"
        )
    if options.columns_must_exist:
        _check_columns_used(scans, options)
    checks.check_span(part.extent for scan in scans for part in scan.parts)
    return scans
