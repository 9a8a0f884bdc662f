"""How one capacity stands at any moment, and its chance of throttling soon, from its past alone."""

import math
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from fabcore._ledger import Future, KnownState, Replay, Stretch, Trial, Work, arrivals_of
from fabcore.analysis.incident.choosing import SAME_INCIDENT_TIMEPOINTS, of_series, with_record
from fabcore.analysis.incident.standing import Standing, open_windows, windows_of
from fabcore.futures import Present, carried_on, coming_hours
from fabcore.scenario import RECORDED, CapacityState, Workload
from fabcore.telemetry import Coverage
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS, GAUGES, ROLLING_TIMEPOINTS
from fabcore.timepoints import HOUR_TIMEPOINTS, TIMEPOINT_MINUTES, time_of, timepoint_of
from fabcore.wording import chance, duration, shown_zone

SURGE_PROTECTION = "surge_protection"
# What users meet in a timepoint. A stage of throttling hides surge protection.
STATE = pl.when(SURGE_PROTECTION, stage="none").then(pl.lit(SURGE_PROTECTION)).otherwise("stage")
# A little under even, since a missed episode costs more than a false alarm.
ALERT_FROM_PROBABILITY = 0.4
# An assumption: the mean length, exponentially distributed, of a load that no earlier day had.
_UNUSUAL_LOAD_MINUTES = 45
_CARRY = "carryforward_cu_seconds"


class Situation(NamedTuple):
    """`state` is paused, healthy, at_risk, surge_protection or a stage of throttling."""

    state: str
    throttling_probability: float = 0.0
    minutes_to_throttling: float | None = None

    @property
    def warning(self) -> str:
        """What is coming, as the end of a sentence about the capacity."""
        if self.state != "at_risk":
            return "is unlikely to throttle soon"
        verb = "will probably" if self.throttling_probability >= 0.5 else "may well"
        about = duration(max(round(self.minutes_to_throttling or 0), 1))
        return f"{verb} throttle in about {about} ({chance(self.throttling_probability)} chance)"


