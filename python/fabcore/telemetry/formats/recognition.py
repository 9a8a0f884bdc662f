"""Which format a table is in, judged by its headers."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

import polars as pl

from fabcore._files import (
    Chunk,
    ChunkReader,
    Locale,
    Vocabulary,
    quoted,
    split_header,
    squash,
)
from fabcore.errors import InputError, suggestion
from fabcore.telemetry import bill, schema
from fabcore.telemetry.formats import canonical, details, events, facts, history, timepoints, totals
from fabcore.telemetry.parsed import Format, Tally, Trust
from fabcore.wording import listed, option

_EVENTS = (events.OPERATIONS, events.SUMMARIES, events.STATES)
# The first that fits wins, so a format stands before any whose columns it includes.
FORMATS = (
    *bill.FORMATS,
    canonical.CANONICAL,
    *_EVENTS,
    events.WORKLOADS,
    details.EXPORT,
    details.SHORT_EXPORT,
    history.OPERATIONS,
    timepoints.SIZES,
    timepoints.CHART,
    canonical.SERIES,
    timepoints.FUAM,
    timepoints.CU_DETAIL,
    timepoints.OVERAGE_DETAIL,
    timepoints.OTHER_CHART,
    events.SYSTEM_EVENTS,
    history.MAIN,
    totals.CHARGEBACK,
    totals.FUAM,
    totals.MATRIX,
    totals.DOMAINS,
    facts.MODEL_SIZES,
    facts.CAPACITIES,
    facts.ITEM_NAMES,
    facts.WORKSPACE_NAMES,
)
_OWN = ("cu_seconds", "delay_seconds", "billable")
# Queries copied from the report mark their total rows.
_TOTAL_FLAG = "IsGrandTotalRowTotal"
_OTHER_UNIT = r"(?i:%|percent|pct|milli|timepoint[ _]?cu|[ _(]ms\)?$|cu[ _-]?h(ou)?r)|[a-z]Ms$"
# Tables that other commands read, by a header that only they have.
_OF_COMMANDS = {
    "livyId": "these are Spark sessions, which hold no CU; give them to `fabcore spark`",
    "distributed_statement_id": "these are queries, which hold no CU; see `fabcore warehouse`",
}


def vocabulary(columns: Mapping[str, str]) -> Vocabulary:
    """Return every header that some reader wants. Refuses a `--column` that is not fabcore's."""
    known = [*schema.OPERATIONS, *schema.SERIES, *schema.TOTALS, "capacity_id"]
    for column, header in columns.items():
        if column.endswith("seconds") and (unit := re.search(_OTHER_UNIT, header)):
            raise InputError(
                f'"{header}" is not a total in the unit of {column}, going by "{unit[0]}";'
                " convert it first, or give the export as it came, with no option",
                parameter="columns",
            )
        if column not in known:
            raise InputError(
                f'got "{column}"; map one of fabcore\'s columns, as in'
                f" {option('columns', {'cu_seconds': 'My cost'})}.{suggestion(column, known)}",
                parameter="columns",
            )
    return _vocabulary(tuple(columns.values()))


@lru_cache(maxsize=8)
def _vocabulary(own: tuple[str, ...]) -> Vocabulary:
    headers = (name for layout in FORMATS for names in layout.fields.values() for name in names)
    return Vocabulary([*headers, _TOTAL_FLAG, *_OF_COMMANDS, *own])


def _reader(
    layout: Format, chunk: Chunk, locale: Locale, columns: Mapping[str, str]
) -> ChunkReader:
    fields = dict(layout.fields)
    if layout.mappable:
        own = {c: h for c, h in columns.items() if split_header(h)[1] in chunk.headers_by_key}
        # A header that the user gave to one column no longer stands for another.
        taken = {split_header(header)[1] for header in own.values()}
        for column, names in fields.items():
            names = (*names, column) if layout is details.EXPORT and column in _OWN else names
            usual = [name for name in names if split_header(name)[1] not in taken]
            fields[column] = [own[column]] if column in own else usual
    return ChunkReader(chunk, fields, locale)


def _missing(layout: Format, reader: ChunkReader) -> list[str]:
    either = (choice.split("|") for choice in layout.required)
    return [columns[0] for columns in either if not any(c in reader for c in columns)]


