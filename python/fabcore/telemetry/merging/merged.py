"""The order in which parts are merged, and the notes on the whole."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import polars as pl

from fabcore.telemetry import bill, schema, sense
from fabcore.telemetry.merging import operations, pauses, series, totals
from fabcore.telemetry.merging.pool import in_runs
from fabcore.telemetry.merging.series import SeriesGap
from fabcore.telemetry.names import NAMING, Names
from fabcore.telemetry.parsed import Holds, ParsedRows, Tally, Trust
from fabcore.telemetry.scanning import Scan
from fabcore.wording import Caveat, Weight

Streamed = Callable[[Sequence[str]], Iterable[ParsedRows]]
# No zone moves the dates of these.
_UNTIMED = ("totals", "facts", "bill")


class Merged(NamedTuple):
    """All that was read, in every column of its schema.

    `peaks` are sampled charts, and `gauges` whole ones without usage. Neither can be replayed.
    """

    operations: Sequence[pl.DataFrame] = ()
    series: pl.DataFrame = pl.DataFrame(schema=schema.SERIES)
    pauses: pl.DataFrame = pl.DataFrame(schema=schema.PAUSES)
    states: pl.DataFrame = pl.DataFrame(schema=schema.STATES)
    totals: pl.DataFrame = pl.DataFrame(schema=schema.TOTALS)
    facts: pl.DataFrame = pl.DataFrame(schema=schema.FACTS)
    peaks: pl.DataFrame = pl.DataFrame(schema=schema.SERIES)
    gauges: pl.DataFrame = pl.DataFrame(schema=schema.SERIES)
    sizes: pl.DataFrame = pl.DataFrame(schema=schema.SERIES)
    bill: pl.DataFrame | None = None
    gaps: Sequence[SeriesGap] = ()
    caveats: Sequence[Caveat] = ()
    names: Mapping[str, Names] = {}


def _clock_caveats(scans: list[Scan]) -> Iterator[Caveat]:
    def local(*trusts: Trust, zoned: bool) -> list[str]:
        return [
            scan.source.name
            for scan in scans
            if scan.locale.saw_local_times and (scan.locale.options.zone is not None) == zoned
            if any(p.format.trust in trusts and p.format.holds not in _UNTIMED for p in scan.parts)
        ]

    if files := local(Trust.MODEL, Trust.COPY_OF_MODEL, Trust.EXPORT, Trust.HISTORY, zoned=False):
        template = (
            "The times in {files:list} have no zone and were read as UTC. If the Metrics app has a"
            " UTC_offset, give it with {--timezone}."
        )
        yield Caveat("times_read_as_utc", template, files=files)
    if files := local(Trust.EVENTS, zoned=True):
        template = "Events are always in UTC, so {--timezone} did not move {files:list}."
        yield Caveat("events_in_utc", template, Weight.ASIDE, files=files)
    if files := [scan.source.name for scan in scans if scan.locale.saw_no_seconds]:
        template = (
            "The times in {files:list} have no seconds, as when Excel saves a CSV, so work may fall"
            " one timepoint early."
        )
        yield Caveat("no_seconds", template, files=files)


def _export_caveats(parts: Iterable[ParsedRows]) -> Iterator[Caveat]:
    """Yield what is missing where all operations come from the app's timepoint tables."""
    missing, is_exported = schema.KIND.categories.to_list(), False
    for part in (part for part in parts if part.frame.height):
        if not (is_exported := part.format.trust in (Trust.MODEL, Trust.EXPORT)):
            break
        missing = [kind for kind in missing if not (part.frame["kind"] == kind).any()]
    if is_exported and missing:
        template = "There are no {kind} operations: export the app's {kind} table too."
        yield Caveat("kind_missing", template, Weight.WARNING, kind=missing[0])
    elif is_exported:
        template = (
            "Timepoint tables hold only the work smoothed over their timepoints: a full picture"
            " takes an interactive export every 5 minutes and a background export every 24 hours."
        )
        yield Caveat("timepoint_tables", template)


def count_unbilled(operations: pl.DataFrame, tally: Tally) -> None:
    if "billable" in operations.columns:
        template = "Not billable, so no load on the capacity: {n:# row}."
        tally.count((~operations["billable"]).sum(), "rows_not_billable", template)


def name_parts(scans: list[Scan]) -> dict[str, Names]:
    """Return the capacities, workspaces and items, and give each row the names that are shown."""
    aside = ("lookup", "domains", "breakdown", "names", "bill")
    filled = [part for scan in scans for part in scan.parts if part.frame.height]
    lists = [part.frame for part in filled if part.format.holds == "names"]
    parts = [part for part in filled if part.format.holds not in aside]
    names, runs = {}, list(in_runs(part.frame for part in parts))
    for column, (name, id_, *_) in NAMING.items():
        directory = schema.stacked(lists, dict.fromkeys((id_, name), pl.String())).drop_nulls()
        names[column] = Names(column, lambda _: runs, directory=dict(directory.rows()))
        runs[:] = map(names[column].applied, runs)
    # A run holds one part or several whole ones.
    waiting = iter(parts)
    for run in runs:
        while run.height:
            part = next(waiting)
            part.frame, run = run[: part.frame.height], run[part.frame.height :]
    return names


def merge_scans(
    scans: list[Scan], names: dict[str, Names], streamed: Streamed = lambda _: ()
) -> Merged:
    """Merge the scans' parts, which lose their duplicate rows on the way.

    `streamed` yields further operations with some columns. It is called only where they matter.
    """
    held: dict[Holds, list[ParsedRows]] = defaultdict(list)
    tally = Tally()
    for scan in scans:
        tally.update(scan.tally)
        for part in scan.parts:
            held[part.format.holds].append(part)

    def frames(what: Holds) -> list[pl.DataFrame]:
        return [part.frame for part in held[what]]

    sense.check_skus(held["operations"] + held["series"])
    operations.deduplicate(held["operations"], tally)
    for part in held["operations"]:
        part.frame = part.frame[[name for name in schema.OPERATIONS if name in part.frame.columns]]
        count_unbilled(part.frame, tally)
    states = schema.stacked(frames("states"), schema.STATES).sort("capacity", "at")
    work = streamed(["capacity", "start", "cu_seconds", "status", "billing_mode"])
    stated = pauses.from_states(states, chain(held["operations"], held["series"], work), tally)
    rows, paused, gaps = series.merge(held, states, stated, tally)
    sense.check_gauges(rows, held["series"])
    # The charts of each gauge and of overage are exported one by one.
    gauges = schema.stacked(frames("carryforward"), schema.SERIES).group_by("capacity", "timepoint")
    regions = [f.select("^(capacity|region)$").unique() for f in frames("series") if "region" in f]
    costs, bill_caveats = bill.merged(held["bill"])
    missing = _export_caveats(chain(held["operations"], streamed(["kind"])))
    return Merged(
        operations=frames("operations"),
        series=rows,
        pauses=paused,
        states=states,
        totals=totals.merge(held["totals"], held["domains"], tally),
        facts=schema.stacked([*regions, *frames("facts")], schema.FACTS),
        peaks=schema.stacked(frames("peaks"), schema.SERIES).sort("timepoint"),
        gauges=gauges.max().filter(pl.max_horizontal(schema.GAUGES) >= 0),
        sizes=schema.stacked(frames("sizes"), schema.SERIES).sort("timepoint"),
        bill=costs,
        gaps=gaps,
        caveats=[*tally.caveats(), *bill_caveats, *missing, *_clock_caveats(scans)],
        names=names,
    )
