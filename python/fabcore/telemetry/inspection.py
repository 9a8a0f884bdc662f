"""What is in some files, and which questions it can and cannot answer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from typing import Any

import polars as pl

from fabcore import skus
from fabcore._files import Options, SourceLike, list_sources
from fabcore.errors import InputError
from fabcore.telemetry import schema
from fabcore.telemetry.merging import SeriesGap, deduplicate, merge_scans, name_parts, stack
from fabcore.telemetry.parsed import Tally
from fabcore.telemetry.reading import from_scans
from fabcore.telemetry.scanning import Progress, Scan, scan_all
from fabcore.telemetry.telemetry import Telemetry
from fabcore.timepoints import TIME, TIMEPOINT
from fabcore.wording import duration

_TOP = 5
_QUIET_FROM = timedelta(hours=6)
_CONSUMER = ("workspace", "item")


@dataclass(frozen=True)
class FileFacts:
    """One file as it stands. `duplicates` are its rows that another row, anywhere, replaces."""

    file: str
    format: str
    rows: int
    duplicates: int
    start: datetime | None
    end: datetime | None
    capacities: list[str]
    skus: list[str]
    gaps: int | None
    top_consumers: list[dict[str, Any]]


@dataclass(frozen=True)
class Answer:
    question: str
    can_answer: bool
    why: str


@dataclass(frozen=True)
class Inspection:
    """The files one by one, then all of them together with nothing counted twice."""

    files: list[FileFacts]
    operations: int
    timepoints: int
    totals: int
    gaps: list[SeriesGap]
    pauses: pl.DataFrame
    top_consumers: list[dict[str, Any]]
    answers: list[Answer]
    notes: list[str]


def _top_consumers(frames: list[pl.DataFrame]) -> list[dict[str, Any]]:
    sums = [
        frame.group_by(keys).agg(pl.sum("cu_seconds"))
        for frame in frames
        if "cu_seconds" in frame.columns and (keys := [c for c in _CONSUMER if c in frame.columns])
    ]
    if not sums:
        return []
    rows = stack(sums)
    keys = [name for name in _CONSUMER if name in rows.columns]
    whole = sum(frame["cu_seconds"].sum() for frame in frames if "cu_seconds" in frame.columns)
    return (
        rows.group_by(keys)
        .agg(pl.sum("cu_seconds").round(3))
        .with_columns(share_pct=(pl.col("cu_seconds") * 100 / (whole or 1)).round(2))
        .sort(["cu_seconds", *keys], descending=[True] + [False] * len(keys))
        .head(_TOP)
        .to_dicts()
    )


def _distinct(frames: list[pl.DataFrame], column: str) -> list[Any]:
    found = (frame[column].drop_nulls().unique() for frame in frames if column in frame.columns)
    return sorted({value for values in found for value in values})


def _skus(frames: list[pl.DataFrame]) -> list[str]:
    if names := _distinct(frames, "sku"):
        return sorted(names, key=lambda name: found.cu if (found := skus.find(name)) else math.inf)
    sizes = _distinct(frames, "base_cu")
    return [f"{cu} CU ({sku.name})" if (sku := skus.f_sku_of(cu)) else f"{cu} CU" for cu in sizes]


def _period(frames: list[pl.DataFrame]) -> tuple[datetime | None, datetime | None]:
    edges = [
        edge
        for frame in frames
        for name in ("start", "end", "timepoint", "at", "date")
        if name in frame.columns and frame.height
        for column in [pl.col(name).cast(TIME)]
        for edge in frame.select(first=column.min(), last=column.max()).row(0)
    ]
    return min(edges, default=None), max(edges, default=None)


def _gap_count(frames: list[pl.DataFrame]) -> int | None:
    """Breaks in a series, and long silences between operations."""
    counts = []
    for column, longest in (("timepoint", TIMEPOINT), ("start", _QUIET_FROM)):
        minute = pl.col(column).dt.truncate(TIMEPOINT)
        own = [
            frame.select(pl.col("^capacity$"), minute).unique()
            for frame in frames
            if column in frame.columns
        ]
        if own:
            rows = stack(own).sort(column)
            is_gap = pl.col(column).diff() > longest
            per_capacity = is_gap.over("capacity") if "capacity" in rows.columns else is_gap
            counts.append(rows.select(per_capacity.sum()).item())
    return sum(counts) if counts else None


def _facts(scan: Scan, before: list[pl.DataFrame], has_company: bool) -> FileFacts:
    """`before` holds the scan's frames as they were before the merge."""
    holdings = [part.format.holds for part in scan.parts]
    sparse = ("carryforward", "peaks") if "series" in holdings else ("carryforward",)
    timed = [frame for frame, holds in zip(before, holdings, strict=True) if holds not in sparse]
    alone = [part for part in scan.parts if part.format.holds == "operations"]
    if has_company and any(part.duplicates for part in alone):
        # What other files repeat is still this file's.
        pairs = zip(scan.parts, before, strict=True)
        alone = [replace(p, frame=frame) for p, frame in pairs if p.format.holds == "operations"]
        deduplicate(alone, Tally())
    start, end = _period(before)
    return FileFacts(
        file=scan.source.name,
        format=" + ".join(dict.fromkeys(part.format.name for part in scan.parts)) or "empty",
        rows=sum(frame.height for frame in before),
        duplicates=sum(part.duplicates for part in scan.parts),
        start=start,
        end=end,
        capacities=_distinct(before, "capacity"),
        skus=_skus(before),
        gaps=_gap_count(timed),
        top_consumers=_top_consumers([part.frame for part in alone] or before),
    )


