"""Where a capacity stands, and its outlook with no new work, the work expected, or less of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore._ledger import KnownState, Replay, Window
from fabcore.analysis.incident import STATE, Lookout, Situation, Standing
from fabcore.analysis.recover.outlook import Outlook, outlook_of
from fabcore.errors import InputError, suggestion
from fabcore.futures import WEEK_TIMEPOINTS, Present, coming_hours
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS, TIMEPOINT_MICROS, TIMEPOINT_SECONDS
from fabcore.wording import shown_zone

# Throttling is over after half an hour without. A way out must keep it away for two hours.
_OVER_TIMEPOINTS = HOUR_TIMEPOINTS // 2
_LASTING_TIMEPOINTS = 2 * HOUR_TIMEPOINTS
# The busiest workspace is that of the hours by which today is judged, not of the last spike.
_BUSIEST_TIMEPOINTS = 4 * HOUR_TIMEPOINTS


class Expected(NamedTuple):
    """The outlook in each future, shortest wait first, and the median load of their first day.

    `usual` has the median wait. A way out must stand `busy`: four in five have a shorter wait.
    """

    futures: Sequence[Outlook] = ()
    usual: Outlook | None = None
    busy: Outlook | None = None
    mean_cu: float | None = None


class Position(NamedTuple):
    """`idle` is the outlook with no new work. Typed readings have no `lookout`.

    `idle.now` is later than `end`, the data's end, if work that has run has yet to throttle.
    `ahead` is how far to look for throttling that has not begun, and 0 if there is none to expect.
    """

    standing: Standing
    idle: Outlook
    situation: Situation = Situation("healthy")
    lookout: Lookout | None = None
    end: int = 0
    ahead: int = 0

    @property
    def operations(self) -> Replay | None:
        """The operations as demand, with those that were rejected, if they are all the load."""
        replay = self.lookout.operations if self.lookout and not self.lookout.is_partial else None
        return replay and replay.under(replay.scenario, as_recorded=False)

    def expected(self, without: Mapping[str, str] | None = None) -> Expected:
        """Return the futures, with some work stopped if given. Its debt and smoothed usage stay."""
        replay = self.operations
        if self.lookout is None or self.standing.state.paused or (without and not replay):
            return Expected()
        if replay and without:
            (replay,) = replay.without_each(pl.DataFrame([without]))
        work = replay.work_of(self.lookout.name) if replay else self.lookout.work
        demand = Present(work, shown_zone(), self.end)
        length = WEEK_TIMEPOINTS + self.idle.now - self.end
        works = [work.drawn(each) for each in coming_hours(demand, length)]
        days = [w.demand_cu_seconds([self.end, self.end + DAY_TIMEPOINTS]).sum() for w in works]
        mean_cu = float(np.median(days)) / (DAY_TIMEPOINTS * TIMEPOINT_SECONDS) if days else None
        if self.ahead:
            works += map(work.drawn, self.lookout.going_on(demand, self.ahead + 1))
        if not works:
            return Expected()
        quiet = max(self.ahead + 1, _OVER_TIMEPOINTS)
        outlooks = [outlook_of(self.standing, each, quiet) for each in works]
        waits = np.array([each.ahead().wait_minutes() for each in outlooks])
        # While throttling has yet to begin, only the futures that bring it count.
        order = [n for n in np.argsort(waits, kind="stable") if waits[n] or not self.ahead]
        futures = [outlooks[n] for n in order or [0]]
        lasting = max(quiet, _LASTING_TIMEPOINTS)
        busy = futures[len(futures) * 4 // 5]._replace(quiet_timepoints=lasting)
        return Expected(futures, futures[len(futures) // 2], busy, mean_cu)

    def to_move(self, typed: str | None, expected: Expected) -> tuple[str | None, int | None]:
        """Return the workspace that was asked for or is busiest, and its viewers if known."""
        replay = self.operations
        if not (replay and expected.mean_cu and "workspace" in replay.telemetry.columns):
            if typed is None:
                return None, None
            problem = "a move needs 24 hours or more of operations with workspaces"
            raise InputError(problem, parameter="workspace")
        since, until = (
            t * TIMEPOINT_MICROS for t in (self.end - _BUSIEST_TIMEPOINTS, self.end + 1)
        )
        sums = replay.sums(["workspace", "kind", "user"], [(0, since), (since, until)])
        of_late = (pl.col("on_demand_cu_seconds") - pl.col("cu_seconds")) * pl.col("period")
        ranked = sums.sort(of_late.sum().over("workspace"), "workspace")["workspace"]
        names = ranked.drop_nulls().unique(maintain_order=True).to_list()
        meant = names if typed is None else replay.telemetry.names("workspace").meant_by(typed)
        for name in (each for each in meant if each in names):
            users = sums.filter(workspace=name, kind="interactive")["user"]
            return name, None if users.has_nulls() else users.n_unique()
        if typed is None:
            return None, None
        problem = f'"{typed}" has no recent work on this capacity.{suggestion(typed, names)}'
        raise InputError(problem, parameter="workspace")


def position_of(
    lookout: Lookout, now: int, situation: Situation, ahead: int = HOUR_TIMEPOINTS
) -> Position:
    """Return the position at the end of a capacity's data, or at an earlier timepoint."""
    if lookout.capacity.is_series or now >= lookout.settled or not lookout.operations:
        now = lookout.last_seen(now)
        standing = lookout.standing(now)
        idle = outlook_of(standing)
    else:
        states = [each for each in lookout.capacity.states if each.timepoint <= now]
        rows = Outlook(lookout.operations, states, now).ahead().rows
        # Work that has run may throttle only when its window opens.
        lag = next(iter(rows.select(STATE != "none").to_series().arg_true()), 0)
        idle = Outlook(lookout.operations, states, now + lag)
        standing = lookout.standing(now)
        for row in rows[lag : lag + 1].to_dicts():
            windows = _open_windows(lookout.operations, idle.now)
            owed = row["carryforward_cu_seconds"], windows, row["surge_protection"]
            standing = standing._replace(known=KnownState(idle.now, *owed))
    is_expected = situation.state == "at_risk" or lookout.last_throttled(now) is not None
    ahead *= is_expected and not idle.ahead().wait_minutes()
    return Position(standing, idle, situation, lookout, now, ahead)


def _open_windows(replay: Replay, now: int) -> list[Window]:
    """Return the windows that count from `now` on, cut to what is left of them."""
    col = pl.col
    block = now - now % BACKGROUND_BLOCK_TIMEPOINTS
    loads = (
        (col("outcome") != "rejected") & ~col("on_demand") & pl.coalesce(col("^billable$"), True)
    )
    opens = col("opens").clip(pl.when(kind="background").then(block).otherwise(now))
    length = col("closes") - opens
    left = col("replayed_cu_seconds") / col("length") * length
    parts = (
        batch.filter(loads, col("closes") > now, length > 0).select("kind", opens, length, left)
        for batch in replay.rows(["kind", "billable"])
    )
    summed = pl.concat(parts).group_by("kind", "opens", "closes").sum()
    return [Window._make(row) for row in summed.rows()]
