"""Who caused it? The shares of one moment, and the replay without the largest."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._util import wording
from fabcore.analysis import arguments, attribution, leaving_out
from fabcore.analysis.arguments import By
from fabcore.analysis.explain import causes
from fabcore.analysis.subject import result_of
from fabcore.errors import InputError
from fabcore.result import Result
from fabcore.scenario import ScenarioLike
from fabcore.throttling import TIMEPOINT_MINUTES
from fabcore.timepoints import time_of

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


def explain(
    telemetry: Any,
    scenario: ScenarioLike = None,
    *,
    at: datetime | str | None = None,
    by: By = "item",
    capacity: str | None = None,
    top: int = 3,
    as_recorded: bool | None = None,
) -> Explanation:
    """Say who loaded a capacity at a time, by default at the peak of the worst episode.

    Then replay without the largest cause, the two largest and so on, up to `top`, until the
    throttling goes away. `telemetry` may be a `Result`. Of several capacities, the busiest at
    that time is explained unless one is named.

    >>> row = {"start": "2026-03-02 09:00", "end": "2026-03-02 09:00", "kind": "interactive"}
    >>> costs = [{"item": "Sales", "cu_seconds": 2400}, {"item": "Stock", "cu_seconds": 600}]
    >>> found = explain(pl.DataFrame([row | cost for cost in costs]), "F2")
    >>> found.causes["share_pct"].round().to_list(), found.replays["episode_minutes"].to_list()
    ([80.0, 20.0], [15.0, 0.0])
    """
    if not (isinstance(top, int) and 0 <= top <= _MOST_REPLAYS):
        raise InputError(f"top: got {top}; use a whole number from 0 to {_MOST_REPLAYS}")
    result = result_of(telemetry, scenario, as_recorded)
    arguments.require_operations(result, "explain")
    columns = arguments.columns_of(by, result.telemetry.columns)
    debts, moments = causes.moments_at(result, at, capacity)
    moment = next((m for m in moments if m.capacity in result.folded.cells), moments[0])
    if moment.capacity not in result.folded.cells:
        raise InputError(f'capacity: "{moment.capacity}" has only a series, and no operations')
    time = time_of(moment.timepoint)
    shares = causes.summed(result, debts, [moment], columns)
    holding = (pl.col("start") <= time) & (time < pl.col("end"))
    episodes = result.episodes.filter(holding, capacity=moment.capacity, cause="throttling")
    episode = episodes.row(0, named=True) if episodes.height else None
    replays = _replays(result, moment.capacity, episode, shares.select(columns).head(top))

    answer = f"{_opening(result, moment, episode, at is None)} {_largest(shares, columns)}"
    if replays.height > 1:
        answer += f" {_outcome(replays)}"
    notes = list(result.notes)
    if len(moments) > 1:
        notes.insert(0, f"This explains {moment.capacity}, the busiest capacity at that time.")
    return Explanation(answer, moment.capacity, time, episode, shares, replays, notes)


def _label(names: Sequence[str]) -> str:
    return " / ".join(names)


def _replays(
    result: Result, capacity: str, episode: dict[str, Any] | None, largest: pl.DataFrame
) -> pl.DataFrame:
    rows = [{"without": [], **_figures(result, capacity, episode)}]
    # With no episode at the time, what there is to remove is overage, or throttling elsewhere.
    trouble = ["episode_minutes"] if episode else ["throttled_minutes", "overage_cu_hours"]
    ranks = None
    for count in range(1, largest.height + 1):
        if not any(rows[-1][name] for name in trouble):
            break
        ranks = _ranks(result, largest) if ranks is None else ranks
        rest = leaving_out.without(result, ranks < count)
        names = [_label(names) for names in largest.head(count).rows()]
        rows.append({"without": names, **_figures(rest, capacity, episode)})
    return pl.DataFrame(rows, _REPLAY_SCHEMA)


def _ranks(result: Result, largest: pl.DataFrame) -> NDArray[np.uint8]:
    """For each operation, the position of its name in `largest`, or that table's height."""
    matches = [
        pl.all_horizontal(
            _name_in(result, column) == name
            for column, name in zip(largest.columns, row, strict=True)
        )
        for row in largest.rows()
    ]
    rank = pl.coalesce(*(pl.when(m).then(n) for n, m in enumerate(matches)), largest.height)
    return np.concatenate(
        [
            batch.with_columns(rank=rank.cast(pl.UInt8))["rank"].to_numpy()
            for batch in result.telemetry.batches(["start", *largest.columns])
        ]
    )


def _name_in(result: Result, column: str) -> pl.Expr:
    if column != "capacity":
        return attribution.named([column])
    unnamed = result.folded.key.capacity_name(None)
    if result.folded.key.merge_capacities or column not in result.telemetry.columns:
        return pl.lit(unnamed)
    return attribution.named([column], unnamed)


def _figures(result: Result, capacity: str, episode: dict[str, Any] | None) -> dict[str, Any]:
    figures = result.summary.filter(capacity=capacity).select(_TOTALS).row(0, named=True)
    if episode is None:
        return {"episode_minutes": None, **figures}
    within = pl.col("timepoint").is_between(episode["start"], episode["end"], closed="left")
    timeline = attribution.timeline_of(result, [capacity])
    throttled = timeline.filter(within, pl.col("stage") != "none")
    return {"episode_minutes": throttled.height * TIMEPOINT_MINUTES, **figures}


def _opening(
    result: Result, moment: causes.Moment, episode: dict[str, Any] | None, is_worst: bool
) -> str:
    who = moment.capacity if len(result.jobs) > 1 else "the capacity"
    time = f"{wording.moment(time_of(moment.timepoint))} UTC"
    if episode is None and is_worst:
        return f"Nothing was throttled, and {who} was busiest at {time}."
    if episode is None:
        return f"At {time} {who} was not throttled."
    what = (
        f"{wording.duration(episode['minutes'])} from {wording.moment(episode['start'])} UTC"
        f" and reached {wording.stage(episode['stage']).lower()}"
    )
    if is_worst:
        return f"The worst episode throttled {who} for {what}."
    return f"At {time} {who} was in an episode that lasted {what}."


def _largest(shares: pl.DataFrame, columns: Sequence[str]) -> str:
    if shares.is_empty():
        return "It had no usage and no carryforward then."
    name, share = _label(shares.select(columns).row(0)), wording.share(shares["share_pct"][0])
    what = "usage and carryforward" if shares["carryforward_cu_seconds"].sum() else "usage"
    return f"The largest cause was {name}, with {share} of the {what}."


def _outcome(replays: pl.DataFrame) -> str:
    before, after = replays.row(0, named=True), replays.row(-1, named=True)
    who = "it" if replays.height == 2 else wording.listed(after["without"], 3)
    was, left = (wording.duration(row["throttled_minutes"]) for row in (before, after))
    if not before["throttled_minutes"]:
        hours = [wording.number(row["overage_cu_hours"], 1) for row in (before, after)]
        return f"Without {who}, overage goes from {hours[0]} to {hours[1]} CU-hours."
    if not after["throttled_minutes"]:
        return f"Without {who}, all throttling goes away."
    if after["episode_minutes"] is None:
        return f"Without {who}, throttling at other times goes from {was} to {left}."
    if after["episode_minutes"]:
        still = wording.duration(after["episode_minutes"])
        return f"Even without {who}, {still} of the episode is still throttled."
    return f"Without {who}, the episode goes away, and throttling in all goes from {was} to {left}."
