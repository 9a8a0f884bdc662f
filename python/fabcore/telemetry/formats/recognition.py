"""Which format a table is in, judged by its headers."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

import polars as pl

from fabcore._files import (
    Chunk,
    ChunkReader,
    Fields,
    Locale,
    Vocabulary,
    quoted,
    split_header,
    squash,
)
from fabcore.errors import InputError, suggestion
from fabcore.telemetry import schema
from fabcore.telemetry.formats import canonical, details, events, facts, history, timepoints, totals
from fabcore.telemetry.parsed import Format, Tally
from fabcore.wording import listed, option

_EVENTS = (events.OPERATIONS, events.SUMMARIES, events.STATES)
# The first that fits wins, so a format stands before any whose columns it includes.
FORMATS = (
    canonical.CANONICAL,
    *_EVENTS,
    events.WORKLOADS,
    details.EXPORT,
    details.SHORT_EXPORT,
    history.OPERATIONS,
    timepoints.CHART,
    canonical.SERIES,
    timepoints.FUAM,
    timepoints.CU_DETAIL,
    timepoints.OVERAGE_DETAIL,
    timepoints.SYSTEM_EVENTS,
    history.MAIN,
    totals.CHARGEBACK,
    totals.FUAM,
    totals.MATRIX,
    totals.DOMAINS,
    facts.MODEL_SIZES,
    facts.REGIONS,
)
_OWN = ("cu_seconds", "delay_seconds", "billable")
# Queries copied from the report mark their total rows.
_TOTAL_FLAG = "IsGrandTotalRowTotal"
_OTHER_UNIT = r"(?i:%|percent|pct|milli|timepoint[ _]?cu|[ _(]ms\)?$|cu[ _-]?h(ou)?r)|[a-z]Ms$"
_TIMES: Fields = {"time": ("Start", "Operation start time", "Timepoint", "End")}


_USAGE: Fields = {
    "any": (*_TIMES["time"], "cu_seconds", "CU (s)", "Total CU (s)", "capacityUnitMs")
}


def _headers(*formats: Format) -> list[str]:
    return [name for found in formats for names in found.fields.values() for name in names]


def vocabulary(columns: Mapping[str, str]) -> Vocabulary:
    """Every header that some reader wants. Refuses a `--column` that is not fabcore's."""
    known = [*schema.OPERATIONS, *schema.SERIES, *schema.TOTALS, "capacity_id"]
    for column, header in columns.items():
        if column.endswith("seconds") and (unit := re.search(_OTHER_UNIT, header)):
            raise InputError(
                f'columns: "{header}" is not a total in the unit of {column}, going by'
                f' "{unit[0]}"; convert it first, or give the export as it came, with no option'
            )
        if column not in known:
            raise InputError(
                f'columns: got "{column}"; map one of fabcore\'s columns, as in'
                f" {option('columns', {'cu_seconds': 'My cost'})}.{suggestion(column, known)}"
            )
    return _vocabulary(tuple(columns.values()))


@lru_cache(maxsize=8)
def _vocabulary(own: tuple[str, ...]) -> Vocabulary:
    return Vocabulary([*_headers(*FORMATS), _TOTAL_FLAG, *own])


def _reader(found: Format, chunk: Chunk, locale: Locale, columns: Mapping[str, str]) -> ChunkReader:
    fields = dict(found.fields)
    if found.mappable:
        own = {c: h for c, h in columns.items() if split_header(h)[1] in chunk.headers_by_key}
        # A header that the user gave to one column no longer stands for another.
        taken = {split_header(header)[1] for header in own.values()}
        for column, names in fields.items():
            names = (*names, column) if found is details.EXPORT and column in _OWN else names
            usual = [name for name in names if split_header(name)[1] not in taken]
            fields[column] = [own[column]] if column in own else usual
    return ChunkReader(chunk, fields, locale)


def _missing(found: Format, reader: ChunkReader) -> list[str]:
    either = (choice.split("|") for choice in found.required)
    return [columns[0] for columns in either if not any(c in reader for c in columns)]


