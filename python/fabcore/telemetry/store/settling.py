"""Which of a capacity's rows count on one day. The rules are those of `merging`."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta

import polars as pl
from msgspec.structs import replace

from fabcore._native import columns as native
from fabcore.telemetry import schema, sense
from fabcore.telemetry.merging import deduplicate, forget_row_numbers
from fabcore.telemetry.names import NAMING
from fabcore.telemetry.parsed import LINE, Tally
from fabcore.telemetry.pieces import SHARED_ID
from fabcore.telemetry.store.layout import ORIGIN, TABLE, Segment, Tables

_ID = "operation_id"
_NUMBER, _ROW = "_table_number", "_row_in_table"
# The other slices of new operations are looked for this far before and after them.
_SLICES_APART = timedelta(days=14)
# Settling takes about 1 kB a row.
_MOST_ROWS = 250_000
# An id of up to this many characters may only number the rows of an export.
_SHORT = 12
_Role = tuple[bool, bool]


def _links(rows: pl.DataFrame) -> pl.Series:
    """Return a hash that the rows of one operation share, and 0 for a row without an id."""
    return pl.Series("link", native.id_hashes(schema.conform(rows, {_ID: pl.String()})[_ID]))


def without_row_numbers(tables: Tables) -> list[Segment]:
    """Return the store's segments, less ids that only number rows, which no one day can tell."""
    store, manifest = tables.store, tables.store.manifest
    short = [s for s in manifest.segments if 0 < s.shortest_id <= _SHORT and s.trust != "EVENTS"]
    # Every numbered export has the numbers up to 999.
    firsts = (each for each in short if each.is_given and each.shortest_id <= 3)
    is_low = pl.col(_ID).str.len_bytes() <= 3
    parts = store.scan((s, tables.named(store.read(s).filter(is_low))) for s in firsts).parts
    forget_row_numbers(parts, Tally())
    manifest.has_row_numbers |= any(_ID not in part.frame for part in parts)
    numbered = dict.fromkeys(short if manifest.has_row_numbers else ())
    kept = [each for each in manifest.segments if each not in numbered]
    return kept + [store.write(each, store.read(each).drop(_ID)) for each in numbered]


def by_first_day(tables: Tables, new: Collection[Segment]) -> list[Segment]:
    """Return the store's segments, with all rows of an operation under the day that it began.

    Each day can then be settled alone. This takes about 30 bytes for each id near the new rows.
    """
    store = tables.store
    segments = list(store.manifest.segments)
    operations = defaultdict(list)
    for capacity, each in tables.dated(segments):
        if each.holds == "operations" and each.is_given:
            operations[capacity].append(each)
    for own in operations.values():
        if not (days := [day for each in own if each in new for day in each.span]):
            continue
        first, last = min(days) - _SLICES_APART, max(days) + _SLICES_APART
        near = [each for each in own if first <= each.span[1] and each.span[0] <= last]
        links = (_links(store.read(each, [_ID])).unique().to_frame() for each in near)
        numbered = [rows.with_columns(number=n, day=near[n].day) for n, rows in enumerate(links)]
        ids = pl.concat(numbered, rechunk=False)
        shared = ids[native.repeated_rows(ids["link"])]
        shared = shared.with_columns(first=pl.min("day").over("link"))
        for (number,), moved in shared.filter(pl.col("first") < pl.col("day")).group_by("number"):
            segments.remove(segment := near[number])
            rows = store.read(segment)
            day = _links(rows).replace_strict(moved["link"], moved["first"], default=segment.day)
            for (own_day,), part in rows.group_by(day):
                segments.append(store.write(replace(segment, day=own_day), part))
    return segments


