"""Operations that stay out of the merge, which sees only the rows that it may have a say on.

That is possible where all are events, or all are in fabcore's own columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._files import Locale, Source, Spill
from fabcore.errors import InputError
from fabcore.telemetry import schema, sense
from fabcore.telemetry.formats import CANONICAL
from fabcore.telemetry.merging import Merged, deduplicate, merge_scans, name_parts
from fabcore.telemetry.names import NAMING
from fabcore.telemetry.parsed import LINE, TO_THE_MINUTE, Format, ParsedRows, Tally, Trust
from fabcore.telemetry.pieces import SHARED_ID, Piece, Spilled, SpilledRows
from fabcore.telemetry.scanning import Scan
from fabcore.telemetry.streaming import Stream
from fabcore.timepoints import TIME

# Below this, merging every row costs little.
STREAMED_FROM_ROWS = 100_000
# A parsed event takes about 180 bytes, and five times that while it is compared with others.
MOST_HELD_ROWS = 1_250_000
_MOST_COMPARED_ROWS = 400_000
_ROW = "_streamed_row"
_NAMES_AND_IDS = [name for columns in NAMING.values() for name in columns[:2]]
_COMPARED = (*schema.REQUIRED_OPERATIONS, *_NAMES_AND_IDS, "operation_id", "operation", "user")
_COMPARED += ("status", "_event", "_is_numbered", "_begun", LINE)


class Spiller:
    """Takes each part as it is parsed. Once memory holds enough, it moves their rows to disk."""

    def __init__(self) -> None:
        self._rows = 0
        self._spill: Spill | None = None

    def __call__(self, part: ParsedRows) -> ParsedRows:
        self._rows += part.frame.height
        if self._rows <= MOST_HELD_ROWS or not _is_streamable(part):
            return part
        self._spill = self._spill or Spill()
        piece = Spilled(part.frame, part.source, self._spill)
        return SpilledRows(**vars(replace(part, frame=part.frame.clear())), piece=piece)


def _is_streamable(part: ParsedRows) -> bool:
    is_exact = part.format.trust in (Trust.EVENTS, Trust.CANONICAL)
    return is_exact and TO_THE_MINUTE not in part.frame.columns and not part.table


def _may_share_rows(pieces: list[Piece]) -> bool:
    """Return whether a table without ids has a row whose start and cost another table has too."""
    by_source = groupby((piece for piece in pieces if piece.height), lambda piece: piece.source)
    tables = [Stream(list(own), is_named=True) for _, own in by_source]
    if len(tables) < 2 or all("operation_id" in table.columns for table in tables):
        return False
    micros = pl.col("start").dt.epoch("us")
    periods = []
    for table in tables:
        edges = (frame.select(micros.min(), last=micros.max()) for frame in table.frames(["start"]))
        firsts, lasts = pl.concat(edges)
        periods.append((min(firsts), max(lasts)))
    if all(earlier[1] < later[0] for earlier, later in pairwise(sorted(periods))):
        return False
    named = ["capacity"] if all("capacity" in table.columns for table in tables) else []
    names = (pl.col(name).cast(pl.String).str.to_lowercase() for name in named)
    key = pl.struct(micros // 1_000_000, (pl.col("cu_seconds") * 100 + 0.5).floor(), *names).hash()
    hashes = pl.concat(
        pl.concat(f.select(key) for f in table.frames(["start", "cu_seconds", *named])).unique()
        for table in tables
    )
    return hashes.n_unique() < hashes.height


def _suspected_events(stream: Stream) -> NDArray[np.int64]:
    """Return the events that may be copies: by their ids, or where any lacks one by content too."""
    rows = stream.repeated(["_event"])
    for ids, is_numbered in (piece.frame(["_event", "_is_numbered"]) for piece in stream.pieces):
        if ids.has_nulls() or is_numbered.any():
            return np.union1d(rows, stream.repeated(["start", "cu_seconds"]))
    return rows


def _drop_copies(stream: Stream, rows: NDArray[np.int64], kind: Format, tally: Tally) -> bool:
    """Drop those of the rows that repeat others. Return False if they must all be merged."""
    is_events, kept = kind.trust == Trust.EVENTS, [rows[:0]]
    # Copies agree in this column, so each pass can take a share of its values.
    key, passes = "_begun" if is_events else SHARED_ID, -(-len(rows) // _MOST_COMPARED_ROWS)
    for number in range(passes):
        parts = []
        for piece, offset, own in stream.located(rows):
            own = own.filter(piece.frame([key])[key].gather(own).hash() % passes == number)
            some = pl.DataFrame([column.decoded(own) for column in piece.read(_COMPARED).values()])
            some = some.with_columns((own + offset).alias(_ROW))
            # Whether such ids only number the rows shows in the whole table.
            if not is_events and some["operation_id"].head(100).str.contains(r"^\d+$").any():
                return False
            for column in NAMING if is_events else ["capacity"]:
                some = stream.names(column).applied(some)
            parts.append(ParsedRows(kind, piece.source, 0, some))
        try:
            deduplicate(parts, tally)
        except InputError:
            stream.check()  # a bad row is the likelier cause
            raise
        kept += [part.frame[_ROW].to_numpy() for part in parts]
    stream.drop(np.setdiff1d(rows, np.concatenate(kept)))
    return True


def _last_sightings(stream: Stream) -> pl.DataFrame:
    """Return each combination of names and ids, with its latest `start`."""
    parts = []
    for codes, labels, values in stream.coded(_NAMES_AND_IDS, ["start"]):
        latest = values.group_by(code=pl.Series(codes)).agg(pl.max("start")).sort("code")
        parts.append(labels.cast(pl.String).with_columns(latest["start"].dt.epoch("us").cast(TIME)))
    return pl.concat(parts)


def streamed(typed: Sequence[Piece], scans: list[Scan]) -> tuple[Stream, Merged] | None:
    """Return the operations and all else, or None where the operations have to be merged."""
    parts = [part for scan in scans for part in scan.parts if part.format.holds == "operations"]
    kind = parts[0].format if parts else CANONICAL
    if any(typed or part.format is not kind or not _is_streamable(part) for part in parts):
        return None
    pieces = list(typed) or [
        part.piece if isinstance(part, SpilledRows) else Piece.of_frame(part.frame, part.source)
        for part in parts
    ]
    has_tables = any(part.format.holds != "operations" for scan in scans for part in scan.parts)
    if (has_tables or not typed) and sum(piece.height for piece in pieces) < STREAMED_FROM_ROWS:
        return None
    if kind is CANONICAL and _may_share_rows(pieces):
        return None

    rest = [replace(scan, parts=list(map(_without_operations, scan.parts))) for scan in scans]
    stream, names, tally = Stream(pieces), {}, Tally()
    if has_tables:
        seen = ParsedRows(kind, "", 0, _last_sightings(Stream(pieces, is_named=True)))
        names = name_parts([*rest, Scan(Source(""), Locale(), [seen])])
        stream = Stream(pieces, names.__getitem__)
    rows = stream.shared_rows if kind is CANONICAL else _suspected_events(stream)
    if not _drop_copies(stream, rows, kind, tally):
        return None
    for frame in stream.frames(["billable"]) if parts else ():
        template = "Not billable, so no load on the capacity: {n:# row}."
        tally.count((~frame["billable"]).sum(), "rows_not_billable", template)

    def outline(columns: Sequence[str]) -> Iterator[ParsedRows]:
        for piece, frame in zip(stream.pieces, stream.frames(columns), strict=True):
            yield ParsedRows(kind, piece.source, 0, frame)

    series = [part for scan in rest for part in scan.parts if part.format.holds == "series"]
    if "sku" in stream.columns and (series or (parts and len(scans) > 1)):
        sense.check_skus([*outline(["capacity", "sku", "start", "end"]), *series])
    merged = merge_scans(rest, names, outline) if scans else Merged()
    return stream, merged._replace(caveats=[*merged.caveats, *tally.caveats()])


def _without_operations(part: ParsedRows) -> ParsedRows:
    return replace(
        part, frame=part.frame.clear() if part.format.holds == "operations" else part.frame
    )
