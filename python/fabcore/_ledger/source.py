"""The work that one telemetry gives each capacity, kept so that a further scenario is cheap."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any, TypeVar, cast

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
from fabcore.scenario import RECORDED, Addition, Scenario, named_skus, named_workspaces
from fabcore.telemetry import Gap, Recorded, Telemetry
from fabcore.timepoints import DAY_TIMEPOINTS
from fabcore.wording import Caveat, shown_zone

_Method = TypeVar("_Method", bound=Callable[..., Any])
_MOST_KEPT_FOLDS = 4
# A series may well cover two weeks where the operations cover one.
_SERIES_OUTWEIGHS_FROM = 3


def _kept(method: _Method) -> _Method:
    """Keep a method's results, by its arguments, for as long as its `Source` lives."""

    def keeping(self: "Source", *arguments: Hashable) -> Any:
        if (key := (method, arguments)) not in self._results:
            self._results[key] = method(self, *arguments)
        return self._results[key]

    return cast(_Method, keeping)


def _period(works: Iterable[engine.Cells]) -> Span:
    firsts, lasts = zip(*(cells.span_micros for cells in works), strict=True)
    return min(firsts), max(lasts)


class Source:
    def __init__(self, telemetry: Telemetry) -> None:
        self.telemetry = telemetry
        self.recorded = Recorded(telemetry)
        self._zone = shown_zone()
        self._folds: dict[FoldKey, Folded] = {}
        self._results: dict[Hashable, Any] = {}

    def __getstate__(self) -> dict[str, object]:
        # The engine's objects cannot be pickled, and are made again where needed.
        return self.__dict__ | {"_folds": {}, "_results": {}}

    def unmatched(self, scenario: Scenario, is_saved_plan: bool) -> list[Caveat]:
        """Return a note for each name that the telemetry lacks, or raise if it is a mistake."""
        names = scenario.workload, scenario.calendar, *named_workspaces(scenario).values()
        if (key := (is_saved_plan, names)) not in self._results:
            self._results[key] = list(choosing.unmatched(self.telemetry, scenario, is_saved_plan))
        return list(self._results[key])

    def on_demand(self, scenario: Scenario) -> Sequence[str]:
        """Return the categories that the scenario may bill on demand."""
        named = named_skus(scenario)
        if skus.F0.name in named or (RECORDED in named and skus.F0 in self.recorded.all_sizes()):
            return CATEGORIES
        sections = [scenario.on_demand, *(own.on_demand for own in scenario.capacities.values())]
        return [name for section in sections if section for name in section.experiences]

    def folded(
        self, key: FoldKey, on_demand: frozenset[str] = frozenset(), without: Sequence[pl.Expr] = ()
    ) -> Folded:
        """Return a fold in which those categories can be billed on demand."""
        if without:
            return Folded(self.telemetry, key, self._zone, on_demand, without, self._added(key))
        folded = self._folds.pop(key, None)
        if folded is None or not on_demand <= folded.categories:
            categories = on_demand.union(folded.categories if folded else ())
            folded = Folded(self.telemetry, key, self._zone, categories, (), self._added(key))
        self._folds[key] = folded
        if len(self._folds) > _MOST_KEPT_FOLDS:
            del self._folds[next(iter(self._folds))]
        return folded

    def _recorded_work(self, key: FoldKey, names: Collection[str]) -> dict[str, engine.Cells]:
        """Return the unchanged work of some capacities, or of all if these are new ones."""
        cells = self.folded(key.unchanged).cells
        own = {name: cells[name] for name in sorted(names) if name in cells}
        return own if own or set(names) & set(self.recorded.series) else cells

    def _added(self, key: FoldKey) -> list[Telemetry]:
        return [
            additions.operations_added(self.telemetry, each, home, _period(work), key, self._zone)
            for each, home in self._homes(key)
            if (work := self._recorded_work(key, [home]).values())
        ]

    @_kept
    def _homes(self, key: FoldKey) -> list[tuple[Addition, str]]:
        cells = self.folded(key.unchanged).cells if key.additions else {}
        names = {key.capacity_name(name) for name in (*cells, *self.recorded.series)}
        return [
            (each, key.capacity_name(additions.home_of(self.telemetry, each, names)))
            for each in key.additions
        ]

    def additions_of(self, key: FoldKey, capacity: str) -> list[Addition]:
        """Return the additions that land on a capacity, whatever their dates."""
        moves = choosing.moves_of(self.telemetry, key.placement)
        own = (each for each, home in self._homes(key) if moves.get(each.name, home) == capacity)
        return [each for each in own if each.name not in key.without_workspaces]

    def spans_micros(self, folded: Folded) -> dict[str, Span]:
        """Return the period of each capacity. Operations win over a capacity's series."""
        key = folded.key
        whole = folded if key == key.unchanged else self.folded(key.unchanged)
        spans = {name: self.commitments(name).span_micros for name in self._series_only(whole)}
        for name, cells in folded.cells.items():
            if name in spans:
                problem = f'"{name}" has only a series, which cannot take work'
                raise InputError(problem, parameter="placement")
            spans[name] = cells.span_micros
            if whole is not folded:
                # A capacity is billed for as long as those whose work it has.
                spans[name] = _period(self._recorded_work(key, folded.sources[name]).values())
        return spans

    def _series_only(self, folded: Folded) -> list[str]:
        names, key = self.recorded.series.keys(), folded.key
        if not (key.merge_capacities and names):
            return [name for name in names if name not in folded.cells]
        if folded.cells and names - self.folded(key._replace(merge_capacities=False)).cells.keys():
            problem = "some capacities have operations and others only a series"
        elif not folded.cells and any(map(self.recorded.pauses, names)):
            problem = "a series with a pause does not say when its settled usage would have run"
        else:
            return [] if folded.cells else [MERGED_CAPACITY]
        raise InputError(problem, parameter="workload.merge_capacities")

    @_kept
    def commitments(self, capacity: str) -> series.Commitments:
        """Return a capacity's series, or for the merged capacity the sum of all."""
        if capacity in self.recorded.series:
            return series.commitments(self.recorded, capacity)
        return series.merged([*map(self.commitments, self.recorded.series)])

    @_kept
    def series_of(self, capacity: str, key: FoldKey, pauses: tuple[Span, ...]) -> engine.Series:
        """Return a capacity's series with a scenario's growth, edits, additions and pauses."""
        labels = pl.DataFrame({"capacity": [capacity]})
        edits = [
            edit
            for edit in key.edits
            if set(edit.chosen_by) <= {"capacity"}
            and choosing.having_names(self.telemetry, edit.chosen_by, labels).all()
        ]
        own = self.commitments(capacity).edited(edits, self.additions_of(key, capacity), self._zone)
        return own.for_engine(key.smoothing.growth_pct, pauses)

    @_kept
    def blind_spots(self, key: FoldKey, names: frozenset[str]) -> tuple[frozenset[Lack], list[Gap]]:
        """Return what the operations of some capacities lack, and the gaps in their data."""
        works = self._recorded_work(key, names)
        lacks = frozenset(filter(None, (self._lack(key, *work) for work in works.items())))
        # Finding the gaps scans the rows again, and none is shorter than a day.
        is_patchy = len(works) > 1 or any(w.falls_silent(DAY_TIMEPOINTS) for w in works.values())
        return lacks, self.gaps(key, tuple(works)) if is_patchy else []

    @_kept
    def gaps(self, key: FoldKey, capacities: tuple[str, ...]) -> list[Gap]:
        """Return the gaps in the data of capacities whose work is joined."""
        names = self.recorded.last_seen if key.merge_capacities else capacities
        return self.recorded.coverage(*names).gaps if names else []

    def _lack(self, key: FoldKey, capacity: str, cells: engine.Cells) -> Lack | None:
        """Return what a capacity's operations lack, going by its series."""
        has_series = any(key.capacity_name(name) == capacity for name in self.recorded.series)
        if key.smoothing.as_recorded or not has_series:
            return None
        own, fills = self.commitments(capacity), self.telemetry.derived(Preparation).fills
        if "rejected_work_missing" in own.lacks and fills.is_empty():
            return "rejected_work_missing"
        grown = own.used_cu_seconds * (1 + key.smoothing.growth_pct / 100)
        is_outweighed = grown > _SERIES_OUTWEIGHS_FROM * cells.cu_seconds
        return "operations_incomplete" if is_outweighed and not key.without_workspaces else None
