"""The timeline and episodes of finished runs, as tables."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from fabcore._ledger.arguments import VERDICTS
from fabcore._native import engine
from fabcore.experiences import CATEGORIES
from fabcore.throttling import GAUGES, STAGES, recovery_columns
from fabcore.timepoints import TIME

_WORKSPACE_LIMIT = VERDICTS.index(("rejected", "workspace_limit"))
_TIMELINE: tuple[str | pl.Expr, ...] = (
    pl.col("timepoint").cast(TIME),
    *("base_cu", "interactive_cu_seconds", "background_cu_seconds", "utilization_pct"),
    *("carryforward_cu_seconds", *(gauge.column for gauge in GAUGES)),
    pl.lit(pl.Series("stage", STAGES)).gather(pl.col("stage")),
    *("overage_cu_seconds", "pause_cu_seconds", "paused", "surge_protection", "blocked_workspaces"),
    *recovery_columns(),
)


def labels(names: Sequence[str | None], codes: Any) -> pl.Series:
    return pl.Series(names, dtype=pl.String).gather(pl.Series(codes))


def timeline(capacities: Sequence[str], runs: engine.Runs) -> pl.DataFrame:
    rows = runs.take_timeline()
    capacity = pl.lit(capacities[0] if len(capacities) == 1 else labels(capacities, rows["run"]))
    return pl.DataFrame(rows).select(capacity.alias("capacity"), *_TIMELINE)


def episodes(
    capacities: Sequence[str], workspaces: Sequence[str], runs: engine.Runs
) -> pl.DataFrame:
    rows = pl.DataFrame(runs.episodes())
    subjects = [
        None if number < 0 else (workspaces if verdict == _WORKSPACE_LIMIT else CATEGORIES)[number]
        for verdict, number in rows["verdict", "subject"].rows()
    ]
    return rows.select(
        labels(capacities, rows["run"]).alias("capacity"),
        pl.col("start", "end").cast(TIME),
        labels(STAGES, rows["stage"]).alias("stage"),
        *("^peak_.*$", "delayed", "rejected", "minutes"),
        cause=labels([cause for _, cause in VERDICTS], rows["verdict"]),
        subject=pl.Series(subjects, dtype=pl.String),
    ).sort("capacity", "start", "cause", "subject")


def worst_first(table: pl.DataFrame) -> pl.DataFrame:
    """Return episodes by what users felt: rejections, then delays, stage and length."""
    keys = "rejected", "delayed", pl.col("stage").cast(pl.Enum(STAGES)), "minutes"
    return table.sort(*keys, descending=True, maintain_order=True)
