"""The work that one telemetry gives each capacity, kept so that a further scenario is cheap."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, TypeVar

import polars as pl

from fabcore import skus
from fabcore._ledger import additions, choosing, series
from fabcore._ledger.capacity import Lack
from fabcore._ledger.folding import MERGED_CAPACITY, Folded, FoldKey
from fabcore._ledger.preparation import Preparation
from fabcore._native import engine
from fabcore.dates import Span
from fabcore.errors import InputError
from fabcore.experiences import CATEGORIES
from fabcore.scenario import (
    RECORDED,
    Addition,
    CapacityState,
    Scenario,
    check_names,
    named_skus,
    named_workspaces,
)
from fabcore.telemetry import TELLING_EXPERIENCE, Gap, Recorded, Telemetry
from fabcore.timepoints import DAY_TIMEPOINTS
from fabcore.wording import Caveat, shown_zone

_Kept = TypeVar("_Kept")
_MOST_KEPT_FOLDS = 4
# A series may well cover two weeks where the operations cover one.
_SERIES_OUTWEIGHS_FROM = 3


class Source:
    def __init__(self, telemetry: Telemetry, is_partial: bool, is_saved_plan: bool) -> None:
        """Both flags let a scenario name things that this telemetry lacks."""
        self.telemetry = telemetry
        self.recorded = Recorded(telemetry)
        self._zone = shown_zone()
        self._is_partial = is_partial
        self._is_saved_plan = is_saved_plan
        self._folds: dict[FoldKey, Folded] = {}
        self._kept: dict[Hashable, Any] = {}

    def __getstate__(self) -> dict[str, object]:
        # The engine's objects cannot be pickled, and are made again where needed.
        return self.__dict__ | {"_folds": {}, "_kept": {}}

    def _once(self, key: Hashable, compute: Callable[[], _Kept]) -> _Kept:
        if key not in self._kept:
            self._kept[key] = compute()
        value: _Kept = self._kept[key]
        return value

    def folded(
        self, scenarios: Sequence[Scenario], as_recorded: bool, without: Sequence[pl.Expr] = ()
    ) -> Folded:
        """Return a fold that serves all these scenarios, which must have one key."""
        for scenario in scenarios:
            self._check_columns(scenario)
            self.unmatched(scenario)
        key = FoldKey.for_scenario(scenarios[0], as_recorded)
        moved = frozenset(name for scenario in scenarios for name in self._on_demand(scenario))
        if without:
            return self._fold(key, moved, without)
        folded = self._folds.pop(key, None)
        if folded is None or not moved <= folded.categories:
            folded = self._fold(key, moved | folded.categories if folded else moved)
        self._folds[key] = folded
        if len(self._folds) > _MOST_KEPT_FOLDS:
            del self._folds[next(iter(self._folds))]
        return folded

    def _fold(self, key: FoldKey, moved: frozenset[str], without: Sequence[pl.Expr] = ()) -> Folded:
        added = []
        for addition, home in self._homes(key):
            if spans := [cells.span_micros for cells in self._base(key, [home]).values()]:
                data = min(spans)[0], max(last for _, last in spans)
                added += [
                    additions.operations_added(self.telemetry, addition, home, data, self._zone)
                ]
        added = [each for each in added if each.has_operations]
        return Folded(self.telemetry, key, self._zone, moved, without, added)

    def _base(self, key: FoldKey, names: Collection[str]) -> dict[str, engine.Cells]:
        """Return the recorded work of some capacities, or of all if these are new ones."""
        cells = self.unchanged(key).cells
        own = {name: cells[name] for name in sorted(names) if name in cells}
        return own if own or set(names) & set(self.recorded.series) else cells

    def _homes(self, key: FoldKey) -> list[tuple[Addition, str]]:
        names = {*self.unchanged(key).cells, *self.recorded.series} if key.additions else set()
        names = {key.capacity_name(name) for name in names}
        return [
            (each, key.capacity_name(additions.home_of(self.telemetry, each, names)))
            for each in key.additions
        ]

    def additions_of(self, key: FoldKey, capacity: str) -> list[Addition]:
        """Return the additions that land on a capacity, whatever their dates."""
        moves = choosing.moves_of(self.telemetry, key.placement)
        return [
            each
            for each, home in self._once(("homes", key), lambda: self._homes(key))
            if moves.get(each.name, home) == capacity and each.name not in key.without_workspaces
        ]

    def _on_demand(self, scenario: Scenario) -> Sequence[str]:
        """Return the categories that the scenario may bill on demand."""
        named = named_skus(scenario)
        if skus.F0.name in named or (
            RECORDED in named and skus.F0 in self._once("sizes", self.recorded.all_sizes)
        ):
            return CATEGORIES
        sections = [scenario.on_demand, *(own.on_demand for own in scenario.capacities.values())]
        return [name for section in sections if section for name in section.experiences]

    def unchanged(self, key: FoldKey) -> Folded:
        """Return the fold without any row moved, edited, added or left out by an expression."""
        if key.unchanged not in self._folds:
            self._folds[key.unchanged] = Folded(self.telemetry, key.unchanged, self._zone)
        return self._folds[key.unchanged]

    def own_scenarios(self, scenario: Scenario, present: Collection[str]) -> dict[str, Scenario]:
        """Return what holds on each capacity that has a table of its own."""
        new = sorted(scenario.placement.values())
        added = (each.capacity for each in scenario.workload.additions if each.capacity)
        known = [*present, *self.telemetry.names("capacity").shown, *map(str.strip, new), *added]
        scenarios = {}
        for typed, own in scenario.capacities.items():
            name, key = choosing.capacity_named(self.telemetry, typed, new), f"capacities.{typed}"
            if name in scenarios:
                raise InputError(f'"{name}" has two tables; join them', parameter=key)
            if not (self._is_partial or self._is_saved_plan or scenario.expected):
                check_names([name], known, key, "capacity")
            scenarios[name] = scenario.with_setup(own)
        return scenarios

    def unmatched(self, scenario: Scenario) -> list[Caveat]:
        """Return a note for each name that the telemetry lacks, or raise if it is a mistake."""
        if self._is_partial or not self.telemetry.has_operations:
            return []
        is_saved = self._is_saved_plan or bool(scenario.expected)
        names = scenario.workload, scenario.calendar, *named_workspaces(scenario).values()
        return self._once(
            (is_saved, *names), lambda: [*choosing.unmatched(self.telemetry, scenario, is_saved)]
        )

    def _check_columns(self, scenario: Scenario) -> None:
        if not self.telemetry.has_operations:
            if self.recorded.series:
                series.check_scenario(scenario, is_all_series=True)
            return
        for key, is_used, columns in [
            ("placement", scenario.placement, ["workspace"]),
            ("workspace_limit", scenario.workspace_limit, ["workspace"]),
            ("workload.without_workspaces", scenario.workload.without_workspaces, ["workspace"]),
            ("on_demand", scenario.on_demand, TELLING_EXPERIENCE),
        ]:
            if is_used and not set(columns) & set(self.telemetry.columns):
                problem = f"the operations have no {' or '.join(columns)} column"
                raise InputError(problem, parameter=key)

    def spans_micros(self, folded: Folded) -> dict[str, Span]:
        """Return the period of each capacity. Operations win over a capacity's series."""
        key = folded.key
        whole = folded if key == key.unchanged else self.unchanged(key)
        spans = {name: self.commitments(name).span_micros for name in self._series_only(whole)}
        for name in folded.cells:
            if name in spans:
                problem = f'"{name}" has only a series, which cannot take work'
                raise InputError(problem, parameter="placement")
            # A capacity is billed for as long as those whose work it has.
            sources = {name: whole.cells[name]} if whole is folded else self._sources(folded, name)
            periods = [cells.span_micros for cells in sources.values()]
            spans[name] = min(periods)[0], max(last for _, last in periods)
        return spans

    def _sources(self, folded: Folded, capacity: str) -> dict[str, engine.Cells]:
        return self._base(folded.key, {capacity, *folded.sources.get(capacity, ())})

    def _series_only(self, folded: Folded) -> list[str]:
        if not folded.key.merge_capacities:
            return [name for name in self.recorded.series if name not in folded.cells]
        problem = None
        if folded.cells and self.recorded.series:
            apart = self.unchanged(folded.key._replace(merge_capacities=False))
            if set(self.recorded.series) - set(apart.cells):
                problem = "some capacities have operations and others only a series"
        elif any(self.recorded.pauses(name) for name in self.recorded.series):
            problem = "a series with a pause does not say when its settled usage would have run"
        if problem:
            raise InputError(problem, parameter="workload.merge_capacities")
        return [] if folded.cells else [MERGED_CAPACITY]

    def commitments(self, capacity: str) -> series.Commitments:
        """Return a capacity's series, or for the merged capacity the sum of all."""
        if capacity in self.recorded.series:
            return self._once((capacity,), lambda: series.commitments(self.recorded, capacity))
        return self._once(
            "merged", lambda: series.merged([*map(self.commitments, self.recorded.series)])
        )

    def series_of(
        self, capacity: str, scenario: Scenario, key: FoldKey, states: Sequence[CapacityState]
    ) -> engine.Series:
        """Return a capacity's series with the scenario's growth, edits, additions and pauses."""
        series.check_scenario(scenario, is_all_series=False)
        pauses = series.new_pauses(scenario, states, self.recorded.pauses(capacity))

        def changed() -> engine.Series:
            own = self.commitments(capacity)
            labels = pl.DataFrame({"capacity": [capacity]})
            edits = [
                edit
                for edit in key.edits
                if set(edit.chosen_by) <= {"capacity"}
                and choosing.having_names(self.telemetry, edit.chosen_by, labels).all()
            ]
            own = own.edited(edits, self.additions_of(key, capacity), self._zone)
            return own.for_engine(key.smoothing.growth_pct, pauses)

        return self._once((capacity, key, pauses), changed)

    def blind_spots(self, capacity: str, folded: Folded) -> tuple[frozenset[Lack], list[Gap]]:
        """Return what a capacity's work lacks, and the gaps in the data of all its sources."""
        names = frozenset(folded.sources.get(capacity, ()))
        return self._once(
            (capacity, folded.key, names), lambda: self._blind_spots(capacity, folded)
        )

    def _blind_spots(self, capacity: str, folded: Folded) -> tuple[frozenset[Lack], list[Gap]]:
        sources: dict[str, engine.Cells | None] = {capacity: None}
        if capacity in folded.cells:
            sources = {**self._sources(folded, capacity)}
        elif capacity not in self.recorded.series and not folded.key.merge_capacities:
            return frozenset(), []
        lacks = [self._lacks(name, cells, folded.key) for name, cells in sources.items()]
        names = self.recorded.last_seen if folded.key.merge_capacities else sources
        # Finding the gaps scans the rows again, and none is shorter than a day.
        may_have_gaps = len(sources) > 1 or any(
            cells is None or cells.falls_silent(DAY_TIMEPOINTS) for cells in sources.values()
        )
        gaps = self.recorded.coverage(*names).gaps if may_have_gaps and names else []
        return frozenset[Lack]().union(*lacks), gaps

    def _lacks(self, capacity: str, cells: engine.Cells | None, key: FoldKey) -> set[Lack]:
        """Return what the replayed work lacks, going by the capacity's series."""
        if not (
            capacity in self.recorded.series or (key.merge_capacities and self.recorded.series)
        ):
            return set()
        own = self.commitments(capacity)
        if cells is None:
            tests: dict[Lack, bool] = {"rejected_work_missing": own.reached_rejection}
            tests["no_gauges"] = not own.has_gauges
            return {lack for lack, holds in tests.items() if holds}
        if key.smoothing.as_recorded:
            return set()
        if own.reached_rejection and self.telemetry.derived(Preparation).fills.is_empty():
            return {"rejected_work_missing"}
        grown = own.used_cu_seconds * (1 + key.smoothing.growth_pct / 100)
        is_outweighed = grown > _SERIES_OUTWEIGHS_FROM * cells.cu_seconds
        return {"operations_incomplete"} if is_outweighed and not key.without_workspaces else set()
