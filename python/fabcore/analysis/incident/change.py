"""What changed about the cause of an incident: dearer runs or more of them, and whose they are."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore._ledger import Replay
from fabcore._util import Floats
from fabcore.futures import WEEK_TIMEPOINTS, Present, comparable_shifts
from fabcore.telemetry import OPERATIONS, UNNAMED_CAPACITY, conform
from fabcore.timepoints import DAY_TIMEPOINTS, time_of, timepoints_of
from fabcore.wording import counted, listed, share, shown_zone, zoned

# Less than this is within the ups and downs of ordinary days.
_LEAST_FACTOR = 1.5
# Every run is tried as the start of a change, so among thousands 4 sigmas still come by chance.
_LEAST_SIGMAS = 4.5
# Fewer runs do not show what is usual, and runs that all cost the same still get some doubt.
_LEAST_RUNS_BEFORE = 5
_LEAST_LOG_SPREAD = 0.1
# Long enough to hold a monthly job's last run.
_USUAL_TIMEPOINTS = 5 * WEEK_TIMEPOINTS


class Change(NamedTuple):
    """A factor is None where nothing changed, and both are for an item that is new.

    `users` has the share in percent of the three with the most of its load `since` then.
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
            parts.append(f"it ran {self.runs_factor:,.1f} times as often as on comparable days")
        if self.cost_factor:
            runs = counted(self.runs, "run")
            parts.append(f"{runs} of it cost {self.cost_factor:,.1f} times the usual")
        text = f"Since {zoned(self.since)}, {', and '.join(parts) or 'it is new on the capacity'}."
        users = [f"{name} ({share(share_pct)})" for name, share_pct in self.users.items()]
        return f"{text} The most load came from {listed(users)}." if users else text


def change_of(replay: Replay, names: Mapping[str, str], now: int) -> Change | None:
    """Return how the main operation of what `names` select, on one capacity, changed by `now`."""
    ((capacity, own),) = replay.capacities.items()
    runs = _runs(replay, {**names, "capacity": capacity}, now)
    if runs.is_empty():
        return None
    starts, counts, costs = runs["start", "count", "cu_seconds"].to_numpy().T
    # A job that runs once a week is not new on its first day in the data.
    is_new = starts[0] > max(own.states[0].timepoint + WEEK_TIMEPOINTS, now - WEEK_TIMEPOINTS)
    first, factors = 0, [0.0, 0.0]
    if not is_new:
        shifts = comparable_shifts(Present(replay.work_of(capacity), shown_zone(), now))
        logs = np.log(costs / counts)
        first, factors = _clearest(_dearer(logs), _busier(starts, counts, shifts, now))
        if not any(factors):
            # One outsized run is lost in a mean with the ordinary runs after it.
            runs = runs[: int(np.argmax(costs * (starts > now - DAY_TIMEPOINTS))) + 1]
            first, factors = _clearest(_dearer(logs[: runs.height]), np.zeros((2, runs.height)))
        if not any(factors):
            return None
    runs = runs[first:]
    users = runs.group_by("user").agg(pl.sum("cu_seconds") * 100 / runs["cu_seconds"].sum())
    heaviest = dict(users.drop_nulls().sort(-pl.col("cu_seconds"), "user").head(3).rows())
    # What is busier from its very first run on is new.
    cost_factor, runs_factor = (each if each and first else None for each in factors)
    return Change(
        time_of(int(starts[first])), sum(runs["count"]), cost_factor, runs_factor, heaviest
    )


def _runs(replay: Replay, names: Mapping[str, str], now: int) -> pl.DataFrame:
    """Return, in order, the runs of the operation that cost most in the day before `now`."""
    col = pl.col
    chosen = [col(name) == value for name, value in names.items() if value != UNNAMED_CAPACITY]
    columns = ["kind", "operation", "user", "start", "end", "count", "cu_seconds"]
    types = {name: OPERATIONS[name] for name in columns}
    batches = replay.telemetry.batches([*names, *columns])
    runs = (
        pl.concat(conform(each.filter(*chosen, col("cu_seconds") > 0), types) for each in batches)
        .with_columns(timepoints_of(col("start", "end")), col("count").fill_null(1))
        .filter(col("end").is_between(now - _USUAL_TIMEPOINTS, now))
    )
    of_late = (col("cu_seconds") * (col("end") > now - DAY_TIMEPOINTS)).sum().over(columns[:2])
    return runs.filter(of_late == of_late.max(), of_late > 0).sort("start", "cu_seconds")


def _clearest(*tests: Floats) -> tuple[int, list[float]]:
    """Return the first run of the likeliest change point, and each factor, or 0 if unclear."""
    factors, sigmas = np.stack(tests, axis=1)
    is_clear = (factors >= _LEAST_FACTOR) & (sigmas >= _LEAST_SIGMAS)
    first = int(np.argmax((is_clear * sigmas**2).sum(axis=0)))
    return first, (is_clear * factors)[:, first].tolist()


def _dearer(logs: Floats) -> Floats:
    """Return for each run how the log costs from it on exceed those before: a two-sample z test."""
    before = np.arange(len(logs)).clip(1)
    after = np.arange(len(logs), 0, -1)
    sums = np.cumsum(logs) - logs
    variance = (np.cumsum(logs**2) - logs**2) / before - (sums / before) ** 2
    rise = ((logs.sum() - sums) / after - sums / before) * (before >= _LEAST_RUNS_BEFORE)
    error = np.sqrt(variance.clip(_LEAST_LOG_SPREAD**2) * (1 / before + 1 / after))
    return np.array([np.exp(rise), rise / error])


def _busier(starts: Floats, counts: Floats, shifts: list[int], now: int) -> Floats:
    """Return for each run how the number from it on exceeds that of comparable days' same hours.

    It is a Poisson likelihood-ratio test against the busiest of them, since days differ anyway.
    """
    so_far = np.append(0, np.cumsum(counts))
    runs = so_far[-1] - so_far[:-1]
    earlier = [
        so_far[np.searchsorted(starts, now - shift, "right")]
        - so_far[np.searchsorted(starts, starts - shift)]
        for shift in shifts or [0]
    ]
    most = np.max(earlier, axis=0).clip(1)
    is_higher = (runs > most) & (starts > now - min(shifts, default=0))
    deviance = 2 * (runs * np.log(runs / most) - (runs - most)) * is_higher
    return np.array([runs / np.mean(earlier, axis=0).clip(1), np.sqrt(deviance)])
