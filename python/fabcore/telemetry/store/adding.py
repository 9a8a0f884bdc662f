"""How inputs join a store: their rows are set down by day, and each changed day is settled."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timezone
from itertools import chain

import polars as pl

from fabcore import limits
from fabcore._files import Options, Source
from fabcore.errors import InputError
from fabcore.telemetry.merging import merge_scans
from fabcore.telemetry.names import NAMING
from fabcore.telemetry.parsed import ParsedRows, Tally
from fabcore.telemetry.scanning import Progress, Scan
from fabcore.telemetry.schema import conform
from fabcore.telemetry.store.layout import ORIGIN, TABLE, Origin, Segment, Store, Tables
from fabcore.telemetry.store.opening import Stored, scan_sources
from fabcore.telemetry.store.settling import by_first_day, settled, without_row_numbers
from fabcore.timepoints import TIME
from fabcore.wording import Caveat

# The tables that are filed by capacity and day. The others are small, and are always read.
_DATED = ("operations", "series", "carryforward", "totals")
# These only serve to read another table, or repeat one.
_UNKEPT = ("lookup", "breakdown")
_NAMES = dict.fromkeys(chain(*NAMING.values()), pl.String())
_Days = dict[tuple[str, date | None], list[Segment]]


class Addition:
    """The sources that a store lacks. One that it has is read again if its stamp has changed."""

    def __init__(self, store: Store, sources: Sequence[Source], options: Options) -> None:
        self.rows_read: dict[str, int] = defaultdict(int)
        self.tables = Tables(store)
        self._store = store
        self._options = options
        manifest = store.manifest
        stamps = {key: origin.stamp for key, origin in manifest.origins.items()}
        keyed = {store.key_of(source): source for source in sources}
        self._new = {k: s for k, s in keyed.items() if stamps.get(k) != self._stamp(k, s)}
        self._is_all_new = self._new.keys() == keyed.keys()
        self._keys = {source.name: key for key, source in self._new.items()}
        self._staged: list[Segment] = []
        blank = pl.DataFrame(schema=_NAMES | {"start": TIME})
        self._names = store.read(manifest.names) if manifest.names else blank

    def _stamp(self, key: str, source: Source) -> str:
        if source.path and key == source.path.name:
            return f"{source.size_bytes} {source.path.stat().st_mtime_ns}"
        options = self._options
        return f"{options.zone} {dict(options.columns)} {options.date_order} {options.decimal}"

    def made(self, progress: Progress | None) -> list[Caveat]:
        """Return the notes on changing the manifest. Raises if the store could not then be read."""
        if not self._new:
            return []
        store, manifest = self._store, self._store.manifest
        known = self._names
        shown_before = self.tables.named(known)
        options = replace(self._options, columns_must_exist=self._is_all_new)
        sources = [*self._new.values()]
        scans = scan_sources(sources, options, progress, self._stage, not self._is_all_new)
        for scan in scans:
            self._record(scan)
        old = manifest.segments
        manifest.segments = [*self._others(), *self._staged]
        manifest.names = store.write(Segment("names", "sizes", "CANONICAL"), self._names)
        self.tables = tables = Tables(store)
        old = [] if _is_regrouped(shown_before, tables.named(known)) else old
        manifest.segments = without_row_numbers(tables)
        manifest.segments = by_first_day(tables, set(manifest.segments) - set(old))
        before, days = _by_day(tables, old), _by_day(tables, manifest.segments)
        changed = [key for key in days if days[key] != before[key]]
        tally = Tally()
        for key in changed:
            days[key] = [*settled(tables, days[key], tally)]
        manifest.segments = sorted(chain(*days.values()), key=lambda each: each.file)
        _check(tables, [day for _, day in changed if day])
        return [*merge_scans(scans, tables.names).caveats, *tally.caveats()]

    def _stage(self, part: ParsedRows) -> ParsedRows:
        """Return the part without its rows, which are now in a file per capacity and day."""
        like = Segment(part.format.name, part.format.holds, part.format.trust.name)
        origin = pl.lit(self._keys[part.source]).alias(ORIGIN)
        rows = part.frame.with_columns(origin, pl.lit(part.table, pl.Int64).alias(TABLE))
        self.rows_read[part.source] += part.frame.height
        if part.frame.height and like.holds in _DATED:
            # All copies of an event agree on when its operation began.
            at = pl.coalesce(pl.col("^_begun$"), pl.col("^(start|timepoint|date)$"), None)
            names = (n if n in rows else pl.lit(None, pl.Boolean).alias(n) for n in _NAMES)
            keys = rows.select(*names, start=at.cast(TIME))
            seen = conform(keys.group_by(*_NAMES).max(), self._names.schema)
            self._names = pl.concat([self._names, seen]).group_by(*_NAMES).max().sort(pl.all())
            for place, piece in rows.group_by(*keys[NAMING["capacity"]], keys["start"].dt.date()):
                dated = Segment(like.format, like.holds, like.trust, *place)
                self._staged.append(self._store.write(dated, piece))
        elif part.frame.height and like.holds not in _UNKEPT:
            self._staged.append(self._store.write(like, rows))
        return replace(part, frame=part.frame.clear())

    def _record(self, scan: Scan) -> None:
        """Stage what is left of a scan, and enter its source in the manifest."""
        source = scan.source
        key = self._keys[source.name]
        staged = [self._stage(replace(part, source=source.name)) for part in scan.parts]
        # Parts still give notes on their clocks, but a bill without rows would give a wrong note.
        scan.parts = [part for part in staged if part.format.holds != "bill"]
        notes = [(n.code, n.template, int(n.weight), n.values) for n in scan.tally.caveats()]
        origins = self._store.manifest.origins
        name = origins[key].name if key in origins else source.name
        # A later file may need this one's order of dates or its names, so it is read each time.
        stamp = "" if scan.locale.date_order else self._stamp(key, source)
        if {part.format.holds for part in staged} != {"lookup"}:
            origins[key] = Origin(name, source.size_bytes, stamp, notes)

    def _others(self) -> Iterator[Segment]:
        """Yield the store's segments, less the rows of the sources that were read again."""
        for segment in self._store.manifest.segments:
            if self._new.keys().isdisjoint(segment.origins):
                yield segment
            elif not self._new.keys() >= set(segment.origins):
                rows = self._store.read(segment).filter(~pl.col(ORIGIN).is_in([*self._new]))
                yield self._store.write(segment, rows)


def _by_day(tables: Tables, segments: Sequence[Segment]) -> _Days:
    days: _Days = defaultdict(list, {("", None): [each for each in segments if not each.day]})
    for capacity, each in tables.dated(segments):
        days[capacity, each.day].append(each)
    return days


def _is_regrouped(before: pl.DataFrame, after: pl.DataFrame) -> bool:
    """Return whether two names now show one thing, or one name two. That changes what repeats."""
    pairs = (pl.DataFrame({"old": before[name], "new": after[name]}).unique() for name in NAMING)
    return any(side.is_duplicated().any() for pair in pairs for side in pair)


def _check(tables: Tables, changed_days: list[date]) -> None:
    """Raise if the store as it stands would be refused, as its files together would be."""
    store = tables.store
    days = [each.day for each in store.manifest.segments if each.day]
    if days and max(days) - min(days) > limits.MAX_SPAN:
        raise InputError(
            f"{store.path.parent}: it would run from {min(days)} to {max(days)}, and may span at"
            f" most {limits.MAX_SPAN.days // 365} years; correct the input, or use a new folder"
        )
    first_day = min(changed_days, default=limits.LATEST.date())
    _ = Stored(tables).since(datetime.combine(first_day, time(), timezone.utc)).merged