class Lookout:
    """The `timeline` is that of the recorded series where it is fresh, else of the operations.

    `past` is the replay without what came after the moment to be judged. `end` is the last
    timepoint that the data tells of, and `operations` is None if they do not reach that far.
    `demand` has those that were rejected too, and is None unless they are all the load.
    """

    def __init__(self, replay: Replay, name: str, past: Replay | None = None) -> None:
        self.name = name
        own = replay.only([name])
        self.is_partial = "operations_incomplete" in own.lacks
        self.operations = (past or own).only([name]) if name in own.with_operations else None
        self.capacity = own.capacities[name]
        self.timeline = own.timeline
        self._prices = replay.scenario.prices
        last = timepoint_of(max(own.summary["end"]))
        series = replay.recorded.series.get(name)
        what_ifs = own.scenario_of(name).on_demand, own.scenario.placement
        if series is not None and own.scenario.workload == Workload() and not any(what_ifs):
            lead = timepoint_of(series["timepoint"][-1]) - last
            if lead >= -BACKGROUND_BLOCK_TIMEPOINTS:
                alone = of_series(own, name, series)
                self.capacity = alone.capacities[name]
                self.timeline = with_record(alone.timeline, series)
                self.operations = self.operations if lead <= HOUR_TIMEPOINTS else None
        whole = None if self.is_partial else self.operations
        self.demand = whole and whole.under(whole.scenario, as_recorded=False)
        self.timeline = self.timeline.with_columns(state=STATE)
        self.first = timepoint_of(self.timeline["timepoint"][0])
        self.throttled = np.flatnonzero((self.timeline["state"] != "none").to_numpy()) + self.first
        is_first = np.diff(self.throttled, prepend=0) > SAME_INCIDENT_TIMEPOINTS
        self.incident_starts = self.throttled[is_first]

        seen = self.capacity.series_timepoints
        if seen is None:
            edges = np.arange(self.first, last + 2)
            is_busy = own.work_of(name).demand_cu_seconds(edges).any(axis=1)
            seen = pl.Series([self.first, *edges[:-1][is_busy], last])
        self._pauses = replay.recorded.pauses(name)
        switches = [each.timepoint for each in self._pauses]
        self._coverage = Coverage(np.append(seen, switches), (), shown_zone())
        # A pause after the data has settled all that was owed.
        self.settled = next((each for each in switches if each > seen[-1]), math.inf)
        # Until then operations, and not only gauges, say what is committed.
        self.exact_until = self.settled if self.operations and not self.capacity.is_series else 0
        self.end = int(self._coverage.seen[-1]) + (not self.capacity.is_series)

    @cached_property
    def work(self) -> Work:
        return arrivals_of(self.timeline, self.end + self.capacity.is_series)

    def last_seen(self, now: int) -> int:
        """Return the last timepoint with data up to `now`, which is not before `first`."""
        return int(self._coverage.seen[np.searchsorted(self._coverage.seen, now, "right") - 1])

    def is_stale(self, now: int, after: timedelta) -> bool:
        """Return whether a running capacity has sent nothing for longer than `after` and usual."""
        return self._coverage.is_overdue(time_of(now), after) and not self.state_at(now).paused

    def last_throttled(self, now: int, within: int = SAME_INCIDENT_TIMEPOINTS) -> int | None:
        """Return the last throttled timepoint before `now`, if it is of the same incident."""
        since, until = np.searchsorted(self.throttled, [now - within, now])
        return int(self.throttled[until - 1]) if until > since else None

    def state_at(self, now: int) -> CapacityState:
        """Return the SKU and threshold, and whether the record or else the scenario pauses it."""
        first, *later = self.capacity.states
        state = [first, *(each for each in later if each.timepoint <= now)][-1]
        pauses = [each for each in self._pauses if each.timepoint <= now]
        return state._replace(paused=bool(pauses[-1].paused)) if pauses else state

    def row(self, now: int) -> dict[str, Any]:
        """Return the timeline's row. That of a series holds until its next one."""
        if now >= self.settled:
            return dict.fromkeys(self.timeline.columns, 0) | {"state": "none"}
        now = self.last_seen(now) if self.capacity.is_series else now
        return self.timeline.row(min(now - self.first, self.timeline.height - 1), named=True)

    def standing(self, now: int, is_exact: bool = False) -> Standing:
        """Return what the capacity owes: by its operations, or much faster by its gauges."""
        row, own = self.row(now), self.capacity.scenario
        loads = (gauge.load_cu_seconds(row[gauge.column], row["base_cu"]) for gauge in GAUGES)
        usage = row["interactive_cu_seconds"], row["background_cu_seconds"]
        windows = windows_of([max(load - row[_CARRY], 0) for load in loads], now, usage)
        if is_exact and self.operations:
            so_far = [each for each in self.capacity.states if each.timepoint <= now]
            windows = open_windows(self.operations.with_history(self.name, so_far), now)
        known = KnownState(now, row[_CARRY], windows, bool(row[SURGE_PROTECTION]))
        reserved_cu = self._prices.reserved_on(time_of(now).date(), own.region)
        prices = replace(own.prices, reserved_cu=reserved_cu, reservations=())
        billed = self.timeline["overage_cu_seconds"][: now - self.first].tail(ROLLING_TIMEPOINTS)
        return Standing(own, self.state_at(now), known, prices, billed.to_numpy() / 3600)

    def going_on(self, demand: Present, timepoints: int) -> list[Future]:
        """Return futures in which today's interactive work goes on, whatever other days did.

        After a bout, one repeats the last hour, with its worst ten minutes cut as a one-off.
        """
        futures = [carried_on(demand, timepoints)]
        if self.last_throttled(demand.now):
            edges = range(demand.now - HOUR_TIMEPOINTS, demand.now + 1, BACKGROUND_BLOCK_TIMEPOINTS)
            costs = demand.work.demand_cu_seconds(edges)[:, 0]
            factors = np.minimum(np.sort(costs)[-2] / costs.clip(1e-9), 1)
            hours = range(HOUR_TIMEPOINTS, timepoints + HOUR_TIMEPOINTS, HOUR_TIMEPOINTS)
            blocks = list(zip(edges, edges[1:], factors, strict=False))
            futures.append([Stretch(a, b, shift, by, 0) for shift in hours for a, b, by in blocks])
        return futures

    def chance(self, now: int, end: int) -> Situation:
        """Return the chance of throttling after `now` and up to `end`.

        It is the share of comparable days that would throttle, or the chance that the present
        load goes on for long enough to, whichever is higher.
        """
        # Work is guessed from here on. A window opens after its operation's end.
        since = min(self.last_seen(now) + (not self.capacity.is_series), now)
        standing = self.standing(since)
        states = standing.states()[:1]
        if standing.scenario.sku != RECORDED and not standing.scenario.autoscale:
            states += [each for each in self.capacity.states if since < each.timepoint <= end]
        demand = Present(self.work, shown_zone(), since)
        unusual = self.going_on(demand, end + 1 - since)
        futures = [*unusual, *coming_hours(demand, end + 1 - since)]
        trial = Trial(standing.scenario, states, [standing.known])
        firsts = self.work.project(futures, [trial], [since, end + 1])["first_throttled"].ravel()
        today, usual = np.split(firsts, [len(unusual)])
        chances = [(0.0, math.inf)]
        if (usual <= end).any():
            chances.append((float(np.mean(usual <= end)), np.median(usual[usual <= end])))
        if (first := today.min()) <= end:
            minutes = (first - since) * TIMEPOINT_MINUTES
            chances.append((math.exp(-minutes / _UNUSUAL_LOAD_MINUTES), first))
        probability, first = max(chances)
        minutes = max(int(first) - now, 0) * TIMEPOINT_MINUTES if probability else None
        state = "at_risk" if probability >= ALERT_FROM_PROBABILITY else "healthy"
        return Situation(state, probability, minutes)

    def situation(self, now: int, ahead: int = HOUR_TIMEPOINTS) -> Situation:
        """Return the state at `now`, and the chance of throttling within `ahead` timepoints."""
        if self.state_at(now).paused:
            return Situation("paused")
        shown = now
        if self.is_partial and now >= self.end - 1 and not self.capacity.is_series:
            # Operations show throttling only as they arrive, so the latest sign of it holds.
            within = BACKGROUND_BLOCK_TIMEPOINTS + now - self.end
            shown = self.last_throttled(now + 1, within) or now
        if (state := self.row(shown)["state"]) != "none":
            return Situation(state, 1.0, 0.0)
        if self.operations and now < self.exact_until:
            # Work that has run may throttle only when its window opens.
            rows = self.operations.timeline.slice(now - self.first, ahead + 1)
            for due in rows.select(STATE != "none").to_series().arg_true():
                return Situation("at_risk", 1.0, due * TIMEPOINT_MINUTES)
        return self.chance(now, now + ahead)