def settled(tables: Tables, segments: Sequence[Segment], tally: Tally) -> Iterator[Segment]:
    """Yield the segments that replace those of one capacity and day, a share of ids at a time."""
    given = [each for each in segments if each.is_given]
    operations = [each for each in given if each.holds == "operations"]
    # A row without an id may repeat any other, unless it is an event.
    is_divisible = all(s.rows_with_id == s.rows or s.trust == "EVENTS" for s in operations)
    shares = 1 + is_divisible * sum(each.rows for each in operations) // _MOST_ROWS
    for share in range(shares):
        alike = defaultdict(list)
        for each in given:
            rows = tables.store.read(each)
            own = rows.filter(_links(rows) % shares == share) if shares > 1 else rows
            place = each.capacity, each.capacity_id, each.day
            like = Segment(each.format, each.holds, each.trust, *place)
            alike[like, tuple(own.columns)].append(own)
        joined = [(like, _in_order(like, alike.pop((like, names)))) for like, names in list(alike)]
        yield from _merged(tables, joined, tally)


def _merged(
    tables: Tables, joined: list[tuple[Segment, pl.DataFrame]], tally: Tally
) -> Iterator[Segment]:
    parts = tables.store.scan(
        (like, tables.named(rows).with_row_index(_ROW).with_columns(pl.lit(n).alias(_NUMBER)))
        for n, (like, rows) in enumerate(joined)
        if like.holds in ("operations", "series")
    ).parts
    sense.check_skus(parts)
    parts = [part for part in parts if part.format.holds == "operations"]
    deduplicate(parts, tally)
    kept = defaultdict(list)
    for rows in (part.frame for part in parts if part.frame.height):
        kept[rows[_NUMBER][0]].append(rows.drop(*NAMING, strict=False))
    ids = schema.stacked([part.frame for part in parts], {_ID: pl.String()})[_ID]
    shared = ids[native.repeated_rows(pl.Series(native.id_hashes(ids)))].unique().to_list()
    for number, (like, given) in enumerate(joined):
        is_merged = like.holds == "operations"
        roles = _by_role(given, kept[number]) if is_merged else {(True, True): given}
        for (is_given, is_counted), rows in roles.items():
            if rows.height:
                role = replace(like, is_given=is_given, is_counted=is_counted)
                yield tables.store.write(role, _with_slices_marked(rows, shared))


def _in_order(like: Segment, frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Return the rows by export, less each export that larger ones repeat in full.

    Without that, a growing file that is ingested daily would be stored once for each run.
    """
    rows = pl.concat(frames, how="vertical_relaxed")
    export = [ORIGIN, TABLE]
    rows = rows.sort(*export, pl.col(f"^{LINE}$"), maintain_order=True)
    if not like.day or rows[export].n_unique() == 1:
        return rows
    keys = rows[export].with_columns(content=rows.drop(*export, LINE, strict=False).hash_rows())
    keys = keys.with_row_index().with_columns(
        size=pl.len().over(export), nth=pl.int_range(pl.len()).over(*export, "content")
    )
    ranked = keys.sort("size", "index", descending=[True, False])
    ranked = ranked.with_columns(is_new=pl.struct("content", "nth").is_first_distinct())
    return rows[ranked.filter(pl.col("is_new").any().over(export))["index"].sort()]


def _by_role(given: pl.DataFrame, kept: list[pl.DataFrame]) -> dict[_Role, pl.DataFrame]:
    """Return operations by whether they are given, and whether they are counted."""
    if not kept:
        return {(True, False): given}
    merged = pl.concat(kept, how="diagonal").sort(_ROW)
    before = given[merged[_ROW]]
    # The merge may cut a row's cost and time, and drop ids that are none.
    after = schema.conform(merged, {n: t for n, t in given.schema.items() if n not in NAMING})
    differences = [own.ne_missing(before[own.name]) for own in after]
    is_changed = pl.select(pl.any_horizontal(differences)).to_series()
    is_same = pl.repeat(False, given.height, eager=True).scatter(merged[_ROW], ~is_changed)
    return {
        (True, True): given.filter(is_same),
        (True, False): given.filter(~is_same),
        (False, True): before.with_columns(after).filter(is_changed),
    }


def _with_slices_marked(rows: pl.DataFrame, shared_ids: list[str]) -> pl.DataFrame:
    """Return rows with a hash of each id that is shared, so that no reader compares ids."""
    if not (shared_ids and _ID in rows.columns):
        return rows
    ids = rows.select(pl.when(pl.col(_ID).is_in(shared_ids)).then(_ID)).to_series()
    return rows.with_columns(pl.Series(SHARED_ID, native.id_hashes(ids)))