def _replay_answer(telemetry: Telemetry) -> tuple[bool, str]:
    try:
        telemetry.require_replayable()
    except InputError as error:
        return False, str(error)
    if telemetry.has_operations:
        return True, "`fabcore replay --sku …` replays the operations"
    if set(schema.GAUGES) <= set(telemetry.series.columns):
        return True, "from the series, where nothing can be rejected, so throttling is a bound"
    return True, "roughly: the series has no gauges, so the replay's are lower bounds"


def _answers(telemetry: Telemetry, frames: list[pl.DataFrame]) -> list[Answer]:
    has_operations, has_series = telemetry.has_operations, not telemetry.series.is_empty()
    is_named = has_operations and bool({*_CONSUMER} & {*telemetry.columns})
    start, end = _period(frames if has_operations else [telemetry.series])
    minutes = (end - start).total_seconds() / 60 if start and end else 0
    need_operations = "needs operations: operation events, Item History or timepoint tables"
    need_names = "needs workspace or item names" if has_operations else need_operations
    need_series = "needs a series too: Summary events, CU Detail or FUAM's timepoints"
    rows = (
        ("Who would be delayed or rejected?", has_operations, "`fabcore replay`", need_operations),
        (
            "What is the cheapest setup?",
            minutes > 24 * 60,
            f"`fabcore plan`, from {duration(minutes)} of data",
            f"the data covers {duration(minutes)} and its first 24 hours read low; get a week",
        ),
        ("Who caused the throttling?", is_named, "`fabcore explain`", need_names),
        (
            "Who pays?",
            is_named or not telemetry.totals.is_empty(),
            "`fabcore chargeback`",
            need_names,
        ),
        (
            "Does the replay match what Fabric recorded?",
            has_operations and has_series,
            "`fabcore verify OPERATIONS --against SERIES`",
            need_series if has_operations else need_operations,
        ),
    )
    first = Answer(
        "What would happen on another SKU, and at what cost?", *_replay_answer(telemetry)
    )
    return [first, *(Answer(question, can, yes if can else no) for question, can, yes, no in rows)]


def inspect(
    *sources: SourceLike,
    timezone: str | float | tzinfo | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Inspection:
    """Return what the sources hold and which questions they answer. The options are `read`'s."""
    return inspect_sources(sources, Options.parse(timezone, columns, date_order, decimal))


def inspect_sources(
    sources: Sequence[SourceLike], options: Options, progress: Progress | None = None
) -> Inspection:
    listing = list_sources(*sources)
    scans = scan_all(listing.sources, options, progress)
    names = name_parts(scans)
    before = [[part.frame for part in scan.parts] for scan in scans]
    merged = merge_scans(scans, names)
    telemetry = from_scans(scans, merged, listing.notes)
    return Inspection(
        files=[
            _facts(scan, frames, len(scans) > 1) for scan, frames in zip(scans, before, strict=True)
        ],
        operations=sum(
            int(frame["count"].fill_null(1).sum()) if "count" in frame.columns else frame.height
            for frame in merged.operations
        ),
        timepoints=telemetry.series.height,
        totals=telemetry.totals.height,
        gaps=merged.gaps,
        pauses=telemetry.pauses,
        top_consumers=_top_consumers(merged.operations) or _top_consumers([telemetry.totals]),
        answers=_answers(telemetry, merged.operations),
        notes=telemetry.notes,
    )
