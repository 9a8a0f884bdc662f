"""Who caused it? The shares of one moment, and the replay without the largest."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from fabcore._ledger import Replay, worst_first
from fabcore.analysis import arguments, incident
from fabcore.analysis.attribution import UNNAMED, likely_causes
from fabcore.analysis.explain import moments
from fabcore.analysis.explain.recurrence import recurrence
from fabcore.answers import Answer, Scope, Table
from fabcore.errors import InputError
from fabcore.telemetry import UNNAMED_CAPACITY
from fabcore.timepoints import HOUR_TIMEPOINTS, TIMEPOINT_MINUTES, time_of
from fabcore.wording import Caveat, as_shown, duration, heading, listed, number, share, zoned

_TOTALS = ("throttled_minutes", "delayed", "rejected", "overage_cu_hours", "total_cost")
_OPENINGS = {
    "asked": "At {time} {who} was in an episode that lasted {what}.",
    "going_on": "Where the data ends, {who} is throttled, in an episode that lasts {what}.",
    "latest": "The latest episode throttled {who} for {what}.",
    "worst": "The worst episode throttled {who} for {what}.",
}
_NO_TOTALS = "explain needs operations, or daily totals for {time:day}: a series does not say who "
_NO_TOTALS += "used what. Add operation events or the Metrics app's Item History."
_BUSIEST = "This explains {name}, the busiest capacity at that time."


class Explanation(Answer):
    """One capacity in one timepoint: the busiest at a time, or that of the episode that matters.

    `causes` is the table of `Result.explain`, or that day's totals. `episode` is the throttling
    that holds the timepoint, if any. `replays` begins with the replay as it is, and each further
    row leaves out one more cause. `change` is what changed about the largest.
    """

    caveats: list[Caveat]
    _JSON_KEYS = ("capacity", "timepoint", "episode", "change")

    def __init__(self, replay: Replay, at: moments.When, by: arguments.By, top: int) -> None:
        columns = [*replay.telemetry.columns, *replay.telemetry.totals.columns]
        finest = [name for name in arguments.DIMENSIONS if name in {*columns, "capacity"}]
        self._by = arguments.columns_of(by or ("item" if "item" in columns else finest[0]), columns)
        candidates = moments.moments_at(replay, at)
        peak = max(candidates, key=lambda each: each.capacity in replay.with_operations)
        own = replay.only([peak.capacity])
        self.capacity = peak.capacity
        self.timepoint = time = time_of(peak.timepoint)
        self.caveats = [Caveat("busiest", _BUSIEST, name=peak.capacity)] * (len(candidates) > 1)
        self.caveats += replay.caveats
        self._who = "the capacity" if peak.capacity == UNNAMED_CAPACITY else peak.capacity
        self._currency = replay.scenario.prices.currency

        episodes, every_episode = map(incident.incident_episodes, (own, replay))
        holding = episodes.filter(pl.col("start") <= time, time < pl.col("end")).sort("cause")[-1:]
        self.episode = episode = next(holding.drop("incident").iter_rows(named=True), None)
        self._bouts = episodes.join(holding, on=["incident", "cause"], how="semi")
        self._incidents = episodes["incident"].unique(), own.summary["start", "end"].row(0)
        self._choice = "asked" if at else "worst"
        self._coming = ""
        end = moments.data_end(replay)
        if not at and (lookout := incident.Lookout(own, peak.capacity)).end > end - HOUR_TIMEPOINTS:
            situation = lookout.situation(end)
            if situation.state == "at_risk" and (cause := incident.cause_of(lookout, end)):
                self._coming = f"{situation.warning}, likely from {cause.name}"
        if episode and not at and episode["start"] < time_of(end) < episode["end"]:
            self._choice = "going_on"
        elif episode and not at and not holding.equals(worst_first(every_episode)[:1]):
            self._choice = "latest"

        self._day = None if own.with_operations else as_shown(time).date()
        if self._day:
            unknown = pl.lit(None, pl.Float64).alias("carryforward_cu_seconds")
            if (totals := likely_causes(own, [self._day], self._by)).is_empty():
                raise InputError(_NO_TOTALS, "operations_needed", time=time)
            self.causes = totals.with_columns(unknown, timepoint=time)
        else:
            self.causes = incident.ranked_at(own, [[peak]], self._by).drop("group")
        largest = self.causes.filter(not self._day).select(pl.col(self._by).replace(UNNAMED, None))
        # A part of the load does not throttle on its own, so leaving some of it out proves nothing.
        top *= "operations_incomplete" not in own.lacks
        types = {"without": pl.List(pl.String), "episode_minutes": pl.Float64()}
        self.replays = pl.DataFrame(_replays(own, episode, largest[:top]), schema_overrides=types)
        names = {key: name for row in largest[:1].to_dicts() for key, name in row.items() if name}
        self.change = incident.change_of(own, names, peak.timepoint) if names else None

    def _scope(self) -> Scope:
        return Scope(self._currency, self.timepoint, self.timepoint)

    def _answer(self) -> str:
        return " ".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        time = zoned(self.timepoint)
        if episode := self.episode:
            worst = heading(episode["stage" if episode["cause"] == "throttling" else "cause"])
            start = zoned(episode["start"])
            what = f"{duration(episode['minutes'])} from {start} and reached {worst.lower()}"
            yield _OPENINGS[self._choice].format(time=time, who=self._who, what=what)
        elif self._choice == "asked":
            yield f"At {time} {self._who} was not throttled."
        else:
            yield f"Nothing was throttled, and {self._who} was busiest at {time}."
        if self._bouts.height > 1:
            since = zoned(self._bouts["start"][0])
            in_all = duration(sum(self._bouts["minutes"]))
            yield f"It is one of {self._bouts.height:,} bouts since {since}, of {in_all} in all."
        yield self._largest() if self.causes.height else "It had no usage and no carryforward then."
        if self.replays.height > 1:
            yield _outcome(self.replays)
        if self.change:
            yield self.change.sentences
        if episode and (pattern := recurrence(self._bouts["incident"][0], *self._incidents)):
            yield f"Throttling recurs {pattern}."
        if self._coming:
            yield f"From the data's end, {self._who} {self._coming}: see fabcore recover."

    def _largest(self) -> str:
        row = self.causes.row(0, named=True)
        name = " / ".join(row[column] for column in self._by)
        if self._day is None:
            what = "usage" + " and carryforward" * any(self.causes[incident.AMOUNTS[1]])
            return f"The largest cause was {name}, with {share(row['share_pct'])} of the {what}."
        why = "what was throttled" if row["throttling_minutes"] or row["rejected"] else "all"
        return (
            f"The likely cause is {name}, with {row['cu_seconds']:,.0f} CU-seconds: that day, the "
            f"most of {why}. That is coarse: daily totals do not say when in the day work ran."
        )

    def _tables(self) -> Iterator[Table]:
        amounts = {"cu_seconds": "Usage", "carryforward_cu_seconds": "Carryforward"}
        if self._day:
            amounts = {"cu_seconds": "Usage", "throttling_minutes": "Throttled", "rejected": ""}
        title = "CU-seconds " + (f"on {self._day}" if self._day else f"at {zoned(self.timepoint)}")
        amounts |= {"share_pct": ""}
        shown = dict.fromkeys(self._by, "") | amounts
        tenths = dict.fromkeys(incident.AMOUNTS, lambda cu_seconds: number(cu_seconds, 1))
        yield Table("causes", self.causes, shown, title, totals=[*amounts], cells=tenths)
        shown = {"without": "Without"}
        shown |= {"episode_minutes": "This episode"} if self.episode else {}
        shown |= {"throttled_minutes": "All throttling", "delayed": "", "rejected": ""}
        shown = shown | {"total_cost": "Cost"} if self.replays.height > 1 else {}
        cells = {"without": lambda names: listed(names, 3) or "(as it is)"}
        yield Table("replays", self.replays, shown, "Without the largest causes", cells=cells)


def _replays(
    replay: Replay, episode: dict[str, Any] | None, largest: pl.DataFrame
) -> Iterator[dict[str, Any]]:
    """Yield the replay as it is, and without one more cause at a time while trouble is left."""
    labels = [" / ".join(names) for names in largest.fill_null(UNNAMED).rows()]
    lighter = replay.without_each(largest, cumulative=True)
    for count in range(len(labels) + 1):
        own = next(lighter) if count else replay
        row = own.summary.select(_TOTALS).row(0, named=True)
        minutes = None
        if episode:
            within = pl.col("timepoint").is_between(episode["start"], episode["end"], closed="left")
            throttled = own.timeline.filter(within, incident.STATE != "none")
            minutes = throttled.height * TIMEPOINT_MINUTES
        yield {"without": labels[:count], "episode_minutes": minutes, **row}
        # With no episode at the time, what there is to remove is overage, or throttling elsewhere.
        if not (minutes if episode else row["throttled_minutes"] or row["overage_cu_hours"]):
            return


def _outcome(replays: pl.DataFrame) -> str:
    before, *_, after = replays.to_dicts()
    who = "it" if replays.height == 2 else listed(after["without"], 3)
    was, left = (duration(row["throttled_minutes"]) for row in (before, after))
    if minutes := after["episode_minutes"]:
        return f"Even without {who}, {duration(minutes)} of the episode is still throttled."
    if not (before["throttled_minutes"] or before["episode_minutes"]):
        hours = [number(row["overage_cu_hours"], 1) for row in (before, after)]
        return f"Without {who}, overage goes from {hours[0]} to {hours[1]} CU-hours."
    if not after["throttled_minutes"]:
        return f"Without {who}, all throttling goes away."
    gone = "" if minutes is None else "the episode goes away, and "
    return f"Without {who}, {gone}throttling in all goes from {was} to {left}."
