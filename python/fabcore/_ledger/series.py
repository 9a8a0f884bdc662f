"""A recorded series as the engine's input: usage, and the commitments behind its gauges."""

import math
from collections.abc import Sequence
from datetime import tzinfo
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import throttling
from fabcore._ledger.arguments import RULES
from fabcore._ledger.capacity import Lack
from fabcore._ledger.choosing import needs_operations
from fabcore._ledger.controls import KnownState, Setup
from fabcore._native import engine
from fabcore.scenario import RECORDED, Addition, CapacityState, Edit, Event, Scenario
from fabcore.telemetry import Recorded
from fabcore.throttling import GAUGES, budget_cu_seconds
from fabcore.timepoints import TIMEPOINT_MICROS, timepoints_of

_USAGE = ("interactive_cu_seconds", "background_cu_seconds")
_COMMITTED = tuple(f"committed_{gauge.stage}" for gauge in GAUGES)
_AMOUNTS = (*_USAGE, *_COMMITTED, "settled")
_NEVER = 2**31 - 1
_CARRY = "carryforward_cu_seconds"
# What steady background work adds, in timepoints of its usage. On average it is half smoothed.
_PER_STEADY_LEVEL = dict(zip(_AMOUNTS[1:], (1, 20, 118, 1440), strict=False))


class Commitments(NamedTuple):
    """A series with the recorded capacity taken out of it."""

    rows: pl.DataFrame
    first_carryforward_cu_seconds: float
    has_carryforward: bool
    lacks: frozenset[Lack]

    @property
    def span_micros(self) -> tuple[int, int]:
        timepoints = self.rows["timepoint"]
        return timepoints[0] * TIMEPOINT_MICROS, (timepoints[-1] + 1) * TIMEPOINT_MICROS

    @property
    def used_cu_seconds(self) -> float:
        return float(sum(self.rows[name].to_numpy().sum() for name in _USAGE))

    def edited(
        self, edits: Sequence[Edit], additions: Sequence[Addition], zone: tzinfo
    ) -> "Commitments":
        """Return it with the factors of edits that choose all its work, and steady additions."""
        rows, micros = self.rows, pl.col("timepoint").cast(pl.Int64) * TIMEPOINT_MICROS
        for each in list[Edit | Addition]([*edits, *additions]):
            within = micros.is_between(*each.span_micros(zone), closed="left")
            if isinstance(each, Edit):
                factor = math.prod(x for x in (each.cost_factor, each.runs_factor) if x is not None)
                changed = {name: pl.col(name) * factor for name in _AMOUNTS}
                needs_rows = each.shift_hours or each.billable is not None
            else:
                level = budget_cu_seconds(each.cu or 0)
                changed = {name: pl.col(name) + n * level for name, n in _PER_STEADY_LEVEL.items()}
                needs_rows = bool(each.like)
            if needs_rows and rows.select(within.any()).item():
                key = "workload.edits" if isinstance(each, Edit) else "workload.additions"
                raise needs_operations(key, "has no single operations to move or copy")
            rows = rows.with_columns(
                pl.when(within).then(x).otherwise(n).alias(n) for n, x in changed.items()
            )
        return self._replace(rows=rows)

    def for_engine(self, growth_pct: float, pauses: Sequence[tuple[int, int]]) -> engine.Series:
        """Return it grown, and as estimated with further pauses."""
        amounts = self.rows.select(_AMOUNTS).to_numpy() * (1 + growth_pct / 100)
        series = engine.Series(self.rows["timepoint"].to_numpy(), amounts)
        if pauses and "no_gauges" in self.lacks:
            reason = "without gauges does not say what a pause would settle"
            raise needs_operations("schedule", reason)
        return series.paused(pauses, RULES) if pauses else series


