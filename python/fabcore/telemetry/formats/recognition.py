"""Which format a table is in, judged by its headers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

import polars as pl

from fabcore._files import Chunk, ChunkReader, Locale, Vocabulary, quoted, split_header, squash
from fabcore.errors import InputError, suggestion
from fabcore.telemetry import schema
from fabcore.telemetry.formats import catalogue, totals
from fabcore.telemetry.parsed import Format, Tally, Trust
from fabcore.wording import listed, option

_Table = tuple[Format, ChunkReader]
# The formats of events by their type, each with a field that tells it where a row has no type.
_EVENT_TYPES = {
    "microsoftfabriccapacityoperationeventsoperation": (catalogue.OPERATION_EVENTS, "kind"),
    "microsoftfabriccapacitysummary": (catalogue.SUMMARY_EVENTS, "interactive_cu_seconds"),
    "microsoftfabriccapacitystate": (catalogue.STATE_EVENTS, "at"),
}
# Queries copied from the report mark their total rows.
_TOTAL_FLAG = "IsGrandTotalRowTotal"
_OTHER_UNIT = r"(?i:%|percent|pct|milli|timepoint[ _]?cu|[ _(]ms\)?$|cu[ _-]?h(ou)?r)|[a-z]Ms$"
# Tables that other commands read, by a header that only they have.
_OF_COMMANDS = {
    "livyId": "these are Spark sessions, which hold no CU; give them to `fabcore spark`",
    "distributed_statement_id": "query insights record no CU; give `fabcore warehouse` the"
    " capacity's operations, and these with {--queries}",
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
    usual = (name for each in catalogue.FORMATS for names in each.fields.values() for name in names)
    return Vocabulary([*usual, _TOTAL_FLAG, *_OF_COMMANDS, *columns.values()])


def _seen_as(layout: Format, chunk: Chunk, locale: Locale, columns: Mapping[str, str]) -> _Table:
    """Return a chunk's cells by a format's fields, with the headers that the user named."""
    fields = layout.fields
    own = {c: h for c, h in columns.items() if split_header(h)[1] in chunk.headers_by_key}
    if own and layout.mappable:
        # A header that the user gave to one column no longer stands for another.
        taken = Vocabulary(own.values())
        fields = {
            column: [own[column]] if column in own else [n for n in names if n not in taken]
            for column, names in fields.items()
        }
    return layout, ChunkReader(chunk, fields, locale)


def _missing(layout: Format, reader: ChunkReader) -> list[str]:
    either = (choice.split("|") for choice in layout.required)
    return [columns[0] for columns in either if not any(c in reader for c in columns)]


def _fits(layout: Format, reader: ChunkReader) -> bool:
    return not (_missing(layout, reader) or "foreign" in reader) and layout.fits(reader)


def _are_events(envelope: ChunkReader) -> bool:
    """Return whether the rows name their type as Microsoft's events do."""
    if "type" not in envelope or envelope.raw("type").dtype.is_numeric():
        return False
    types = envelope.raw("type").drop_nulls().head(1000).cast(pl.String)
    return bool(types.str.contains(r"(?i)^\s*microsoft\.").any())


def _by_type(envelope: ChunkReader, tally: Tally) -> Iterator[_Table]:
    """Yield the events of each type that a table holds."""
    numbers = envelope.choice("type", {t: n for n, t in enumerate(_EVENT_TYPES)}, pl.Int8, None)
    is_untyped = envelope.raw("type").is_null()
    is_left = pl.repeat(True, len(envelope), eager=True)
    for number, (layout, marker) in enumerate(_EVENT_TYPES.values()):
        reader = ChunkReader(envelope.chunk, layout.fields, envelope.locale)
        is_own = numbers.eq_missing(number) | (is_untyped & reader.raw(marker).is_not_null())
        if (is_own := is_own & is_left).any():
            is_left &= ~is_own
            if layout.holds == "operations" and (missing := _missing(layout, reader)):
                reader.refuse(is_own, missing[0], "every operation event needs that field")
            yield layout, reader.filter(is_own)
    envelope.refuse(is_left & is_untyped, "type", "the row is not a capacity event")
    template = "Left out {n:# event} of types that say nothing about capacity."
    tally.count(is_left.sum(), "other_events", template)


