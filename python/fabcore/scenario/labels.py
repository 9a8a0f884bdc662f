"""A scenario in a few words."""

from fabcore._util import counted, listed
from fabcore.scenario.sections import RECORDED, WEEKDAYS, Change, ScenarioKeys, Schedule

_MOST_ENTRIES = 4


def label(scenario: ScenarioKeys) -> str:
    parts = ["the recorded SKUs" if scenario.sku == RECORDED else scenario.sku]
    if overage := scenario.overage:
        in_hours = overage.threshold_pct is None
        size = (
            f"{overage.threshold_cu_hours:g} CU-hours"
            if in_hours
            else f"{overage.threshold_pct:g}%"
        )
        parts.append(f"overage {size}")
    if surge := scenario.surge_protection:
        parts.append(f"surge protection {surge.rejection_pct:g}/{surge.recovery_pct:g}%")
    if scenario.workspace_limit:
        parts.append(f"workspace limit {scenario.workspace_limit.daily_pct:g}%")
    if scenario.on_demand:
        parts.append(f"{' + '.join(scenario.on_demand.experiences)} on demand")
    if len(scenario.changes) + len(scenario.schedule) > _MOST_ENTRIES:
        parts.append(counted(len(scenario.changes) + len(scenario.schedule), "change"))
    else:
        parts += [f"{_effect(c)} at {c.at:%Y-%m-%d %H:%M}" for c in scenario.changes]
        parts += _schedule(scenario)
    if scenario.prices.reserved_cu:
        parts.append(f"{scenario.prices.reserved_cu} CU reserved")
    workload = scenario.workload
    if workload.growth_pct:
        parts.append(f"growth {workload.growth_pct:g}%")
    if workload.without_workspaces:
        parts.append(f"without {listed(workload.without_workspaces)}")
    if workload.merge_capacities:
        parts.append("merged")
    if scenario.interactive_window:
        parts.append(f"{scenario.interactive_window}-timepoint windows")
    return ", ".join(parts)


def _effect(entry: Change | Schedule) -> str:
    threshold = entry.overage_cu_hours
    overage = None if threshold is None else f"overage {threshold:g} CU-hours"
    return listed([effect for effect in (entry.action, entry.sku, overage) if effect])


def _schedule(scenario: ScenarioKeys) -> list[str]:
    if len(scenario.schedule) == 2:
        on, off = scenario.schedule
        same_days = (_days(on), on.timezone) == (_days(off), off.timezone)
        if same_days and (on.time < off.time or _days(on) == "daily"):
            hours = f"{_days(on)} {on.time:%H:%M}-{off.time:%H:%M} {on.timezone}"
            if (_effect(on), _effect(off)) == ("resume", "pause"):
                if _days(on) == "daily":
                    return [f"paused daily {off.time:%H:%M}-{on.time:%H:%M} {on.timezone}"]
                return [f"paused outside {hours}"]
            if _effect(on) == scenario.sku and _effect(off) == off.sku:
                return [f"{off.sku} outside {hours}"]
    return [f"{_effect(e)} {_days(e)} at {e.time:%H:%M} {e.timezone}" for e in scenario.schedule]


def _days(entry: Schedule) -> str:
    if entry.days_of_month:
        return f"on day {'/'.join(map(str, entry.days_of_month))} of the month"
    if entry.days and set(entry.days) != set(WEEKDAYS):
        return "weekdays" if set(entry.days) == set(WEEKDAYS[:5]) else "/".join(entry.days)
    return "daily"
