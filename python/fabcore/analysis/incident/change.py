"""What changed about the cause of an incident: dearer runs or more of them, and whose they are."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._ledger import Replay
from fabcore._util import Floats
from fabcore.futures import WEEK_TIMEPOINTS, Demand, comparable_shifts
from fabcore.telemetry import UNNAMED_CAPACITY
from fabcore.timepoints import DAY_TIMEPOINTS, time_of, timepoints_of
from fabcore.wording import counted, listed, share, shown_zone, zoned

# Less than this is within the ups and downs of ordinary days.
_LEAST_FACTOR = 1.5
# Every run is tried as the start of a change, so among thousands 4 sigmas still come by chance.
_LEAST_SIGMAS = 4.5
# Fewer runs do not show what is usual, and runs that cost all the same still get some doubt.
_LEAST_RUNS_BEFORE = 5
_LEAST_LOG_SPREAD = 0.1
_MOST_USERS = 3
_Timepoints = NDArray[np.int64]


class Change(NamedTuple):
    """A factor is None where nothing changed, and both are for an item that is new.

    `users` has the share in percent of those with the most of its load `since` then.
    """

    since: datetime
    runs: int
    cost_factor: float | None
    runs_factor: float | None
    users: dict[str, float]

    @property
    def sentences(self) -> str:
        parts = []
        if self.runs_factor:
            parts.append(f"it ran {_times(self.runs_factor)} as often as on comparable days")
        if self.cost_factor:
            runs = "its one run" if self.runs == 1 else f"each of its {counted(self.runs, 'run')}"
            parts.append(f"{runs} cost about {_times(self.cost_factor)} the usual")
        text = f"Since {zoned(self.since)}, {', and '.join(parts) or 'it is new on the capacity'}."
        users = [f"{name} ({share(share_pct)})" for name, share_pct in self.users.items()]
        return f"{text} Its heaviest {_are(users)} {listed(users)}." if users else text


def _times(factor: float) -> str:
    return f"{factor:,.0f} times" if factor >= 10 else f"{round(factor, 1):g} times"


def _are(users: list[str]) -> str:
    return "user is" if len(users) == 1 else "users are"


def change_of(replay: Replay, names: Mapping[str, str], now: int) -> Change | None:
    """Return how the main operation of what `names` select, on one capacity, changed by `now`."""
    ((capacity, own),) = replay.capacities.items()
    runs = _runs(replay, {**names, "capacity": capacity}, now)
    if runs.is_empty():
        return None
    starts = runs["timepoint"].to_numpy()
    counts = runs["count"].to_numpy()
    shifts = comparable_shifts(Demand(replay.work_of(capacity), shown_zone(), now))
    logs = np.log(runs["cu_seconds"].to_numpy() / counts)
    steps = {"cost": _dearer(logs), "runs": _busier(starts, counts, shifts, now)}
    # A job that runs once a week is not new on its first day in the data.
    is_new = starts[0] > max(own.states[0].timepoint + WEEK_TIMEPOINTS, now - WEEK_TIMEPOINTS)
    factors = {} if is_new else {kind: step for kind, step in steps.items() if step}
    if not (factors or is_new):
        return None
    first = max(factors.values(), key=lambda step: step.factor).row if factors else 0
    since = runs.slice(first)
    users = (
        since.group_by("user")
        .agg(pl.sum("cu_seconds") * 100 / since["cu_seconds"].sum())
        .drop_nulls()
        .sort(-pl.col("cu_seconds"), "user")
    )
    cost, busy = (factors[kind].factor if kind in factors else None for kind in steps)
    heaviest = dict(users.head(_MOST_USERS).rows())
    return Change(time_of(starts[first]), int(counts[first:].sum()), cost, busy, heaviest)


def _runs(replay: Replay, names: Mapping[str, str], now: int) -> pl.DataFrame:
    """Return, in order, the runs of the operation that cost most in the day before `now`."""
    col = pl.col
    chosen = [col(name) == value for name, value in names.items() if value != UNNAMED_CAPACITY]
    columns = [*names, "start", "end", "kind", "operation", "user", "count", "cu_seconds"]
    text = (pl.coalesce(col(f"^{n}$"), None).cast(pl.String).alias(n) for n in columns[-5:-2])
    kept = [*text, pl.coalesce(col("^count$"), 1).alias("count"), col("cu_seconds")]
    runs = pl.concat(
        batch.filter(*chosen, col("cu_seconds") > 0, timepoints_of(col("end")) <= now).select(
            *kept, timepoint=timepoints_of(col("start")), end=timepoints_of(col("end"))
        )
        for batch in replay.telemetry.batches(columns)
    )
    of_late = (
        (col("cu_seconds") * (col("end") > now - DAY_TIMEPOINTS)).sum().over("kind", "operation")
    )
    return runs.filter(of_late == of_late.max(), of_late > 0).sort("timepoint", "cu_seconds")


class _Step(NamedTuple):
    row: int
    factor: float


def _best(rows: NDArray[np.intp], factors: Floats, sigmas: Floats) -> _Step | None:
    sigmas = np.where(factors >= _LEAST_FACTOR, sigmas, 0)
    if sigmas.max(initial=0) < _LEAST_SIGMAS:
        return None
    return _Step(int(rows[sigmas.argmax()]), float(factors[sigmas.argmax()]))


def _dearer(logs: Floats) -> _Step | None:
    """Return the change point in the runs' log costs: the split with the highest two-sample z."""
    before = np.arange(_LEAST_RUNS_BEFORE, len(logs))
    after = len(logs) - before
    sums = np.cumsum(logs)[before - 1]
    variance = np.cumsum(logs**2)[before - 1] / before - (sums / before) ** 2
    rise = (logs.sum() - sums) / after - sums / before
    error = np.sqrt(variance.clip(_LEAST_LOG_SPREAD**2) * (1 / before + 1 / after))
    return _best(before, np.exp(rise), rise / error)


def _busier(starts: _Timepoints, counts: _Timepoints, shifts: list[int], now: int) -> _Step | None:
    """Return the change point in the number of runs, by a Poisson likelihood ratio.

    Each stretch up to now is set against the same hours of the comparable days.
    """
    rows = np.flatnonzero(starts > now - min(shifts, default=0))
    if not rows.size:
        return None
    so_far = np.append(0, np.cumsum(counts))
    earlier = [
        so_far[np.searchsorted(starts, now - shift, "right")]
        - so_far[np.searchsorted(starts, starts[rows] - shift)]
        for shift in shifts
    ]
    runs = so_far[-1] - so_far[rows]
    # The test is against the busiest of those days, since days differ by more than chance.
    most = np.max(earlier, axis=0).clip(1)
    deviance = 2 * (runs * np.log(runs / most) - (runs - most)) * (runs > most)
    return _best(rows, runs / np.mean(earlier, axis=0).clip(1), np.sqrt(deviance))
