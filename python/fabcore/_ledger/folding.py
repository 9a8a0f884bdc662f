"""Folds operations into cells, with classes only as fine as the scenarios need."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import limits
from fabcore._ledger.arguments import OUTCOMES, Batch, Class, Lookups, Smoothing
from fabcore._ledger.edits import Edited, placed
from fabcore._ledger.preparation import prepared_batches
from fabcore._native import engine
from fabcore._util import dictionary_encode
from fabcore.errors import InputError
from fabcore.experiences import CATEGORIES, traits
from fabcore.scenario import CapacitySetup, Edit, Scenario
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
        )

    def capacity_name(self, recorded: str | None) -> str:
        return MERGED_CAPACITY if self.merge_capacities else recorded or UNNAMED_CAPACITY


class Folded:
    """The cells of each capacity, and the numbers that the engine knows things by."""

    def __init__(
        self,
        telemetry: Telemetry,
        key: FoldKey,
        categories: frozenset[str],
        without: Sequence[pl.Expr] = (),
        is_partial: bool = False,
    ) -> None:
        """`categories` are those that a scenario may move to on-demand billing."""
        self.telemetry, self.key, self.categories = telemetry, key, categories
        # For each capacity, the recorded ones whose work it has, where any workspace has moved.
        self.sources: dict[str, set[str]] = defaultdict(set)
        self.ledgers: dict[str, int] = {}
        self.workspaces: dict[str, int] = {}
        self.has_unknown_multiplier = False
        self._classes: dict[Class, int] = {}
        self.cells: dict[str, engine.Cells] = {}
        if not telemetry.has_operations:
            return
        if key.without_workspaces:
            without = [*without, telemetry.rows_of("workspace", key.without_workspaces)]
        self._edited = Edited(telemetry, key.edits, is_partial)
        self._targets, self._target_of = placed(telemetry, key.placement)
        self._left_out = self._rows_where(pl.any_horizontal(without)) if without else None
        if (runs := self._edited.runs) is not None:
            self._left_out = (runs == 0) | (False if self._left_out is None else self._left_out)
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

    def as_replayed(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Yield the operations as edited, each with the `capacity` that it is replayed on."""
        offset = 0
        for frame in self.telemetry.batches(["start", "capacity", *columns]):
            rows, offset = slice(offset, offset + frame.height), offset + frame.height
            name = pl.lit(None, pl.String)
            if "capacity" in frame.columns and not self.key.merge_capacities:
                name = pl.col("capacity").cast(pl.String)
            if self._target_of is not None:
                targets = pl.Series([None, *self._targets], dtype=pl.String)
                name = pl.coalesce(pl.lit(targets.gather(self._target_of[rows])), name)
            named = frame.with_columns(capacity=name.fill_null(self.key.capacity_name(None)))
            yield self._edited.table(named, rows)

    def _rows_where(self, test: pl.Expr) -> NDArray[np.bool_]:
        parts = (rows.with_columns(found=test) for rows in self.as_replayed(test.meta.root_names()))
        return pl.concat(rows["found"].fill_null(False) for rows in parts).to_numpy()

    def batches(self) -> Iterator[tuple[list[Batch], Lookups]]:
        """Yield the engine's input.

        Rows change after preparation, so filled-in costs and slices stay as they were.
        """
        offset, prepared = 0, prepared_batches(self.telemetry, self.key.limits_workspaces)
        for given, profiles, capacities in prepared:
            names = [self.key.capacity_name(name) for name in capacities]
            is_background = np.array([each["kind"] == "background" for each in profiles])
            if self._edited.billing is not None:
                profiles = [
                    *profiles,
                    *(p | {"billable": b} for b in (True, False) for p in profiles),
                ]
            in_use, batches = np.full(len(profiles) + 1, self._left_out is None), []
            for batch in given:
                rows, offset = slice(offset, offset + len(batch.start)), offset + len(batch.start)
                batch = self._moved(self._edited.batch(batch, rows, is_background), rows, names)
                if self._edited.billing is not None:
                    batch = batch._replace(
                        profile=batch.profile + self._edited.billing[rows] * len(is_background)
                    )
                if self._left_out is not None:
                    codes = batch.profile.astype(np.uint32)
                    codes[self._left_out[rows]] = len(profiles)
                    in_use[codes], batch = True, batch._replace(profile=codes)
                batches.append(batch)
            class_of = [
                self._class_number(p) if in_use[n] else None for n, p in enumerate(profiles)
            ]
            ledger_of = [_number(self.ledgers, name) for name in (*names, *self._targets)]
            if len(self.ledgers) > limits.MAX_CAPACITIES:
                raise InputError(
                    f"column capacity: it has more than {limits.MAX_CAPACITIES:,} different "
                    f'values, such as "{capacities[-1]}"; is it the right column?'
                )
            yield batches, Lookups([*class_of, None], ledger_of, list(self._classes))

    def named_batches(
        self, columns: Sequence[str]
    ) -> Iterator[tuple[list[Batch], Lookups, NDArray[np.uint32], pl.DataFrame]]:
        """Yield the engine's input with a code per row, and the codes' values of `columns`."""
        types = {name: pl.Boolean() if name == "billable" else pl.String() for name in columns}
        frames = self.telemetry.batches([*columns, "kind"])
        for (batches, lookups), frame in zip(self.batches(), frames, strict=True):
            if present := [name for name in columns if name in frame.columns]:
                codes, labels = dictionary_encode(frame[present])
            else:
                codes, labels = np.zeros(frame.height, np.uint32), frame.head(1)
            labels = labels.with_columns(**dict.fromkeys({*columns} - {*present}))
            yield batches, lookups, codes, labels.cast(types).select(*columns or ["kind"])

    def run_numbers(self, capacities: Iterable[str]) -> list[int | None]:
        """Return each ledger's position among the capacities that were run."""
        numbers = {name: number for number, name in enumerate(capacities)}
        return [numbers.get(name) for name in self.ledgers]

    def split(
        self, columns: Sequence[str], chosen: Collection[Name] | None = None
    ) -> dict[tuple[str, Name], engine.Cells]:
        """Return the cells of each capacity and name, or only those of the chosen names."""
        numbers: dict[Name, int] = {}
        fold, capacities = engine.Fold(self.key.smoothing), list(self.ledgers)
        for batches, lookups, codes, labels in self.named_batches(columns):
            names = labels.rows() if columns else [()]
            is_chosen = np.array([chosen is None or name in chosen for name in names])
            parts = [_number(numbers, name) for name in compress(names, is_chosen)]
            # Each pair of a part and a capacity is folded as a ledger of its own.
            ledger_of = [part * len(capacities) + n for part in parts for n in lookups.ledger_of]
            first_code = (is_chosen.cumsum(dtype=np.uint32) - 1) * np.uint32(len(lookups.ledger_of))
            taken = []
            for batch in batches:
                own, codes = np.split(codes, [len(batch.start)])
                rows = np.flatnonzero(is_chosen[own])
                part = batch.take(rows)
                capacity = 0 if part.capacity is None else part.capacity
                taken.append(part._replace(capacity=first_code[own[rows]] + capacity))
            fold.add(taken, lookups._replace(ledger_of=ledger_of))
        keys = ((capacity, name) for name in numbers for capacity in capacities)
        pairs = zip(keys, fold.finish(list(self._classes)), strict=False)
        return {key: cells for key, cells in pairs if cells}

    def _moved(self, batch: Batch, rows: slice, names: Sequence[str]) -> Batch:
        """Return the batch with the placement's capacities, whose codes follow those of `names`."""
        if self._target_of is None:
            return batch
        own = np.zeros(len(batch.start), np.uint32) if batch.capacity is None else batch.capacity
        codes = np.where(self._target_of[rows], self._target_of[rows] + (len(names) - 1), own)
        for pair in np.flatnonzero(np.bincount(codes.astype(np.int64) * len(names) + own)):
            target, source = divmod(int(pair), len(names))
            self.sources[[*names, *self._targets][target]].add(names[source])
        return batch._replace(capacity=codes.astype(np.uint32))

    def _class_number(self, profile: dict[str, Any]) -> int:
        name = profile.get("workspace")
        workspace = _number(self.workspaces, name) if name else None

        named = traits(*map(profile.get, TELLING_EXPERIENCE))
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
        movable = named.category in self.categories
        if found.billable and (
            movable or found.on_demand or len(self.categories) == len(CATEGORIES)
        ):
            self.has_unknown_multiplier |= named.on_demand_multiplier is None
            found = found._replace(
                category=CATEGORIES.index(str(named.category)) if movable else None,
                on_demand_multiplier_pct=round(100 * (named.on_demand_multiplier or 1)),
            )
        return _number(self._classes, found)


def _number(numbers: dict[Any, int], key: object) -> int:
    return numbers.setdefault(key, len(numbers))
