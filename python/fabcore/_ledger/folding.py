"""Folds operations into cells, with classes only as fine as the scenarios need."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import limits
from fabcore._ledger.arguments import OUTCOMES, Batch, Class, Lookups, Smoothing
from fabcore._ledger.choosing import moves_of
from fabcore._ledger.columns import cut, number_of, times_of_batch
from fabcore._ledger.edits import Edited
from fabcore._ledger.preparation import Profile, prepared_batches
from fabcore._native import engine
from fabcore.errors import InputError
from fabcore.experiences import CATEGORIES, traits
from fabcore.scenario import Addition, CapacitySetup, Edit, Scenario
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


class FoldKey(NamedTuple):
    """Scenarios with the same key share a fold. `placement` pairs workspaces with capacities."""

    smoothing: Smoothing
    without_workspaces: tuple[str, ...]
    merge_capacities: bool
    limits_workspaces: bool
    placement: tuple[tuple[str, str], ...]
    edits: tuple[Edit, ...]
    additions: tuple[Addition, ...]

    @classmethod
    def for_scenario(cls, scenario: Scenario, as_recorded: bool) -> "FoldKey":
        workload = scenario.workload
        setups: list[Scenario | CapacitySetup] = [scenario, *scenario.capacities.values()]
        limits_workspaces = any(own.workspace_limit for own in setups)
        keep_ends = limits_workspaces or any(
            own.on_demand and own.on_demand.limit_cu_hours is not None for own in setups
        )
        return cls(
            Smoothing(as_recorded, scenario.interactive_window, workload.growth_pct, keep_ends),
            workload.without_workspaces,
            workload.merge_capacities,
            limits_workspaces,
            tuple(sorted(scenario.placement.items())),
            workload.edits,
            workload.additions,
        )

    @property
    def unchanged(self) -> "FoldKey":
        """The key under which no row is moved, edited or added."""
        return self._replace(placement=(), edits=(), additions=())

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
        # For each capacity, the recorded ones whose work it has.
        self.sources: dict[str, set[str]] = defaultdict(set)
        self.ledgers: dict[str, int] = {}
        # Numbered in order of name, so that all folds of one telemetry agree.
        shown = telemetry.names("workspace").shown if key.limits_workspaces else ()
        self.workspaces = {name: number for number, name in enumerate(shown)}
        self.has_unknown_multiplier = False
        self._classes: dict[Class, int] = {}
        self.cells: dict[str, engine.Cells] = {}
        self._parts = (
            [(telemetry, Edited(telemetry, key.edits, zone))] if telemetry.has_operations else []
        )
        self._parts += [(each, Edited(each, (), zone)) for each in added]
        self._moves = moves_of(telemetry, key.placement)
        self._removed = {
            name
            for typed in key.without_workspaces
            for name in telemetry.names("workspace").meant_by(typed) or [typed]
        }
        self._without = without
        fold = engine.Fold(key.smoothing)
        with self.naming_bad_input():
            for batches, lookups in self.batches():
                fold.add(batches, lookups)
            cells = fold.finish(list(self._classes))
        self.cells = {name: each for name, each in zip(self.ledgers, cells, strict=True) if each}

    @property
    def has_work_that_escapes_throttling(self) -> bool:
        return any(each.never_delayed or each.never_throttled for each in self._classes)

    @contextmanager
    def naming_bad_input(self) -> Iterator[None]:
        """Turn the engine's bare refusal into an error that says where the input is bad."""
        try:
            yield
        except engine.BadInput as error:
            self.telemetry.check()
            if not self.key.edits:
                raise InputError(
                    "the input has changed since it was read; read it again"
                ) from error
            raise InputError(
                "they take an operation past fabcore's limits ({cu_seconds:,.0f} CU-seconds,"
                " {count:,} runs a row, dates from 1970 to 2199, or 5 years of data); use smaller"
                " factors and shifts, or check the input's largest values",
                "edits_past_limits",
                parameter="workload.edits",
                cu_seconds=limits.MAX_CU_SECONDS,
                count=limits.MAX_COUNT,
            ) from error

    def batches(self) -> Iterator[tuple[list[Batch], Lookups]]:
        """Yield the engine's input, frame by frame.

        Rows change after preparation, so filled-in costs and slices stay as they were.
        """
        by_workspace = bool(self.key.limits_workspaces or self._moves or self._removed)
        tested = self.frames(
            ["start", *(n for test in self._without for n in test.meta.root_names())]
        )
        for telemetry, edited in self._parts:
            rows = slice(0, 0)
            for given in prepared_batches(telemetry, by_workspace):
                rows = slice(rows.stop, rows.stop + len(given.batch.start))
                prepared = edited.applied(given, rows)
                if self._without:
                    frame = next(tested).with_columns(**times_of_batch(prepared.batch))
                    holds = frame.with_columns(holds=pl.any_horizontal(self._without))["holds"]
                    prepared = prepared.flagged(holds.fill_null(False).to_numpy(), left_out=True)
                batch, profiles = prepared
                ledger_of = [self._ledger_number(each) for each in profiles]
                if len(set(ledger_of)) > 1:
                    batch = batch._replace(capacity=batch.profile.astype(np.uint32, copy=False))
                class_of = [self._class_number(each) for each in profiles]
                yield cut(batch), Lookups(class_of, ledger_of, list(self._classes))

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield the recorded columns of each frame of `batches`."""
        return chain.from_iterable(each.batches(columns) for each, _ in self._parts)

    def _ledger_number(self, profile: Profile) -> int:
        home = self.key.capacity_name(profile.get("capacity"))
        name = self._moves.get(profile.get("workspace", ""), home)
        self.sources[name].add(home)
        if name not in self.ledgers and len(self.ledgers) == limits.MAX_CAPACITIES:
            raise InputError(
                f"column capacity: it has more than {limits.MAX_CAPACITIES:,} different "
                f'values, such as "{name}"; is it the right column?'
            )
        return number_of(self.ledgers, name)

    def named_batches(
        self, columns: Sequence[str]
    ) -> Iterator[tuple[list[Batch], Lookups, NDArray[np.uint32], pl.DataFrame]]:
        """Yield the engine's input with a code per row, and the codes' values of `columns`."""
        frames = chain(*(each.coded(columns or ["kind"]) for each, _ in self._parts))
        for (batches, lookups), frame in zip(self.batches(), frames, strict=True):
            yield batches, lookups, frame.codes, frame.labels

    def tallied(
        self, tally: engine.Tally, columns: Sequence[str], series_runs: Sequence[int]
    ) -> pl.DataFrame:
        """Return the lines of a tally of all rows, with the values of `columns` for each name."""
        names = [pl.DataFrame(schema={"name": pl.UInt64} | dict.fromkeys(columns, pl.Null))]
        with self.naming_bad_input():
            for batches, lookups, codes, labels in self.named_batches(columns):
                # Codes differ from frame to frame, so the engine knows a name by its hash.
                hashes = labels.hash_rows() if columns else labels.hash_rows() * 0
                names.append(labels.with_columns(name=hashes))
                tally.add(batches, lookups, codes, hashes.to_numpy())
        known = pl.concat(names, how="diagonal_relaxed").unique("name")
        lines = pl.DataFrame(tally.finish(series_runs)).with_row_index()
        return lines.join(known, on="name", how="left").sort("index")

    def split(
        self, columns: Sequence[str], chosen: Collection[Name] | None = None
    ) -> dict[tuple[str, Name], engine.Cells]:
        """Return the cells of each capacity and name, or only those of the chosen names."""
        numbers: dict[Name, int] = {}
        fold, capacities = engine.Fold(self.key.smoothing), list(self.ledgers)
        for batches, lookups, codes, labels in self.named_batches(columns):
            # Each pair of a name and a capacity is folded as a ledger of its own.
            names = labels.rows() if columns else [()] * labels.height
            parts = np.array(
                [number_of(numbers, n) if chosen is None or n in chosen else -1 for n in names]
            )
            taken = []
            for batch in batches:
                own, codes = np.split(codes, [len(batch.start)])
                rows = np.flatnonzero((parts >= 0).take(own))
                some = batch.take(rows)
                ledger = np.take(lookups.ledger_of, 0 if some.capacity is None else some.capacity)
                ledger = parts[own[rows]] * len(capacities) + ledger
                taken.append(some._replace(capacity=ledger.astype(np.uint32)))
            fold.add(taken, lookups._replace(ledger_of=range(len(numbers) * len(capacities))))
        keys = ((capacity, name) for name in numbers for capacity in capacities)
        pairs = zip(keys, fold.finish(list(self._classes)), strict=False)
        return {key: cells for key, cells in pairs if cells}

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
            workspace = profile.get("workspace")
            is_limited = (
                workspace and self.key.limits_workspaces and not named.workspace_limit_exempt
            )
            own = own._replace(
                never_delayed=named.never_delayed and not own.admitted_as_background,
                never_throttled=named.never_throttled,
                surge_exempt=named.surge_exempt,
                workspace=number_of(self.workspaces, workspace) if is_limited else None,
            )
        is_movable = named.category in self.categories
        if own.billable and (
            is_movable or own.on_demand or len(self.categories) == len(CATEGORIES)
        ):
            self.has_unknown_multiplier |= named.on_demand_multiplier is None
            own = own._replace(
                category=CATEGORIES.index(str(named.category)) if is_movable else None,
                on_demand_multiplier_pct=round(100 * (named.on_demand_multiplier or 1)),
            )
        return number_of(self._classes, own)
