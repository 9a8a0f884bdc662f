"""What is in some files, and which questions it can and cannot answer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone, tzinfo
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from fabcore import prices
from fabcore._files import Options, SourceLike, list_sources
from fabcore.answers import Answer, Scope, Table
from fabcore.options import CapacityOption
from fabcore.scenario import as_scenario
from fabcore.telemetry import schema
from fabcore.telemetry.coverage import Coverage
from fabcore.telemetry.merging import SeriesGap, deduplicate, merge_scans, name_parts
from fabcore.telemetry.parsed import ParsedRows, Tally
from fabcore.telemetry.reading import from_scans
from fabcore.telemetry.recorded import Recorded
from fabcore.telemetry.scanning import Progress, Scan
from fabcore.telemetry.store import scan_sources
from fabcore.telemetry.telemetry import Telemetry
from fabcore.telemetry.today import silence_caveats, table_of, today_of
from fabcore.timepoints import TIME, time_of, timepoints_of
from fabcore.wording import Caveat, counted, listed, shown_zone

_TOP = 5
_CONSUMER = ("workspace", "item")
_TIMES = {"start": TIME, "end": TIME}  # polars 1.6 drops the zone of times that it infers
_frame = partial(pl.DataFrame, orient="row", infer_schema_length=None, schema_overrides=_TIMES)


class FileFacts(NamedTuple):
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


class Question(NamedTuple):
    question: str
    can_answer: bool
    why: str


class Inspection(Answer):
    """The files one by one, then all of them together with nothing counted twice.

    `today` has each capacity's setup with the source of each fact, and `resizes` its SKUs so far.
    `gaps` are those of the series, and `missing` the days that no data covers.
    """

    _JSON_KEYS = ("files", "operations", "timepoints", "totals", "billed_days")
    caveats: list[Caveat]

    def __init__(self, files: list[FileFacts], telemetry: Telemetry, capacity: str | None) -> None:
        recorded, merged = Recorded(telemetry), telemetry.merged
        self._currency = telemetry.billed.currency or prices.CURRENCY
        today = today_of(recorded, as_scenario(None).replace(prices={"currency": self._currency}))
        today = {n: today[n] for n in telemetry.names("capacity").chosen(capacity, list(today))}
        covered = {name: recorded.coverage(name) for name in filter(recorded.has_usage, today)}
        counts = schema.stacked(merged.operations, {"count": pl.Int64()})["count"]
        missing = [(name, *gap[:2]) for name, own in covered.items() for gap in own.gaps]
        resizes = [
            (name, time_of(size.timepoint) if size.timepoint else None, size.sku and size.sku.name)
            for name in filter(recorded.has_sizes, today)
            for size in recorded.sizes(name)
        ]
        self.files = files
        self.operations = int(counts.fill_null(1).sum())
        self.timepoints = merged.series.height
        self.totals = merged.totals.height
        self.billed_days = telemetry.bill["date"].n_unique()
        self.today = table_of(today)
        self.resizes = _frame(resizes, {"capacity": str, "start": TIME, "sku": str})
        self.gaps = merged.gaps
        self.missing = _frame(missing, {"capacity": str, "start": TIME, "end": TIME})
        self.pauses = merged.pauses
        self.top_consumers = _top_consumers(merged.operations) or _top_consumers([merged.totals])
        self.answers = list(_questions(telemetry, any(own.days > 1 for own in covered.values())))
        self.caveats = [*silence_caveats(today, datetime.now(timezone.utc)), *telemetry.caveats]

    def _answer(self) -> str:
        held = (
            (self.operations, "operation"),
            (self.timepoints, "timepoint"),
            (self.totals, "row of totals", "rows of totals"),
            (self.pauses.height, "pause"),
            (self.billed_days, "billed day"),
        )
        content = listed([counted(*each) for each in held if each[0]]) or "nothing to replay"
        return f"Found {content} in {counted(len(self.files), 'file')}."

    def _scope(self) -> Scope:
        return Scope(self._currency)

    def _tables(self) -> Iterator[Table]:
        files = _frame([facts[:-1] for facts in self.files], FileFacts._fields[:-1])
        files = files.with_columns(pl.col("capacities", "skus").cast(list[str]).list.join(", "))
        shown = dict.fromkeys(("file", "format", "rows", "duplicates", "start", "end"), "")
        yield Table("files", files, shown | {"skus": "SKUs"}, most_rows=40)
        # The terminal has no room for the sources, so it leaves out what is only assumed.
        firm = {own.name.removesuffix("_source"): {*own} - {None, "assumed"} for own in self.today}
        known = [n for n in firm if firm[n] and self.today[n].count() and n != "family"]
        yield Table("today", self.today, known, "Today")
        resized = self.resizes.filter(pl.len().over("capacity") > 1)
        yield Table("resizes", self.resizes, self.resizes.columns, "Resizes", view=resized)
        yield Table("missing", self.missing, self.missing.columns, "Days without data")
        gaps = _frame(self.gaps, SeriesGap._fields)
        yield Table("gaps", gaps, gaps.columns, "Gaps in the series", most_rows=_TOP)
        yield Table("pauses", self.pauses)
        top = pl.DataFrame(self.top_consumers)
        yield Table("top_consumers", top, top.columns, "Top consumers")
        answers = _frame(self.answers, Question._fields)
        yield Table("answers", answers, answers.columns, "What this data can and cannot answer")


def _top_consumers(frames: Iterable[pl.DataFrame]) -> list[dict[str, Any]]:
    types = {name: schema.OPERATIONS[name] for name in (*_CONSUMER, "cu_seconds")}
    coded = types | dict.fromkeys(_CONSUMER, pl.Categorical())
    sums = (schema.conform(f, coded).group_by(_CONSUMER).sum() for f in frames if "cu_seconds" in f)
    rows, cost = schema.stacked(sums, types), pl.col("cu_seconds")
    if not (keys := [name for name in _CONSUMER if rows[name].count()]):
        return []
    rows = rows.group_by(keys).agg(cost.sum().round(3)).sort(-cost, *keys)
    share_pct = (100 * cost / cost.sum()).fill_nan(0).round(2)
    return rows.with_columns(share_pct=share_pct)[:_TOP].to_dicts()


def _distinct(parts: list[ParsedRows], column: str) -> list[Any]:
    values = {v for part in parts if column in part.frame for v in part.frame[column].unique()}
    return sorted(values - {None})


def _gap_count(parts: list[ParsedRows]) -> int | None:
    """Return the breaks in a file's series and the gaps between its operations, if it has any."""
    counts = []
    for holds, column in (("series", "timepoint"), ("operations", "start")):
        frames = (part.frame for part in parts if part.format.holds == holds)
        rows = schema.stacked(frames, {"capacity": pl.String(), column: TIME})
        for own in schema.by_capacity(rows).values():
            seen = own.select(timepoints_of(pl.col(column)).unique().sort())[column]
            lost = Coverage(seen, (), shown_zone()).gaps
            counts.append(int((seen.diff() > 1).sum()) if holds == "series" else len(lost))
    return sum(counts) if counts else None


