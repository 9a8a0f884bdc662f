"""Who caused it? The shares of one moment, and the replay without the largest."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis import arguments, attribution
from fabcore.analysis.arguments import By
from fabcore.analysis.explain import causes
from fabcore.analysis.explain.recurrence import recurrence
from fabcore.errors import InputError
from fabcore.timepoints import TIMEPOINT_MINUTES, time_of
from fabcore.wording import duration, heading, listed, moment, number, share, shown_zone

_MOST_REPLAYS = 100
_TOTALS = ("throttled_minutes", "delayed", "rejected", "overage_cu_hours", "total_cost")
_REPLAY_SCHEMA = {
    "without": pl.List(pl.String),
    "episode_minutes": pl.Float64(),
    **{n: pl.Int64() if n in ("delayed", "rejected") else pl.Float64() for n in _TOTALS},
}


@dataclass(frozen=True)
class Explanation:
    """One capacity in one timepoint.

    `causes` is the table of `Result.explain`, and `episode` the throttling that holds the
    timepoint, if any. `replays` begins with the replay as it is, and each further row leaves out
    one more cause. `episode_minutes` is the throttling that is left within the episode's time.
    """

    answer: str
    capacity: str
    timepoint: datetime
    episode: dict[str, Any] | None
    causes: pl.DataFrame
    replays: pl.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        return f"<fabcore.Explanation: {self.answer}>"


def explanation_of(
    replay: Replay, at: datetime | str | None, by: By, capacity: str | None, top: int
) -> Explanation:
    if not (isinstance(top, int) and 0 <= top <= _MOST_REPLAYS):
        raise InputError(f"top: got {top}; use a whole number from 0 to {_MOST_REPLAYS}")

    arguments.require_operations(replay, "explain")
    columns = arguments.columns_of(by, replay.telemetry.columns)
    debts, moments = causes.moments_at(replay, at, capacity)
    peak = next((m for m in moments if m.capacity in replay.with_operations), moments[0])
    if peak.capacity not in replay.with_operations:
        raise InputError(f'capacity: "{peak.capacity}" has only a series, and no operations')
    time = time_of(peak.timepoint)
    shares = causes.summed(replay, debts, [peak], columns)
    holding = (pl.col("start") <= time) & (time < pl.col("end"))
    episodes = replay.episodes.filter(holding, capacity=peak.capacity, cause="throttling")
    episode = episodes.row(0, named=True) if episodes.height else None
    replays = _replays(replay, peak.capacity, episode, shares.select(columns).head(top))

    answer = f"{_opening(replay, peak, episode, at is None)} {_largest(shares, columns)}"
    if replays.height > 1:
        answer += f" {_outcome(replays)}"
    if episode and (pattern := recurrence(replay, peak.capacity, episode["start"])):
        answer += f" Throttling recurs {pattern}."
    notes = list(replay.notes)
    if len(moments) > 1:
        notes.insert(0, f"This explains {peak.capacity}, the busiest capacity at that time.")
    return Explanation(answer, peak.capacity, time, episode, shares, replays, notes)


def _label(names: Sequence[str]) -> str:
    return " / ".join(names)


def _replays(
    replay: Replay, capacity: str, episode: dict[str, Any] | None, largest: pl.DataFrame
) -> pl.DataFrame:
    rows = [{"without": [], **_figures(replay, capacity, episode)}]
    # With no episode at the time, what there is to remove is overage, or throttling elsewhere.
    trouble = ["episode_minutes"] if episode else ["throttled_minutes", "overage_cu_hours"]
    rest = replay
    for count, cause in enumerate(largest.iter_rows(named=True), 1):
        if not any(rows[-1][name] for name in trouble):
            break
        rest = rest.without(pl.all_horizontal(attribution.named(c) == cause[c] for c in cause))
        names = [_label(names) for names in largest.head(count).rows()]
        rows.append({"without": names, **_figures(rest, capacity, episode)})
    return pl.DataFrame(rows, _REPLAY_SCHEMA)


def _figures(replay: Replay, capacity: str, episode: dict[str, Any] | None) -> dict[str, Any]:
    figures = replay.summary.filter(capacity=capacity).select(_TOTALS).row(0, named=True)
    if episode is None:
        return {"episode_minutes": None, **figures}
    within = pl.col("timepoint").is_between(episode["start"], episode["end"], closed="left")
    timeline = replay.only([capacity]).timeline
    throttled = timeline.filter(within, pl.col("stage") != "none")
    return {"episode_minutes": throttled.height * TIMEPOINT_MINUTES, **figures}


def _opening(
    replay: Replay, peak: causes.Moment, episode: dict[str, Any] | None, is_worst: bool
) -> str:
    who = peak.capacity if len(replay.capacities) > 1 else "the capacity"
    time = f"{moment(time_of(peak.timepoint))} {shown_zone()}"
    if episode is None and is_worst:
        return f"Nothing was throttled, and {who} was busiest at {time}."
    if episode is None:
        return f"At {time} {who} was not throttled."
    what = (
        f"{duration(episode['minutes'])} from {moment(episode['start'])} {shown_zone()}"
        f" and reached {heading(episode['stage']).lower()}"
    )
    if is_worst and episode["start"] < max(replay.summary["end"]) <= episode["end"]:
        return f"Where the data ends, {who} is throttled, in an episode of {what}."
    if is_worst:
        return f"The worst episode throttled {who} for {what}."
    return f"At {time} {who} was in an episode that lasted {what}."


def _largest(shares: pl.DataFrame, columns: Sequence[str]) -> str:
    if shares.is_empty():
        return "It had no usage and no carryforward then."
    name, part = _label(shares.select(columns).row(0)), share(shares["share_pct"][0])
    what = "usage and carryforward" if shares["carryforward_cu_seconds"].sum() else "usage"
    return f"The largest cause was {name}, with {part} of the {what}."


def _outcome(replays: pl.DataFrame) -> str:
    before, after = replays.row(0, named=True), replays.row(-1, named=True)
    who = "it" if replays.height == 2 else listed(after["without"], 3)
    was, left = (duration(row["throttled_minutes"]) for row in (before, after))
    if not before["throttled_minutes"]:
        hours = [number(row["overage_cu_hours"], 1) for row in (before, after)]
        return f"Without {who}, overage goes from {hours[0]} to {hours[1]} CU-hours."
    if not after["throttled_minutes"]:
        return f"Without {who}, all throttling goes away."
    if after["episode_minutes"] is None:
        return f"Without {who}, throttling at other times goes from {was} to {left}."
    if after["episode_minutes"]:
        still = duration(after["episode_minutes"])
        return f"Even without {who}, {still} of the episode is still throttled."
    return f"Without {who}, the episode goes away, and throttling in all goes from {was} to {left}."
