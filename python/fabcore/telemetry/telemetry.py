"""What was read, in the schema's tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._files import SourceLike
from fabcore._util import dictionary_encode, require_own_threads
from fabcore.errors import InputError
from fabcore.experiences import traits
from fabcore.scenario import Scenario
from fabcore.telemetry import schema
from fabcore.telemetry.bill import Bill
from fabcore.telemetry.merging import SMALL_FRAME_ROWS, Merged, merge_scans, stack
from fabcore.telemetry.names import NAMING, Names
from fabcore.telemetry.schema import TELLING_EXPERIENCE, conform
from fabcore.telemetry.slices import rows_sharing_ids
from fabcore.timepoints import micros_of
from fabcore.wording import Caveat, as_caveats, counted

_Derived = TypeVar("_Derived")


class Rows(Protocol):
    """Operations that can be scanned any number of times."""

    columns: tuple[str, ...]
    height: int

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]: ...

    def check(self) -> None: ...

    def names(self, column: str) -> Names: ...

    def sharing_ids(self) -> pl.DataFrame:
        """Return `rows_sharing_ids` of the operations."""


class Held:
    """Operations in memory, already validated and named."""

    def __init__(
        self, frames: list[pl.DataFrame], names: Mapping[str, Names] | None = None
    ) -> None:
        self._names = names or {}
        present = {name for frame in frames for name in frame.columns}
        present.update(schema.REQUIRED_OPERATIONS)
        self.columns = tuple(name for name in schema.OPERATIONS if name in present)
        self.height = sum(frame.height for frame in frames)
        # Thousands of small exports would cost more in calls than in rows.
        is_small = len(frames) > 1 and self.height < len(frames) * SMALL_FRAME_ROWS
        self._frames = [stack(frames).rechunk()] if is_small else frames

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return iter(self._frames)

    def check(self) -> None:
        return

    def names(self, column: str) -> Names:
        return self._names.get(column) or Names(column, lambda _: ())

    def sharing_ids(self) -> pl.DataFrame:
        return rows_sharing_ids(self.frames)


def _experiences(frame: pl.DataFrame) -> pl.Series:
    codes, rows = dictionary_encode(frame[[n for n in TELLING_EXPERIENCE if n in frame.columns]])
    names = [row.get("experience") or traits(**row).experience for row in rows.to_dicts()]
    return pl.Series(names, dtype=pl.String).cast(pl.Categorical).gather(pl.Series(codes))


def _micros(column: str) -> pl.Expr:
    return pl.col(column).dt.epoch("us")


class Coded(NamedTuple):
    """Some operations. Each has a code, which is a row of `labels`, and a row of `values`."""

    codes: NDArray[np.uint32]
    labels: pl.DataFrame
    values: pl.DataFrame


class Telemetry:
    """Operations, a series, pauses and totals, from `fabcore.read`. Any of them may be empty."""

    def __init__(
        self,
        rows: Rows,
        caveats: Sequence[Caveat],
        merged: Merged | Callable[[], Merged] | None = None,
        why_empty: str = "",
    ) -> None:
        """`merged` may be a function, which is called when one of its tables is first needed."""
        self._rows = rows
        self._own_caveats = as_caveats(caveats)
        self._merged = merged
        self._why_empty = why_empty
        self._derived: dict[Callable[..., Any], Any] = {}

    @cached_property
    def merged(self) -> Merged:
        """Every table but the operations."""
        return self._merged() if callable(self._merged) else self._merged or merge_scans([], {})

    @cached_property
    def caveats(self) -> list[Caveat]:
        """What was left out, merged or assumed in reading."""
        merged = getattr(self.merged, "caveats", None) or self.merged.notes
        return [*self._own_caveats, *as_caveats(merged)]

    @property
    def notes(self) -> list[str]:
        """The caveats as sentences."""
        return [caveat.sentence for caveat in self.caveats]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_derived": {}}

    def derived(self, scan: "Callable[[Telemetry], _Derived]") -> _Derived:
        """Return `scan(self)`, which is computed only once."""
        if scan not in self._derived:
            self._derived[scan] = scan(self)
        found: _Derived = self._derived[scan]
        return found

    def __repr__(self) -> str:
        return (
            f"<Telemetry: {counted(self._rows.height, 'operation row')},"
            f" {counted(self.series.height, 'timepoint')}, {counted(self.totals.height, 'total')}>"
        )

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the operations' columns. `experience` may follow from the others."""
        derived = {"experience"} if set(TELLING_EXPERIENCE) & set(self._rows.columns) else set()
        return tuple(name for name in schema.OPERATIONS if name in {*self._rows.columns, *derived})

    def names(self, column: str) -> Names:
        """Return the capacities, workspaces or items, with their ids and former names."""
        return self._rows.names(column)

    def rows_of(self, column: str, typed: Iterable[str]) -> pl.Expr:
        """Return whether an operation belongs to any of the things that a user named."""
        shown = [name for each in typed for name in self.names(column).meant_by(each)]
        return (
            pl.col(column).cast(pl.String).is_in(shown).fill_null(False) if shown else pl.lit(False)
        )

    def sharing_ids(self) -> pl.DataFrame:
        return self._rows.sharing_ids()

    @property
    def has_operations(self) -> bool:
        return self._rows.height > 0

    @cached_property
    def operations(self) -> pl.DataFrame:
        """Every operation, in input order. This loads them all; `batches` does not."""
        types = {name: schema.OPERATIONS[name] for name in self.columns}
        frames = [_in_schema(batch, types) for batch in self.batches()]
        return pl.concat(frames) if frames else pl.DataFrame(schema=types)

    @property
    def series(self) -> pl.DataFrame:
        """One row per capacity and timepoint, sorted."""
        return self.merged.series

    @property
    def pauses(self) -> pl.DataFrame:
        """When each capacity was paused. `capacity` is null if no source names one."""
        return self.merged.pauses

    @property
    def totals(self) -> pl.DataFrame:
        """Daily totals and the items matrix."""
        return self.merged.totals

    @property
    def facts(self) -> pl.DataFrame:
        """The `region` of capacities and the `model_gb` of semantic models, where recorded."""
        return self.merged.facts

    @cached_property
    def billed(self) -> Bill:
        """What the Azure bill shows. It is false if none was given."""
        has_usage = self.has_operations or bool(self.series.height or self.totals.height)
        return Bill(getattr(self.merged, "bill", None), self.names, has_usage)

    @property
    def bill(self) -> pl.DataFrame:
        """Fabric's rows of the Azure bill, at amortized cost."""
        return self.billed.rows

    def since(self, time: datetime) -> "Telemetry":
        """Return the operations that end from a time on and the series from then, with all else."""
        frames = [
            batch.filter(_micros("end") >= micros_of(time)) for batch in self.batches(derive=False)
        ]
        rows = Held(frames, {column: self.names(column) for column in NAMING})
        merged = replace(
            self.merged, series=self.series.filter(_micros("timepoint") >= micros_of(time))
        )
        return Telemetry(rows, self._own_caveats, merged, self._why_empty)

    def coded(
        self, labels: Sequence[str], values: Sequence[str] = (), derive: bool = True
    ) -> Iterator[Coded]:
        """Yield the operations with the columns `labels` as one code per row."""
        for batch in self.batches(["start", *labels, *values], derive):
            present = [name for name in labels if name in batch.columns]
            codes, distinct = np.zeros(batch.height, np.uint32), batch[:1]
            if present:
                codes, distinct = dictionary_encode(batch[present])
            types = {n: pl.Boolean() if n == "billable" else pl.String() for n in labels}
            absent = [pl.lit(None, schema.OPERATIONS[n]).alias(n) for n in values if n not in batch]
            yield Coded(codes, conform(distinct, types), batch.with_columns(absent)[list(values)])

    def batches(
        self, columns: Iterable[str] | None = None, derive: bool = True
    ) -> Iterator[pl.DataFrame]:
        """Yield the operations again, with those of `columns` that are in `self.columns`.

        Times may be in any unit, UTC or naive, and text may be String, Categorical or Enum.
        Without `derive`, `experience` is only what the input records.
        """
        require_own_threads()
        known = self.columns if derive else self._rows.columns
        wanted = [
            name for name in dict.fromkeys(known if columns is None else columns) if name in known
        ]
        derives = derive and "experience" in wanted
        for frame in self._rows.frames([*wanted, *TELLING_EXPERIENCE] if derives else wanted):
            if frame.is_empty():
                continue
            if derives and set(TELLING_EXPERIENCE) & set(frame.columns):
                frame = frame.with_columns(experience=_experiences(frame))
            if frame.columns != wanted:
                absent = {n: schema.OPERATIONS[n] for n in wanted if n not in frame.columns}
                nulls = (pl.lit(None, dtype).alias(name) for name, dtype in absent.items())
                frame = (frame.with_columns(nulls) if absent else frame)[wanted]
            yield frame

    def check(self) -> None:
        """Validate what `load` left unchecked, raising for the first bad row."""
        self._rows.check()

    def require_replayable(self) -> None:
        """Raise unless there are operations or a series, saying which export to take."""
        if not self.has_operations and self.series.is_empty():
            raise InputError(self._why_empty)


@runtime_checkable
class Replayed(Protocol):
    """A `Result`, which stands for its telemetry wherever that is asked for."""

    telemetry: Telemetry
    scenario: Scenario


TelemetryLike: TypeAlias = Telemetry | Replayed | SourceLike


def _in_schema(batch: pl.DataFrame, types: dict[str, pl.DataType]) -> pl.DataFrame:
    return conform(batch.with_columns(pl.col("kind").cast(pl.String)), types)
