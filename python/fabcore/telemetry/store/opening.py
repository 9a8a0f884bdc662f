"""A store as telemetry, which reads only the days and columns that are asked for."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import cached_property

import polars as pl

from fabcore._files import Listing, Options, Source, is_store, reading
from fabcore.telemetry.merging import Merged, merge_scans, name_parts
from fabcore.telemetry.parsed import ParsedRows, Trust
from fabcore.telemetry.scanning import Keep, Progress, Scan, scan_all
from fabcore.telemetry.store.layout import Segment, Store, Tables, with_usage
from fabcore.telemetry.streaming import Stream
from fabcore.telemetry.telemetry import Telemetry, from_scans, why_empty
from fabcore.timepoints import in_utc
from fabcore.wording import Caveat, Weight


class Stored(Telemetry):
    """A store's named `tables`, and its dated rows. `cuts` has the start of some capacities."""

    def __init__(
        self, tables: Tables, caveats: Sequence[Caveat] = (), cuts: Mapping[str, datetime] = {}
    ) -> None:
        self._tables = tables
        self._store = tables.store
        self._cuts = cuts
        self.dated = [
            (name, each)
            for name, each in tables.dated(self._store.manifest.segments)
            if each.is_counted and not (name in cuts and each.last < cuts[name])
        ]
        refusal = why_empty(
            [Source(self._store.name)], tables.scans, {s.holds for _, s in self.dated}
        )
        super().__init__(Stream([]), caveats, why=refusal)
        self.names = tables.names.__getitem__
        del self._rows, self.merged  # `since` may yet spare opening most of the files

    @cached_property
    def _rows(self) -> Stream:  # type: ignore[override]
        sources = [self._source(name, s) for name, s in self.dated if s.holds == "operations"]
        with reading(self._store.name):
            return Stream.of_checked(sources, self._tables.names)

    def check(self) -> None:
        """Its rows were checked when they were added."""

    def since(self, time: datetime | Mapping[str, datetime]) -> Telemetry:
        cuts = time if isinstance(time, Mapping) else {name: time for name, _ in self.dated}
        later = {name: in_utc(max(cut, self._cuts.get(name, cut))) for name, cut in cuts.items()}
        return Stored(self._tables, self._own_caveats, {**self._cuts, **later})

    def _read(self, capacity: str, segment: Segment) -> pl.DataFrame:
        rows, cut = self._store.read(segment, [".*"]), self._cuts.get(capacity)
        is_cut = cut and segment.span[0] <= cut.date()
        return rows.filter(with_usage(rows)["last"] >= cut) if is_cut else rows

    def _source(self, capacity: str, segment: Segment) -> Source:
        path = self._store.path / segment.file
        if capacity in self._cuts and segment.span[0] <= self._cuts[capacity].date():
            return Source(str(path), frame=self._read(capacity, segment))
        return Source(str(path), path)

    @cached_property
    def merged(self) -> Merged:  # type: ignore[override]
        small = self._store.scan(
            (each, self._tables.named(self._read(name, each)))
            for name, each in self.dated
            if each.holds != "operations"
        )
        # The merge changes its parts, which other cuts share.
        copies = (replace(scan, parts=[*map(copy, scan.parts)]) for scan in self._tables.scans)
        scans = [_with_notes(self._store, small), *copies]
        return merge_scans(scans, self._tables.names, self._streamed)

    def _streamed(self, columns: Sequence[str]) -> Iterator[ParsedRows]:
        operations = [each for _, each in self.dated if each.holds == "operations"]
        for best in sorted(operations, key=lambda each: Trust[each.trust])[:1]:
            yield from map(best.part, self.batches(columns))


def _with_notes(store: Store, scan: Scan) -> Scan:
    for origin in store.manifest.origins.values():
        for code, template, weight, values in origin.notes:
            counted = dict(values)
            scan.tally.count(counted.pop("n"), code, template, Weight(weight), **counted)
    return scan


def _split(sources: list[Source]) -> tuple[list[Store], list[Source]]:
    """Return the stores, and the other sources that no store has."""
    stores = {each.name: Store(each.path) for each in sources if each.path and is_store(each.path)}
    sizes = {each.size_bytes for own in stores.values() for each in own.manifest.origins.values()}
    others = [
        each
        for each in sources
        if each.name not in stores
        if each.size_bytes not in sizes or not any(own.has(each) for own in stores.values())
    ]
    return [*stores.values()], others


def _whole(store: Store) -> Scan:
    given = (each for each in store.manifest.segments if each.is_given)
    return _with_notes(store, store.scan((each, store.read(each)) for each in given))


def scan_sources(
    sources: list[Source],
    options: Options,
    progress: Progress | None,
    keep: Keep | None = None,
    has_company: bool = False,
) -> list[Scan]:
    """Return what `scan_all` does, with each store as one scan of all that it was given."""
    stores, others = _split(sources)
    scans = scan_all(others, options, progress, keep, has_company or bool(stores))
    return [*map(_whole, stores), *scans]


def open_store(listing: Listing, options: Options, progress: Progress | None) -> Telemetry:
    """Return the telemetry of sources among which is a store."""
    stores, sources = _split(listing.sources)
    others = scan_all(sources, options, progress, has_company=True)
    holdings = {part.format.holds for scan in others for part in scan.parts}
    if len(stores) == 1 and "operations" not in holdings:
        return Stored(Tables(stores[0], others), listing.caveats)
    # Further operations may repeat the store's, so all are merged again.
    scans = [*map(_whole, stores), *others]
    return from_scans(scans, merge_scans(scans, name_parts(scans)), listing.caveats)
