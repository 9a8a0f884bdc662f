"""How the warning would have done on the history, beside the alerts that admins have today."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore.analysis.incident import ALERT_FROM_PROBABILITY, SAME_INCIDENT_TIMEPOINTS, Lookout
from fabcore.errors import InputError
from fabcore.futures import WEEK_TIMEPOINTS
from fabcore.throttling import GAUGES
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS, TIMEPOINT_MINUTES

# The manual schedules a check every 15 minutes.
_CHECK_TIMEPOINTS = HOUR_TIMEPOINTS // 4
_MOST_DAYS = 28
_GAUGE_THRESHOLDS_PCT = (70, 80, 90)
_OWN = "fabcore watch"
_Rows = NDArray[np.intp]


def track_record(
    lookouts: Sequence[Lookout], now: int, ahead: int, stale_after: timedelta
) -> pl.DataFrame:
    """Return a row per kind of warning, checked every 15 minutes while nothing was throttled.

    `false_alarms_per_week` includes `stale_alerts_per_week`.
    """
    scores: list[dict[str, Any]] = []
    weeks = 0.0
    for lookout in lookouts:
        end = min(lookout.work.end, now) - lookout.first - ahead
        start = max(DAY_TIMEPOINTS, end - _MOST_DAYS * DAY_TIMEPOINTS)
        checks = np.arange(start, end, _CHECK_TIMEPOINTS)
        weeks = max(weeks, len(checks) * _CHECK_TIMEPOINTS / WEEK_TIMEPOINTS)
        scores += _scores(lookout, checks, ahead, stale_after)
    if not scores:
        problem = "it needs more than a day of data with time that was not throttled"
        raise InputError(problem, parameter="backtest")
    return (
        pl.DataFrame(scores, schema_overrides={"leads": pl.List(pl.Float64)})
        .group_by("warning", maintain_order=True)
        .agg(
            pl.sum("episodes", "caught"),
            missed=pl.sum("episodes") - pl.sum("caught"),
            lead_minutes=pl.col("leads").explode().median(),
            false_alarms_per_week=(pl.sum("false") + pl.sum("stale")) / weeks,
            f1=(2 * pl.sum("hits") / pl.sum("warned_or_due")).fill_nan(None),
            stale_alerts_per_week=pl.sum("stale") / weeks,
        )
    )


def _alarms(warned: _Rows) -> _Rows:
    """Return the number of the alarm that each warning belongs to: a run of them is one."""
    return np.cumsum(np.diff(warned, prepend=-DAY_TIMEPOINTS) > _CHECK_TIMEPOINTS)


def _scores(
    lookout: Lookout, checks: _Rows, ahead: int, stale_after: timedelta
) -> Iterator[dict[str, Any]]:
    """Yield the counts of each kind of warning. `checks` are rows of the timeline."""
    throttled = lookout.throttled - lookout.first
    if not (rows := np.setdiff1d(checks, throttled)).size:
        return
    is_due = np.searchsorted(throttled, rows + ahead, "right") > np.searchsorted(throttled, rows)
    starts = throttled[np.diff(throttled, prepend=-DAY_TIMEPOINTS) > SAME_INCIDENT_TIMEPOINTS]
    starts = starts[(starts > checks[0]) & (starts <= checks[-1] + ahead)]
    stale = checks[
        [lookout.is_stale(now, stale_after) for now in (checks + lookout.first).tolist()]
    ]
    for name, warns in _warnings(lookout, rows, ahead).items():
        warned = rows[warns]
        earliest = np.append(warned, np.iinfo(np.int32).max)[
            np.searchsorted(warned, starts - ahead)
        ]
        leads = (starts - earliest)[earliest < starts] * TIMEPOINT_MINUTES
        alarms = _alarms(warned)
        yield {
            "warning": name,
            "episodes": len(starts),
            "caught": len(leads),
            "leads": leads.tolist(),
            "false": len(set(alarms) - set(alarms[is_due[warns]])),
            "stale": len(set(_alarms(stale))) if name == _OWN else 0,
            "hits": int((warns & is_due).sum()),
            "warned_or_due": int(warns.sum() + is_due.sum()),
        }


def _warnings(lookout: Lookout, rows: _Rows, ahead: int) -> dict[str, NDArray[np.bool_]]:
    timeline = lookout.timeline
    chances = [
        lookout.chance(now, now + ahead).probability for now in (rows + lookout.first).tolist()
    ]
    used = timeline["utilization_pct"].rolling_max(_CHECK_TIMEPOINTS).fill_null(0).to_numpy()[rows]
    highest = timeline.select(gauge.column for gauge in GAUGES).to_numpy()[rows].max(axis=1)
    return {
        _OWN: np.array(chances) >= ALERT_FROM_PROBABILITY,
        "mail at 100% utilization": used >= 100,
        **{f"a gauge above {pct}%": highest > pct for pct in _GAUGE_THRESHOLDS_PCT},
    }
