"""Folds operations into cells, with classes only as fine as the scenarios need."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fabcore import limits
from fabcore._ledger.arguments import OUTCOMES, Batch, Class, Lookups, Smoothing
from fabcore._ledger.choosing import moves_of, workspaces_named
from fabcore._ledger.columns import cut, number_of, times_of_batch
from fabcore._ledger.edits import Edited
from fabcore._ledger.preparation import Profile, prepared_batches
from fabcore._native import engine
from fabcore.errors import InputError
from fabcore.experiences import CATEGORIES, traits
from fabcore.scenario import Addition, CapacitySetup, Edit, Scenario, Selection
from fabcore.telemetry import (
    TELLING_EXPERIENCE,
    UNNAMED_CAPACITY,
    Telemetry,
    is_on_demand,
    is_rejected,
)

MERGED_CAPACITY = "merged"
# The values of some columns, such as a workspace and an item.
Name = tuple[str | None, ...]
_PAST_LIMITS = (
    "they take an operation past fabcore's limits ({cu_seconds:,.0f} CU-seconds, {count:,} runs a"
    " row, dates from 1970 to 2199, or 5 years of data); use smaller factors and shifts, or check"
    " the input's largest values"
)


class FoldKey(NamedTuple):
    """Scenarios with the same key share a fold. `placement` pairs workspaces with capacities."""

    smoothing: Smoothing
    without_workspaces: tuple[str, ...]
    merge_capacities: bool
    limits_workspaces: bool
    placement: tuple[tuple[str, str], ...]
    edits: tuple[Edit, ...]
    additions: tuple[Addition, ...]
    not_copied: tuple[Selection, ...]

    @classmethod
    def for_scenario(cls, scenario: Scenario, as_recorded: bool) -> "FoldKey":
        workload = scenario.workload
        setups: list[Scenario | CapacitySetup] = [scenario, *scenario.capacities.values()]
        limits_workspaces = any(own.workspace_limit for own in setups)
        limits_cu_hours = [own.on_demand.limit_cu_hours for own in setups if own.on_demand]
        keep_ends = limits_workspaces or any(each is not None for each in limits_cu_hours)
        return cls(
            Smoothing(as_recorded, scenario.interactive_window, workload.growth_pct, keep_ends),
            workload.without_workspaces,
            workload.merge_capacities,
            limits_workspaces,
            tuple(sorted(scenario.placement.items())),
            workload.edits,
            workload.additions,
            scenario.calendar.unusual if workload.additions else (),
        )

    @property
    def unchanged(self) -> "FoldKey":
        """The key under which no row is moved, edited or added."""
        return self._replace(placement=(), edits=(), additions=(), not_copied=())

    def capacity_name(self, recorded: str | None) -> str:
        return MERGED_CAPACITY if self.merge_capacities else recorded or UNNAMED_CAPACITY


class Folded:
    """The cells of each capacity, and the numbers that the engine knows things by."""

    def __init__(
        self,
        telemetry: Telemetry,
        key: FoldKey,
        zone: tzinfo,
        categories: frozenset[str] = frozenset(),
        without: Sequence[pl.Expr] = (),
        added: Sequence[Telemetry] = (),
    ) -> None:
        """`categories` are those that a scenario may move to on-demand billing."""
        self.telemetry = telemetry
        self.key = key
        self.categories = categories
        # For each capacity, itself and the recorded ones whose work it has.
        self.sources: dict[str, set[str]] = {}
        self.ledgers: dict[str, int] = {}
        # Numbered in order of name, so that all folds of one telemetry agree.
        shown = telemetry.names("workspace").shown if key.limits_workspaces else ()
        self.workspaces = {name: number for number, name in enumerate(shown)}
        self.has_unknown_multiplier = False
        self.classes: dict[Class, int] = {}
        parts = ((own, key.edits if own is telemetry else ()) for own in (telemetry, *added))
        self._parts = [(t, Edited(t, edits, zone)) for t, edits in parts if t.has_operations]
        self._moves = moves_of(telemetry, key.placement)
        self._removed = set(workspaces_named(telemetry, key.without_workspaces))
        self._without = without
        fold = engine.Fold(key.smoothing)
        with self.naming_bad_input():
            for batch, lookups in self.batches():
                fold.add(cut(batch), lookups)
            cells = fold.finish(list(self.classes))
        self.cells = {name: each for name, each in zip(self.ledgers, cells, strict=True) if each}

    @contextmanager
    def naming_bad_input(self) -> Iterator[None]:
        """Turn the engine's bare refusal into an error that says where the input is bad."""
        try:
            yield
        except engine.BadInput as error:
            self.telemetry.check()
            if self.key.edits:
                past = {"cu_seconds": limits.MAX_CU_SECONDS, "count": limits.MAX_COUNT}
                code = "edits_past_limits"
                raise InputError(_PAST_LIMITS, code, parameter="workload.edits", **past) from error
            raise InputError("the input has changed since it was read; read it again") from error

    def batches(self) -> Iterator[tuple[Batch, Lookups]]:
        """Yield the engine's input, frame by frame and not yet `cut`.

        Rows change after preparation, so filled-in costs and slices stay as they were.
        """
        by_workspace = bool(self.key.limits_workspaces or self._moves or self._removed)
        tested = self.frames([name for test in self._without for name in test.meta.root_names()])
        for telemetry, edited in self._parts:
            rows = slice(0, 0)
            for given in prepared_batches(telemetry, by_workspace):
                rows = slice(rows.stop, rows.stop + len(given.batch["start"]))
                prepared = edited.applied(given, rows)
                if self._without:
                    frame = next(tested).with_columns(**times_of_batch(prepared.batch))
                    holds = frame.with_columns(holds=pl.any_horizontal(self._without))["holds"]
                    prepared = prepared.flagged(holds.fill_null(False).to_numpy(), left_out=True)
                batch, profiles = prepared
                ledger_of = [self._ledger_number(each) for each in profiles]
                if len(set(ledger_of)) > 1:
                    batch = batch | {"capacity": batch["profile"].astype(np.uint32, copy=False)}
                class_of = [self._class_number(each) for each in profiles]
                yield batch, Lookups(class_of, ledger_of, list(self.classes))

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield the recorded `start` and other columns of each frame of `batches`."""
        return chain.from_iterable(each.batches(["start", *columns]) for each, _ in self._parts)

    def named_batches(
        self, columns: Sequence[str]
    ) -> Iterator[tuple[Batch, Lookups, Any, pl.DataFrame]]:
        """Yield `batches` with a code per row, and each code's values of `columns`."""
        frames = chain(*(each.coded(columns or ["kind"]) for each, _ in self._parts))
        for (batch, lookups), frame in zip(self.batches(), frames, strict=True):
            yield batch, lookups, frame.codes.astype(np.uint32, copy=False), frame.labels

    def split(
        self, columns: Sequence[str], chosen: Collection[Name] | None = None
    ) -> dict[tuple[str, Name], engine.Cells]:
        """Return the cells of each capacity and name, or only those of the chosen names."""
        # Each pair of a name and a capacity is a ledger of its own. None stands for all others.
        numbers: dict[Name | None, int] = {}
        fold, capacities = engine.Fold(self.key.smoothing), len(self.ledgers)
        for batch, lookups, codes, labels in self.named_batches(columns):
            names = labels.rows() if columns else [()] * labels.height
            wanted = (name if chosen is None or name in chosen else None for name in names)
            parts = np.array([number_of(numbers, name) for name in wanted])
            ledgers = parts[codes] * capacities + np.take(lookups.ledger_of, batch["profile"])
            lookups = lookups._replace(ledger_of=range(len(numbers) * capacities))
            fold.add(cut(batch | {"capacity": ledgers.astype(np.uint32)}), lookups)
        keys = ((capacity, name) for name in numbers for capacity in self.ledgers)
        pairs = zip(keys, fold.finish(list(self.classes)), strict=False)
        return {(c, name): cells for (c, name), cells in pairs if cells and name is not None}

    def _ledger_number(self, profile: Profile) -> int:
        home = self.key.capacity_name(profile.get("capacity"))
        name = self._moves.get(profile.get("workspace", ""), home)
        self.sources.setdefault(name, {name}).add(home)
        if len(self.sources) > limits.MAX_CAPACITIES:
            raise InputError(
                f"column capacity: it has more than {limits.MAX_CAPACITIES:,} different "
                f'values, such as "{name}"; is it the right column?'
            )
        return number_of(self.ledgers, name)

    def _class_number(self, profile: Profile) -> int | None:
        if profile.get("left_out") or profile.get("workspace") in self._removed:
            return None
        named = traits(*map(profile.get, TELLING_EXPERIENCE))
        background = profile["kind"] == "background"
        own = Class(
            background,
            background != profile.get("admitted_as_other_kind", False),
            billable=profile.get("billable") is not False,
            on_demand=is_on_demand(profile.get("billing_mode")),
        )
        if self.key.smoothing.as_recorded:
            outcome = "delayed" if profile.get("delayed") else "ran"
            outcome = "rejected" if is_rejected(profile.get("status")) else outcome
            own = own._replace(recorded=OUTCOMES.index(outcome))
        elif own.billable and not own.on_demand:
            is_limited = self.key.limits_workspaces and not named.workspace_limit_exempt
            workspace = profile.get("workspace") if is_limited else None
            own = own._replace(
                never_delayed=named.never_delayed and not own.admitted_as_background,
                never_throttled=named.never_throttled,
                surge_exempt=named.surge_exempt,
                workspace=number_of(self.workspaces, workspace) if workspace else None,
            )
        is_movable = named.category in self.categories
        is_all_movable = len(self.categories) == len(CATEGORIES)
        if own.billable and (is_movable or is_all_movable or own.on_demand):
            self.has_unknown_multiplier |= named.on_demand_multiplier is None
            own = own._replace(
                category=CATEGORIES.index(str(named.category)) if is_movable else None,
                on_demand_multiplier_pct=round(100 * (named.on_demand_multiplier or 1)),
            )
        return number_of(self.classes, own)
