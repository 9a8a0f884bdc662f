"""How one capacity stands at any moment, and its chance of throttling soon, from its past alone."""

import math
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._ledger import Capacity, Future, KnownState, Replay, Stretch, Trial, Work, arrivals_of
from fabcore.analysis.incident.outlook import STATE, STATES, SURGE_PROTECTION, Ahead, Standing
from fabcore.analysis.incident.readings import windows_of
from fabcore.futures import Demand, carried_on, coming_hours
from fabcore.scenario import RECORDED, CapacityState, Scenario
from fabcore.telemetry import Coverage, load
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS, GAUGES, ROLLING_TIMEPOINTS, THROTTLE_PCT
from fabcore.timepoints import (
    HOUR_TIMEPOINTS,
    TIMEPOINT_MICROS,
    TIMEPOINT_MINUTES,
    time_of,
    timepoint_of,
    timepoints_of,
)
from fabcore.wording import chance, duration, shown_zone

# A little under even, since a missed episode costs more than a false alarm.
ALERT_FROM_PROBABILITY = 0.4
LOOKAHEAD_TIMEPOINTS = HOUR_TIMEPOINTS
# Throttling that returns within an hour is another bout of the same incident.
SAME_INCIDENT_TIMEPOINTS = HOUR_TIMEPOINTS
# An assumption: the mean length, exponentially distributed, of a load that no earlier day had.
_UNUSUAL_LOAD_MINUTES = 45
_CARRY = "carryforward_cu_seconds"


class Chance(NamedTuple):
    """`first` is the likeliest timepoint of the first throttling, if any future has one."""

    probability: float
    first: int | None


class Situation(NamedTuple):
    """`state` is paused, healthy, at_risk, surge_protection or a stage of throttling."""

    state: str
    probability: float = 0.0
    minutes_to_throttling: float | None = None

    @property
    def is_throttled(self) -> bool:
        return self.state in STATES

    @property
    def warning(self) -> str:
        """What is coming, as the end of a sentence about the capacity."""
        if self.state != "at_risk":
            return "is unlikely to throttle soon"
        verb = "will probably" if self.probability >= 0.5 else "may well"
        about = duration(max(round(self.minutes_to_throttling or 0), 1))
        return f"{verb} throttle in about {about} ({chance(self.probability)} chance)"


def incident_episodes(replay: Replay) -> pl.DataFrame:
    """Return the episodes that load has caused. A pause or a limit is a setting's doing."""
    return replay.episodes.filter(pl.col("cause").is_in(["throttling", SURGE_PROTECTION]))


def up_to(replay: Replay, now: int) -> Replay:
    """Return the replay of the operations that had ended by then, as the telemetry held them."""
    ends = [replay.spans_micros[name][1] for name in replay.with_operations]
    has_later = max(ends, default=0) // TIMEPOINT_MICROS > now
    return replay.without(timepoints_of(pl.col("end")) > now) if has_later else replay


