"""The work that one telemetry gives each capacity, kept so that a further scenario is cheap."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from fabcore import billing
from fabcore._ledger import series
from fabcore._ledger.capacity import Lack, Silence
from fabcore._ledger.folding import MERGED_CAPACITY, Folded, FoldKey
from fabcore._ledger.preparation import Preparation
from fabcore._native import engine
from fabcore.errors import InputError
from fabcore.scenario import Scenario, check_workspaces, named_workspaces
from fabcore.telemetry import Recorded, Telemetry
from fabcore.timepoints import TIMEPOINT_MICROS

_MOST_KEPT_FOLDS = 4
# A series may well cover two weeks where the operations cover one.
_SERIES_OUTWEIGHS_FROM = 3


class Source:
    def __init__(self, telemetry: Telemetry, is_partial: bool) -> None:
        self.telemetry, self.recorded, self._is_partial = telemetry, Recorded(telemetry), is_partial
        self._folds: dict[FoldKey, Folded] = {}
        self._commitments: dict[str, series.Commitments] = {}
        self._series: dict[tuple[str, float], engine.Series] = {}

    def __getstate__(self) -> dict[str, object]:
        # The engine's objects cannot be pickled, and are made again where needed.
        return self.__dict__ | {"_folds": {}, "_series": {}}

    def folded(
        self, scenarios: Sequence[Scenario], as_recorded: bool, without: Sequence[pl.Expr] = ()
    ) -> Folded:
        """Return a fold that serves all these scenarios, which must have one key."""
        for scenario in scenarios:
            self._check(scenario)
        key = FoldKey.for_scenario(scenarios[0], as_recorded)
        moved = frozenset(e for s in scenarios if s.on_demand for e in s.on_demand.experiences)
        if without:
            return Folded(self.telemetry, key, moved, without)
        folded = self._folds.pop(key, None)
        if folded is None or not moved <= folded.experiences:
            folded = Folded(self.telemetry, key, moved | (folded.experiences if folded else moved))
        self._folds[key] = folded
        if len(self._folds) > _MOST_KEPT_FOLDS:
            del self._folds[next(iter(self._folds))]
        return folded

    def _check(self, scenario: Scenario) -> None:
        if not self.telemetry.has_operations:
            series.check_scenario(scenario)
        needs = [
            ("workspace_limit", scenario.workspace_limit, ["workspace"]),
            ("workload.without_workspaces", scenario.workload.without_workspaces, ["workspace"]),
            (
                "on_demand",
                scenario.on_demand,
                ["experience", "operation", "item_kind", "billing_category"],
            ),
        ]
        for key, used, columns in needs:
            if used and not set(columns) & set(self.telemetry.columns):
                raise InputError(f"{key}: the operations have no {' or '.join(columns)} column")
        for key, names in named_workspaces(scenario).items():
            if names and not self._is_partial:
                known = self.telemetry.names("workspace")
                check_workspaces([n for n in names if not known.meant_by(n)], known.shown, key)

    def spans_micros(self, scenario: Scenario, folded: Folded) -> dict[str, tuple[int, int]]:
        """Return the period of each capacity. Operations win over a capacity's series."""
        of_series = self._series_capacities(scenario, folded)
        spans = {name: self.commitments(name).span_micros for name in of_series}
        return spans | {name: cells.span_micros for name, cells in folded.cells.items()}

    def _series_capacities(self, scenario: Scenario, folded: Folded) -> list[str]:
        if not scenario.workload.merge_capacities:
            return [name for name in self.recorded.series if name not in folded.cells]
        problem = None
        if folded.cells:
            with_operations = self.folded(
                [Scenario(scenario.sku)], folded.key.smoothing.as_recorded
            ).cells
            if set(self.recorded.series) - set(with_operations):
                problem = "some capacities have operations and others only a series"
        elif any(self.recorded.pauses(name) for name in self.recorded.series):
            problem = "a series with a pause does not say when its settled usage would have run"
        if problem:
            raise InputError(f"workload.merge_capacities: {problem}")
        return [] if folded.cells else [MERGED_CAPACITY]

    def commitments(self, capacity: str) -> series.Commitments:
        if capacity not in self._commitments:
            if capacity in self.recorded.series:
                found = series.commitments(self.recorded, capacity)
            else:
                found = series.merged([self.commitments(name) for name in self.recorded.series])
            self._commitments[capacity] = found
        return self._commitments[capacity]

    def series_of(self, capacity: str, scenario: Scenario) -> engine.Series:
        series.check_scenario(scenario)
        key = (capacity, scenario.workload.growth_pct)
        if key not in self._series:
            self._series[key] = self.commitments(capacity).for_engine(key[1])
        return self._series[key]

    def silences(self, capacity: str, folded: Folded) -> list[Silence]:
        """Return the long stretches that no operation, series or recorded pause speaks for."""
        least = billing.SILENT_FROM_MICROS // TIMEPOINT_MICROS
        rows = self.commitments(capacity).rows if self._has_series(capacity, folded) else None
        seen = np.empty(0, np.int32) if rows is None else rows["timepoint"].to_numpy()
        if cells := folded.cells.get(capacity):
            gaps = cells.silences(least)
        else:
            gaps = [
                (seen[n] + 1, seen[n + 1], int(n) + 1)
                for n in np.flatnonzero(np.diff(seen) > least)
            ]
        pauses = self.recorded.pauses(capacity) if gaps else []
        paused = [(a.timepoint, b.timepoint) for a, b in pairwise(pauses) if a.paused]
        return [
            Silence(int(since) * TIMEPOINT_MICROS, int(until) * TIMEPOINT_MICROS, int(before))
            for since, until, before in gaps
            if np.diff([since, *seen[(since < seen) & (seen < until)], until]).max() >= least
            and not any(a < since + least and b > until - least for a, b in paused)
        ]

    def _has_series(self, capacity: str, folded: Folded) -> bool:
        is_merged = folded.key.merge_capacities and bool(self.recorded.series)
        return is_merged or capacity in self.recorded.series

    def lacks(self, capacity: str, scenario: Scenario, folded: Folded) -> frozenset[Lack]:
        """Return what the replayed work lacks, going by the capacity's series."""
        workload, cells = scenario.workload, folded.cells.get(capacity)
        if not self._has_series(capacity, folded):
            return frozenset()
        recorded = self.commitments(capacity)
        tests: dict[Lack, object] = {}
        if cells is None:
            tests["rejected_work_missing"] = recorded.reached_rejection
            tests["no_gauges"] = not recorded.has_gauges
        elif folded.key.smoothing.as_recorded:
            pass
        elif recorded.reached_rejection and self.telemetry.derived(Preparation).fills.is_empty():
            tests["rejected_work_missing"] = True
        elif not workload.without_workspaces:
            grown = recorded.used_cu_seconds * (1 + workload.growth_pct / 100)
            tests["operations_incomplete"] = grown > _SERIES_OUTWEIGHS_FROM * cells.cu_seconds
        return frozenset(lack for lack, holds in tests.items() if holds)
