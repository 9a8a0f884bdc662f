"""The Rust engine. Timepoints are numbered from 1970, and costs are CU-seconds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fabcore._ledger.arguments import Batch, Class, Detail, Limits, Lookups, Rules, Smoothing
from fabcore._ledger.controls import Setup

_Table = dict[str, NDArray[Any]]

class BadInput(ValueError):
    """A value outside the limits. `Telemetry.check` finds it again and names it."""

class Cells:
    """The folded operations of one capacity."""

    @staticmethod
    def idle(first_micros: int, last_micros: int, rules: Rules) -> Cells: ...
    @staticmethod
    def plain(first: int, cu_seconds: NDArray[np.float64], smoothing: Smoothing) -> Cells:
        """Return an operation for each cost. Rows are timepoints from `first`, columns kinds."""
    @staticmethod
    def combined(sums: Sequence[Sequence[tuple[Cells, float]]]) -> list[Cells]:
        """Return each weighted sum of cells of one fold. At -1, operations are removed too."""
    def demand(self, edges: Sequence[int]) -> NDArray[np.float64]:
        """Return the billable cost of each kind that starts between each pair of timepoints."""
    def drawn(self, stretches: NDArray[np.float64]) -> Cells:
        """Return new cells. A row has a source's two timepoints, a shift and a scale per kind."""
    def falls_silent(self, timepoints: int) -> bool:
        """Return False only if some operation starts in every stretch of that length."""
    @property
    def cu_seconds(self) -> float: ...
    @property
    def span_micros(self) -> tuple[int, int]:
        """The first start and the last end."""

class Fold:
    def __init__(self, smoothing: Smoothing) -> None: ...
    def add(self, batches: Sequence[Batch], lookups: Lookups) -> None:
        """Check and sum a batch. Later batches keep the numbers of classes and ledgers."""
    def finish(self, classes: Sequence[Class]) -> list[Cells | None]:
        """Return each ledger's cells, or None for one without rows."""

class Series:
    def __init__(self, timepoints: NDArray[np.int32], cu_seconds: NDArray[np.float64]) -> None:
        """Each row holds two usages, three commitments, and what a pause settled."""
    def arrivals(self, is_running: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return for each row the interactive and background cost that its commitments rose by."""
    def paused(self, pauses: Sequence[tuple[int, int]], rules: Rules) -> Series:
        """Return an estimate with further pauses, each from one timepoint up to another."""

class Runs:
    """Finished replays, in the order of their jobs."""

    def totals(self) -> _Table: ...
    def quantities(self) -> _Table:
        """Return the totals in the summary's names and units."""
    def episodes(self) -> _Table: ...
    def resizes(self, run: int) -> list[tuple[int, int]]:
        """Return each change of size, as a timepoint and the CU from then on."""
    def take_timeline(self) -> _Table:
        """Move out the joined timelines, with each row's `run`. Call it once."""
    def trace(
        self,
        columns: Batch,
        lookups: Lookups,
        smoothing: Smoothing,
        run_of_ledger: Sequence[int | None],
    ) -> _Table:
        """Return each row's verdict, window, cost and times, for a batch that was folded."""

class Tally:
    """Sums by name and period. `rust/engine/src/tally/sums.rs` says what each one means."""

    def __init__(
        self,
        runs: Runs,
        run_of_ledger: Sequence[int | None],
        last_micros: Sequence[int],
        smoothing: Smoothing,
        periods_micros: Sequence[tuple[int, int]],
        shares: bool,
        log_costs: bool,
    ) -> None:
        """`last_micros` is each run's last end. Shares need runs that have their timeline."""
    def add(
        self,
        batches: Sequence[Batch],
        lookups: Lookups,
        codes: NDArray[np.uint32],
        names: NDArray[np.uint64],
    ) -> None:
        """Add batches that were folded. `codes` indexes `names`, for each of their rows."""
    def finish(self, series_runs: Sequence[int]) -> _Table:
        """Return a line per `run`, `name` and `period`, and those of runs without operations."""

class Fills:
    """Costs and durations for rejected rows: the medians of similar operations that ran."""

    def __init__(self, limits: Limits, slices: NDArray[np.int64]) -> None:
        """Each row of `slices` holds a slice's row, and the first row of its operation."""
    def add(
        self,
        batches: Sequence[Batch],
        likenesses: NDArray[np.uint64],
        is_rejected: NDArray[np.bool_],
    ) -> bool:
        """Return whether the rejected rows are within the limits. The arrays go by profile code."""
    def finish(self) -> _Table:
        """Return each rejected `row` with its `count`, `cu_seconds`, `seconds` and `matched`."""

class Activity:
    """What each item did. Items and users are known by a hash, and user 0 is none."""

    def __init__(self, fast_below_micros: int, limits: Limits) -> None: ...
    def add(
        self,
        batches: Sequence[Batch],
        items: NDArray[np.uint64],
        is_rejected: NDArray[np.bool_],
        user_codes: NDArray[np.uint32],
        users: NDArray[np.uint64],
    ) -> bool:
        """Return whether the rows are within the limits. A count of 0 is none recorded."""
    def totals(self) -> _Table:
        """Return each item's cost, operations and users, and its first and last hour."""
    def fast(self) -> _Table:
        """Return the fast `operations` and their `micros`, by item `number` and `hour`."""

class Ledger:
    """A replay that is stepped from outside."""

    def __init__(self, cells: Cells, setup: Setup, rules: Rules) -> None: ...
    def verdict(self, timepoint: int, operation: Class, /) -> int:
        """Replay through `timepoint`, and return the verdict on an operation that starts in it."""
    def add(self, background: bool, ends: int, cu_seconds: float) -> None:
        """Book admitted work that ends in the timepoint `ends`."""
    def finish(self) -> Runs: ...

def peaks(
    groups: NDArray[np.uint32],
    limits_cu: Sequence[float],
    start: NDArray[np.int64],
    end: NDArray[np.int64],
    cu_seconds: NDArray[np.float64],
    count: NDArray[np.int64],
) -> _Table:
    """Return each group's totals, its `peak_cu` with its `start`, and its `extra_seconds`."""

def run(jobs: Sequence[tuple[Cells | Series, Setup]], rules: Rules, detail: Detail) -> Runs:
    """Replay the jobs in parallel. Each level of detail keeps those before it too."""

def run_futures(
    layers: Sequence[Cells],
    futures: Sequence[NDArray[np.float64]],
    setups: Sequence[Setup],
    marks: Sequence[int],
    rules: Rules,
) -> _Table:
    """Return the totals before each mark, per future of `Cells.drawn`, setup and mark.

    A sixth column names each stretch's layer. Peaks and the first throttling count from the
    mark before.
    """
