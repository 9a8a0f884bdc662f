"""A store as telemetry, which reads only the days and columns that are asked for."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property

import polars as pl

from fabcore._files import Listing, Options, Source, is_store, unreadable
from fabcore.telemetry.merging import Merged, merge_scans, name_parts
from fabcore.telemetry.names import Names
from fabcore.telemetry.parsed import ParsedRows, Trust
from fabcore.telemetry.scanning import Keep, Progress, Scan, scan_all
from fabcore.telemetry.store.layout import Segment, Store, with_usage
from fabcore.telemetry.streaming import Stream
from fabcore.telemetry.telemetry import Telemetry, from_scans, why_empty
from fabcore.wording import Caveat, Weight


class Stored(Telemetry):
    """A store, with `others` that hold no operations. `cuts` has the start of some capacities."""

    def __init__(
        self,
        store: Store,
        others: Sequence[Scan] = (),
        caveats: Sequence[Caveat] = (),
        cuts: Mapping[str, datetime] = {},
    ) -> None:
        self._store = store
        self._others = others
        self._cuts = cuts
        self._tables = [store.undated(), *others]
        self._names = store.names(*_copies(self._tables))
        self.dated = [
            (name, each)
            for name, each in store.dated(self._names, store.manifest.segments)
            if each.is_counted and not (name in cuts and each.last < cuts[name])
        ]
        refusal = why_empty([Source(store.name)], self._tables)
        super().__init__(Stream([]), caveats, self._merge, refusal)
        del self._rows  # `since` may yet spare opening most of the files

    @cached_property
    def _rows(self) -> Stream:  # type: ignore[override]
        sources = [self._source(name, s) for name, s in self.dated if s.holds == "operations"]
        try:
            return Stream.of_checked(sources, self._names)
        except OSError as error:
            raise unreadable(self._store.name, error) from error

    def names(self, column: str) -> Names:
        return self._names[column]

    def since(self, time: datetime | Mapping[str, datetime]) -> Telemetry:
        cuts = time if isinstance(time, Mapping) else {name: time for name, _ in self.dated}
        later = {
            name: max(cut, self._cuts.get(name, cut)).astimezone(timezone.utc)
            for name, cut in cuts.items()
        }
        return Stored(self._store, self._others, self._own_caveats, {**self._cuts, **later})

    def _read(self, capacity: str, segment: Segment) -> pl.DataFrame:
        rows = self._store.read(segment, [".*"])
        cut = self._cuts.get(capacity)
        return rows.filter(with_usage(rows)["last"] >= cut) if cut else rows

    def _source(self, capacity: str, segment: Segment) -> Source:
        path = self._store.path / segment.file
        if capacity in self._cuts and segment.day <= self._cuts[capacity].date():
            return Source(str(path), frame=self._read(capacity, segment))
        return Source(str(path), path)

    def _merge(self) -> Merged:
        small = ((s, self._read(name, s)) for name, s in self.dated if s.holds != "operations")
        scans = [_with_notes(self._store, self._store.scan(small)), *_copies(self._tables)]
        return merge_scans(scans, self._store.names(*scans), self._streamed)

    def _streamed(self, columns: Sequence[str]) -> Iterator[ParsedRows]:
        operations = [each for _, each in self.dated if each.holds == "operations"]
        for best in sorted(operations, key=lambda each: Trust[each.trust])[:1]:
            yield from map(best.part, self.batches(columns))


def _copies(scans: Sequence[Scan]) -> list[Scan]:
    """Return scans that can be named and merged, which changes their parts."""
    return [replace(scan, parts=[*map(copy, scan.parts)]) for scan in scans]


def _with_notes(store: Store, scan: Scan) -> Scan:
    for origin in store.manifest.origins.values():
        for code, template, weight, values in origin.notes:
            counted = dict(values)
            scan.tally.count(counted.pop("n"), code, template, Weight(weight), **counted)
    return scan


def _split(sources: list[Source]) -> tuple[list[Store], list[Source]]:
    """Return the stores, and the other sources that no store has."""
    stores = {each.name: Store(each.path) for each in sources if each.path and is_store(each.path)}

    def is_stored(source: Source, store: Store) -> bool:
        origin = store.manifest.origins.get(store.key_of(source))
        return origin is not None and origin.size_bytes == source.size_bytes

    others = [
        each
        for each in sources
        if each.name not in stores and not any(is_stored(each, store) for store in stores.values())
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
    return [
        *map(_whole, stores),
        *scan_all(others, options, progress, keep, has_company or bool(stores)),
    ]


def open_store(listing: Listing, options: Options, progress: Progress | None) -> Telemetry:
    """Return the telemetry of sources among which is a store."""
    stores, sources = _split(listing.sources)
    others = scan_all(sources, options, progress, has_company=True)
    holdings = {part.format.holds for scan in others for part in scan.parts}
    if len(stores) == 1 and "operations" not in holdings:
        return Stored(stores[0], others, listing.caveats)
    # Further operations may repeat the store's, so all are merged again.
    scans = [*map(_whole, stores), *others]
    return from_scans(scans, merge_scans(scans, name_parts(scans)), listing.caveats)
