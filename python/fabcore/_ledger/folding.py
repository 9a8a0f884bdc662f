"""Folds operations into cells, with classes only as fine as the scenarios need."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from fabcore import _engine, limits
from fabcore._ledger.arguments import EXPERIENCES, OUTCOMES, Batch, Class, Lookups, Smoothing
from fabcore._ledger.preparation import prepared_batches
from fabcore.errors import InputError, suggestion
from fabcore.experiences import traits
from fabcore.scenario import Scenario
from fabcore.telemetry import Telemetry
from fabcore.telemetry.schema import is_on_demand, is_rejected

UNNAMED_CAPACITY = "default"
MERGED_CAPACITY = "merged"


class FoldKey(NamedTuple):
    """Scenarios with the same key share a fold."""

    smoothing: Smoothing
    without_workspaces: frozenset[str]
    merge_capacities: bool
    limits_workspaces: bool

    @classmethod
    def for_scenario(cls, scenario: Scenario, as_recorded: bool) -> "FoldKey":
        workload, on_demand = scenario.workload, scenario.on_demand
        limits_workspaces = scenario.workspace_limit is not None
        keep_ends = limits_workspaces or bool(on_demand and on_demand.limit_cu_hours is not None)
        return cls(
            Smoothing(as_recorded, scenario.interactive_window, workload.growth_pct, keep_ends),
            frozenset(workload.without_workspaces),
            workload.merge_capacities,
            limits_workspaces,
        )

    def capacity_name(self, recorded: str | None) -> str:
        return MERGED_CAPACITY if self.merge_capacities else recorded or UNNAMED_CAPACITY


class Folded:
    """The cells of each capacity, and the numbers that the engine knows things by."""

    def __init__(self, telemetry: Telemetry, key: FoldKey, experiences: frozenset[str]) -> None:
        """`experiences` are those that a scenario may move to on-demand billing."""
        self.telemetry, self.key, self.experiences = telemetry, key, experiences
        self.ledgers: dict[str, int] = {}
        self.workspaces: dict[str, int] = {}
        self.has_unknown_multiplier = False
        self._classes: dict[Class, int] = {}
        self.cells: dict[str, _engine.Cells] = {}
        if not telemetry.has_operations:
            return
        fold = _engine.Fold(key.smoothing)
        with self.naming_bad_input():
            for pieces, lookups in self.batches():
                fold.add(pieces, lookups)
            cells = fold.finish(list(self._classes))
        self.cells = {name: each for name, each in zip(self.ledgers, cells, strict=True) if each}

    @property
    def has_work_that_escapes_throttling(self) -> bool:
        return any(each.never_delayed or each.never_throttled for each in self._classes)

    @contextmanager
    def naming_bad_input(self) -> Iterator[None]:
        """The engine only says that input is bad. The telemetry can say where, and why."""
        try:
            yield
        except _engine.BadInput as error:
            self.telemetry.check()
            raise InputError(f"the operations cannot be replayed: {error}") from error

    def batches(self) -> Iterator[tuple[list[Batch], Lookups]]:
        by_workspace = self.key.limits_workspaces or bool(self.key.without_workspaces)
        for pieces, profiles, capacities in prepared_batches(self.telemetry, by_workspace):
            class_of = [self._class_number(profile) for profile in profiles]
            ledger_of = [_number(self.ledgers, self.key.capacity_name(c)) for c in capacities]
            if len(self.ledgers) > limits.MAX_CAPACITIES:
                raise InputError(
                    f"column capacity: it has more than {limits.MAX_CAPACITIES:,} different "
                    f'values, such as "{capacities[-1]}"; is it the right column?'
                )
            yield pieces, Lookups(class_of, ledger_of, list(self._classes))

    def _class_number(self, profile: dict[str, Any]) -> int | None:
        name = profile.get("workspace")
        workspace = _number(self.workspaces, name) if name else None
        if name in self.key.without_workspaces:
            return None
        named = traits(
            profile.get("operation"), profile.get("item_kind"), profile.get("experience")
        )
        background = profile["kind"] == "background"
        found = Class(
            background,
            profile.get("admitted_as_background", background),
            billable=profile.get("billable") is not False,
            on_demand=is_on_demand(profile.get("billing_mode")),
        )
        if self.key.smoothing.as_recorded:
            outcome = "delayed" if profile.get("delayed") else "ran"
            outcome = "rejected" if is_rejected(profile.get("status")) else outcome
            found = found._replace(recorded=OUTCOMES.index(outcome))
        elif found.billable and not found.on_demand:
            limited = self.key.limits_workspaces and not named.workspace_limit_exempt
            found = found._replace(
                never_delayed=named.never_delayed and not found.admitted_as_background,
                never_throttled=named.never_throttled,
                surge_exempt=named.surge_exempt,
                workspace=workspace if limited else None,
            )
        movable = named.experience in self.experiences
        if found.billable and (movable or found.on_demand):
            self.has_unknown_multiplier |= named.on_demand_multiplier is None
            found = found._replace(
                experience=EXPERIENCES.index(str(named.experience)) if movable else None,
                on_demand_multiplier_pct=round(100 * (named.on_demand_multiplier or 1)),
            )
        return _number(self._classes, found)


def check_workspaces(names: Sequence[str], known: Collection[str], key: str) -> None:
    for name in names:
        if name not in known:
            hint = suggestion(name, known)
            raise InputError(f'{key}: the telemetry has no workspace "{name}".{hint}')


def _number(numbers: dict[Any, int], key: object) -> int:
    return numbers.setdefault(key, len(numbers))
