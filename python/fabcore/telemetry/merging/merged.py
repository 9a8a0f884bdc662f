"""The order in which parts are merged, and the notes on the whole."""

from dataclasses import dataclass, field

import polars as pl

from fabcore.telemetry import schema, sense
from fabcore.telemetry.merging import operations, pauses, series, totals
from fabcore.telemetry.merging.pool import in_runs
from fabcore.telemetry.merging.series import Gap
from fabcore.telemetry.names import NAMING, Names
from fabcore.telemetry.parsed import Holds, ParsedRows, Tally, Trust
from fabcore.telemetry.scanning import Scan
from fabcore.wording import listed, option


@dataclass(frozen=True)
class Merged:
    operations: list[pl.DataFrame]
    series: pl.DataFrame
    pauses: pl.DataFrame
    totals: pl.DataFrame
    gaps: list[Gap]
    notes: list[str]
    names: dict[str, Names]
    facts: pl.DataFrame
    overloads: pl.DataFrame = field(default_factory=lambda: schema.empty(schema.OVERLOADS))
    peaks: pl.DataFrame = field(default_factory=lambda: schema.empty(schema.SERIES))
    sizes: pl.DataFrame = field(default_factory=lambda: schema.empty(schema.SERIES))


def _clock_notes(scans: list[Scan]) -> list[str]:
    def names(*trusts: Trust, zoned: bool) -> list[str]:
        return [
            scan.source.name
            for scan in scans
            if scan.locale.saw_local_times and (scan.locale.options.zone is not None) == zoned
            if any(p.format.trust in trusts and p.format.holds != "totals" for p in scan.parts)
        ]

    notes = []
    if apps := names(Trust.MODEL, Trust.COPY_OF_MODEL, Trust.EXPORT, Trust.HISTORY, zoned=False):
        notes.append(
            f"The times in {listed(apps, 1)} have no zone and were read as UTC. If the Metrics app"
            f" has a UTC_offset, give it with {option('timezone')}."
        )
    if events := names(Trust.EVENTS, zoned=True):
        notes.append(
            f"Events are always in UTC, so {option('timezone')} did not move {listed(events, 3)}."
        )
    if coarse := [scan.source.name for scan in scans if scan.locale.saw_no_seconds]:
        notes.append(
            f"The times in {listed(coarse, 3)} have no seconds, as when Excel saves a CSV, so work"
            " may fall one timepoint early."
        )
    return notes


def _coverage_notes(parts: list[ParsedRows]) -> list[str]:
    """The timepoint tables are windows onto the capacity, one for each kind."""
    parts = [part for part in parts if part.frame.height]
    if not parts or any(part.format.trust not in (Trust.MODEL, Trust.EXPORT) for part in parts):
        return []
    kinds = set(pl.concat(part.frame["kind"] for part in parts).unique())
    if missing := [kind for kind in schema.KIND.categories if kind not in kinds]:
        return [f"There are no {missing[0]} operations: export the app's {missing[0]} table too."]
    return [
        "Timepoint tables hold only the work smoothed over their timepoints: a full picture takes"
        " an interactive export every 5 minutes and a background export every 24 hours."
    ]


def name_parts(scans: list[Scan]) -> dict[str, Names]:
    """Return the capacities, workspaces and items, and give each row the names that are shown."""
    aside = ("lookup", "domains", "breakdown")
    parts = [part for scan in scans for part in scan.parts if part.format.holds not in aside]
    parts = [part for part in parts if part.frame.height]
    names, runs = {}, list(in_runs(part.frame for part in parts))
    for column in NAMING:
        names[column] = Names(column, lambda _: runs)
        runs[:] = map(names[column].applied, runs)
    # A run holds one part or several whole ones.
    waiting = iter(parts)
    for run in runs:
        first = 0
        for part in waiting:
            part.frame = run.slice(first, part.frame.height)
            if (first := first + part.frame.height) == run.height:
                break
    return names


def merge_scans(scans: list[Scan], names: dict[str, Names]) -> Merged:
    """Merge the scans' parts, which lose their duplicate rows on the way."""
    parts = [part for scan in scans for part in scan.parts]
    tally = Tally()
    for scan in scans:
        tally.update(scan.tally)

    def holding(what: Holds) -> list[ParsedRows]:
        return [part for part in parts if part.format.holds == what]

    sense.check_skus(holding("operations") + holding("series"))
    operations.deduplicate(holding("operations"), tally)
    stated = pauses.from_states(holding("states"), holding("operations") + holding("series"), tally)
    rows, paused, gaps, gap_notes = series.merge(parts, stated, tally)
    sense.check_gauges(rows, holding("series"))
    sums = totals.merge(holding("totals"), holding("domains"), tally)
    own_notes = dict.fromkeys(note for scan in scans for note in scan.notes)
    notes = [*own_notes, *tally.sentences(), *gap_notes]
    notes += _coverage_notes(holding("operations")) + _clock_notes(scans)
    known = [schema.conform(part.frame, schema.FACTS) for part in holding("facts")]
    facts = pl.concat([pl.DataFrame(schema=schema.FACTS), *known])
    frames = [part.frame for part in holding("operations")]
    return Merged(frames, rows, paused, sums, gaps, notes, names, facts)
