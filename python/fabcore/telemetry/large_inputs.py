"""Operations that stay out of the merge, which sees only the rows that may be copies.

That is possible where all are events, or all are in fabcore's own columns.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

import numpy as np
import polars as pl

from fabcore._files import Locale, Source, Spill, SpilledTable, Table, frame_of
from fabcore._native import columns as native
from fabcore.errors import InputError
from fabcore.telemetry import merging, schema, sense
from fabcore.telemetry.formats import CANONICAL
from fabcore.telemetry.names import NAMING
from fabcore.telemetry.parsed import LINE, TO_THE_MINUTE, Format, ParsedRows, Tally, Trust
from fabcore.telemetry.pieces import SHARED_ID, Piece
from fabcore.telemetry.scanning import Scan
from fabcore.telemetry.streaming import Stream
from fabcore.timepoints import TIME

# Below this, merging every row costs little.
STREAMED_FROM_ROWS = 100_000
# A parsed event takes about 180 bytes, and five times that while it is compared with others.
MOST_HELD_ROWS = 1_250_000
MOST_COMPARED_ROWS = 400_000
_NAMES_AND_IDS = [name for columns in NAMING.values() for name in columns[:2]]
_COMPARED = (*schema.REQUIRED_OPERATIONS, *_NAMES_AND_IDS, "operation_id", "operation", "user")
_COMPARED += ("status", "_event", "_is_numbered", "_begun", LINE)


class Spiller(Spill):
    """Takes each part as it is parsed. Once memory holds enough, it moves their rows to disk."""

    _rows = 0

    def __call__(self, part: ParsedRows) -> ParsedRows:
        self._rows += part.frame.height
        if self._rows <= MOST_HELD_ROWS or not _is_streamable(part):
            return part
        spilled = SpilledTable(part.source, part.frame, self)
        return replace(part, frame=part.frame.clear(), spilled=spilled)


def load_spilled(scans: list[Scan]) -> None:
    for part in (part for scan in scans for part in scan.parts):
        part.frame = part.spilled.whole() if part.spilled else part.frame


def _is_streamable(part: ParsedRows) -> bool:
    is_exact = part.format.trust in (Trust.EVENTS, Trust.CANONICAL)
    return is_exact and TO_THE_MINUTE not in part.frame.columns and not part.table


def _may_share_rows(stream: Stream) -> bool:
    """Return whether a table lacks ids, and two have a row of one capacity, start and cost."""
    tables = [piece.table.name for piece in stream.pieces]
    if len(set(tables)) < 2 or all("operation_id" in piece.columns for piece in stream.pieces):
        return False
    second = pl.col("start").dt.epoch("s")
    spans = defaultdict[str, list[int]](list)
    for rows, name in zip(stream.frames(["start"]), tables, strict=True):
        spans[name] += rows.select(first=second.min(), last=second.max()).row(0)
    firsts, lasts = np.sort([(min(own), max(own)) for own in spans.values()], axis=0).T
    cents = (pl.col("cu_seconds") * 100 + 0.5).floor()
    key = pl.struct(second, cents, pl.col("capacity").cast(pl.String)).hash()
    parts = []
    for rows, name in zip(stream.frames(["start", "cu_seconds", "capacity"]), tables, strict=True):
        # Only rows within the periods of two tables are kept, which bounds the memory.
        at = rows["start"].dt.epoch("s").to_numpy()
        shared = rows.filter(firsts.searchsorted(at, "right") - lasts.searchsorted(at) > 1)
        parts.append(shared.with_columns(key=key, table=tables.index(name))["key", "table"])
    keys = pl.concat(parts)
    repeats = keys[native.repeated_rows(keys["key"])]
    return repeats.n_unique() > repeats["key"].n_unique()


def _without_copies(stream: Stream, kind: Format, tally: Tally) -> Stream | None:
    """Return the stream less its copies, or None if only merging all rows can find them."""
    is_events = kind is not CANONICAL
    rows = stream.repeated(["_event"]) if is_events else stream.shared_rows
    ids = stream.frames(["_event", "_is_numbered"]) if is_events else ()
    if any(each.has_nulls() or is_numbered.any() for each, is_numbered in ids):
        rows = np.union1d(rows, stream.repeated(["start", "cu_seconds"]))
    # Copies agree in this column, so each pass can take a share of its values.
    key = "_begun" if is_events else SHARED_ID
    passes, kept = ceil(len(rows) / MOST_COMPARED_ROWS), [rows[:0]]
    for number in range(passes):
        parts = []
        for piece, offset, suspects in stream.located(rows):
            hashes = piece.read([key])[key].decoded(suspects).hash()
            own = suspects.filter(hashes % passes == number)
            some = stream.named(frame_of(piece.read(_COMPARED), own)).with_columns(_at=own + offset)
            parts.append(ParsedRows(kind, piece.table.name, 0, some))
        try:
            merging.deduplicate(parts, tally)
        except InputError:
            stream.check()  # a bad row is the likelier cause
            raise
        # Without ids that only numbered them, all rows have to be compared.
        if not is_events and any("operation_id" not in part.frame for part in parts):
            return None
        kept += [part.frame["_at"].to_numpy() for part in parts]
    copies = np.setdiff1d(rows, np.concatenate(kept))
    for piece, _, own in list(stream.located(copies)):
        piece.drop(own)
    return Stream(stream.pieces, stream.names) if len(copies) else stream


def _last_sightings(stream: Stream) -> Iterator[ParsedRows]:
    """Yield each combination of names and ids, with its latest `start`."""
    for codes, labels, values in stream.coded(_NAMES_AND_IDS, ["start"]):
        latest = values.group_by(code=pl.Series(codes)).max().sort("code")["start"]
        yield ParsedRows(CANONICAL, "", 0, labels.with_columns(latest.dt.epoch("us").cast(TIME)))


def streamed(typed: Sequence[Piece], scans: list[Scan]) -> tuple[Stream, merging.Merged] | None:
    """Return the operations and all else, or None where the operations have to be merged."""
    every = [part for scan in scans for part in scan.parts]
    parts = [part for part in every if part.format.holds == "operations"]
    kind = parts[0].format if parts else CANONICAL
    if any(typed or part.format is not kind or not _is_streamable(part) for part in parts):
        return None
    pieces = [*typed, *(Piece(part.spilled or Table(part.source, part.frame)) for part in parts)]
    if sum(piece.height for piece in pieces) < STREAMED_FROM_ROWS and (every or not typed):
        return None
    # The merge changes its parts, and they may yet be needed as they are.
    rest = [replace(scan, parts=[*map(_without_operations, scan.parts)]) for scan in scans]
    names, tally, has_others = {}, Tally(), len(every) > len(parts)
    if has_others:
        seen = list(_last_sightings(Stream(pieces, is_named=True)))
        names = merging.name_parts([*rest, Scan(Source(""), Locale(), seen)])
    whole = Stream(pieces, names.__getitem__ if names else None)
    is_tangled = kind is CANONICAL and _may_share_rows(whole)
    if is_tangled or (stream := _without_copies(whole, kind, tally)) is None:
        return None

    def as_parts(columns: Sequence[str]) -> Iterator[ParsedRows]:
        for piece, frame in zip(stream.pieces, stream.frames(columns), strict=True):
            yield ParsedRows(kind, piece.table.name, 0, frame)

    for frame in stream.frames(["billable"]) if parts else ():
        merging.count_unbilled(frame, tally)
    if "sku" in stream.columns and (has_others or scans[1:]):
        series = [part for scan in rest for part in scan.parts if part.format.holds == "series"]
        sense.check_skus([*as_parts(["capacity", "sku", "start", "end"]), *series])
    merged = merging.merge_scans(rest, names, as_parts) if scans else merging.Merged()
    return stream, merged._replace(caveats=[*merged.caveats, *tally.caveats()])


def _without_operations(part: ParsedRows) -> ParsedRows:
    return replace(part, frame=part.frame[: 0 if part.format.holds == "operations" else None])
