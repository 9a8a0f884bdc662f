"""From sources to `Telemetry`."""

from collections.abc import Mapping
from datetime import tzinfo
from itertools import chain
from typing import Any

from fabcore._files import Options, is_store, list_sources
from fabcore.telemetry import checks
from fabcore.telemetry.large_inputs import Spiller, load_spilled, streamed
from fabcore.telemetry.merging import merge_scans, name_parts
from fabcore.telemetry.pieces import typed_pieces
from fabcore.telemetry.scanning import Progress, scan_all
from fabcore.telemetry.store import open_store
from fabcore.telemetry.telemetry import Replayed, Telemetry, TelemetryLike, from_scans, why_empty


def open_sources(
    given: tuple[Any, ...], options: Options, *, check: bool, progress: Progress | None = None
) -> Telemetry:
    """Return the telemetry. Without `check`, the engine checks canonical frames and Parquet."""
    if len(given) == 1 and isinstance(only := given[0], Telemetry | Replayed):
        return only if isinstance(only, Telemetry) else only.telemetry
    listing = list_sources(*given)
    if any(source.path and is_store(source.path) for source in listing.sources):
        return open_store(listing, options, progress)
    typed = {each: pieces for each in listing.sources if (pieces := typed_pieces(each, options))}
    others = [source for source in listing.sources if source not in typed]
    scans = scan_all(others, options, progress, Spiller(), has_company=bool(typed))
    if opened := streamed([*chain(*typed.values())], scans):
        stream, merged = opened
        if check:
            stream.check()
        return Telemetry(stream, listing.caveats, merged, why_empty(listing.sources, scans))
    by_source = {scan.source: scan for scan in [*scans, *scan_all([*typed], options, progress)]}
    scans = [by_source[source] for source in listing.sources if source in by_source]
    checks.check_span(edge for scan in scans for part in scan.parts for edge in part.edges)
    load_spilled(scans)
    return from_scans(scans, merge_scans(scans, name_parts(scans)), listing.caveats)


def read(
    *sources: TelemetryLike,
    timezone: str | float | tzinfo | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Telemetry:
    """Read and validate telemetry in any mix of formats, each recognised by its content.

    Args:
        sources: Paths, globs, folders, Delta tables, polars, pandas or Arrow frames, or lists.
        timezone: For times that have none: a zone ("Europe/Madrid") or an offset ("+05:30", -8).
        columns: For a table of your own, such as `{"cu_seconds": "My cost"}`.
        date_order: "dmy", "mdy" or "ymd", where no date shows which 03/04/2026 or 25-03-26 is.
        decimal: "point" or "comma", where no number shows which 1,234 is.

    >>> import polars as pl
    >>> row = {"start": "2026-03-17 09:00", "end": "2026-03-17 09:01", "kind": "Background"}
    >>> table = pl.DataFrame([row | {"Cost": "1.234,5"}])
    >>> read(table, columns={"cu_seconds": "Cost"}).operations["cu_seconds"].item()
    1234.5
    """
    return open_sources(sources, Options.parse(timezone, columns, date_order, decimal), check=True)


def load(*sources: TelemetryLike, **options: Any) -> Telemetry:
    """Like `read`, for a caller that checks each value itself and then calls `Telemetry.check`."""
    return open_sources(sources, Options.parse(**options), check=False)
