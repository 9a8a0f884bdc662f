"""Which moment to explain, and the causes at one moment or at the peaks of many episodes."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import polars as pl

from fabcore._ledger import Replay, worst_first
from fabcore.analysis import arguments
from fabcore.analysis.arguments import By
from fabcore.analysis.incident import (
    AMOUNTS,
    Moment,
    episode_peak,
    incident_episodes,
    peak_of,
    ranked,
    shares_at,
)
from fabcore.errors import InputError
from fabcore.timepoints import TIME, TIMEPOINT, time_of, timepoint_of

_OUTSIDE = "got {typed}, where there is no timeline; it runs from {first} to {last}"


def causes_at(
    replay: Replay, at: datetime | str | None = None, by: By = "item", capacity: str | None = None
) -> pl.DataFrame:
    """Return the table of `Result.explain`."""
    arguments.require_operations(replay, "explain")
    columns = arguments.columns_of(by, replay.telemetry.columns)
    replay = replay.only(arguments.chosen_capacities(replay, capacity))
    return summed(replay, moments_at(replay, at), columns)


def summed(replay: Replay, moments: Sequence[Moment], by: Sequence[str]) -> pl.DataFrame:
    """Return a row per name, over capacities at one timepoint."""
    time = pl.lit(time_of(moments[0].timepoint), TIME)
    return ranked(shares_at(replay, moments, by), by).with_columns(timepoint=time)


def causes_of_episodes(
    replay: Replay, episodes: pl.DataFrame | None = None, by: By = "item", top: int = 3
) -> pl.DataFrame:
    """Return the table of `fabcore.episode_causes`."""
    arguments.require_operations(replay, "explain")
    columns = arguments.columns_of(by, replay.telemetry.columns)
    episodes = replay.episodes if episodes is None else episodes
    own = {name: replay.only([name]) for name in episodes["capacity"].unique()}
    spans = episodes.select("capacity", "start", "end").iter_rows()
    peaks = [
        peak_of(own[name], timepoint_of(start), timepoint_of(end)) for name, start, end in spans
    ]
    times = pl.Series([time_of(peak.timepoint) for peak in peaks], dtype=TIME)
    places = episodes.select("capacity", "start").with_columns(timepoint=times)
    load = pl.sum_horizontal(AMOUNTS)
    rows = (
        shares_at(replay, peaks, columns)
        .with_columns(share_pct=100 * load / load.sum().over("moment"))
        .sort("moment", -pl.col("share_pct").round(9), *columns)
        .filter(pl.int_range(pl.len()).over("moment") < top)
    )
    names = [name for name in columns if name != "capacity"]
    where = rows.select(episode="moment").hstack(places[rows["moment"]])
    return where.hstack(rows.select(*names, *AMOUNTS, "share_pct"))


def data_end(replay: Replay) -> int:
    """Return the timepoint after the last operation of any capacity."""
    return timepoint_of(max(replay.summary["end"])) + 1


def default_episode(episodes: pl.DataFrame, end: int) -> pl.DataFrame:
    """Return a row for the worst episode going on, the latest of the last day, or the worst."""
    episodes = worst_first(episodes)
    going_on = episodes.filter(pl.col("end") > time_of(end))
    recent = episodes.filter(pl.col("end") > time_of(end) - timedelta(days=1))
    latest = recent.sort("end", descending=True, maintain_order=True)
    return pl.concat([going_on, latest, episodes]).head(1)


def moments_at(replay: Replay, at: datetime | str | None) -> list[Moment]:
    """Return each capacity at a time, the busiest first, or else the one moment that matters."""
    names = list(replay.capacities)
    if at is None:
        names = replay.with_operations or names
        episodes = incident_episodes(replay).filter(pl.col("capacity").is_in(names))
        for episode in default_episode(episodes, data_end(replay)).to_dicts():
            return [episode_peak(replay.only([episode["capacity"]]), episode, data_end(replay))]
    replays = [replay.only([name]) for name in names]
    first = min(each.timeline["timepoint"][0] for each in replays)
    last = max(each.timeline["timepoint"][-1] for each in replays) + TIMEPOINT
    if at is None:
        peaks = (peak_of(each, timepoint_of(first), timepoint_of(last)) for each in replays)
        return [max(peaks, key=lambda peak: peak.load)]
    asked = arguments.timepoint_at(at)
    nearest = (peak_of(each, asked, asked + 1) for each in replays)
    if not (moments := [each for each in nearest if each.timepoint == asked]):
        raise InputError(_OUTSIDE, "no_data_then", parameter="at", typed=at, first=first, last=last)
    return sorted(moments, key=lambda each: -each.load)
