"""Where a capacity stands, and its outlook with no new work, the work expected, or less of it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore._ledger import KnownState, Replay, Window
from fabcore.analysis.incident import (
    LOOKAHEAD_TIMEPOINTS,
    STATE,
    WORK_TIMEPOINTS,
    Lookout,
    Outlook,
    Standing,
)
from fabcore.futures import Demand, coming_hours
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS, time_of, timepoint_of
from fabcore.wording import shown_zone

# Throttling is over after half an hour without. A way out must keep it away for two hours.
_OVER_TIMEPOINTS = HOUR_TIMEPOINTS // 2
_LASTING_TIMEPOINTS = 2 * HOUR_TIMEPOINTS


class Expected(NamedTuple):
    """The outlooks with each future's work, shortest wait first, and its mean first day."""

    futures: Sequence[Outlook] = ()
    daily_cu_seconds: float | None = None

    @property
    def usual(self) -> Outlook | None:
        """The future with the median wait."""
        return self.futures[len(self.futures) // 2] if self.futures else None

    @property
    def busy(self) -> Outlook | None:
        """The future that a way out must stand: four in five have a shorter wait."""
        if not self.futures:
            return None
        outlook = self.futures[len(self.futures) * 4 // 5]
        quiet = max(outlook.quiet_timepoints or 0, _LASTING_TIMEPOINTS)
        return outlook._replace(quiet_timepoints=quiet)


class Position(NamedTuple):
    """`source` is operations, series or gauges. `idle` is the outlook with no new work.

    `idle.now` is later than `end`, the data's end, if work that has run has yet to throttle.
    `ahead` is how far to look for throttling that has not begun, and 0 once it has.
    """

    source: str
    standing: Standing
    idle: Outlook
    end: int | None = None
    ahead: int = 0
    lookout: Lookout | None = None
    # The operations as demand, with those that were rejected.
    operations: Replay | None = None

    def expected(self, without: Mapping[str, str] | None = None) -> Expected:
        """Return the futures, with some work stopped if given. Its debt and smoothed usage stay.

        While throttling has yet to begin, only the futures that bring it count.
        """
        assert self.lookout is not None and self.end is not None
        replay = self.operations
        if replay and without:
            (replay,) = replay.without_each(pl.DataFrame([without]))
        work = replay.work_of(self.lookout.name) if replay else self.lookout.work
        demand = Demand(work, shown_zone(), self.end)
        length = WORK_TIMEPOINTS + self.idle.now - self.end
        works = [work.drawn(each) for each in coming_hours(demand, length)]
        first_day = [self.end, self.end + DAY_TIMEPOINTS]
        days = [each.demand_cu_seconds(first_day).sum() for each in works]
        if self.ahead:
            works += map(work.drawn, self.lookout.going_on(demand, self.ahead + 1))
        quiet = max(self.ahead + 1, _OVER_TIMEPOINTS)
        outlooks = [self.standing.outlook(each, quiet) for each in works]
        waits = np.array([each.ahead().wait_minutes() for each in outlooks])
        order = [n for n in np.argsort(waits, kind="stable") if waits[n] or not self.ahead]
        futures = [outlooks[n] for n in order] or outlooks[:1]
        return Expected(futures, float(np.median(days)) if days else None)


def position_of(lookout: Lookout, now: int, ahead: int = LOOKAHEAD_TIMEPOINTS) -> Position:
    """Return the position at the end of a capacity's data, or at an earlier timepoint."""
    own = lookout.capacity
    operations = lookout.operations_at(now)
    if operations and own.is_series and "operations_incomplete" in operations.lacks:
        operations = None
    operations = operations and operations.under(operations.scenario, as_recorded=False)
    if own.is_series or now > lookout.end:
        standing = lookout.standing(lookout.last_seen_by(now))
        if now > lookout.end:
            # Only a recorded pause comes after the data, and that has settled all debt.
            standing = Standing(own.scenario, lookout.state_at(now), KnownState(now, 0))
        idle = standing.outlook()
        ahead *= not idle.ahead().wait_minutes()
        return Position("series", standing, idle, idle.now, ahead, lookout, operations)
    idle = Outlook(lookout.replay, [s for s in own.states if s.timepoint <= now], now)
    # Work that has run may throttle only when its window opens.
    throttled = idle.ahead().rows.select(STATE != "none").to_series().arg_true()
    start = now + (throttled[0] if len(throttled) else 0)
    pauses = lookout.timeline.filter("paused", pl.col("timepoint") < time_of(now))["timepoint"]
    windows = open_windows(lookout.replay, timepoint_of(pauses[-1]) if len(pauses) else 0, start)
    standing = lookout.standing(start)._replace(state=lookout.state_at(now))
    standing = standing._replace(known=standing.known._replace(windows=windows))
    ahead *= throttled.is_empty()
    return Position(
        "operations", standing, idle._replace(now=start), now, ahead, lookout, operations
    )


def open_windows(replay: Replay, since: int, now: int) -> list[Window]:
    """Return the windows that open after `since` and count in `now`, cut to what is left."""
    col = pl.col
    block = now - now % BACKGROUND_BLOCK_TIMEPOINTS
    loads = (
        (col("outcome") != "rejected") & ~col("on_demand") & pl.coalesce(col("^billable$"), True)
    )
    opens = col("opens").clip(pl.when(col("kind") == "background").then(block).otherwise(now))
    length = col("opens") + col("length") - opens
    parts = [
        batch.lazy()
        .filter(loads, col("opens") > since, length > 0)
        .group_by("kind", opens.alias("from"), length.alias("lasts"))
        .agg((col("replayed_cu_seconds") / col("length") * length).sum())
        .collect()
        for batch in replay.rows(["kind", "billable"])
    ]
    summed = pl.concat(parts).group_by("kind", "from", "lasts").sum()
    return [Window._make(row) for row in summed.rows()]
