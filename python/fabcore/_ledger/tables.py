"""The timeline and episodes of finished runs, as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from numpy.typing import NDArray

from fabcore import throttling
from fabcore._ledger.arguments import VERDICTS
from fabcore.experiences import CATEGORIES
from fabcore.throttling import GAUGES, STAGES
from fabcore.timepoints import TIME, TIMEPOINT_MINUTES, times_of

Arrays = Mapping[str, NDArray[Any]]
_WORKSPACE_LIMIT = VERDICTS.index(("rejected", "workspace_limit"))
UNATTRIBUTED = "(no operations)"
_TIMELINE = (
    *("base_cu", "interactive_cu_seconds", "background_cu_seconds", "utilization_pct"),
    *("carryforward_cu_seconds", *(gauge.column for gauge in GAUGES)),
    pl.lit(pl.Series("stage", STAGES)).gather(pl.col("stage")),
    *("overage_cu_seconds", "pause_cu_seconds", "paused", "surge_protection", "blocked_workspaces"),
    *throttling.recovery_columns(),
)


def labels(names: Sequence[str | None], codes: Any) -> pl.Series:
    return pl.Series(names, dtype=pl.String).gather(pl.Series(codes))


def traced(trace: Arrays, ledgers: Sequence[str]) -> pl.DataFrame:
    """Return the engine's trace with its `capacity`, and each verdict as `outcome` and `reason`."""
    outcome, reason = (labels(names, trace["verdict"]) for names in zip(*VERDICTS, strict=True))
    rows = pl.DataFrame({**trace, "outcome": outcome, "reason": reason}).drop("verdict", "ledger")
    capacity = labels(ledgers, trace["ledger"])
    return rows.with_columns(pl.col("start", "end").cast(TIME), capacity=capacity)


def timeline(capacities: Sequence[str], rows: Arrays) -> pl.DataFrame:
    capacity = pl.lit(capacities[0] if len(capacities) == 1 else labels(capacities, rows["run"]))
    times = pl.col("timepoint").cast(TIME)
    return pl.DataFrame(rows).select(capacity.alias("capacity"), times, *_TIMELINE)


def episodes(capacities: Sequence[str], workspaces: Sequence[str], rows: Arrays) -> pl.DataFrame:
    subjects = [
        None if number < 0 else (workspaces if verdict == _WORKSPACE_LIMIT else CATEGORIES)[number]
        for verdict, number in zip(rows["verdict"], rows["subject"], strict=True)
    ]
    table = pl.DataFrame(
        {
            "capacity": labels(capacities, rows["run"]),
            "start": rows["start"],
            "end": rows["end"],
            "stage": labels(STAGES, rows["stage"]),
            **{name: column for name, column in rows.items() if name.startswith("peak_")},
            "delayed": rows["delayed"],
            "rejected": rows["rejected"],
            "minutes": (rows["end"] - rows["start"]) * TIMEPOINT_MINUTES,
            "cause": labels([cause for _, cause in VERDICTS], rows["verdict"]),
            "subject": pl.Series(subjects, dtype=pl.String),
        }
    )
    in_order = table.sort("capacity", "start", "cause", "subject")
    return in_order.with_columns(times_of(pl.col("start", "end")))


def worst_first(table: pl.DataFrame) -> pl.DataFrame:
    """Return episodes by what users felt: rejections, then delays, stage and length."""
    severity = pl.col("stage").cast(pl.Enum(STAGES))
    keys = [pl.col("rejected"), pl.col("delayed"), severity, pl.col("minutes")]
    return table.sort(keys, descending=True, maintain_order=True)
