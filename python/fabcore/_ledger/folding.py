"""Folds operations into cells, with classes only as fine as the scenarios need."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import limits
from fabcore._ledger.arguments import OUTCOMES, Batch, Class, Lookups, Smoothing
from fabcore._ledger.preparation import prepared_batches
from fabcore._native import engine
from fabcore.errors import InputError
from fabcore.experiences import CATEGORIES, traits
from fabcore.scenario import Scenario
from fabcore.telemetry import (
    TELLING_EXPERIENCE,
    UNNAMED_CAPACITY,
    Telemetry,
    is_on_demand,
    is_rejected,
)

MERGED_CAPACITY = "merged"


class FoldKey(NamedTuple):
    """Scenarios with the same key share a fold."""

    smoothing: Smoothing
    without_workspaces: tuple[str, ...]
    merge_capacities: bool
    limits_workspaces: bool

    @classmethod
    def for_scenario(cls, scenario: Scenario, as_recorded: bool) -> "FoldKey":
        workload, on_demand = scenario.workload, scenario.on_demand
        limits_workspaces = scenario.workspace_limit is not None
        keep_ends = limits_workspaces or bool(on_demand and on_demand.limit_cu_hours is not None)
        return cls(
            Smoothing(as_recorded, scenario.interactive_window, workload.growth_pct, keep_ends),
            workload.without_workspaces,
            workload.merge_capacities,
            limits_workspaces,
        )

    def capacity_name(self, recorded: str | None) -> str:
        return MERGED_CAPACITY if self.merge_capacities else recorded or UNNAMED_CAPACITY

    def with_capacity_names(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return operations whose `capacity` is the one that they are replayed on."""
        name = pl.lit(None, pl.String)
        if "capacity" in rows.columns and not self.merge_capacities:
            name = pl.col("capacity").cast(pl.String)
        return rows.with_columns(capacity=name.fill_null(self.capacity_name(None)))


class Folded:
    """The cells of each capacity, and the numbers that the engine knows things by."""

    def __init__(
        self,
        telemetry: Telemetry,
        key: FoldKey,
        experiences: frozenset[str],
        without: Sequence[pl.Expr] = (),
    ) -> None:
        """`experiences` are those that a scenario may move to on-demand billing."""
        self.telemetry, self.key, self.experiences = telemetry, key, experiences
        self.ledgers: dict[str, int] = {}
        self.workspaces: dict[str, int] = {}
        self.has_unknown_multiplier = False
        self._classes: dict[Class, int] = {}
        self.cells: dict[str, engine.Cells] = {}
        if not telemetry.has_operations:
            return
        if key.without_workspaces:
            without = [*without, telemetry.rows_of("workspace", key.without_workspaces)]
        self._left_out = self._rows_where(pl.any_horizontal(without)) if without else None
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
            raise InputError(f"the operations cannot be replayed: {error}") from error

    def _rows_where(self, test: pl.Expr) -> NDArray[np.bool_]:
        columns = self.telemetry.batches(["start", *test.meta.root_names()])
        parts = (self.key.with_capacity_names(rows).with_columns(found=test) for rows in columns)
        return pl.concat(rows["found"].fill_null(False) for rows in parts).to_numpy()

    def batches(self) -> Iterator[tuple[list[Batch], Lookups]]:
        """Yield the engine's input.

        Rows are left out after preparation, so filled-in costs and slices stay as they were.
        """
        offset, prepared = 0, prepared_batches(self.telemetry, self.key.limits_workspaces)
        for batches, profiles, capacities in prepared:
            in_use = np.full(len(profiles) + 1, self._left_out is None)
            if self._left_out is not None:
                whole, batches = batches, []
                for batch in whole:
                    codes = batch.profile.astype(np.uint32)
                    codes[self._left_out[offset : offset + len(codes)]] = len(profiles)
                    in_use[codes], offset = True, offset + len(codes)
                    batches.append(batch._replace(profile=codes))
            class_of = [
                self._class_number(p) if in_use[n] else None for n, p in enumerate(profiles)
            ]
            ledger_of = [_number(self.ledgers, self.key.capacity_name(c)) for c in capacities]
            if len(self.ledgers) > limits.MAX_CAPACITIES:
                raise InputError(
                    f"column capacity: it has more than {limits.MAX_CAPACITIES:,} different "
                    f'values, such as "{capacities[-1]}"; is it the right column?'
                )
            yield batches, Lookups([*class_of, None], ledger_of, list(self._classes))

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
        movable = named.category in self.experiences
        if found.billable and (movable or found.on_demand):
            self.has_unknown_multiplier |= named.on_demand_multiplier is None
            found = found._replace(
                experience=CATEGORIES.index(str(named.category)) if movable else None,
                on_demand_multiplier_pct=round(100 * (named.on_demand_multiplier or 1)),
            )
        return _number(self._classes, found)


def _number(numbers: dict[Any, int], key: object) -> int:
    return numbers.setdefault(key, len(numbers))
