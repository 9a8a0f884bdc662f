"""One capacity's work, from which stretches can be replayed at other times."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._ledger.arguments import RULES, Smoothing
from fabcore._ledger.controls import KnownState, Setup
from fabcore._native import engine
from fabcore._util import Floats, require_own_threads
from fabcore.scenario import CapacityState, Scenario
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS, GAUGES
from fabcore.timepoints import TIMEPOINT_MICROS, TIMEPOINT_SECONDS, timepoint_of

# The engine's figures that hold for one period only. The others add up from the start.
_OF_THE_PERIOD = ("peak_overage", "first_throttled", "carryforward_left")


class Stretch(NamedTuple):
    """The work that starts from `first` up to `end`, moved by whole blocks and scaled by kind."""

    first: int
    end: int
    shift: int = 0
    interactive_factor: float = 1.0
    background_factor: float = 1.0
    layer: int = 0


# Stretches, or an array with a row for each. Where they overlap, their work adds up.
Future = Sequence[Stretch] | Floats


class Trial(NamedTuple):
    """A capacity's controls and states to try, and what it owes on the way."""

    scenario: Scenario
    states: Sequence[CapacityState]
    known: Sequence[KnownState] = ()


class Work(NamedTuple):
    """`first` and `end` are timepoints. In a series, an operation is all that opens together."""

    cells: engine.Cells
    first: int
    end: int
    is_series: bool = False
    mission_critical: Sequence[int] = ()
    # All that a future may draw from, where that is more than this work. It comes first.
    layers: Sequence["Work"] = ()

    def demand_cu_seconds(self, edges: Sequence[int] | NDArray[np.integer]) -> Floats:
        """Return the interactive and background cost that starts between each pair of edges."""
        return self.cells.demand(np.asarray(edges).tolist())

    def drawn(self, future: Future) -> "Work":
        """Return the work of a future whose stretches are in order, and all of layer 0."""
        rows = np.asarray(future, np.float64)
        first, end = int(rows[0, 0] + rows[0, 2]), int(rows[-1, 1] + rows[-1, 2])
        return self._replace(cells=self.cells.drawn(rows), first=first, end=end)

    def project(
        self, futures: Sequence[Future], trials: Sequence[Trial], marks: Sequence[int]
    ) -> Mapping[str, NDArray[Any]]:
        """Return the engine's totals by future, trial, and period between two of the `marks`."""
        require_own_threads()
        setups = []
        for scenario, states, known in trials:
            span = states[0].timepoint * TIMEPOINT_MICROS, marks[-1] * TIMEPOINT_MICROS
            setups.append(Setup(scenario, states, span, self.mission_critical, known))
        arrays = [np.asarray(future, np.float64) for future in futures]
        layers = [work.cells for work in self.layers or [self]]
        totals = engine.run_futures(layers, arrays, setups, marks, RULES)
        shape = len(futures), len(trials), -1
        shaped = {name: each.reshape(shape) for name, each in totals.items()}
        return {
            name: each[..., 1:] if name in _OF_THE_PERIOD else np.diff(each)
            for name, each in shaped.items()
        }


def arrivals_of(timeline: pl.DataFrame, end: int) -> Work:
    """Return the work behind one capacity's timeline: what its commitments rose by, and when."""
    first, col = timepoint_of(timeline["timepoint"][0]), pl.col
    loads = (gauge.load_cu_seconds(col(gauge.column), col("base_cu")) for gauge in GAUGES)
    committed = (load - col("carryforward_cu_seconds") for load in loads)
    amounts = timeline.select("interactive_cu_seconds", "background_cu_seconds", *committed, 0.0)
    series = engine.Series(first + np.arange(timeline.height, dtype=np.int32), amounts.to_numpy())
    costs = series.arrivals((~timeline["paused"] & (timeline["base_cu"] > 0)).to_numpy()).round(3)
    costs[0] = 0.001  # so that the work begins with the timeline
    return Work(engine.Cells.plain(first - 1, costs, Smoothing()), first, end, is_series=True)


def steady_work(first: int, end: int) -> Work:
    """Return 1 CU of background work, as an operation at the start of each block."""
    costs = np.zeros((end - first, 2))
    costs[::BACKGROUND_BLOCK_TIMEPOINTS, 1] = BACKGROUND_BLOCK_TIMEPOINTS * TIMEPOINT_SECONDS
    return Work(engine.Cells.plain(first, costs, Smoothing()), first, end)


def joined(groups: Sequence[Sequence[Work]]) -> list[Work]:
    """Return the sum of each group of works from `Replay.work_by`, over all their periods."""
    sums = engine.Cells.combined([[(work.cells, 1.0) for work in group] for group in groups])
    return [
        own[0]._replace(cells=cells, first=min(w.first for w in own), end=max(w.end for w in own))
        for own, cells in zip(groups, sums, strict=True)
    ]
