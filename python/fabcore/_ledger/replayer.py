"""Puts telemetry and scenarios together into jobs for the engine."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from fabcore import _engine, limits, skus
from fabcore._ledger import controls, series
from fabcore._ledger.arguments import RULES, Action, Detail, Setup
from fabcore._ledger.folding import MERGED_CAPACITY, Folded, FoldKey, check_workspaces
from fabcore._ledger.preparation import preparation_of
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, Scenario
from fabcore.telemetry import Telemetry
from fabcore.telemetry.recorded import Recorded
from fabcore.timepoints import TIMEPOINT_MICROS

_MOST_KEPT_FOLDS = 4
# A series may well cover two weeks where the operations cover one.
_SERIES_OUTWEIGHS_FROM = 3


class Job(NamedTuple):
    """One capacity under one scenario."""

    capacity: str
    source: _engine.Cells | _engine.Series
    span_micros: tuple[int, int]
    states: list[controls.State]
    setup: Setup
    commitments: series.Commitments | None = None
    # Demand that a series shows and the source lacks: rejected work, or most of all work.
    missing: Literal["rejected", "most"] | None = None

    def with_carryforward(self, timepoint: int, cu_seconds: float) -> "Job":
        """Return the job with its carryforward set from outside in one timepoint."""
        return self.with_carryforwards([(timepoint, cu_seconds)])

    def with_carryforwards(self, settings: Sequence[tuple[int, float]]) -> "Job":
        changes: list[tuple[int, Action, float]] = [(t, "carryforward", c) for t, c in settings]
        changes += self.setup.changes
        in_order = sorted(changes, key=lambda change: change[0])
        return self._replace(setup=self.setup._replace(changes=in_order))


def timepoints_of_all(jobs: Sequence[Job]) -> int:
    """About how many rows their timelines have."""
    spans = sum(job.span_micros[1] - job.span_micros[0] for job in jobs)
    return spans // TIMEPOINT_MICROS + len(jobs) * RULES.background_window


def run(jobs: Sequence[Job], detail: Detail) -> _engine.Runs:
    return _engine.run([(job.source, job.setup) for job in jobs], RULES, detail)


class Replayer:
    """Keeps the folds of one input, so that further scenarios cost only their ledger."""

    def __init__(
        self, telemetry: Telemetry, as_recorded: bool = False, is_partial: bool = False
    ) -> None:
        """`is_partial` says that a scenario may name workspaces of other parts of the input."""
        self._is_partial = is_partial
        telemetry.require_replayable()
        self.telemetry, self.as_recorded = telemetry, as_recorded
        self.recorded = Recorded(telemetry)
        self._folds: dict[FoldKey, Folded] = {}
        self._commitments: dict[str, series.Commitments] = {}
        self._series: dict[tuple[str, float], _engine.Series] = {}
        self._only: str | None = None

    def __getstate__(self) -> dict[str, object]:
        """The engine's objects cannot be pickled, and are made again where needed."""
        return self.__dict__ | {"_folds": {}, "_series": {}}

    def only(self, capacity: str | None) -> "Replayer":
        """Return a replayer of one capacity, or of all, that shares this one's folds."""
        narrowed = object.__new__(Replayer)
        narrowed.__dict__ = self.__dict__ | {"_only": capacity}
        return narrowed

    def key(self, scenario: Scenario) -> FoldKey:
        return FoldKey.for_scenario(scenario, self.as_recorded)

    def folded(self, *scenarios: Scenario) -> Folded:
        """Return a fold that serves all these scenarios, which must have one key."""
        for scenario in scenarios:
            self._check_columns(scenario)
        key = self.key(scenarios[0])
        moved = frozenset(e for s in scenarios if s.on_demand for e in s.on_demand.experiences)
        folded = self._folds.pop(key, None)
        if folded is None or not moved <= folded.experiences:
            folded = Folded(self.telemetry, key, moved | (folded.experiences if folded else moved))
        self._folds[key] = folded
        if len(self._folds) > _MOST_KEPT_FOLDS:
            del self._folds[next(iter(self._folds))]
        return folded

    def _check_columns(self, scenario: Scenario) -> None:
        if not self.telemetry.has_operations:
            series.check_scenario(scenario)
        needs = [
            ("workspace_limit", scenario.workspace_limit, ["workspace"]),
            ("workload.without_workspaces", scenario.workload.without_workspaces, ["workspace"]),
            ("on_demand", scenario.on_demand, ["experience", "operation", "item_kind"]),
        ]
        for key, used, columns in needs:
            if used and not set(columns) & set(self.telemetry.columns):
                raise InputError(f"{key}: the operations have no {' or '.join(columns)} column")

    def jobs(self, scenario: Scenario, folded: Folded) -> list[Job]:
        """Return a job per capacity, by name. Operations win over a capacity's series."""
        limit = scenario.workspace_limit
        names = limit.mission_critical if limit else ()
        if not self._is_partial:
            check_workspaces(names, folded.workspaces, "workspace_limit.mission_critical")
            left_out = scenario.workload.without_workspaces
            check_workspaces(left_out, folded.workspaces, "workload.without_workspaces")
        exempt = [folded.workspaces[name] for name in names if name in folded.workspaces]
        jobs = []
        for capacity in self._chosen(folded.cells):
            cells = folded.cells[capacity]
            history = self.states(scenario, capacity, cells.span_micros, keep_pauses=False)
            setup = controls.setup(scenario, history, exempt)
            missing = self._missing_from(cells, scenario, capacity)
            jobs.append(Job(capacity, cells, cells.span_micros, history, setup, None, missing))
        for capacity in self._chosen(self._series_capacities(scenario, folded)):
            jobs.append(self._series_job(scenario, capacity))
        if (timepoints := timepoints_of_all(jobs)) > limits.MAX_TIMEPOINTS:
            raise InputError(
                f"the {len(jobs):,} capacities have {timepoints:,} timepoints together, above the "
                f"limit of {limits.MAX_TIMEPOINTS:,}; replay fewer at a time, or use fabcore.fleet"
            )
        return sorted(jobs, key=lambda job: job.capacity)

    def _missing_from(
        self, cells: _engine.Cells, scenario: Scenario, capacity: str
    ) -> Literal["rejected", "most"] | None:
        """What the operations lack, going by the series that they are replayed in place of."""
        workload = scenario.workload
        has_series = capacity in self.recorded.series or (
            workload.merge_capacities and self.recorded.series
        )
        if self.as_recorded or not has_series:
            return None
        recorded = self.commitments(capacity)
        if recorded.reached_rejection and preparation_of(self.telemetry).fills.is_empty():
            return "rejected"
        grown_cu_seconds = recorded.used_cu_seconds * (1 + workload.growth_pct / 100)
        outweighs = grown_cu_seconds > _SERIES_OUTWEIGHS_FROM * cells.cu_seconds
        return "most" if outweighs and not workload.without_workspaces else None

    def _chosen(self, capacities: Collection[str]) -> Collection[str]:
        if self._only is None:
            return capacities
        return [self._only] if self._only in capacities else []

    def states(
        self, scenario: Scenario, capacity: str, span_micros: tuple[int, int], keep_pauses: bool
    ) -> list[controls.State]:
        follows = scenario.sku == RECORDED
        events = self.recorded.sizes(capacity) if follows else []
        sku = events[0].sku if follows else skus.sku(scenario.sku)
        assert sku is not None
        if follows or keep_pauses:
            events = events + self.recorded.pauses(capacity)
        first, last = (micros // TIMEPOINT_MICROS for micros in span_micros)
        return controls.states(scenario, sku, events, first, last)

    def _series_capacities(self, scenario: Scenario, folded: Folded) -> list[str]:
        if not scenario.workload.merge_capacities:
            return [name for name in self.recorded.series if name not in folded.cells]
        problem = None
        if folded.cells:
            with_operations = self.folded(Scenario(scenario.sku)).cells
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

    def _series_job(self, scenario: Scenario, capacity: str) -> Job:
        series.check_scenario(scenario)
        found, key = self.commitments(capacity), (capacity, scenario.workload.growth_pct)
        if key not in self._series:
            self._series[key] = found.for_engine(scenario.workload.growth_pct)
        # A series has no demand for the time it was paused, so its pauses stay.
        history = self.states(scenario, capacity, found.span_micros, keep_pauses=True)
        setup = controls.setup(scenario, history, [])
        job = Job(capacity, self._series[key], found.span_micros, history, setup, found)
        job = job._replace(missing="rejected" if found.reached_rejection else None)
        return job.with_carryforward(history[0].timepoint, found.first_carryforward_cu_seconds)
