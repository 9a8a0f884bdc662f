"""Whose load a capacity carries at a moment, and the item behind an incident."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.attribution import UNNAMED, named
from fabcore.analysis.incident.change import Change, change_of
from fabcore.analysis.incident.choosing import SAME_INCIDENT_TIMEPOINTS, incident_episodes
from fabcore.analysis.incident.lookout import Lookout
from fabcore.futures import Present, comparable_shifts
from fabcore.throttling import GAUGES
from fabcore.timepoints import HOUR_TIMEPOINTS, TIME, TIMEPOINT_MICROS, timepoint_of, timepoints_of
from fabcore.wording import share, shown_zone

AMOUNTS = ("cu_seconds", "carryforward_cu_seconds")
_NAMED_BY = ("item", "workspace")


class Moment(NamedTuple):
    """`load` is carryforward plus usage, per CU of the capacity."""

    capacity: str
    timepoint: int
    load: float = 0.0


class Cause(NamedTuple):
    """The item with the most load, as far as the telemetry names it, and what changed about it."""

    item: str | None
    workspace: str | None
    share_pct: float
    change: Change | None

    @property
    def names(self) -> dict[str, str]:
        return {key: name for key in _NAMED_BY if (name := getattr(self, key))}

    @property
    def name(self) -> str:
        return " in ".join(self.names.values())

    @property
    def sentences(self) -> str:
        opening = f"The likely cause is {self.name}, with {share(self.share_pct)} of the load."
        return f"{opening} {self.change.sentences}" if self.change else opening


def peak_of(replay: Replay, start: int, end: int, now: int = 0) -> Moment:
    """Return where one capacity's load is highest. Outside its timeline, that is the nearer end.

    Of a stretch that is going on `now`, only the next ten minutes count.
    """
    timeline = replay.timeline
    first = timepoint_of(timeline["timepoint"][0])
    if start < now < end:
        start, end = now, min(end, now + GAUGES[0].horizon_timepoints)
    row = min(max(start - first, 0), timeline.height - 1)
    load = pl.sum_horizontal("interactive_cu_seconds", "background_cu_seconds", AMOUNTS[1])
    rows = timeline.slice(row, max(end - first - row, 1))
    loads = rows.select(load / pl.col("base_cu").clip(1)).to_series().to_numpy()
    return Moment(timeline["capacity"][0], first + row + int(loads.argmax()), loads.max())


def ranked_at(replay: Replay, groups: Sequence[list[Moment]], by: Sequence[str]) -> pl.DataFrame:
    """Return each name's usage and carryforward over each `group` of moments, largest first."""
    schema = {"group": pl.Int64, "capacity": pl.String, "timepoint": pl.Int64}
    moments = [(number, *each[:2]) for number, group in enumerate(groups) for each in group]
    asked = pl.DataFrame(moments, schema, orient="row")
    starts = asked["timepoint"].unique().sort()
    periods = [(each, each + TIMEPOINT_MICROS) for each in starts * TIMEPOINT_MICROS]
    sums = replay.only(asked["capacity"].to_list()).sums(by, periods, shares=True)
    load = pl.sum_horizontal(AMOUNTS)
    share_pct = 100 * load / load.sum().over("group")
    return (
        sums.with_columns(timepoint=starts.gather(sums["period"]), cu_seconds="usage_cu_seconds")
        .filter(load > 0)
        .join(asked, on=["capacity", "timepoint"])
        .group_by("group", *map(named, by))
        .agg(pl.sum(*AMOUNTS), (pl.max("timepoint") * TIMEPOINT_MICROS).cast(TIME))
        .select(pl.exclude("timepoint"), share_pct=share_pct, timepoint="timepoint")
        # Rounded, so that equal shares come in the order of their names.
        .sort("group", -pl.col("share_pct").round(9), *by)
    )


def cause_of(lookout: Lookout, now: int) -> Cause | None:
    """Return the cause of the incident around `now`, or else of the load that is expected."""
    replay = lookout.operations
    if not (replay and (by := [name for name in _NAMED_BY if name in replay.telemetry.columns])):
        return None
    spans = incident_episodes(replay).select(timepoints_of(pl.col("start", "end"))).rows()
    of_late = [span for span in spans if span[1] > now - SAME_INCIDENT_TIMEPOINTS]
    spans = [span for span in of_late if span[1] > now][:1] or of_late[-1:]
    if not spans:
        shifts = comparable_shifts(Present(lookout.work, shown_zone(), now))
        # What is building up today weighs as much as all comparable days together.
        starts = [now - shift for shift in shifts] + [now] * max(len(shifts), 1)
        spans = [(start, start + HOUR_TIMEPOINTS) for start in starts]
    moments = [peak_of(replay, start, end, now) for start, end in spans]
    for row in ranked_at(replay, [moments], by).head(1).to_dicts():
        if names := {name: row[name] for name in by if row[name] != UNNAMED}:
            change = change_of(replay, names, moments[-1].timepoint)
            return Cause(names.get("item"), names.get("workspace"), row["share_pct"], change)
    return None
