"""How the warning would have done on the history, beside the alerts that admins have today."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore.analysis.incident import Lookout
from fabcore.errors import InputError
from fabcore.futures import WEEK_TIMEPOINTS
from fabcore.throttling import GAUGES
from fabcore.timepoints import DAY_TIMEPOINTS, HOUR_TIMEPOINTS, TIMEPOINT_MINUTES

# The manual schedules a check every 15 minutes.
_CHECK_TIMEPOINTS = HOUR_TIMEPOINTS // 4
_OWN = "fabcore watch"
SHOWN = {"warning": "", "caught": "", "missed": "", "lead_minutes": "Usual lead"}
SHOWN |= {"false_alarms_per_week": "False alarms a week", "stale_alerts_per_week": "Of them stale"}


def track_record(lookouts: list[Lookout], now: int, ahead: int, stale: timedelta) -> pl.DataFrame:
    """Return a row per kind of warning, checked for four weeks whenever nothing was throttled."""
    scores = [row for each in lookouts for row in _scores(each, now, ahead, stale)]
    if not scores:
        problem = "it needs more than a day of data with time that was not throttled"
        raise InputError(problem, parameter="backtest")
    table = pl.DataFrame(scores, schema_overrides={"leads": pl.List(pl.Float64)})
    return table.group_by("warning", maintain_order=True).agg(
        pl.sum("episodes", "caught"),
        missed=pl.sum("episodes") - pl.sum("caught"),
        lead_minutes=pl.col("leads").explode().median(),
        false_alarms_per_week=(pl.sum("false") + pl.sum("stale")) / pl.max("weeks"),
        f1=(2 * pl.sum("hits") / pl.sum("warned_or_due")).fill_nan(None),
        stale_alerts_per_week=pl.sum("stale") / pl.max("weeks"),
    )


def _runs(timepoints: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the number of the run that each timepoint is in. A run of warnings is one alarm."""
    return np.cumsum(np.diff(timepoints, prepend=0) > _CHECK_TIMEPOINTS)


def _scores(lookout: Lookout, now: int, ahead: int, stale: timedelta) -> Iterator[dict[str, Any]]:
    end = min(lookout.end, now) - ahead
    start = max(lookout.first + DAY_TIMEPOINTS, end - 4 * WEEK_TIMEPOINTS)
    checks = np.arange(start, end, _CHECK_TIMEPOINTS)
    throttled = lookout.throttled
    if not (calm := np.setdiff1d(checks, throttled)).size:
        return
    is_due = np.searchsorted(throttled, calm + ahead, "right") > np.searchsorted(throttled, calm)
    starts = np.intersect1d(lookout.incident_starts, range(checks[0] + 1, checks[-1] + ahead + 1))
    stale_alerts = _runs(checks[[lookout.is_stale(each, stale) for each in checks.tolist()]])
    used = lookout.timeline["utilization_pct"].rolling_max(_CHECK_TIMEPOINTS).to_numpy()
    highest = lookout.timeline.select(gauge.column for gauge in GAUGES).to_numpy().max(axis=1)
    states = np.array([lookout.chance(each, each + ahead).state for each in calm.tolist()])
    warnings = {
        _OWN: states == "at_risk",
        "mail at 100% utilization": used[calm - lookout.first] >= 100,
        **{f"a gauge above {pct}%": highest[calm - lookout.first] > pct for pct in (70, 80, 90)},
    }
    for name, warns in warnings.items():
        earliest = np.append(calm[warns], end + ahead)[np.searchsorted(calm[warns], starts - ahead)]
        leads = (starts - earliest)[earliest < starts] * TIMEPOINT_MINUTES
        alarms = _runs(calm[warns])
        yield {
            "warning": name,
            "weeks": len(checks) * _CHECK_TIMEPOINTS / WEEK_TIMEPOINTS,
            "episodes": len(starts),
            "caught": len(leads),
            "leads": leads.tolist(),
            "false": len(set(alarms) - set(alarms[is_due[warns]])),
            "stale": len(set(stale_alerts)) * (name == _OWN),
            "hits": int((warns & is_due).sum()),
            "warned_or_due": int(warns.sum() + is_due.sum()),
        }