def recognise(
    chunk: Chunk, locale: Locale, columns: Mapping[str, str], tally: Tally
) -> Iterator[_Table]:
    """Yield the chunk's format with its cells: several, for a table of mixed events."""
    if "total" in (marked := ChunkReader(chunk, {"total": (_TOTAL_FLAG,)})):
        is_total = marked.flag("total").fill_null(False)
        tally.count(is_total.sum(), *totals.LEFT_OUT)
        chunk = chunk.filter(~is_total)
    candidates = [_seen_as(layout, chunk, locale, columns) for layout in catalogue.FORMATS]
    envelope = ChunkReader(chunk, catalogue.OPERATION_EVENTS.fields, locale)
    layout, reader = next((each for each in candidates if _fits(*each)), (None, envelope))
    is_plain = layout in (catalogue.CANONICAL, catalogue.WORKLOADS) or not len(reader)
    if not is_plain and ((layout and layout.trust == Trust.EVENTS) or _are_events(envelope)):
        yield from _by_type(envelope, tally)
    elif layout:
        is_export = layout is catalogue.EXPORT
        if layout.holds == "totals" or (is_export and reader.raw("start").has_nulls()):
            reader = totals.without_totals(reader, tally)
        is_reply = is_export and reader.header("cu_seconds").endswith("]")
        yield catalogue.EXPORT_REPLY if is_reply else layout, reader
    elif len(reader) or (chunk.frame.width and "data" not in chunk.headers_by_key):
        _refuse(chunk, candidates, columns)


def _nearness(table: _Table) -> tuple[int, int]:
    """Return how much of a format a table has. Totals and names ask for little, so count less."""
    layout, reader = table
    present = len(layout.required) - len(_missing(*table)) - (layout.holds in ("totals", "names"))
    return present, sum(column in reader for column in layout.fields if column != "foreign")


def _headers(chunk: Chunk) -> list[str]:
    return [header.strip() for header in chunk.frame.columns if header.strip()]


def _refusal(chunk: Chunk, problem: str) -> InputError:
    headers = listed([quoted(header, 40) for header in _headers(chunk)], 20)
    return InputError(f"{chunk.name}: {problem} Its columns are {headers}.")


def require_columns(
    reader: ChunkReader, columns: Sequence[str], table: str, is_mappable: bool = True
) -> None:
    """Raise if a table lacks any of some columns, and suggest the header that was meant."""
    if missing := [column for column in columns if column not in reader]:
        wanted = list(map(reader.header, missing))
        fix = f"name yours with {option('columns', {missing[0]: '…'})}"
        unread = set(_headers(reader.chunk)).difference(map(reader.header, reader.fields))
        problem = f"missing column {listed(list(map(quoted, wanted)))}, which {table} needs; "
        problem += f"{fix if is_mappable else 'export it again'}.{suggestion(wanted[0], unread)}"
        raise _refusal(reader.chunk, problem)


def _refuse(chunk: Chunk, candidates: list[_Table], columns: Mapping[str, str]) -> NoReturn:
    """Raise for a table of no known format, with what the nearest one lacks."""
    for header, advice in _OF_COMMANDS.items():
        if squash(header) in chunk.headers_by_key:
            raise InputError("{file}: " + advice, "other_command", file=chunk.name)
    for column, header in columns.items():
        if split_header(header)[1] not in chunk.headers_by_key:
            problem = f'no column "{header}", which {option("columns")} names for {column}.'
            raise _refusal(chunk, problem + suggestion(header, _headers(chunk)))
    layout, reader = max(candidates, key=_nearness)
    if len(layout.required) - len(missing := _missing(layout, reader)) >= 2:
        require_columns(reader, missing, f'the format "{layout.name}"', layout.mappable)
    problem = (
        "not a table that fabcore knows. A table of your own needs the columns start, end, kind and"
        " cu_seconds, and totals need date, workspace and cu_seconds; name yours as in"
    )
    raise _refusal(chunk, f"{problem} {option('columns', {'cu_seconds': 'My cost'})}.")
