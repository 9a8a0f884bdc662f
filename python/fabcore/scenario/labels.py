"""A scenario in a few words."""

from collections.abc import Mapping
from datetime import date

from fabcore.scenario.sections import RECORDED, WEEKDAYS, Change, ScenarioKeys, Schedule
from fabcore.wording import counted, listed

_MOST_ENTRIES = 4


def _setup(scenario: ScenarioKeys) -> list[str]:
    parts = ["the recorded SKUs" if scenario.sku == RECORDED else scenario.sku]
    if overage := scenario.overage:
        pct, cu_hours = overage.threshold_pct, overage.threshold_cu_hours
        parts.append(f"overage {cu_hours:g} CU-hours" if pct is None else f"overage {pct:g}%")
    if surge := scenario.surge_protection:
        parts.append(f"surge protection {surge.rejection_pct:g}/{surge.recovery_pct:g}%")
    if scenario.workspace_limit:
        parts.append(f"workspace limit {scenario.workspace_limit.daily_pct:g}%")
    if scenario.on_demand:
        parts.append(f"{' + '.join(scenario.on_demand.experiences)} on demand")
    if scenario.autoscale:
        parts.append(f"autoscale up to {scenario.autoscale.max_sku}")
    if len(scenario.changes) + len(scenario.schedule) > _MOST_ENTRIES:
        parts.append(counted(len(scenario.changes) + len(scenario.schedule), "change"))
    else:
        parts += [f"{_effect(c)} at {c.at:%Y-%m-%d %H:%M}" for c in scenario.changes]
        parts += _schedule(scenario)
    return parts


def label(scenario: ScenarioKeys, own_setups: Mapping[str, ScenarioKeys] = {}) -> str:
    """Return the scenario in words. `own_setups` holds what its named capacities run on."""
    parts = _setup(scenario)
    if own_setups:
        general = parts
        each = [_on(name, *_setup(own)) for name, own in own_setups.items()]
        parts = each[:_MOST_ENTRIES]
        if len(each) > _MOST_ENTRIES:
            parts.append(f"{len(each) - _MOST_ENTRIES} more")
        if general != ["the recorded SKUs"]:
            parts.append(f"any other on {', '.join(general)}")
    if scenario.placement:
        parts.append(f"{counted(len(scenario.placement), 'workspace')} moved")
    if held := scenario.prices.held:
        # A renewal follows what it renews, so only what is held at one time adds up.
        most_cu = max(scenario.prices.reserved_on(each.start or date.min) for each in held)
        parts.append(f"{most_cu} CU reserved")
    workload = scenario.workload
    if workload.growth_pct:
        parts.append(f"growth {workload.growth_pct:g}%")
    if workload.without_workspaces:
        parts.append(f"without {listed(workload.without_workspaces)}")
    if workload.edits:
        parts.append(counted(len(workload.edits), "edit"))
    if workload.additions:
        parts.append(f"plus {listed([each.name for each in workload.additions])}")
    if workload.merge_capacities:
        parts.append("merged")
    if scenario.interactive_window:
        parts.append(f"interactive work smoothed over {scenario.interactive_window / 2:g} minutes")
    return ", ".join(parts)


def _on(capacity: str, sku: str, *controls: str) -> str:
    return f"{capacity} on {sku}" + (f" with {listed(controls)}" if controls else "")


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
            if _effect(on) == on.sku and _effect(off) == off.sku:
                otherwise = "" if off.sku == scenario.sku else f" and else {off.sku}"
                return [f"{on.sku} {hours}{otherwise}"]
    return [f"{_effect(e)} {_days(e)} at {e.time:%H:%M} {e.timezone}" for e in scenario.schedule]


def _days(entry: Schedule) -> str:
    if entry.days_of_month:
        return f"on day {'/'.join(map(str, entry.days_of_month))} of the month"
    if entry.days and set(entry.days) != set(WEEKDAYS):
        return "weekdays" if set(entry.days) == set(WEEKDAYS[:5]) else "/".join(entry.days)
    return "daily"
