"""How the warning would have done on the history, beside the alerts that admins have today."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore.analysis.watch.lookout import ALERT_FROM_PROBABILITY, Lookout
from fabcore.errors import InputError
from fabcore.throttling import GAUGES
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT_MINUTES

_CHECK_TIMEPOINTS = 30
_MOST_DAYS = 28
_GAUGE_THRESHOLDS_PCT = (70, 80, 90)
# Throttling that returns within an hour is the same episode.
_SAME_EPISODE_TIMEPOINTS = 120
Flags = NDArray[np.bool_]


def _warnings(lookout: Lookout, rows: NDArray[np.intp], ahead: int) -> dict[str, Flags]:
    timeline, first = lookout.timeline, lookout.first
    chances = [
        lookout.chance(first + row, first + row + ahead).probability for row in rows.tolist()
    ]
    used = timeline["utilization_pct"].rolling_max(_CHECK_TIMEPOINTS).fill_null(0).to_numpy()[rows]
    highest = (
        timeline.select(pl.max_horizontal(g.column for g in GAUGES)).to_series().to_numpy()[rows]
    )
    return {
        "fabcore watch": np.array(chances) >= ALERT_FROM_PROBABILITY,
        "mail at 100% utilization": used >= 100,
        **{f"a gauge above {pct}%": highest > pct for pct in _GAUGE_THRESHOLDS_PCT},
    }


def track_record(lookouts: Sequence[Lookout], now: int, ahead: int) -> pl.DataFrame:
    """Return a row per kind of warning, checked every 15 minutes while nothing was throttled."""
    scores, weeks = [], 0.0
    for lookout in lookouts:
        is_throttled = (lookout.timeline["stage"] != "none").to_numpy()
        end = min(lookout.work.end, now) - lookout.first - ahead
        checks = np.arange(
            max(DAY_TIMEPOINTS, end - _MOST_DAYS * DAY_TIMEPOINTS), end, _CHECK_TIMEPOINTS
        )
        if not (rows := checks[~is_throttled[checks]]).size:
            continue
        weeks = max(weeks, len(checks) * _CHECK_TIMEPOINTS / (7 * DAY_TIMEPOINTS))
        throttled = np.flatnonzero(is_throttled)
        is_due = np.searchsorted(throttled, rows + ahead, "right") > np.searchsorted(
            throttled, rows
        )
        starts = throttled[np.diff(throttled, prepend=-DAY_TIMEPOINTS) > _SAME_EPISODE_TIMEPOINTS]
        starts = starts[(starts > checks[0]) & (starts <= checks[-1] + ahead)]
        for name, warns in _warnings(lookout, rows, ahead).items():
            warned = rows[warns]
            earliest = np.append(warned, np.iinfo(np.int32).max)[
                np.searchsorted(warned, starts - ahead)
            ]
            leads = (starts - earliest)[earliest < starts] * TIMEPOINT_MINUTES
            # An alarm is a run of warnings, and false if none of them came true.
            alarms = np.cumsum(np.diff(warned, prepend=-DAY_TIMEPOINTS) > _CHECK_TIMEPOINTS)
            false = len(set(alarms) - set(alarms[is_due[warns]]))
            scores.append(
                (
                    name,
                    len(starts),
                    len(leads),
                    leads.tolist(),
                    false,
                    int((warns & is_due).sum()),
                    int(warns.sum() + is_due.sum()),
                )
            )
    if not scores:
        raise InputError(
            "backtest: it needs more than a day of data with time that was not throttled"
        )
    schema: dict[str, Any] = {
        "warning": pl.String,
        "episodes": pl.Int64,
        "caught": pl.Int64,
        "leads": pl.List(pl.Float64),
    } | dict.fromkeys(("false", "hits", "either"), pl.Int64)
    return (
        pl.DataFrame(scores, schema, orient="row")
        .group_by("warning", maintain_order=True)
        .agg(
            pl.sum("episodes", "caught"),
            missed=pl.sum("episodes") - pl.sum("caught"),
            lead_minutes=pl.col("leads").explode().median(),
            false_alarms_per_week=pl.sum("false") / weeks,
            f1=(2 * pl.sum("hits") / pl.sum("either")).fill_nan(None),
        )
    )
