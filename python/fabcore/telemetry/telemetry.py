"""What was read, in the schema's tables."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._files import Source, SourceLike, Table
from fabcore._util import dictionary_encode, require_own_threads
from fabcore.errors import InputError
from fabcore.experiences import traits
from fabcore.scenario import Scenario
from fabcore.telemetry import schema
from fabcore.telemetry.bill import Bill
from fabcore.telemetry.merging import Merged, in_runs
from fabcore.telemetry.names import Names
from fabcore.telemetry.pieces import Piece
from fabcore.telemetry.scanning import Scan
from fabcore.telemetry.schema import TELLING_EXPERIENCE, UNNAMED_CAPACITY, conform
from fabcore.telemetry.streaming import Stream
from fabcore.timepoints import micros_of
from fabcore.wording import Caveat, listed, worded

_Derived = TypeVar("_Derived")
_TAKE_INSTEAD = (
    "export capacity operation events, Item History (fabcore.collect) or the Metrics app's"
    " timepoint tables, or a series: Summary events, or FUAM's capacity_metrics_by_timepoint"
)
_NOT_REPLAYABLE = {
    "peaks": "a sampled chart keeps only the peak of every few minutes, so a replay would run high."
    " `health` gives its peaks; for every timepoint, filter the chart to one day and export each",
    "totals": f"totals do not say when the work ran, so they cannot be replayed; {_TAKE_INSTEAD}",
    "bill": "a bill does not say when the work ran, so it cannot be replayed; `plan` says what it"
    " shows, or add telemetry",
    "carryforward": "gauges alone cannot be replayed; give the utilization chart or CU Detail too",
    "lookup": "names alone cannot be replayed; give the table Item History Operation Detail too",
    "domains": "domains alone hold no usage; give the table Chargeback too",
    "breakdown": "usage by workload has no gauges; give the table of the Summary events too",
}


def why_empty(sources: Sequence[Source], scans: Sequence[Scan], stored: Container[str] = ()) -> str:
    """Return the refusal of an input with nothing to replay. `stored` is what its store holds."""
    parts = [part for scan in scans for part in scan.parts if part.frame.height]
    files = listed([source.name for source in sources], 3)
    for holds, reason in _NOT_REPLAYABLE.items():
        names = list(dict.fromkeys(p.source for p in parts if p.format.holds == holds))
        if names or holds in stored:
            return f"{listed(names, 3) or files}: {reason}"
    if parts:
        return f"{files}: states, names and sizes hold no usage to replay; {_TAKE_INSTEAD}"
    return (
        f"{files}: no operations and no series, so nothing to replay; check the export's capacity"
        " and period (a DAX query that lacks a parameter returns no rows)"
    )


def Held(frames: Iterable[pl.DataFrame], names: Callable[[str], Names] | None = None) -> Stream:
    """Return operations in memory, which are already validated and named."""
    return Stream([Piece(Table("", frame)) for frame in in_runs(frames)], names, is_named=True)


def _as_recorded(rows: pl.DataFrame, *always: str) -> pl.DataFrame:
    """Return a table without the columns that have no value."""
    return rows[[column.name for column in rows if column.count() or column.name in always]]


def _with_experiences(frame: pl.DataFrame) -> pl.DataFrame:
    codes, rows = dictionary_encode(frame[list(TELLING_EXPERIENCE)])
    names = [row["experience"] or traits(**row).experience for row in rows.to_dicts()]
    return frame.with_columns(experience=pl.Series(names, dtype=pl.Categorical).gather(codes))


class Coded(NamedTuple):
    """Some operations. Each has a code, which is a row of `labels`, and a row of `values`."""

    codes: NDArray[np.uint32]
    labels: pl.DataFrame
    values: pl.DataFrame


class Telemetry:
    """Operations, a series, pauses and totals, from `fabcore.read`. Any of them may be empty."""

    def __init__(
        self, rows: Stream, caveats: Sequence[Caveat], merged: Merged | None = None, why: str = ""
    ) -> None:
        self._rows = rows
        self._own_caveats = caveats
        #: Every table but the operations, each with all the columns of its schema.
        self.merged = merged or Merged()
        # The capacities, workspaces or items, with their ids and former names. As a method that
        # the bill holds, it would be a cycle, and keep the rows in memory until a collection.
        self.names: Callable[[str], Names] = rows.names
        self.why_empty = why
        self._derived: dict[Callable[..., Any], Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_derived": {}}

    def __repr__(self) -> str:
        template = "<Telemetry: {a:# operation row}, {b:# timepoint}, {c:# total}>"
        return worded(template, a=self._rows.height, b=self.series.height, c=self.totals.height)

    def derived(self, scan: "Callable[[Telemetry], _Derived]") -> _Derived:
        """Return `scan(self)`, which is computed only once."""
        if scan not in self._derived:
            self._derived[scan] = scan(self)
        value: _Derived = self._derived[scan]
        return value

    @cached_property
    def caveats(self) -> list[Caveat]:
        """What was left out, merged or assumed in reading."""
        return [*self._own_caveats, *self.merged.caveats]

    @property
    def notes(self) -> list[str]:
        """The caveats as sentences."""
        return [caveat.sentence for caveat in self.caveats]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the operations' columns. `experience` may follow from the others."""
        derived = {"experience"} if set(TELLING_EXPERIENCE) & set(self._rows.columns) else set()
        return tuple(name for name in schema.OPERATIONS if name in {*self._rows.columns, *derived})

    def sharing_ids(self) -> pl.DataFrame:
        return self._rows.sharing_ids()

    @property
    def has_operations(self) -> bool:
        return self._rows.height > 0

    @cached_property
    def operations(self) -> pl.DataFrame:
        """Every operation, in input order. This loads them all; `batches` does not."""
        types = {name: schema.OPERATIONS[name] for name in self.columns}
        return schema.stacked((batch.cast({"kind": pl.String}) for batch in self.batches()), types)

    @property
    def series(self) -> pl.DataFrame:
        """One row per capacity and timepoint, sorted, with the columns that the input has."""
        return _as_recorded(self.merged.series, "timepoint", "base_cu", *schema.USAGE_COLUMNS)

    @property
    def pauses(self) -> pl.DataFrame:
        """When each capacity was paused. `capacity` is null if no source names one."""
        return self.merged.pauses

    @property
    def totals(self) -> pl.DataFrame:
        """Daily totals and the items matrix, with the columns that the input has."""
        return _as_recorded(self.merged.totals, "date", "cu_seconds")

    @property
    def facts(self) -> pl.DataFrame:
        """The `region` of capacities and the `model_gb` of semantic models, where recorded."""
        return self.merged.facts

    @cached_property
    def billed(self) -> Bill:
        """What the Azure bill shows. It is false if none was given."""
        has_usage = self.has_operations or bool(self.series.height or self.totals.height)
        return Bill(self.merged.bill, self.names, has_usage)

    @property
    def bill(self) -> pl.DataFrame:
        """Fabric's rows of the Azure bill, at amortized cost."""
        return self.billed.rows

    def since(self, time: datetime | Mapping[str, datetime]) -> "Telemetry":
        """Return the operations that end from a time on, the series from then, and all else.

        Each capacity may have a time of its own. One that has none stays whole.
        """
        if isinstance(time, Mapping):
            capacity = pl.coalesce(pl.col("^capacity$").cast(pl.String), pl.lit(UNNAMED_CAPACITY))
            cuts = {name: micros_of(own) for name, own in time.items()}
            first = capacity.replace_strict(cuts, default=0, return_dtype=pl.Int64)
        else:
            first = pl.lit(micros_of(time))
        batches = self.batches(derive=False)
        frames = [batch.filter(pl.col("end").dt.epoch("us") >= first) for batch in batches]
        series = self.merged.series.filter(pl.col("timepoint").dt.epoch("us") >= first)
        merged = self.merged._replace(series=series)
        return Telemetry(Held(frames, self.names), self._own_caveats, merged, self.why_empty)

    def _needed(self, columns: Sequence[str], derive: bool) -> tuple[list[str], bool]:
        """Return the columns to read for these, and whether `experience` is derived from them."""
        require_own_threads()
        derives = derive and "experience" in columns and "experience" in self.columns
        return list(dict.fromkeys([*columns, *TELLING_EXPERIENCE * derives])), derives

    def batches(
        self, columns: Iterable[str] | None = None, derive: bool = True, rows: Sequence[Any] = ()
    ) -> Iterator[pl.DataFrame]:
        """Yield the operations again with every one of `columns`, null where the input lacks it.

        Times may be in any unit, UTC or naive, and text may be String, Categorical or Enum.
        Without `derive`, `experience` is only what the input records. `rows` chooses in each batch.
        """
        recorded = self.columns if derive else self._rows.columns
        wanted = list(dict.fromkeys(recorded if columns is None else columns))
        needed, derives = self._needed(wanted, derive)
        for frame in self._rows.frames(needed, rows=rows):
            yield _with_experiences(frame)[wanted] if derives else frame

    def coded(
        self, labels: Sequence[str], values: Sequence[str] = (), derive: bool = True
    ) -> Iterator[Coded]:
        """Yield the same batches with one code for all of a row's `labels`, which is cheaper."""
        needed, derives = self._needed(labels, derive)
        types = {name: pl.Boolean() if name == "billable" else pl.String() for name in labels}
        for codes, distinct, own in self._rows.coded(needed, list(dict.fromkeys(values))):
            named = _with_experiences(distinct) if derives else distinct
            yield Coded(codes, conform(named, types), own)

    def check(self) -> None:
        """Validate what `load` left unchecked, raising for the first bad row."""
        self._rows.check()

    def require_replayable(self) -> None:
        """Raise unless there are operations or a series, saying which export to take."""
        if not self.has_operations and self.series.is_empty():
            raise InputError(self.why_empty)


def from_scans(scans: list[Scan], merged: Merged, caveats: Sequence[Caveat]) -> Telemetry:
    refusal = why_empty([scan.source for scan in scans], scans)
    return Telemetry(Held(merged.operations, merged.names.__getitem__), caveats, merged, refusal)


@runtime_checkable
class Replayed(Protocol):
    """A `Result`, which stands for its telemetry wherever that is asked for."""

    telemetry: Telemetry
    scenario: Scenario


TelemetryLike: TypeAlias = Telemetry | Replayed | SourceLike