def _facts(scan: Scan, parts: list[ParsedRows]) -> FileFacts:
    """`parts` are the scan's as they were before the merge."""
    duplicates = sum(part.duplicates for part in scan.parts)
    alone = [replace(part) for part in parts]
    if duplicates:
        # What other files repeat is still this file's.
        deduplicate([part for part in alone if part.format.holds == "operations"], Tally())
    timed = pl.col("^(start|end|timepoint|at|date)$").cast(TIME)
    times = (own for part in parts for own in part.frame.select(timed) if own.count())
    edges: list[Any] = [edge for own in times for edge in (own.min(), own.max())]
    return FileFacts(
        file=scan.source.name,
        format=" + ".join(dict.fromkeys(part.format.name for part in parts)) or "empty",
        rows=sum(part.frame.height for part in parts),
        duplicates=duplicates,
        start=min(edges, default=None),
        end=max(edges, default=None),
        capacities=_distinct(parts, "capacity"),
        skus=sorted(_distinct(parts, "sku"), key=lambda name: (len(name), name))
        or [f"{cu} CU" for cu in _distinct(parts, "base_cu")],
        gaps=_gap_count(parts),
        top_consumers=_top_consumers([part.frame for part in alone]),
    )


def _questions(telemetry: Telemetry, spans_days: bool) -> Iterator[Question]:
    """Yield each question with its command, or else with the first thing that it lacks."""
    has_operations = telemetry.has_operations
    has_series = not telemetry.series.is_empty()
    has_names = telemetry.totals.height or (has_operations and {*_CONSUMER} & {*telemetry.columns})
    usage = "" if has_operations or has_series else telemetry.why_empty
    operations = "" if has_operations else "needs operations, such as events or Item History"
    series = "" if has_series else "needs a series too: Summary events, CU Detail or FUAM's"
    names = "" if has_names else "needs operations or totals with workspace or item names"
    length = "" if spans_days else "needs over a day, since the first reads low; get a week"
    times = usage and "needs operations or a series"
    for question, command, lacks in (
        ("What would happen on another SKU, and at what cost?", "replay --sku …", usage),
        ("Who would be delayed or rejected?", "replay", operations),
        ("What is the cheapest setup?", "plan", times or length),
        ("Who caused the throttling?", "explain", names or times),
        ("Who pays?", "chargeback", names),
        ("Does the replay match what Fabric recorded?", "verify", operations or series),
    ):
        yield Question(question, not lacks, lacks or f"`fabcore {command}`")


def inspect(
    *sources: SourceLike,
    timezone: str | float | tzinfo | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    capacity: CapacityOption = None,
) -> Inspection:
    """Return what the sources hold and which questions they answer. The options are `read`'s."""
    options = Options.parse(timezone, columns, date_order, decimal)
    return inspect_sources(sources, options, capacity=capacity)


def inspect_sources(
    sources: Sequence[SourceLike],
    options: Options,
    progress: Progress | None = None,
    capacity: str | None = None,
) -> Inspection:
    listing = list_sources(*sources)
    scans = scan_sources(listing.sources, options, progress)
    names = name_parts(scans)
    if capacity is not None:
        chosen = names["capacity"].chosen(capacity, names["capacity"].shown)
        is_chosen = pl.col("capacity").cast(pl.String).is_in(chosen)
        for part in (part for scan in scans for part in scan.parts if part.format.holds != "bill"):
            part.frame = part.frame.filter(is_chosen) if "capacity" in part.frame else part.frame
    before = [list(map(replace, scan.parts)) for scan in scans]
    telemetry = from_scans(scans, merge_scans(scans, names), listing.caveats)
    return Inspection(list(map(_facts, scans, before)), telemetry, capacity)