def _fits(layout: Format, reader: ChunkReader, columns: Mapping[str, str]) -> bool:
    if _missing(layout, reader):
        return False
    if layout is details.EXPORT and squash(reader.header("cu_seconds")) == "cuseconds":
        return "share" in reader
    if layout is details.EXPORT and "cu_seconds" in columns:
        # A user's own table that lacks only its kind is not an export of the app.
        return "share" in reader or "operation" in reader or "smoothing_start" in reader
    return layout.fits(reader)


def _without_total_rows(chunk: Chunk, tally: Tally) -> Chunk:
    reader = ChunkReader(chunk, {"total": (_TOTAL_FLAG,)})
    if "total" not in reader:
        return chunk
    is_total = reader.flag("total").fill_null(False)
    tally.count(is_total.sum(), "total_rows", "Left out {n:# total row}.")
    return chunk.filter(~is_total)


def recognise(
    chunk: Chunk, locale: Locale, columns: Mapping[str, str], tally: Tally
) -> Iterator[tuple[Format, ChunkReader]]:
    """Yield the chunk's format with its cells: several, for a table of mixed events."""
    chunk = _without_total_rows(chunk, tally)
    candidates = [(layout, _reader(layout, chunk, locale, columns)) for layout in FORMATS]
    layout, reader = next((c for c in candidates if _fits(*c, columns)), (None, None))
    envelope = ChunkReader(chunk, events.OPERATIONS.fields, locale)
    is_own = layout in (canonical.CANONICAL, events.WORKLOADS)
    if layout in _EVENTS or (not is_own and events.are_events(envelope)):
        if chunk.frame.is_empty() and layout and reader is not None:
            yield layout, reader
        for layout, reader in events.by_type(envelope, tally):
            if layout is events.OPERATIONS and (missing := _missing(layout, reader)):
                reader.fail(0, missing[0], "every operation event needs that field")
            yield layout, reader
    elif layout is not None and reader is not None:
        is_export = (
            layout.trust == Trust.EXPORT and "start" in reader and reader.raw("start").has_nulls()
        )
        if layout.holds == "totals" or is_export:
            reader = totals.without_totals(reader, tally)
        is_reply = layout is details.EXPORT and reader.header("cu_seconds").endswith("]")
        yield details.MODEL if is_reply else layout, reader
    elif not (chunk.frame.is_empty() and _is_all_envelope(chunk.frame)):
        raise _unrecognised(chunk, candidates, columns)


def _is_all_envelope(frame: pl.DataFrame) -> bool:
    return not frame.width or any(split_header(name)[1] == "data" for name in frame.columns)


def _unrecognised(
    chunk: Chunk, candidates: list[tuple[Format, ChunkReader]], columns: Mapping[str, str]
) -> InputError:
    headers = [header.strip() for header in chunk.frame.columns if header.strip()]
    has = f"Its columns are {listed([quoted(header, 40) for header in headers], 20)}."
    for header, advice in _OF_COMMANDS.items():
        if squash(header) in chunk.headers_by_key:
            return InputError("{file}: " + advice, "other_command", file=chunk.name)
    for column, header in columns.items():
        if split_header(header)[1] not in chunk.headers_by_key:
            return InputError(
                f'{chunk.name}: no column "{header}", which {option("columns")} names for {column}.'
                f"{suggestion(header, headers)} {has}"
            )

    def nearness(candidate: tuple[Format, ChunkReader]) -> tuple[int, int]:
        layout, reader = candidate
        present = len(layout.required) - len(_missing(layout, reader))
        return present - (layout.holds in ("totals", "names")), sum(
            c in reader for c in layout.fields
        )

    layout, reader = max(candidates, key=nearness)
    missing = _missing(layout, reader)
    if len(layout.required) - len(missing) < 2 or not missing:
        return InputError(
            f"{chunk.name}: not a table that fabcore knows. A table of your own needs the columns"
            " start, end, kind and cu_seconds, and totals need date, workspace and cu_seconds; name"
            f" yours as in {option('columns', {'cu_seconds': 'My cost'})}. {has}"
        )
    wanted = [layout.fields[column][0] for column in missing]
    fix = (
        f"name yours with {option('columns', {missing[0]: '…'})}"
        if layout.mappable
        else "export it again"
    )
    others = [header for header in headers if header not in map(reader.header, layout.fields)]
    return InputError(
        f"{chunk.name}: missing column {listed([quoted(name) for name in wanted])}, which the"
        f' format "{layout.name}" needs; {fix}.{suggestion(wanted[0], others)} {has}'
    )
