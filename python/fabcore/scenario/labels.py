"""A scenario in a few words."""

from collections.abc import Mapping
from datetime import date

from fabcore.scenario.sections import RECORDED, WEEKDAYS, Change, ScenarioKeys, Schedule
from fabcore.wording import counted, listed

_MOST_ENTRIES = 4


def _setup(scenario: ScenarioKeys) -> list[str]:
    overage, surge, limit = scenario.overage, scenario.surge_protection, scenario.workspace_limit
    pct, entries = overage and overage.threshold_pct, len(scenario.changes + scenario.schedule)
    timed = [f"{_effect(each)} at {each.at:%Y-%m-%d %H:%M}" for each in scenario.changes]
    parts = (
        "the recorded SKUs" if scenario.sku == RECORDED else scenario.sku,
        pct is not None and f"overage {pct:g}%",
        overage and pct is None and f"overage {overage.threshold_cu_hours:g} CU-hours",
        surge and f"surge protection {surge.rejection_pct:g}/{surge.recovery_pct:g}%",
        limit and f"workspace limit {limit.daily_pct:g}%",
        scenario.on_demand and f"{' + '.join(scenario.on_demand.experiences)} on demand",
        scenario.autoscale and f"autoscale up to {scenario.autoscale.max_sku}",
        *([counted(entries, "change")] if entries > _MOST_ENTRIES else timed + _schedule(scenario)),
    )
    return [str(part) for part in parts if part]


def label(scenario: ScenarioKeys, own_setups: Mapping[str, ScenarioKeys]) -> str:
    """Return the scenario in words. `own_setups` holds what its named capacities run on."""
    workload, prices, window = scenario.workload, scenario.prices, scenario.interactive_window
    general = ", ".join(_setup(scenario))
    own = [_on(name, *_setup(setup)) for name, setup in own_setups.items()]
    # A renewal follows what it renews, so only what is held at one time adds up.
    reserved_cu = max([0, *(prices.reserved_on(each.start or date.min) for each in prices.held)])
    parts = (
        *own[:_MOST_ENTRIES],
        own[_MOST_ENTRIES:] and f"{len(own) - _MOST_ENTRIES} more",
        (general != "the recorded SKUs" and f"any other on {general}") if own else general,
        scenario.placement and f"{counted(len(scenario.placement), 'workspace')} moved",
        reserved_cu and f"{reserved_cu} CU reserved",
        workload.growth_pct and f"growth {workload.growth_pct:g}%",
        workload.without_workspaces and f"without {listed(workload.without_workspaces)}",
        workload.edits and counted(len(workload.edits), "edit"),
        workload.additions and f"plus {listed([each.name for each in workload.additions])}",
        workload.merge_capacities and "merged",
        window and f"interactive work smoothed over {window / 2:g} minutes",
    )
    return ", ".join(str(part) for part in parts if part)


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
