"""Who caused it? The shares of one moment, and the replay without the largest."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import polars as pl

from fabcore._ledger import Replay, worst_first
from fabcore.analysis import arguments
from fabcore.analysis.arguments import By
from fabcore.analysis.attribution import UNNAMED
from fabcore.analysis.explain import moments
from fabcore.analysis.explain.recurrence import recurrence, with_incidents
from fabcore.analysis.incident import (
    AMOUNTS,
    STATE,
    SURGE_PROTECTION,
    Lookout,
    change_of,
    incident_episodes,
)
from fabcore.answers import Answer, Scope, Table
from fabcore.errors import InputError
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT_MINUTES, time_of
from fabcore.wording import Caveat, duration, heading, listed, number, share, zoned

_TOTALS = ("throttled_minutes", "delayed", "rejected", "overage_cu_hours", "total_cost")
_REPLAY_SCHEMA = {
    "without": pl.List(pl.String),
    "episode_minutes": pl.Float64(),
    **{n: pl.Int64() if n in ("delayed", "rejected") else pl.Float64() for n in _TOTALS},
}
_BUSIEST = "This explains {name}, the busiest capacity at that time."


class Explanation(Answer):
    """One capacity in one timepoint: the busiest at a time, or that of the episode that matters.

    `causes` is the table of `Result.explain`, and `episode` the throttling that holds the
    timepoint, if any. `replays` begins with the replay as it is, and each further row leaves out
    one more cause. `episode_minutes` is the throttling that is left within the episode's time.
    `change` is what changed about the largest cause.
    """

    caveats: list[Caveat]
    _JSON_KEYS = ("capacity", "timepoint", "episode", "change")

    def __init__(
        self, replay: Replay, at: datetime | str | None, by: By, top: int, capacity: str | None
    ) -> None:
        self._by = arguments.columns_of(by, replay.telemetry.columns)
        self._currency = replay.scenario.prices.currency
        is_named = len(replay.spans_micros) > 1
        replay = replay.only(arguments.chosen_capacities(replay, capacity))
        candidates = moments.moments_at(replay, at)
        peak = max(candidates, key=lambda each: each.capacity in replay.with_operations)
        if peak.capacity not in replay.with_operations:
            problem = f'"{peak.capacity}" has only a series, and no operations'
            raise InputError(problem, parameter="capacity")
        own = replay.only([peak.capacity])
        self.capacity = peak.capacity
        self._who = peak.capacity if is_named else "the capacity"
        self.timepoint = time = time_of(peak.timepoint)
        self.causes = moments.summed(own, [peak], self._by)
        self.caveats = [Caveat("busiest", _BUSIEST, name=peak.capacity)] * (len(candidates) > 1)
        self.caveats += replay.caveats

        episodes = with_incidents(incident_episodes(own))
        holding = (
            episodes.filter(pl.col("start") <= time, time < pl.col("end")).sort("cause").tail(1)
        )
        self.episode = next(holding.drop("incident").iter_rows(named=True), None)
        self._bouts = episodes.join(holding, on=["incident", "cause"], how="semi")
        self._recurrence = recurrence(own, episodes, time) if self.episode else None
        end = moments.data_end(replay)
        self._choice = "asked" if at is not None else _choice(replay, self.episode, time_of(end))
        is_recent = at is None and self.episode and peak.timepoint > end - DAY_TIMEPOINTS
        self._situation = Lookout(own, peak.capacity).situation(end) if is_recent else None

        largest = self.causes.select(pl.col(self._by).replace(UNNAMED, None))
        self.replays = _replays(own, self.episode, largest.head(top))
        names = {key: name for row in largest[:1].to_dicts() for key, name in row.items() if name}
        self.change = change_of(own, names, peak.timepoint) if names else None

    def _scope(self) -> Scope:
        episode = self.episode or {}
        return Scope(self._currency, episode.get("start"), episode.get("end"))

    def _answer(self) -> str:
        return " ".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        yield self._opening()
        if self._bouts.height > 1:
            since = zoned(self._bouts["start"][0])
            in_all = duration(sum(self._bouts["minutes"]))
            yield f"It is one of {self._bouts.height:,} bouts since {since}, of {in_all} in all."
        if self.causes.is_empty():
            yield "It had no usage and no carryforward then."
            return
        name = " / ".join(self.causes.select(self._by).row(0))
        what = "usage and carryforward" if self.causes[AMOUNTS[1]].sum() else "usage"
        part = share(self.causes["share_pct"][0])
        yield f"The largest cause was {name}, with {part} of the {what}."
        if self.replays.height > 1:
            yield _outcome(self.replays)
        if self.change:
            yield self.change.sentences
        if self._recurrence:
            yield f"Throttling recurs {self._recurrence}."
        if self._situation and self._situation.state == "at_risk":
            warning = self._situation.warning
            yield f"From the data's end, {self._who} {warning}: fabcore recover has the ways out."

    def _opening(self) -> str:
        who = self._who
        if self.episode is None and self._choice == "asked":
            return f"At {zoned(self.timepoint)} {who} was not throttled."
        if self.episode is None:
            return f"Nothing was throttled, and {who} was busiest at {zoned(self.timepoint)}."
        is_surge = self.episode["cause"] == SURGE_PROTECTION
        worst = heading(self.episode["cause" if is_surge else "stage"]).lower()
        start = zoned(self.episode["start"])
        what = f"{duration(self.episode['minutes'])} from {start} and reached {worst}"
        if self._choice == "asked":
            return f"At {zoned(self.timepoint)} {who} was in an episode that lasted {what}."
        if self._choice == "going_on":
            return f"Where the data ends, {who} is throttled, in an episode of {what}."
        return f"The {self._choice} episode throttled {who} for {what}."

    def _tables(self) -> Iterator[Table]:
        amounts = dict(zip(AMOUNTS, ("Usage", "Carryforward"), strict=True))
        yield Table(
            "causes",
            self.causes,
            dict.fromkeys(self._by, "") | amounts | {"share_pct": ""},
            f"CU-seconds at {zoned(self.timepoint)}",
            totals=(*AMOUNTS, "share_pct"),
            cells=dict.fromkeys(AMOUNTS, lambda cu_seconds: number(cu_seconds, 1)),
        )
        shown = {"without": "Replay"} | (
            {"episode_minutes": "This episode"} if self.episode else {}
        )
        shown |= {"throttled_minutes": "All throttling", "delayed": "", "rejected": ""}
        shown = shown | {"total_cost": "Cost"} if self.replays.height > 1 else {}
        title = "Without the largest causes"
        yield Table("replays", self.replays, shown, title, cells={"without": _replay_name})


def _replay_name(without: Sequence[str]) -> str:
    verb = "And without" if len(without) > 1 else "Without"
    return f"{verb} {without[-1]}" if without else "As it is"


def _outcome(replays: pl.DataFrame) -> str:
    before = replays.row(0, named=True)
    after = replays.row(-1, named=True)
    who = "it" if replays.height == 2 else listed(after["without"], 3)
    was, left = (duration(row["throttled_minutes"]) for row in (before, after))
    if after["episode_minutes"]:
        still = duration(after["episode_minutes"])
        return f"Even without {who}, {still} of the episode is still throttled."
    if not (before["throttled_minutes"] or before["episode_minutes"]):
        hours = [number(row["overage_cu_hours"], 1) for row in (before, after)]
        return f"Without {who}, overage goes from {hours[0]} to {hours[1]} CU-hours."
    if not after["throttled_minutes"]:
        return f"Without {who}, all throttling goes away."
    if after["episode_minutes"] is None:
        return f"Without {who}, throttling at other times goes from {was} to {left}."
    return f"Without {who}, the episode goes away, and throttling in all goes from {was} to {left}."


def _choice(replay: Replay, episode: dict[str, Any] | None, end: datetime) -> str:
    if episode and episode["start"] < end < episode["end"]:
        return "going_on"
    worst = worst_first(incident_episodes(replay)).head(1).to_dicts()
    return "worst" if episode is None or episode in worst else "latest"


def _replays(replay: Replay, episode: dict[str, Any] | None, largest: pl.DataFrame) -> pl.DataFrame:
    """Return the replay as it is, and without one more cause at a time while trouble is left."""
    rows = [{"without": [], **_figures(replay, episode)}]
    # With no episode at the time, what there is to remove is overage, or throttling elsewhere.
    trouble = ["episode_minutes"] if episode else ["throttled_minutes", "overage_cu_hours"]
    labels = [" / ".join(names) for names in largest.fill_null(UNNAMED).rows()]
    lighter = replay.without_each(largest, cumulative=True)
    while len(rows) <= len(labels) and any(rows[-1][name] for name in trouble):
        rows.append({"without": labels[: len(rows)], **_figures(next(lighter), episode)})
    return pl.DataFrame(rows, _REPLAY_SCHEMA)


def _figures(replay: Replay, episode: dict[str, Any] | None) -> dict[str, Any]:
    figures = replay.summary.select(_TOTALS).row(0, named=True)
    if episode is None:
        return {"episode_minutes": None, **figures}
    within = pl.col("timepoint").is_between(episode["start"], episode["end"], closed="left")
    throttled = replay.timeline.filter(within, STATE != "none")
    return {"episode_minutes": throttled.height * TIMEPOINT_MINUTES, **figures}
