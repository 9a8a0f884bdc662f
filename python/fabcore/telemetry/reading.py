"""From sources to `Telemetry`."""

from collections.abc import Mapping
from datetime import tzinfo
from typing import Any

from fabcore._files import Options, Source, list_sources
from fabcore.telemetry.merging import Merged, merge_scans, name_parts
from fabcore.telemetry.scanning import Progress, Scan, scan_all
from fabcore.telemetry.streaming import Stream
from fabcore.telemetry.telemetry import Held, Replayed, Telemetry, TelemetryLike
from fabcore.wording import listed

_TAKE_INSTEAD = (
    "export capacity operation events, Item History (fabcore.collect) or the Metrics app's"
    " timepoint tables instead, or a series: Summary events, or FUAM's"
    " capacity_metrics_by_timepoint"
)
_NOT_REPLAYABLE = {
    "peaks": "a sampled chart keeps only the peak of every few minutes, so a replay would run"
    " high; filter the chart to one day, which gives every timepoint, and export each day",
    "totals": f"totals do not say when the work ran, so they cannot be replayed; {_TAKE_INSTEAD}",
    "carryforward": "carryforward alone cannot be replayed; give the table CU Detail too",
    "lookup": "names alone cannot be replayed; give the table Item History Operation Detail too",
    "domains": "domains alone hold no usage; give the table Chargeback too",
    "breakdown": "usage by workload has no gauges; give the table of the Summary events too",
    "facts": f"regions and model sizes hold no usage to replay; {_TAKE_INSTEAD}",
    "states": f"changes of state hold no usage to replay; {_TAKE_INSTEAD}",
}


def _why_empty(sources: list[Source], scans: list[Scan]) -> str:
    for holds, reason in _NOT_REPLAYABLE.items():
        parts = (part for scan in scans for part in scan.parts if part.frame.height)
        if names := list(dict.fromkeys(p.source for p in parts if p.format.holds == holds)):
            return f"{listed(names, 3)}: {reason}"
    return (
        f"{listed([source.name for source in sources], 3)}: no operations and no series, so nothing"
        " to replay; check the export's capacity and period (a DAX query that lacks a parameter"
        " returns no rows)"
    )


def from_scans(scans: list[Scan], merged: Merged, notes: list[str]) -> Telemetry:
    why_empty = _why_empty([scan.source for scan in scans], scans)
    return Telemetry(Held(merged.operations, merged.names), notes, merged, why_empty)


def open_sources(
    given: tuple[Any, ...], options: Options, *, check: bool, progress: Progress | None = None
) -> Telemetry:
    """Return the telemetry. Without `check`, the engine checks canonical frames and Parquet."""
    if len(given) == 1 and isinstance(only := given[0], Telemetry | Replayed):
        return only if isinstance(only, Telemetry) else only.telemetry
    listing = list_sources(*given)
    if stream := Stream.open(listing.sources, options):
        if check:
            stream.check(progress)
        return Telemetry(
            stream, [*listing.notes, *stream.notes], why_empty=_why_empty(listing.sources, [])
        )
    scans = scan_all(listing.sources, options, progress)
    return from_scans(scans, merge_scans(scans, name_parts(scans)), listing.notes)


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


def load(
    *sources: TelemetryLike,
    timezone: str | float | tzinfo | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Telemetry:
    """Like `read`, for a caller that checks each value itself and then calls `Telemetry.check`."""
    return open_sources(sources, Options.parse(timezone, columns, date_order, decimal), check=False)
