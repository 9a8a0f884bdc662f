"""What a replay is of, and the job that this gives the engine for each capacity."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from fabcore import limits
from fabcore._ledger import choosing, series
from fabcore._ledger.arguments import RULES
from fabcore._ledger.capacity import Capacity, Job
from fabcore._ledger.controls import KnownState, Setup
from fabcore._ledger.folding import Folded, FoldKey
from fabcore._ledger.recorded_stages import with_recorded_stages
from fabcore._ledger.source import Source
from fabcore._ledger.work import Work
from fabcore._native import engine
from fabcore.dates import Span
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, Addition, CapacityState, Scenario, check_names
from fabcore.telemetry import Held, Telemetry
from fabcore.timepoints import TIMEPOINT_MICROS
from fabcore.wording import Caveat

if TYPE_CHECKING:
    from typing_extensions import Self


class Setting:
    """Telemetry, a scenario, and variations of both. Every variation shares this one's folds."""

    def __init__(
        self,
        telemetry: Telemetry | None,
        scenario: Scenario,
        as_recorded: bool = False,
        is_partial: bool = False,
    ) -> None:
        """`is_partial` says that a scenario may name workspaces of other parts of the input."""
        self.telemetry = telemetry or Telemetry(Held([]), [])
        self.scenario = scenario
        self.as_recorded = as_recorded
        self.source = Source(self.telemetry)
        self.recorded = self.source.recorded
        # The capacities that `only` has chosen, or None for all.
        self.chosen: frozenset[str] | None = None
        self._is_partial = is_partial
        self._is_saved_plan = bool(scenario.expected)
        self._without: tuple[pl.Expr, ...] = ()
        self._known: Mapping[str, Sequence[KnownState]] = {}
        self._histories: Mapping[str, Sequence[CapacityState]] = {}
        self._cells: Mapping[str, engine.Cells] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Return what defines it, and none of what it has computed."""
        return {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}

    def _varied(self, **changes: Any) -> Self:
        other = copy.copy(self)
        vars(other).update(changes)
        if "folded" in vars(self) and not changes.keys() & {"scenario", "_without"}:
            other.folded = self.folded
        return other

    def under(self, scenario: Scenario, as_recorded: bool | None = None) -> Self:
        """Return the replay under another scenario, or of another kind."""
        as_recorded = self.as_recorded if as_recorded is None else as_recorded
        if scenario is self.scenario and as_recorded == self.as_recorded:
            return self
        return self._varied(scenario=scenario, as_recorded=as_recorded)

    def only(self, capacities: Collection[str]) -> Self:
        """Return the replay of some capacities."""
        is_replayable = self.telemetry.has_operations or self.recorded.series
        is_all = is_replayable and self.spans_micros.keys() <= set(capacities)
        return self if is_all else self._varied(chosen=frozenset(capacities))

    def without(self, rows: pl.Expr) -> Self:
        """Return the replay without the operations for which `rows` is true."""
        return self._varied(_without=(*self._without, rows))

    def starting_from(self, capacity: str, *known: KnownState) -> Self:
        """Return the replay in which a capacity, with or without work, takes over these states."""
        states = [*self._known.get(capacity, ()), *known]
        return self._varied(_known={**self._known, capacity: states})

    def with_history(self, capacity: str, states: Sequence[CapacityState]) -> Self:
        """Return the replay with these SKUs, pauses and thresholds in place of the scenario's."""
        return self._varied(_histories={**self._histories, capacity: states})

    def with_work(self, capacity: str, work: Work) -> Self:
        """Return the replay in which a capacity that starts from a known state gets this work."""
        return self._varied(_cells={**self._cells, capacity: work.cells})

    def without_each(
        self, names: pl.DataFrame, share: float = 1.0, cumulative: bool = False
    ) -> Iterator[Self]:
        """Yield for each row of `names` the replay without that share of the name's cost.

        With `cumulative`, each also lacks the names before it. They scan the input once together,
        and give summaries, timelines and episodes, but no rows or sums.
        """
        columns = [name for name in names.columns if name != "capacity"]
        keys = names.select(columns).rows() if columns else [()] * names.height
        parts, cells = self.folded.split(columns, set(keys)), self._cells
        for key, row in zip(keys, names.iter_rows(named=True), strict=True):
            cells = dict(cells if cumulative else self._cells)
            for name in self.with_operations:
                if (name, key) in parts and row.get("capacity", name) == name:
                    terms = (
                        (cells.get(name, self.folded.cells[name]), 1),
                        (parts[name, key], -share),
                    )
                    (cells[name],) = engine.Cells.combined([terms])
            yield self._varied(_cells=cells)

    def unmatched(self, scenario: Scenario) -> list[Caveat]:
        """Return a note for each name that the telemetry lacks, or raise if it is a mistake."""
        if self._is_partial or not self.telemetry.has_operations:
            return []
        return self.source.unmatched(scenario, self._is_saved_plan or bool(scenario.expected))

    def _fold(self, scenarios: Sequence[Scenario]) -> Folded:
        """Return a fold that serves all these scenarios, which must have one key."""
        if not self._known:
            self.telemetry.require_replayable()
        for scenario in scenarios:
            if self.telemetry.has_operations or self.recorded.series:
                choosing.check_controls(self.telemetry, scenario, not self.telemetry.has_operations)
            self.unmatched(scenario)
        on_demand = frozenset(name for each in scenarios for name in self.source.on_demand(each))
        key = FoldKey.for_scenario(scenarios[0], self.as_recorded)
        return self.source.folded(key, on_demand, self._without)

    @cached_property
    def folded(self) -> Folded:
        return self._fold([self.scenario])

    @cached_property
    def spans_micros(self) -> dict[str, Span]:
        """The period of each capacity, in order of name. This needs no SKU."""
        known = self._known.items()
        spans = {name: (own[0].timepoint * TIMEPOINT_MICROS,) * 2 for name, own in known if own}
        spans |= self.source.spans_micros(self.folded)
        return {n: spans[n] for n in sorted(spans) if self.chosen is None or n in self.chosen}

    @property
    def with_operations(self) -> list[str]:
        """The capacities that are replayed from operations, and not from a series."""
        return [n for n in self.spans_micros if n in self.folded.cells and n not in self.unreplayed]

    def own_scenarios(self, capacities: Collection[str]) -> dict[str, Scenario]:
        """Return what holds on each capacity that has a table of its own, given all there are."""
        scenario, new = self.scenario, [name.strip() for name in self.scenario.placement.values()]
        added = (each.capacity for each in scenario.workload.additions if each.capacity)
        known = [*capacities, *self.telemetry.names("capacity").shown, *new, *added]
        scenarios = {}
        for typed, own in scenario.capacities.items():
            name, key = choosing.capacity_named(self.telemetry, typed, new), f"capacities.{typed}"
            if name in scenarios:
                raise InputError(f'"{name}" has two tables; join them', parameter=key)
            if not (self._is_partial or self._is_saved_plan or scenario.expected):
                check_names([name], known, key, "capacity")
            scenarios[name] = scenario.with_setup(own)
        return scenarios

    @cached_property
    def _own_scenarios(self) -> dict[str, Scenario]:
        return self.own_scenarios([*self.folded.ledgers, *self.recorded.series, *self.spans_micros])

    def scenario_of(self, capacity: str) -> Scenario:
        """Return what holds on one capacity."""
        own = self._own_scenarios if self.scenario.capacities else {}
        return own.get(capacity, self.scenario)

    def additions_of(self, capacity: str) -> list[Addition]:
        """Return the scenario's additions that land on a capacity, whatever their dates."""
        return self.source.additions_of(self.folded.key, capacity)

    @cached_property
    def unreplayed(self) -> dict[str, str | None]:
        """The capacities left out for want of a size, each with its recorded SKU if it has one."""
        unsized = {
            name: self.recorded.unknown_skus.get(name)
            for name in self.spans_micros
            if self.scenario_of(name).sku == RECORDED
            and not (self.recorded.has_sizes(name) or self._is_new(name) or name in self._histories)
        }
        return unsized if len(unsized) < len(self.spans_micros) else {}

    def _is_new(self, capacity: str) -> bool:
        key = self.folded.key
        is_moved_to = key != key.unchanged and capacity in self.folded.cells
        return is_moved_to and capacity not in self.source.folded(key.unchanged).cells

    @cached_property
    def jobs(self) -> list[Job]:
        spans = self.spans_micros.items()
        jobs = [self._job(name, span) for name, span in spans if name not in self.unreplayed]
        if (timepoints := sum(job.capacity.timeline_rows for job in jobs)) > limits.MAX_TIMEPOINTS:
            raise InputError(
                f"the {len(jobs):,} capacities have {timepoints:,} timepoints together, above the "
                f"limit of {limits.MAX_TIMEPOINTS:,}; replay fewer at a time, or use fabcore.fleet"
            )
        return jobs

    def _job(self, name: str, span: Span) -> Job:
        scenario, source, folded = self.scenario_of(name), self.source, self.folded
        if scenario.sku == RECORDED and self._is_new(name):
            problem = f'"{name}" is a new capacity; give its sku under [capacities.{name}]'
            raise InputError(problem, parameter="placement" if scenario.placement else "workload")
        cells = self._cells.get(name, folded.cells.get(name))
        is_series = cells is None and bool(self.recorded.series)
        first, last = cells.span_micros if cells else span
        # A series has no demand for the time it was paused, so its pauses stay.
        states = self._histories.get(name) or self.recorded.states(
            scenario, name, (min(span[0], first), max(span[1], last)), keep_pauses=is_series
        )
        capacity, known = Capacity(name, span, scenario, states), self._known.get(name, ())
        work: engine.Cells | engine.Series = cells or engine.Cells.idle(*span, RULES)
        if is_series:
            choosing.check_controls(self.telemetry, scenario, on_series=True)
            pauses = series.new_pauses(scenario, states, self.recorded.pauses(name))
            work, usage = source.series_of(name, folded.key, pauses), source.commitments(name)
            gaps, timepoints = source.gaps(folded.key, (name,)), usage.rows["timepoint"]
            capacity = Capacity(name, span, scenario, states, usage.lacks, gaps, timepoints)
            known = [KnownState(timepoints[0], usage.first_carryforward_cu_seconds), *known]
        elif name in folded.cells:
            lacks, gaps = source.blind_spots(folded.key, frozenset(folded.sources[name]))
            capacity = Capacity(name, span, scenario, states, lacks, gaps)
        typed = scenario.workspace_limit.mission_critical if scenario.workspace_limit else ()
        shown = choosing.workspaces_named(self.telemetry, typed)
        exempt = [folded.workspaces[each] for each in shown if each in folded.workspaces]
        job = Job(capacity, work, Setup(scenario, states, span, exempt, known))
        is_real = (self.as_recorded or scenario.sku == RECORDED) and self.may_be_real(capacity)
        return with_recorded_stages(job, self.recorded, self.as_recorded) if is_real else job

    def may_be_real(self, capacity: Capacity) -> bool:
        """Return whether nothing tells its work and setup from the real ones."""
        own, name, cu = capacity.scenario, capacity.name, capacity.states[0].sku.cu
        what_ifs = (own.overage, own.autoscale, own.on_demand, own.changes, own.schedule)
        variations = (self._without, self._known, self._histories, self._cells)
        plain = FoldKey.for_scenario(Scenario(own.sku), self.as_recorded)
        if any(what_ifs + variations) or self.folded.key != plain:
            return False
        sizes = self.recorded.sizes(name) if self.recorded.has_sizes(name) else []
        return own.sku == RECORDED or all(each.sku and each.sku.cu == cu for each in sizes)
