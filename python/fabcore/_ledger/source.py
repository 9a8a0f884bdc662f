"""The work that one telemetry gives each capacity, kept so that a further scenario is cheap."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise, product

import numpy as np
import polars as pl

from fabcore import billing, skus
from fabcore._ledger import series
from fabcore._ledger.capacity import Lack, Silence
from fabcore._ledger.edits import capacity_named
from fabcore._ledger.folding import MERGED_CAPACITY, Folded, FoldKey
from fabcore._ledger.preparation import Preparation
from fabcore._native import engine
from fabcore.errors import InputError
from fabcore.experiences import CATEGORIES
from fabcore.scenario import RECORDED, Scenario, check_names, named_skus, named_workspaces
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
        moved = frozenset(name for scenario in scenarios for name in self._on_demand(scenario))
        if without:
            return Folded(self.telemetry, key, moved, without, self._is_partial)
        folded = self._folds.pop(key, None)
        if folded is None or not moved <= folded.categories:
            moved |= folded.categories if folded else moved
            folded = Folded(self.telemetry, key, moved, is_partial=self._is_partial)
        self._folds[key] = folded
        if len(self._folds) > _MOST_KEPT_FOLDS:
            del self._folds[next(iter(self._folds))]
        return folded

    def _on_demand(self, scenario: Scenario) -> Sequence[str]:
        """Return the categories that the scenario may bill on demand."""
        named = named_skus(scenario)
        if skus.F0.name in named or (RECORDED in named and self._has_f0):
            return CATEGORIES
        sections = [scenario.on_demand, *(own.on_demand for own in scenario.capacities.values())]
        return [name for section in sections if section for name in section.experiences]

    @cached_property
    def _has_f0(self) -> bool:
        return skus.F0 in self.recorded.all_sizes()

    def unchanged(self, folded: Folded) -> Folded:
        """Return the fold without any row moved, edited or left out by an expression."""
        key = folded.key._replace(placement=(), edits=())
        if key not in self._folds:
            self._folds[key] = Folded(self.telemetry, key, frozenset())
        return self._folds[key]

    def own_scenarios(self, scenario: Scenario, present: Collection[str]) -> dict[str, Scenario]:
        """Return what holds on each capacity that has a table of its own."""
        new, found = sorted(scenario.placement.values()), {}
        for typed, own in scenario.capacities.items():
            name = capacity_named(self.telemetry, typed, new)
            if name in found:
                raise InputError(
                    f'"{name}" has two tables; join them', parameter=f"capacities.{typed}"
                )
            if not self._is_partial:
                known = [*present, *self.telemetry.names("capacity").shown, *map(str.strip, new)]
                check_names([name], known, f"capacities.{typed}", "capacity")
            found[name] = scenario.with_setup(own)
        return found

    def _check(self, scenario: Scenario) -> None:
        if not self.telemetry.has_operations and self.recorded.series:
            series.check_scenario(scenario)
            if scenario.placement or scenario.workload.edits:
                key = "placement" if scenario.placement else "workload.edits"
                raise InputError("this needs operations, and the input is a series", parameter=key)
        needs: list[tuple[str, object, list[str]]] = [
            ("placement", scenario.placement, ["workspace"]),
            ("workspace_limit", scenario.workspace_limit, ["workspace"]),
            ("workload.without_workspaces", scenario.workload.without_workspaces, ["workspace"]),
            (
                "on_demand",
                scenario.on_demand,
                ["experience", "operation", "item_kind", "billing_category"],
            ),
        ]
        for key, used, columns in needs:
            if (
                used
                and self.telemetry.has_operations
                and not set(columns) & set(self.telemetry.columns)
            ):
                raise InputError(
                    f"the operations have no {' or '.join(columns)} column", parameter=key
                )
        for key, names in named_workspaces(scenario).items():
            if names and not self._is_partial:
                known = self.telemetry.names("workspace")
                check_names([n for n in names if not known.meant_by(n)], known.shown, key)

    def spans_micros(self, scenario: Scenario, folded: Folded) -> dict[str, tuple[int, int]]:
        """Return the period of each capacity. Operations win over a capacity's series."""
        whole = self.unchanged(folded) if folded.key.placement or folded.key.edits else folded
        of_series = self._series_capacities(scenario, whole)
        spans = {name: self.commitments(name).span_micros for name in of_series}
        for name in folded.cells:
            if name in spans:
                raise InputError(
                    f'"{name}" has only a series, which cannot take work', parameter="placement"
                )
            # A capacity is billed for as long as those whose work it has.
            periods = [
                whole.cells[each].span_micros
                for each in {name, *folded.sources.get(name, ())} & whole.cells.keys()
            ]
            spans[name] = min(first for first, _ in periods), max(last for _, last in periods)
        return spans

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
            raise InputError(problem, parameter="workload.merge_capacities")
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

    def blind_spots(
        self, capacity: str, scenario: Scenario, folded: Folded, is_varied: bool
    ) -> tuple[frozenset[Lack], list[Silence]]:
        """Return what a capacity's work lacks, and the silences that all its sources share."""
        is_changed = is_varied or folded.key.placement or folded.key.edits
        whole = self.unchanged(folded) if is_changed else folded
        first, *others = sources = sorted(folded.sources.get(capacity) or [capacity])
        silences = self._silences(first, whole)
        for other in others:
            pairs = product(silences, self._silences(other, whole))
            shared = (Silence(max(a[0], b[0]), min(a[1], b[1]), a[2] + b[2]) for a, b in pairs)
            silences = [each for each in shared if each[1] - each[0] >= billing.SILENT_FROM_MICROS]
        return frozenset(
            lack for n in sources for lack in self._lacks(n, scenario, whole)
        ), silences

    def _silences(self, capacity: str, folded: Folded) -> list[Silence]:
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

    def _lacks(self, capacity: str, scenario: Scenario, folded: Folded) -> frozenset[Lack]:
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
