"""The timeline and episodes of finished runs, as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore import throttling
from fabcore._ledger.arguments import VERDICTS
from fabcore.experiences import CATEGORIES
from fabcore.throttling import GAUGES, STAGES
from fabcore.timepoints import TIME, TIMEPOINT_MICROS, TIMEPOINT_MINUTES, times_of

Arrays = Mapping[str, NDArray[Any]]
_WORKSPACE_LIMIT = VERDICTS.index(("rejected", "workspace_limit"))
_RECOVERY = {column.meta.output_name(): column for column in throttling.recovery_columns()}
_DERIVED = (
    pl.col("timepoint").cast(TIME),
    pl.lit(pl.Series("stage", STAGES)).gather(pl.col("stage")),
    *_RECOVERY.values(),
)


def labels(names: Sequence[str | None], codes: NDArray[Any]) -> pl.Series:
    return pl.Series(names, dtype=pl.String).gather(pl.Series(codes))


def traced(trace: Arrays) -> pl.DataFrame:
    """Return the engine's trace with each verdict as an `outcome` and a `reason`."""
    outcome, reason = (labels(names, trace["verdict"]) for names in zip(*VERDICTS, strict=True))
    return pl.DataFrame({**trace, "outcome": outcome, "reason": reason}).drop("verdict")


def timeline(capacities: Sequence[str], rows: Arrays, episodes: Arrays) -> pl.DataFrame:
    lengths = rows["timepoints"]
    # A run's timepoints are its row numbers plus a constant.
    shifts = rows["first"] - (np.cumsum(lengths) - lengths)
    micros = np.arange(0, lengths.sum() * TIMEPOINT_MICROS, TIMEPOINT_MICROS)
    micros += (
        np.repeat(shifts * TIMEPOINT_MICROS, lengths)
        if len(lengths) > 1
        else shifts * TIMEPOINT_MICROS
    )

    blocked = np.zeros(len(micros), np.int32)
    for index in np.flatnonzero(episodes["verdict"] == _WORKSPACE_LIMIT):
        shift = shifts[episodes["run"][index]]
        blocked[episodes["start"][index] - shift : episodes["end"][index] - shift] += 1

    table = pl.DataFrame(
        {
            "timepoint": micros,
            "base_cu": rows["base_cu"],
            "interactive_cu_seconds": rows["interactive"],
            "background_cu_seconds": rows["background"],
            "utilization_pct": rows["utilization_pct"],
            "carryforward_cu_seconds": rows["carryforward"],
            **{gauge.column: rows[f"gauge_{n}"] for n, gauge in enumerate(GAUGES)},
            "stage": rows["stage"],
            "overage_cu_seconds": rows["overage"],
            "pause_cu_seconds": rows["pause"],
            "paused": rows["paused"],
            "surge_protection": rows["surge_protection"],
            "blocked_workspaces": blocked,
        }
    )
    capacity = pl.lit(capacities[0])
    if len(capacities) > 1:
        numbers = np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths)
        capacity = pl.lit(labels(capacities, numbers))
    return table.with_columns(*_DERIVED, capacity=capacity)[
        ["capacity", *table.columns, *_RECOVERY]
    ]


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
            **{f"peak_{gauge.column}": rows[f"gauge_{n}"] for n, gauge in enumerate(GAUGES)},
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
