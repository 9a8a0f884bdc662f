"""Operations that stay out of the merge, which sees only the rows that may be copies.

That is possible where all are events, or all are in fabcore's own columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import numpy as np
import polars as pl

from fabcore._files import Locale, Source, Spill, SpilledTable, Table, frame_of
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


@dataclass
class _Spilled(ParsedRows):
    """A part whose `frame` is empty, as its rows are in `rows`."""

    rows: Table = field(kw_only=True)


class Spiller:
    """Takes each part as it is parsed. Once memory holds enough, it moves their rows to disk."""

    _rows = 0
    _spill: Spill | None = None

    def __call__(self, part: ParsedRows) -> ParsedRows:
        self._rows += part.frame.height
        if self._rows <= MOST_HELD_ROWS or not _is_streamable(part):
            return part
        self._spill = self._spill or Spill()
        rows = SpilledTable(part.source, part.frame, self._spill)
        return _Spilled(**vars(part) | {"frame": part.frame.clear()}, rows=rows)


def _piece(part: ParsedRows) -> Piece:
    return Piece(part.rows if isinstance(part, _Spilled) else Table(part.source, part.frame))


def load_spilled(scans: list[Scan]) -> None:
    for part in (part for scan in scans for part in scan.parts if isinstance(part, _Spilled)):
        part.frame = frame_of(_piece(part).read(part.frame.columns))


def _is_streamable(part: ParsedRows) -> bool:
    is_exact = part.format.trust in (Trust.EVENTS, Trust.CANONICAL)
    return is_exact and TO_THE_MINUTE not in part.frame.columns and not part.table


def _may_share_rows(pieces: list[Piece]) -> bool:
    """Return whether a table without ids has a row whose start and cost another table has too."""
    by_source = groupby((piece for piece in pieces if piece.height), lambda piece: piece.table.name)
    tables = [Stream(list(own), is_named=True) for _, own in by_source]
    if len(tables) < 2 or all("operation_id" in table.columns for table in tables):
        return False
    micros = pl.col("start").dt.epoch("us")
    edges = (
        [f.select(micros.min(), last=micros.max()).row(0) for f in t.frames(["start"])]
        for t in tables
    )
    if all(a[1] < b[0] for a, b in pairwise(sorted((np.min(own), np.max(own)) for own in edges))):
        return False
    named = ["capacity"] if all("capacity" in table.columns for table in tables) else []
    names = (pl.col(name).cast(pl.String).str.to_lowercase() for name in named)
    key = pl.struct(micros // 1_000_000, (pl.col("cu_seconds") * 100 + 0.5).floor(), *names).hash()
    hashes = pl.concat(
        pl.concat(f.select(key) for f in table.frames(["start", "cu_seconds", *named])).unique()
        for table in tables
    )
    return hashes.n_unique() < hashes.height


def _drop_copies(stream: Stream, kind: Format, tally: Tally) -> int | None:
    """Return how many rows were dropped as copies, or None if all rows have to be merged."""
    is_events = kind is not CANONICAL
    rows = stream.repeated(["_event"]) if is_events else stream.shared_rows
    ids = (frame_of(piece.read(["_event", "_is_numbered"])) for piece in stream.pieces)
    if is_events and any(each.has_nulls() or is_numbered.any() for each, is_numbered in ids):
        rows = np.union1d(rows, stream.repeated(["start", "cu_seconds"]))
    # Copies agree in this column, so each pass can take a share of its values.
    key, passes = "_begun" if is_events else SHARED_ID, -(-len(rows) // MOST_COMPARED_ROWS)
    kept = [rows[:0]]
    for number in range(passes):
        parts = []
        for piece, offset, suspects in stream.located(rows):
            own = suspects.filter(
                piece.read([key])[key].decoded(suspects).hash() % passes == number
            )
            some = stream.named(frame_of(piece.read(_COMPARED), own)).with_columns(_at=own + offset)
            # Whether such ids only number the rows shows in the whole table.
            if not is_events and some["operation_id"].head(100).str.contains(r"^\d+$").any():
                return None
            parts.append(ParsedRows(kind, piece.table.name, 0, some))
        try:
            merging.deduplicate(parts, tally)
        except InputError:
            stream.check()  # a bad row is the likelier cause
            raise
        kept += [part.frame["_at"].to_numpy() for part in parts]
    copies = np.setdiff1d(rows, np.concatenate(kept)) if passes else rows
    for piece, _, own in list(stream.located(copies)):
        piece.drop(own)
    return len(copies)


def _last_sightings(stream: Stream) -> Iterator[ParsedRows]:
    """Yield each combination of names and ids, with its latest `start`."""
    for codes, labels, values in stream.coded(_NAMES_AND_IDS, ["start"]):
        latest = values.group_by(code=pl.Series(codes)).max().sort("code")["start"]
        yield ParsedRows(CANONICAL, "", 0, labels.with_columns(latest.dt.epoch("us").cast(TIME)))


def streamed(typed: Sequence[Piece], scans: list[Scan]) -> tuple[Stream, merging.Merged] | None:
    """Return the operations and all else, or None where the operations have to be merged."""
    every = [part for scan in scans for part in scan.parts]
    parts = [part for part in every if part.format.holds == "operations"]
    kind, has_others = parts[0].format if parts else CANONICAL, len(every) > len(parts)
    if any(typed or part.format is not kind or not _is_streamable(part) for part in parts):
        return None
    pieces = [*typed, *map(_piece, parts)]
    is_small = sum(piece.height for piece in pieces) < STREAMED_FROM_ROWS
    if (is_small and (every or not typed)) or (kind is CANONICAL and _may_share_rows(pieces)):
        return None
    # The merge changes its parts, and they may yet be needed as they are.
    rest = [replace(scan, parts=[_copy(part) for part in scan.parts]) for scan in scans]
    names, tally = {}, Tally()
    if has_others:
        seen = list(_last_sightings(Stream(pieces, is_named=True)))
        names = merging.name_parts([*rest, Scan(Source(""), Locale(), seen)])
    stream = Stream(pieces, names.__getitem__ if names else None)
    if (copies := _drop_copies(stream, kind, tally)) is None:
        return None
    stream = Stream(pieces, stream.names) if copies else stream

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


def _copy(part: ParsedRows) -> ParsedRows:
    """Return a part for the merge, which gets no operations."""
    return replace(part, frame=part.frame[: 0 if part.format.holds == "operations" else None])
