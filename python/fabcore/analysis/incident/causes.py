"""Whose load a capacity carries at a moment, and the item behind an incident."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.attribution import UNNAMED, named
from fabcore.analysis.incident.change import Change, change_of
from fabcore.analysis.incident.lookout import (
    LOOKAHEAD_TIMEPOINTS,
    SAME_INCIDENT_TIMEPOINTS,
    Lookout,
    incident_episodes,
)
from fabcore.futures import comparable_shifts
from fabcore.timepoints import TIMEPOINT_MICROS, time_of, timepoint_of
from fabcore.wording import share

AMOUNTS = ("cu_seconds", "carryforward_cu_seconds")
_USAGE = ("interactive_cu_seconds", "background_cu_seconds")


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
    def name(self) -> str:
        return " in ".join(filter(None, (self.item, self.workspace)))

    @property
    def sentences(self) -> str:
        opening = f"The likely cause is {self.name}, with {share(self.share_pct)} of the load."
        return f"{opening} {self.change.sentences}" if self.change else opening


def peak_of(replay: Replay, start: int, end: int) -> Moment:
    """Return where one capacity's load is highest. Outside its timeline, that is the nearer end."""
    timeline = replay.timeline
    first = timepoint_of(timeline["timepoint"][0])
    row = min(max(start - first, 0), timeline.height - 1)
    load = pl.sum_horizontal(*_USAGE, AMOUNTS[1]) / pl.col("base_cu").clip(1)
    loads = timeline.slice(row, max(end - first - row, 1)).select(load).to_series().to_numpy()
    return Moment(timeline["capacity"][0], first + row + int(loads.argmax()), loads.max())


def episode_peak(replay: Replay, episode: Mapping[str, Any], now: int) -> Moment:
    """Return the peak of an episode. Of one that is going on, only what is left of it counts."""
    start = timepoint_of(episode["start"])
    end = timepoint_of(episode["end"])
    return peak_of(replay, max(start, now) if now < end else start, end)


def shares_at(replay: Replay, moments: Sequence[Moment], by: Sequence[str]) -> pl.DataFrame:
    """Return the usage and carryforward of each name at each `moment`, which is its position."""
    timepoints = sorted({each.timepoint for each in moments})
    periods = [(each * TIMEPOINT_MICROS, (each + 1) * TIMEPOINT_MICROS) for each in timepoints]
    asked = pl.DataFrame(
        [(n, each.capacity, timepoints.index(each.timepoint)) for n, each in enumerate(moments)],
        {"moment": pl.Int64, "capacity": pl.String, "period": pl.Int64},
        orient="row",
    )
    names = [name for name in by if name != "capacity"]
    sums = replay.only(asked["capacity"].to_list()).sums(names, periods, shares=True)
    return (
        asked.join(sums.cast({"period": pl.Int64}), on=["capacity", "period"])
        .select("moment", *map(named, by), AMOUNTS[1], cu_seconds="usage_cu_seconds")
        .filter(pl.sum_horizontal(AMOUNTS) > 0)
    )


def ranked(shares: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Return a row per name, largest first, with its `share_pct` of the load."""
    load = pl.sum_horizontal(AMOUNTS)
    rows = shares.group_by(by).agg(pl.sum(*AMOUNTS)).with_columns(share_pct=100 * load / load.sum())
    # Rounded, so that equal shares come in the order of their names.
    return rows.sort(-pl.col("share_pct").round(9), *by)


def cause_of(lookout: Lookout, now: int) -> Cause | None:
    """Return the cause of the incident around `now`, or else of the load that is expected."""
    replay = lookout.operations_at(now)
    by = [name for name in ("item", "workspace") if replay and name in replay.telemetry.columns]
    if replay is None or not by:
        return None
    episodes = incident_episodes(replay).filter(
        pl.col("end") > time_of(now - SAME_INCIDENT_TIMEPOINTS)
    )
    if episodes.height:
        unfinished = episodes.filter(pl.col("end") > time_of(now))
        episode = (
            unfinished.row(0, named=True) if unfinished.height else episodes.row(-1, named=True)
        )
        moments = [episode_peak(replay, episode, now)]
    else:
        starts = [now - shift for shift in comparable_shifts(lookout.demand(now))]
        # What is building up today weighs as much as all comparable days together.
        starts += [now] * max(len(starts), 1)
        moments = [peak_of(replay, start, start + LOOKAHEAD_TIMEPOINTS) for start in starts]
    largest = ranked(shares_at(replay, moments, by), by).head(1).to_dicts()
    names: dict[str, str] = {
        name: row[name] for row in largest for name in by if row[name] != UNNAMED
    }
    if not names:
        return None
    change = change_of(replay, names, moments[-1].timepoint)
    return Cause(names.get("item"), names.get("workspace"), largest[0]["share_pct"], change)
