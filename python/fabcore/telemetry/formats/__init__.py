"""Which format a table is in, judged by its headers."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import polars as pl

from fabcore.errors import InputError, suggestion
from fabcore.telemetry import schema
from fabcore.telemetry.formats import canonical, details, events, history, timepoints, totals
from fabcore.telemetry.parts import Format, Tally
from fabcore.telemetry.tables import Cells, Fields, Habits, Piece, Vocabulary
from fabcore.telemetry.tables.piece import quoted, split_header
from fabcore.wording import listed

_EVENTS = (events.OPERATIONS, events.SUMMARIES, events.STATES)
# The first that fits wins, so a format stands before any whose columns it includes.
FORMATS = (
    canonical.OPERATIONS,
    *_EVENTS,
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
)
# Queries copied from the report mark their total rows.
_TOTAL_FLAG = "IsGrandTotalRowTotal"
_TIMES: Fields = {"time": ("Start", "Operation start time", "Timepoint", "End")}


def _headers(*formats: Format) -> list[str]:
    return [name for found in formats for names in found.fields.values() for name in names]


def vocabulary(columns: Mapping[str, str]) -> Vocabulary:
    """Every header that some reader wants. Refuses a `--column` that is not fabcore's."""
    known = [*schema.OPERATIONS, *schema.SERIES]
    for column in columns:
        if column not in known:
            raise InputError(
                f'--column: got "{column}"; put one of fabcore\'s columns before the "=", such as'
                f' cu_seconds="My cost".{suggestion(column, known)}'
            )
    return _vocabulary(tuple(columns.values()))


@lru_cache(maxsize=8)
def _vocabulary(own: tuple[str, ...]) -> Vocabulary:
    return Vocabulary([*_headers(*FORMATS), _TOTAL_FLAG, *own])


def _cells(found: Format, piece: Piece, habits: Habits, columns: Mapping[str, str]) -> Cells:
    fields = dict(found.fields)
    if found.mappable:
        own = {c: h for c, h in columns.items() if split_header(h)[1] in piece.headers_by_key}
        # A header that the user gave to one column no longer stands for another.
        taken = {split_header(header)[1] for header in own.values()}
        for column, names in fields.items():
            usual = [name for name in names if split_header(name)[1] not in taken]
            fields[column] = [own[column]] if column in own else usual
    return Cells(piece, fields, habits)


def _missing(found: Format, cells: Cells) -> list[str]:
    either = (choice.split("|") for choice in found.required)
    return [columns[0] for columns in either if not any(c in cells for c in columns)]


def _fits(found: Format, cells: Cells, columns: Mapping[str, str]) -> bool:
    if found is timepoints.OVERAGE_DETAIL and "overage" in cells.header("timepoint").lower():
        return True  # a reply leaves out the columns that are all blank
    if _missing(found, cells):
        return False
    if found is details.EXPORT and "cu_seconds" in columns:
        # A user's own table that lacks only its kind is not an export of the app.
        return "share" in cells or "operation" in cells or "smoothing_start" in cells
    # Rows with times are operations that lack a column, never totals.
    return found.holds != "totals" or "time" not in Cells(cells.piece, _TIMES)


def _without_total_rows(piece: Piece, tally: Tally) -> Piece:
    cells = Cells(piece, {"total": (_TOTAL_FLAG,)})
    if "total" not in cells:
        return piece
    is_total = cells.flag("total").fill_null(False)
    tally.add(is_total.sum(), "total row", "Left out {}.")
    return piece.filter(~is_total)


def recognise(
    piece: Piece, habits: Habits, columns: Mapping[str, str], tally: Tally
) -> Iterator[tuple[Format, Cells]]:
    """Yield the piece's format with its cells: several, for a table of mixed events."""
    piece = _without_total_rows(piece, tally)
    candidates = [(found, _cells(found, piece, habits, columns)) for found in FORMATS]
    found, cells = next((c for c in candidates if _fits(*c, columns)), (None, None))
    envelope = Cells(piece, events.OPERATIONS.fields, habits)
    if found in _EVENTS or (found is not canonical.OPERATIONS and events.are_events(envelope)):
        if piece.frame.is_empty() and found and cells is not None:
            yield found, cells
        for found, cells in events.by_type(envelope, tally):
            if found is events.OPERATIONS and (missing := _missing(found, cells)):
                cells.fail(0, missing[0], "every operation event needs that field")
            yield found, cells
    elif found is not None and cells is not None:
        is_reply = found is details.EXPORT and cells.header("cu_seconds").endswith("]")
        yield details.MODEL if is_reply else found, cells
    elif not (piece.frame.is_empty() and _is_all_envelope(piece.frame)):
        raise _unrecognised(piece, candidates, columns)


def _is_all_envelope(frame: pl.DataFrame) -> bool:
    return not frame.width or any(split_header(name)[1] == "data" for name in frame.columns)


def _unrecognised(
    piece: Piece, candidates: list[tuple[Format, Cells]], columns: Mapping[str, str]
) -> InputError:
    headers = [header.strip() for header in piece.frame.columns if header.strip()]
    has = f"Its columns are {listed([quoted(header, 40) for header in headers], 20)}."
    for column, header in columns.items():
        if split_header(header)[1] not in piece.headers_by_key:
            return InputError(
                f'{piece.name}: no column "{header}", which --column names for {column}.'
                f"{suggestion(header, headers)} {has}"
            )

    def nearness(candidate: tuple[Format, Cells]) -> tuple[int, int]:
        found, cells = candidate
        present = len(found.required) - len(_missing(found, cells))
        return present - (found.holds == "totals"), sum(c in cells for c in found.fields)

    found, cells = max(candidates, key=nearness)
    missing = _missing(found, cells)
    if len(found.required) - len(missing) < 2 or not missing:
        return InputError(
            f"{piece.name}: not a table that fabcore knows. A table of your own needs the columns"
            ' start, end, kind and cu_seconds, or --column cu_seconds="My cost" and so on for'
            f" yours. {has}"
        )
    wanted = [found.fields[column][0] for column in missing]
    fix = f'name yours with --column {missing[0]}="…"' if found.mappable else "export it again"
    others = [header for header in headers if header not in map(cells.header, found.fields)]
    return InputError(
        f"{piece.name}: missing column {listed([quoted(name) for name in wanted])}, which the"
        f' format "{found.name}" needs; {fix}.{suggestion(wanted[0], others)} {has}'
    )
