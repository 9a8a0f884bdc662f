"""Which moment to explain, and the causes at one moment or at the peaks of many episodes."""

from datetime import datetime

import polars as pl

from fabcore._ledger import Replay, worst_first
from fabcore.analysis import arguments
from fabcore.analysis.incident import Moment, incident_episodes, peak_of, ranked_at
from fabcore.errors import InputError
from fabcore.timepoints import DAY_TIMEPOINTS, timepoint_of, timepoints_of

When = datetime | str | None
_OUTSIDE = "got {typed}, where there is no timeline; it runs from {first} to {last}"
_SPAN = "capacity", timepoints_of(pl.col("start", "end"))


def causes_at(replay: Replay, at: When, by: arguments.By, capacity: str | None) -> pl.DataFrame:
    """Return the table of `Result.explain`."""
    arguments.require_operations(replay, "explain")
    columns = arguments.columns_of(by, replay.telemetry.columns)
    replay = replay.only(arguments.chosen_capacities(replay, capacity))
    return ranked_at(replay, [moments_at(replay, at)], columns).drop("group")


def causes_of_episodes(
    replay: Replay, episodes: pl.DataFrame, by: arguments.By = "item", top: int = 3
) -> pl.DataFrame:
    """Return the table of `fabcore.episode_causes`."""
    arguments.require_operations(replay, "explain")
    columns = arguments.columns_of(by, replay.telemetry.columns)
    own = {name: replay.only([name]) for name in episodes["capacity"].unique()}
    peaks = [[peak_of(own[name], *span)] for name, *span in episodes.select(_SPAN).rows()]
    rows = ranked_at(replay, peaks, columns).filter(pl.int_range(pl.len()).over("group") < top)
    others = pl.exclude("group", "capacity", "timepoint")
    places = episodes["capacity", "start"][rows["group"]]
    return rows.select(pl.col("group").alias("episode"), *places, "timepoint", others)


def data_end(replay: Replay) -> int:
    """Return the timepoint after the last operation of any capacity."""
    return timepoint_of(max(replay.summary["end"])) + 1


def moments_at(replay: Replay, at: When) -> list[Moment]:
    """Return each capacity at a time, the busiest first, or else the one moment that matters.

    That is in the worst episode going on, the latest of the last day, the worst, or the busiest.
    """
    names = [*((at is None and replay.with_operations) or replay.capacities)]
    if at is None:
        end = data_end(replay)
        episodes = worst_first(incident_episodes(replay)).filter(pl.col("capacity").is_in(names))
        recency = (pl.col("end") > end - DAY_TIMEPOINTS) * pl.col("end").clip(None, end + 1)
        for name, start, stop in episodes.select(_SPAN).sort(-recency, maintain_order=True).rows():
            return [peak_of(replay.only([name]), start, stop, end)]
    asked = None if at is None else arguments.timepoint_at(at)
    span = [0, 2**31] if asked is None else [asked, asked + 1]
    peaks = sorted((peak_of(replay.only([name]), *span) for name in names), key=lambda m: -m.load)
    if moments := peaks[:1] if asked is None else [m for m in peaks if m.timepoint == asked]:
        return moments
    times = replay.only(names).timeline["timepoint"]
    edges = {"first": times.min(), "last": times.max()}
    raise InputError(_OUTSIDE, "no_data_then", parameter="at", typed=at, **edges)
