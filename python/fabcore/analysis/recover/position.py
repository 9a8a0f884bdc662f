"""Where a capacity stands, and its ledger from then on, to try changes and new work on."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore._ledger import Replay, Work
from fabcore.analysis.incident import STATE, SURGE_PROTECTION, Lookout, Situation, Standing
from fabcore.futures import WEEK_TIMEPOINTS, Present, coming_hours
from fabcore.scenario import Event, Scenario
from fabcore.throttling import GAUGES, STAGES, THROTTLE_PCT, Gauge
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS, TIMEPOINT_MINUTES, timepoint_of
from fabcore.wording import shown_zone

# New work is followed for a week, its longest rhythm. What holds on the last day never ends.
SETTLED_MINUTES = (WEEK_TIMEPOINTS - DAY_TIMEPOINTS) * TIMEPOINT_MINUTES
# Throttling is over after half an hour without. A way out must keep it away for two hours.
_OVER_TIMEPOINTS = HOUR_TIMEPOINTS // 2
_LASTING_TIMEPOINTS = 2 * HOUR_TIMEPOINTS


class Ahead(NamedTuple):
    """The timeline from now on.

    With new work, a condition is over once it has stayed away for `quiet_timepoints`. With none,
    that is 0, and the timeline runs until nothing is owed.
    """

    rows: pl.DataFrame
    quiet_timepoints: int

    def minutes_while(
        self, holds: pl.Expr, gauge: Gauge = GAUGES[0], above_pct: float = THROTTLE_PCT
    ) -> float:
        """Return how long `holds` goes on. Past the timeline, it is `gauge` above `above_pct`."""
        rows = np.flatnonzero(self.rows.select(holds).to_series().to_numpy())
        if self.quiet_timepoints:
            rows = rows[np.cumsum(np.diff(rows, prepend=-1) > self.quiet_timepoints) == 0]
        count = int(rows.max(initial=-1)) + 1
        if self.quiet_timepoints and count * TIMEPOINT_MINUTES > SETTLED_MINUTES:
            return math.inf
        if count and count == self.rows.height and not self.rows["overage_cu_seconds"][-1]:
            # The timeline stops a week after the last window, when Microsoft's formula is exact.
            minutes = gauge.idle_minutes(self.rows[gauge.column][-1] - above_pct)
            count += max(math.ceil(round(minutes / TIMEPOINT_MINUTES, 6)) - 1, 0)
        return count * TIMEPOINT_MINUTES

    def wait_minutes(self) -> float:
        """Return how long until no work is delayed or turned away."""
        return self.minutes_while(STATE != "none")

    def stage_minutes(self, stage: str, gauge: Gauge = GAUGES[-1]) -> float:
        """Return how long until a stage and all worse ones, or surge protection, are over."""
        holds = pl.col(SURGE_PROTECTION)
        if stage in STAGES:
            holds = pl.col("stage").is_in(STAGES[STAGES.index(stage) :])
        # A worse stage may come late in the episode, however long the break before it.
        holds &= pl.int_range(pl.len()) < self.wait_minutes() / TIMEPOINT_MINUTES
        patient = Ahead(self.rows, self.quiet_timepoints and WEEK_TIMEPOINTS)
        return patient.minutes_while(holds, gauge)


class Outlook(NamedTuple):
    """A capacity as it stands, seen from `now`, with new `work` or none."""

    standing: Standing
    now: int
    work: Work | None = None
    quiet_timepoints: int = 0

    def ahead(self, *changes: Event) -> Ahead:
        """Return the timeline from now on, with these changes."""
        kept = ("sku", "surge_protection", "on_demand", "autoscale")
        plain = Scenario(**{key: getattr(self.standing.scenario, key) for key in kept})
        replay = Replay(None, plain).starting_from("", self.standing.known)
        replay = replay.with_work("", self.work) if self.work else replay
        rows = replay.with_history("", self.standing.states(*changes)).timeline
        rows = rows[self.now - timepoint_of(rows["timepoint"][0]) :]
        return Ahead(rows[:WEEK_TIMEPOINTS] if self.work else rows, self.quiet_timepoints)


class Expected(NamedTuple):
    """The timeline of each future, shortest wait first, and the median load of their first day.

    A way out must stand `busy`: four futures in five have a shorter wait.
    """

    futures: Sequence[Ahead] = ()
    busy: Outlook | None = None
    mean_cu: float | None = None


class Position(NamedTuple):
    """`idle` is the outlook with no new work. Typed readings have no `lookout`.

    `idle.now` is later than the data's `end` if work that has run has yet to throttle. `ahead` is
    how far to look for throttling that has not begun, and 0 if there is none to expect.
    """

    idle: Outlook
    situation: Situation = Situation("healthy")
    lookout: Lookout | None = None
    end: int = 0
    ahead: int = 0

    def expected(self, without: Mapping[str, str] | None = None) -> Expected:
        """Return the futures, with some work stopped if given. Its debt and smoothed usage stay."""
        replay = self.lookout and self.lookout.demand
        if not self.lookout or self.idle.standing.state.paused or (without and not replay):
            return Expected()
        if replay and without:
            (replay,) = replay.without_each(pl.DataFrame([without]))
        work = replay.work_of(self.lookout.name) if replay else self.lookout.work
        present = Present(work, shown_zone(), self.end)
        length = WEEK_TIMEPOINTS + self.idle.now - self.end
        works = [work.drawn(each) for each in coming_hours(present, length)]
        days = [w.demand_cu_seconds([self.end, self.end + DAY_TIMEPOINTS]).sum() for w in works]
        if self.ahead:
            works += map(work.drawn, self.lookout.going_on(present, self.ahead + 1))
        if not works:
            return Expected()
        quiet = max(self.ahead + 1, _OVER_TIMEPOINTS)
        futures = [self.idle._replace(work=each, quiet_timepoints=quiet).ahead() for each in works]
        waits = np.array([each.wait_minutes() for each in futures])
        # While throttling has yet to begin, only the futures that bring it count.
        order = [n for n in np.argsort(waits, kind="stable") if waits[n] or not self.ahead] or [0]
        lasting = max(quiet, _LASTING_TIMEPOINTS)
        busy = self.idle._replace(work=works[order[len(order) * 4 // 5]], quiet_timepoints=lasting)
        mean_cu = float(np.median(days)) / 86_400 if days else None
        return Expected([futures[n] for n in order], busy, mean_cu)


def position_of(lookout: Lookout, now: int, ahead: int = HOUR_TIMEPOINTS) -> Position:
    """Return the position at the end of a capacity's data, or at an earlier timepoint."""
    situation = lookout.situation(now, ahead)
    is_exact = now < lookout.exact_until
    end = min(now, lookout.end) if is_exact else lookout.last_seen(now)
    idle = Outlook(lookout.standing(end, is_exact), end)
    throttled = idle.ahead().rows.select(STATE != "none").to_series().arg_true()
    # Work that has run may throttle only when its window opens.
    idle = idle._replace(now=end + throttled[0]) if is_exact and len(throttled) else idle
    is_coming = (situation.state == "at_risk" or lookout.last_throttled(end)) and not len(throttled)
    return Position(idle, situation, lookout, end, ahead + now - end if is_coming else 0)
