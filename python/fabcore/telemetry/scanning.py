"""Every source, chunk by chunk, through its reader and the validation."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TypeVar

import polars as pl

from fabcore._files import (
    Chunk,
    ChunkReader,
    Locale,
    Options,
    Source,
    UnsettledError,
    chunks_of,
    is_sample,
    quoted,
    split_header,
)
from fabcore._util import counted, listed
from fabcore.errors import InputError, option, suggestion
from fabcore.telemetry import checks
from fabcore.telemetry.formats import CHART, recognise, vocabulary
from fabcore.telemetry.parsed import LINE, TO_THE_MINUTE, Context, Format, ParsedRows, Tally, Trust

# Hears the bytes read so far, and the bytes in all.
Progress = Callable[[int, int], object]
_T = TypeVar("_T")
# Power BI's caps on a CSV export, on the rows of a visual or a reply, and on an xlsx export.
_ROW_CAPS = (30_000, 100_000, 150_000)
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


def parse_rows(found: Format, reader: ChunkReader, context: Context, source: str) -> ParsedRows:
    """Read and validate one chunk."""
    for name in ("start", "timepoint") if found.holds in ("operations", "series") else ():
        reader.require_time_of_day(name)
    frame, extent = found.read(reader, context), None
    if found.holds == "operations":
        frame = checks.operations(frame, reader).with_columns(reader.chunk.rows.alias(LINE))
        extent = checks.extent_of(frame, reader, "start", "end")
        if reader.locale.saw_no_seconds:
            frame = frame.with_columns((pl.col("start").dt.second() == 0).alias(TO_THE_MINUTE))
    elif found.holds in ("series", "carryforward"):
        frame = checks.series(frame, reader)
        extent = checks.extent_of(frame, reader, "timepoint", "timepoint")
        if reader.locale.saw_no_seconds:
            repeats = frame.select(pl.col("^(capacity|timepoint)$")).is_duplicated()
            advice = "the seconds are lost, as when Excel saves a CSV; use the file as exported"
            reader.refuse(repeats, "timepoint", advice)
    elif found.holds == "breakdown":
        context.tally.add(len(reader), "row", "Left out {} of usage by workload, which repeat it.")
    elif found.holds == "totals":
        frame = checks.totals(frame, reader)
    return ParsedRows(found, source, reader.chunk.table, frame, extent)


def _ahead(items: Iterator[_T]) -> Iterator[_T]:
    """Parse the next chunk while this one is typed, which keeps a second core busy."""
    with ThreadPoolExecutor(1) as worker:
        coming = worker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = worker.submit(next, items, None)
            yield item


def _read_chunk(scan: Scan, chunk: Chunk, options: Options, context: Context) -> None:
    scan.saw_table = True
    scan.headers.update(header.strip() for header in chunk.frame.columns)
    for reason, count in chunk.skipped.items():
        scan.tally.add(count, reason, "Left out {}.")
    if chunk.cut_short:
        scan.notes.append(_cut_note(scan, f"it says {quoted(chunk.cut_short, 200)}"))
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
    on_bytes: Callable[[int], object] = int,
) -> Scan:
    scan = Scan(source, locale)
    context = Context(scan.tally, lookups)
    for chunk in _ahead(chunks_of(source, vocabulary(options.columns), on_bytes)):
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


def _settle(scan: Scan, scans: list[Scan], options: Options) -> Scan:
    """Return a source read again, with what its later rows and the other sources have shown."""
    orders = {s.locale.date_order for s in scans if s.locale.date_marks == scan.locale.date_marks}
    borrows = scan.locale.date_order is None and orders - {None} in ({"dmy"}, {"mdy"})
    if borrows:
        (scan.locale.date_order,) = orders - {None}
    lookups = [part.frame for s in scans for part in s.parts if part.format.holds == "lookup"]
    assert scan.unsettled
    if scan.source.path and not (scan.source.path.is_file() or scan.source.path.is_dir()):
        raise scan.unsettled  # a pipe cannot be read twice
    again = _scan(scan.source, scan.locale, options, lookups)
    if again.unsettled:
        raise InputError(str(again.unsettled))

    if borrows:
        again.tally.add(1, "file", "Read {} with the order of day and month of files like it.")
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
    for source in sources:
        scans.append(_scan(source, Locale.from_options(options), options, None, on_bytes))
        done += source.size_bytes
        on_bytes(0)
    scans = [_settle(scan, scans, options) if scan.unsettled else scan for scan in scans]
    if not any(scan.saw_table for scan in scans):
        raise InputError(
            f"{listed([source.name for source in sources], 3)}: empty; export it again"
        )
    if options.columns_must_exist:
        _check_columns_used(scans, options)
    checks.check_span(part.extent for scan in scans for part in scan.parts)
    return scans