class Lookout:
    """`replay` gives the ledger: of the recorded series where that is fresh, else of operations.

    `seen` holds the timepoints that have data, and `end` is the last one that the data tells of.
    """

    def __init__(self, replay: Replay, name: str) -> None:
        self.name = name
        self.replay = replay = replay.only([name])
        self._operations = replay if name in replay.with_operations else None
        self.capacity = own = replay.capacities[name]
        series = replay.recorded.series.get(name) if _is_real_load(replay.scenario) else None
        if series is not None and not own.is_series and not own.scenario.on_demand:
            lag = own.span_micros[1] // TIMEPOINT_MICROS - timepoint_of(series["timepoint"][-1])
            if lag <= BACKGROUND_BLOCK_TIMEPOINTS:
                self.replay = _of_series(replay, own, series)
                self.capacity = own = self.replay.capacities[name]
        self._pauses = replay.recorded.pauses(name)
        self.timeline = self.replay.timeline
        self.first = timepoint_of(self.timeline["timepoint"][0])
        self.last_seen = own.span_micros[1] // TIMEPOINT_MICROS - own.is_series
        # An operation's window opens in the timepoint after its end.
        self.end = self.last_seen + (not own.is_series)
        self._replayed = self.timeline
        if own.is_series and series is not None:
            self.timeline = _with_record(self.timeline, series)
        self.timeline = self.timeline.with_columns(STATE)

    @cached_property
    def work(self) -> Work:
        return arrivals_of(self._replayed, -(-self.capacity.span_micros[1] // TIMEPOINT_MICROS))

    @cached_property
    def seen(self) -> NDArray[np.integer]:
        if self.capacity.series_timepoints is not None:
            return self.capacity.series_timepoints.to_numpy()
        edges = np.arange(self.first, self.end + 1)
        started = self.replay.work_of(self.name).demand_cu_seconds(edges).any(axis=1)
        return np.union1d(edges[:-1][started], [self.first, self.last_seen])

    @property
    def paused_or_end(self) -> int:
        """The data's end, or a recorded pause or resume after it."""
        return max([self.end, *(each.timepoint for each in self._pauses)])

    def idle_minutes(self, now: int) -> float:
        """Return how long throttling would last from `now` with no new work."""
        if now > self.end:
            return 0.0
        if self.capacity.is_series:
            return self.standing(self.last_seen_by(now)).outlook().ahead().wait_minutes()
        return Ahead(self.timeline.slice(now - self.first), None).wait_minutes()

    def last_seen_by(self, now: int) -> int:
        """Return the last timepoint with data up to `now`, which is not before `first`."""
        if now >= self.last_seen:
            return self.last_seen
        return int(self.seen[np.searchsorted(self.seen, now, "right") - 1])

    @cached_property
    def _coverage(self) -> Coverage:
        # No data is due from a capacity until it has been resumed.
        resumes = [each.timepoint for each in self._pauses]
        return Coverage([*self.seen, *resumes], (), shown_zone())

    def is_stale(self, now: int, after: timedelta) -> bool:
        """Return whether a running capacity has sent nothing for longer than `after` and usual."""
        return self._coverage.is_overdue(time_of(now), after) and not self.state_at(now).paused

    def known_until(self, now: int) -> int:
        """Return the timepoint from which the work up to `now` must be guessed."""
        return min(self.last_seen_by(now) + (not self.capacity.is_series), now)

    def operations_at(self, now: int) -> Replay | None:
        """Return the replay of the operations, unless they end long before the series does."""
        if self._operations is None:
            return None
        last = self._operations.spans_micros[self.name][1] // TIMEPOINT_MICROS
        return self._operations if last + HOUR_TIMEPOINTS >= self.known_until(now) else None

    def state_at(self, now: int) -> CapacityState:
        """Return the SKU and threshold, and whether the scenario or the record has it paused."""
        first, *later = self.capacity.states
        state = [first, *(each for each in later if each.timepoint <= now)][-1]
        pauses = [each for each in self._pauses if each.timepoint <= now]
        return state._replace(paused=bool(pauses[-1].paused)) if pauses else state

    def rows_from(self, now: int, count: int = 1) -> pl.DataFrame:
        """Return what is certain from `now` on. Of a series, that is only its latest row."""
        if self.capacity.is_series:
            now = self.last_seen_by(now)
            count = 1
        return self.timeline.slice(min(now - self.first, self.timeline.height - 1), count)

    def standing(self, now: int) -> Standing:
        """Return what the capacity owes, as far as its gauges tell."""
        index = min(now - self.first, self.timeline.height - 1)
        row = self.timeline.row(index, named=True)
        replayed = self._replayed.row(index, named=True)
        loads = (gauge.load_cu_seconds(replayed[gauge.column], row["base_cu"]) for gauge in GAUGES)
        committed = [max(load - replayed[_CARRY], 0) for load in loads]
        usage = row["interactive_cu_seconds"], row["background_cu_seconds"]
        windows = windows_of(committed, now, usage)
        known = KnownState(now, row[_CARRY], windows, row[SURGE_PROTECTION])
        billed = self.timeline["overage_cu_seconds"][max(index - ROLLING_TIMEPOINTS, 0) : index]
        return Standing(self.capacity.scenario, self.state_at(now), known, float(billed.sum()))

    def demand(self, now: int) -> Demand:
        return Demand(self.work, shown_zone(), now)

    def going_on(self, demand: Demand, timepoints: int) -> list[Future]:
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

    def chance(self, now: int, end: int) -> Chance:
        """Return the chance of throttling after `now` and up to `end`.

        It is the share of comparable days that would throttle, or the chance that the present
        load goes on for long enough to, whichever is higher.
        """
        standing = self.standing(now)
        scenario = standing.scenario
        states = [standing.from_now]
        if scenario.sku != RECORDED and not scenario.autoscale:
            states += [each for each in self.capacity.states if now < each.timepoint <= end]
        demand = self.demand(now)
        unusual = self.going_on(demand, end + 1 - now)
        futures = [*unusual, *coming_hours(demand, end + 1 - now)]
        totals = self.work.project(
            futures, [Trial(scenario, states, [standing.known])], [now, end + 1]
        )
        firsts = totals["first_throttled"].ravel().tolist()
        carried = min(firsts[: len(unusual)])
        firsts = firsts[len(unusual) :]
        chances = [Chance(0.0, None)]
        if throttled := [first for first in firsts if first <= end]:
            chances.append(Chance(len(throttled) / len(firsts), int(np.median(throttled))))
        if carried <= end:
            minutes = (carried - now) * TIMEPOINT_MINUTES
            chances.append(Chance(math.exp(-minutes / _UNUSUAL_LOAD_MINUTES), carried))
        return max(chances, key=lambda each: each.probability)

    def situation(self, now: int, ahead: int = LOOKAHEAD_TIMEPOINTS) -> Situation:
        """Return the state at `now`, and the chance of throttling within `ahead` timepoints."""
        if self.state_at(now).paused:
            return Situation("paused")
        states = self.rows_from(now, ahead + 1)["state"]
        if states[0] != "none":
            return Situation(states[0], 1.0, 0.0)
        if len(certain := (states != "none").arg_true()):
            return Situation("at_risk", 1.0, certain[0] * TIMEPOINT_MINUTES)
        probability, first = self.chance(self.known_until(now), now + ahead)
        minutes = None if first is None else max(first - now, 0) * TIMEPOINT_MINUTES
        state = "at_risk" if probability >= ALERT_FROM_PROBABILITY else "healthy"
        return Situation(state, probability, minutes)

    @cached_property
    def throttled(self) -> NDArray[np.intp]:
        """The timepoints in which work is delayed or turned away."""
        return np.flatnonzero((self.timeline["state"] != "none").to_numpy()) + self.first

    def last_throttled(self, now: int) -> int | None:
        """Return the last throttled timepoint before `now`, if it is of the same incident."""
        since, until = np.searchsorted(self.throttled, [now - SAME_INCIDENT_TIMEPOINTS, now])
        return int(self.throttled[until - 1]) if until > since else None


def _is_real_load(scenario: Scenario) -> bool:
    workload = scenario.workload
    changes = workload.growth_pct, workload.edits, workload.without_workspaces, scenario.placement
    return not any(changes)


def _of_series(replay: Replay, own: Capacity, series: pl.DataFrame) -> Replay:
    """Return the replay of a capacity's series, with what the rest of the telemetry records."""
    controls = {key: getattr(own.scenario, key) for key in ("overage", SURGE_PROTECTION)}
    alone = Replay(load(series), Scenario(own.scenario.sku, **controls))
    states = replay.recorded.states(own.scenario, own.name, alone.spans_micros[own.name], True)
    return alone.with_history(own.name, states)


def _with_record(timeline: pl.DataFrame, series: pl.DataFrame) -> pl.DataFrame:
    """Return the timeline with the recorded figures, wherever the size is the real one.

    Lost events and real overage make a replay drift.
    """
    figures = (_CARRY, "overage_cu_seconds", *(gauge.column for gauge in GAUGES))
    names = [name for name in figures if name in series.columns]
    keys = ["timepoint", "base_cu"]
    joined = timeline.join(series[[*keys, *names]], on=keys, how="left").sort("timepoint")
    stages = (
        pl.when(pl.col(gauge.column) > THROTTLE_PCT).then(pl.lit(gauge.stage))
        for gauge in reversed(GAUGES)
    )
    is_waived = (pl.col(GAUGES[0].column) > THROTTLE_PCT) & (pl.col("stage") == "none")
    is_paid = pl.col("is_waived") | (pl.col("overage_cu_seconds") > 0)
    recorded = (pl.coalesce(f"{name}_right", name).alias(name) for name in names)
    return (
        joined.with_columns(*recorded, is_waived=is_waived)
        .with_columns(stage=pl.when(~is_paid).then(pl.coalesce(stages)).fill_null("none"))
        .select(timeline.columns)
    )