def commitments(recorded: Recorded, capacity: str) -> Commitments:
    rows = recorded.series[capacity].with_columns(timepoints_of(pl.col("timepoint")))
    has_carryforward = not rows[_CARRY].has_nulls()
    if not has_carryforward:
        rows = rows.with_columns(pl.col(_CARRY).fill_null(_rebuilt(rows, recorded, capacity)))

    cu, carry = pl.col("base_cu"), pl.col(_CARRY)
    usage = pl.sum_horizontal(_USAGE)
    # Background windows hold their level through a block, whatever else is committed.
    at_least = pl.col(_USAGE[0]) + throttling.BACKGROUND_BLOCK_TIMEPOINTS * pl.col(_USAGE[1])
    left_over = (carry + usage - budget_cu_seconds(cu)).clip(0).shift(1, fill_value=0.0)
    rows = rows.with_columns(
        *(
            (gauge.load_cu_seconds(pl.col(gauge.column), cu) - carry)
            .clip(0)
            # A lost event must not end an episode.
            .forward_fill(limit=throttling.BACKGROUND_BLOCK_TIMEPOINTS)
            .alias(name)
            for gauge, name in zip(GAUGES, _COMMITTED, strict=True)
        ),
        # The replay adds its own carryforward to a settlement, in place of the recorded one.
        settled=(pl.col("pause_cu_seconds").fill_null(0) - left_over).clip(0),
    )
    lacks: set[Lack] = {"no_gauges" for name in _COMMITTED if rows[name].has_nulls()}
    rows = rows.with_columns(pl.col(_COMMITTED).fill_null(at_least))
    rejecting = pl.any_horizontal(
        pl.coalesce(gauge.column, pl.when(cu > 0).then(gauge.reading_pct(carry + pl.col(name), cu)))
        > throttling.THROTTLE_PCT
        for gauge, name in zip(GAUGES[1:], _COMMITTED[1:], strict=True)
    )
    if rows.select((pl.coalesce("rejecting", rejecting) & (pl.col("settled") == 0)).any()).item():
        lacks.add("rejected_work_missing")
    pauses = [event.timepoint for event in recorded.pauses(capacity) if event.paused]
    amounts = _with_unrecorded_settlements(rows, pauses)
    return Commitments(amounts, rows[_CARRY][0], has_carryforward, frozenset(lacks))


def _rebuilt(rows: pl.DataFrame, recorded: Recorded, capacity: str) -> pl.Series:
    """The carryforward that the usage leaves on the recorded SKU."""
    timepoints = rows["timepoint"].to_numpy()
    first, scenario = int(timepoints[0]), Scenario(RECORDED)
    span_micros = first * TIMEPOINT_MICROS, int(timepoints[-1]) * TIMEPOINT_MICROS
    history = recorded.states(scenario, capacity, span_micros, keep_pauses=True)
    # Each stretch without a recorded value goes on from the last one that has it.
    known = rows.filter(pl.col(_CARRY).is_not_null() & pl.col(_CARRY).shift(-1).is_null())
    seeds = [KnownState(*row) for row in known.select("timepoint", _CARRY).iter_rows()]
    setup = Setup(scenario, history, known=seeds)
    amounts = np.zeros((rows.height, len(_AMOUNTS)))
    amounts[:, :2] = rows.select(_USAGE).to_numpy()
    runs = engine.run([(engine.Series(timepoints, amounts), setup)], RULES, "timeline")
    return pl.Series(runs.take_timeline()[_CARRY][timepoints - first])


def _with_unrecorded_settlements(rows: pl.DataFrame, pauses: Sequence[int]) -> pl.DataFrame:
    """Return the amounts. A pause with no spike settled what was still committed before it."""
    timepoints, spikes = rows["timepoint"].to_numpy(), rows["pause_cu_seconds"].fill_null(0)
    still_committed = (rows[_COMMITTED[-1]] - rows[_USAGE[0]] - rows[_USAGE[1]]).clip(0)
    added = []
    for pause in pauses:
        after = int(np.searchsorted(timepoints, pause))
        if after > 0 and pause <= timepoints[-1] + 1 and spikes[after - 1 : after + 2].sum() == 0:
            added.append((pause, still_committed[after - 1]))
    schema = {"timepoint": pl.Int32, "settled": pl.Float64}
    return _summed([rows.select("timepoint", *_AMOUNTS), pl.DataFrame(added, schema, orient="row")])


def _summed(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(parts, how="diagonal").group_by("timepoint").sum().sort("timepoint")


def merged(parts: Sequence[Commitments]) -> Commitments:
    return Commitments(
        _summed([part.rows for part in parts]),
        sum(part.first_carryforward_cu_seconds for part in parts),
        all(part.has_carryforward for part in parts),
        frozenset(lack for part in parts for lack in part.lacks),
    )


def has_pauses(scenario: Scenario) -> bool:
    return any(e.action for e in scenario.changes) or any(e.action for e in scenario.schedule)


def new_pauses(
    scenario: Scenario, states: Sequence[CapacityState], recorded: Sequence[Event]
) -> tuple[tuple[int, int], ...]:
    """Return the pauses that the scenario adds to the recorded ones, or makes longer."""
    if not has_pauses(scenario):
        return ()
    edges = [next(alike).timepoint for _, alike in groupby(states, lambda state: state.paused)]
    edges = [*edges[0 if states[0].paused else 1 :], _NEVER]
    known = {event.timepoint for event in recorded}
    return tuple(pair for pair in zip(edges[::2], edges[1::2], strict=False) if set(pair) - known)