def _fits(found: Format, reader: ChunkReader, columns: Mapping[str, str]) -> bool:
    if found is timepoints.OVERAGE_DETAIL and "overage" in reader.header("timepoint").lower():
        return True  # a reply leaves out the columns that are all blank
    if _missing(found, reader):
        return False
    if found is canonical.CANONICAL:
        # A table with a share per timepoint lists operations again, whatever its other headers.
        return "share" not in ChunkReader(reader.chunk, details.EXPORT.fields)
    if found is details.EXPORT and squash(reader.header("cu_seconds")) == "cuseconds":
        return "share" in reader
    if found is details.EXPORT and "cu_seconds" in columns:
        # A user's own table that lacks only its kind is not an export of the app.
        return "share" in reader or "operation" in reader or "smoothing_start" in reader
    if found.holds == "facts":
        # A table of usage that lacks a column must not pass for a list of capacities.
        return "any" not in ChunkReader(reader.chunk, _USAGE)
    # Rows with times are operations that lack a column, never totals.
    return found.holds != "totals" or "time" not in ChunkReader(reader.chunk, _TIMES)


def _without_total_rows(chunk: Chunk, tally: Tally) -> Chunk:
    reader = ChunkReader(chunk, {"total": (_TOTAL_FLAG,)})
    if "total" not in reader:
        return chunk
    is_total = reader.flag("total").fill_null(False)
    tally.add(is_total.sum(), "total row", "Left out {}.")
    return chunk.filter(~is_total)


def recognise(
    chunk: Chunk, locale: Locale, columns: Mapping[str, str], tally: Tally
) -> Iterator[tuple[Format, ChunkReader]]:
    """Yield the chunk's format with its cells: several, for a table of mixed events."""
    chunk = _without_total_rows(chunk, tally)
    candidates = [(found, _reader(found, chunk, locale, columns)) for found in FORMATS]
    found, reader = next((c for c in candidates if _fits(*c, columns)), (None, None))
    envelope = ChunkReader(chunk, events.OPERATIONS.fields, locale)
    is_own = found in (canonical.CANONICAL, events.WORKLOADS)
    if found in _EVENTS or (not is_own and events.are_events(envelope)):
        if chunk.frame.is_empty() and found and reader is not None:
            yield found, reader
        for found, reader in events.by_type(envelope, tally):
            if found is events.OPERATIONS and (missing := _missing(found, reader)):
                reader.fail(0, missing[0], "every operation event needs that field")
            yield found, reader
    elif found is not None and reader is not None:
        is_reply = found is details.EXPORT and reader.header("cu_seconds").endswith("]")
        yield details.MODEL if is_reply else found, reader
    elif not (chunk.frame.is_empty() and _is_all_envelope(chunk.frame)):
        raise _unrecognised(chunk, candidates, columns)


def _is_all_envelope(frame: pl.DataFrame) -> bool:
    return not frame.width or any(split_header(name)[1] == "data" for name in frame.columns)


def _unrecognised(
    chunk: Chunk, candidates: list[tuple[Format, ChunkReader]], columns: Mapping[str, str]
) -> InputError:
    headers = [header.strip() for header in chunk.frame.columns if header.strip()]
    has = f"Its columns are {listed([quoted(header, 40) for header in headers], 20)}."
    for column, header in columns.items():
        if split_header(header)[1] not in chunk.headers_by_key:
            return InputError(
                f'{chunk.name}: no column "{header}", which {option("columns")} names for {column}.'
                f"{suggestion(header, headers)} {has}"
            )

    def nearness(candidate: tuple[Format, ChunkReader]) -> tuple[int, int]:
        found, reader = candidate
        present = len(found.required) - len(_missing(found, reader))
        return present - (found.holds == "totals"), sum(c in reader for c in found.fields)

    found, reader = max(candidates, key=nearness)
    missing = _missing(found, reader)
    if len(found.required) - len(missing) < 2 or not missing:
        return InputError(
            f"{chunk.name}: not a table that fabcore knows. A table of your own needs the columns"
            " start, end, kind and cu_seconds, and totals need date, workspace and cu_seconds; name"
            f" yours as in {option('columns', {'cu_seconds': 'My cost'})}. {has}"
        )
    wanted = [found.fields[column][0] for column in missing]
    fix = (
        f"name yours with {option('columns', {missing[0]: '…'})}"
        if found.mappable
        else "export it again"
    )
    others = [header for header in headers if header not in map(reader.header, found.fields)]
    return InputError(
        f"{chunk.name}: missing column {listed([quoted(name) for name in wanted])}, which the"
        f' format "{found.name}" needs; {fix}.{suggestion(wanted[0], others)} {has}'
    )
