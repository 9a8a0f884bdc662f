"""Refuses a scenario that cannot exist, naming the key at fault."""

from collections.abc import Collection, Iterable, Iterator
from datetime import date

from fabcore import limits, skus
from fabcore.dates import month_named, zone_named
from fabcore.errors import InputError, bad_value, suggestion
from fabcore.scenario import sections
from fabcore.scenario.sections import F_CONTROLS, RECORDED, ScenarioKeys, Schedule, Section

_EFFECTS = ("action", "sku", "overage_cu_hours")
_EDIT_EFFECTS = ("cost_factor", "runs_factor", "shift_hours", "billable")


def _refused(key: str, problem: str, **values: object) -> InputError:
    return InputError(problem, "impossible_scenario", parameter=key, **values)


def _tables(table: Section, prefix: str = "") -> Iterator[tuple[str, Section]]:
    """Yield each table within a table, with its key."""
    for name in table.__struct_fields__:
        value = getattr(table, name)
        for n, each in enumerate(value if isinstance(value, tuple) else [value]):
            if isinstance(each, Section):
                key = f"{prefix}{name}" if each is value else f"{prefix}{name}[{n}]"
                yield key, each
                yield from _tables(each, f"{key}.")


def _check_table(key: str, table: Section) -> None:
    effects = {n: getattr(table, n) for n in _EFFECTS + _EDIT_EFFECTS if hasattr(table, n)}
    if {*effects.values()} == {None}:
        raise _refused(key, "it changes nothing; add {keys}", keys=" or ".join(effects))
    for name in table.__struct_fields__:
        value = getattr(table, name)
        if isinstance(value, date) and not limits.EARLIEST.year <= value.year < limits.LATEST.year:
            years = f"{limits.EARLIEST.year} to {limits.LATEST.year - 1}"
            raise bad_value(f"{key}.{name}", str(value), f"use a date in the years {years}")
        if name in ("reservation_discount_pct", "rejection_pct") and 0 < value < 1:
            raise bad_value(f"{key}.{name}", value, f"it is in percent, so write {100 * value:g}")
    match table:
        case sections.Dated(start=date() as start, end=date() as end) if end < start:
            raise bad_value(f"{key}.end", str(end), f"use a day from its start, {start}, on")
        case sections.Overage(hours, pct) if (hours is None) == (pct is None):
            raise _refused(key, "give one of threshold_cu_hours and threshold_pct")
        case sections.Addition(cu=cu, like=like) if (cu is None) == (like is None):
            raise _refused(key, "give one of cu and like")
        case sections.SurgeProtection(rejection, recovery) if recovery > rejection:
            fix = f"it cannot be above rejection_pct ({rejection:g})"
            raise bad_value(f"{key}.recovery_pct", recovery, fix)
        case sections.OnDemand(moved, dict(most)) if others := sorted(most.keys() - moved):
            raise bad_value(f"{key}.limit_cu_hours", others[0], "add it to the experiences too")
        case Schedule(days=tuple(), days_of_month=tuple()):
            raise _refused(key, "give days or days_of_month, not both")
        case Schedule(days_of_month=tuple(days)) if 0 in days:
            raise bad_value(f"{key}.days_of_month", 0, "use 1 to 31, or -1 for the last day")
        case Schedule():
            zone_named(table.timezone, f"{key}.timezone")
        case sections.Calendar():
            table.days_off(date.max, date.min)
        case sections.ExpectedMonth():
            month_named(table.month, f"{key}.month")


def check(scenario: ScenarioKeys) -> None:
    for key, table in _tables(scenario):
        _check_table(key, table)
    if scenario.sku == RECORDED and scenario.workload.merge_capacities:
        raise _refused("workload.merge_capacities", "name the sku of the merged capacity")
    if not all(map(str.strip, (*scenario.placement.values(), *scenario.capacities))):
        raise _refused("placement", "a capacity needs a name")
    general = skus.find(scenario.sku) or skus.F0
    if scenario.prices.reserved_cu and not (general.has_controls or scenario.capacities):
        problem = "a reservation exists on F SKUs only, not on {sku}"
        raise _refused("prices.reserved_cu", problem, sku=general.name)
    _check_pauses(scenario)
    named = _skus_of(scenario)
    if rule := scenario.autoscale:
        if named & {RECORDED, skus.F0.name}:
            raise _refused("autoscale", "name its smallest size as the sku, from F2 up")
        largest = skus.sku(rule.max_sku)
        if largest.family != "F" or largest.cu < skus.sku(scenario.sku).cu:
            fix = f"use an F SKU from {scenario.sku} up"
            raise bad_value("autoscale.max_sku", rule.max_sku, fix)
    for name in sorted(named - {RECORDED}):
        check_controls(scenario, skus.sku(name))


def check_controls(scenario: ScenarioKeys, sku: skus.Sku) -> None:
    """Refuse controls that only F SKUs have, if this is another kind."""
    for key, table in () if sku.has_controls else _tables(scenario):
        if getattr(table, "action", None) and not sku.can_pause:
            problem = "a pause exists on F and A SKUs only, not on {sku}"
            raise _refused(f"{key}.action", problem, sku=sku.name)
        if key in F_CONTROLS or getattr(table, "overage_cu_hours", None):
            control = key.replace("_", " ") if key in F_CONTROLS else "overage"
            problem = "{control} exists on F SKUs only, not on {sku}"
            raise _refused(key, problem, control=control, sku=sku.name)


def _check_pauses(scenario: ScenarioKeys) -> None:
    scheduled = [entry.action for entry in scenario.schedule]
    if "pause" in scheduled or scenario.sku == RECORDED:
        return
    paused = False
    for n, change in sorted(enumerate(scenario.changes), key=lambda pair: pair[1].at):
        if change.action == "resume" and not paused:
            raise _refused(f"changes[{n}].action", 'a "resume" needs a "pause" before it')
        if change.action == "pause" and paused and "resume" not in scheduled:
            raise _refused(f"changes[{n}].action", 'a second "pause" needs a "resume" before it')
        paused = paused if change.action is None else change.action == "pause"
    if "resume" in scheduled and all(change.action != "pause" for change in scenario.changes):
        key = f"schedule[{scheduled.index('resume')}].action"
        raise _refused(key, 'a "resume" needs a "pause"')


def named_workspaces(scenario: ScenarioKeys) -> dict[str, tuple[str, ...]]:
    """Return the workspaces that each key names."""
    named = {"placement": tuple(scenario.placement)}
    named["workload.without_workspaces"] = scenario.workload.without_workspaces
    for name, own in [*scenario.capacities.items(), ("", scenario)]:
        if limit := own.workspace_limit:
            prefix = name and f"capacities.{name}."
            named[f"{prefix}workspace_limit.mission_critical"] = limit.mission_critical
    return named


def check_names(
    names: Iterable[str], known: Collection[str], key: str, noun: str = "workspace"
) -> None:
    for name in (name for name in names if name not in known):
        problem = 'the telemetry has no {noun} "{name}".{hint}'
        hint = suggestion(name, known)
        raise InputError(problem, "unknown_name", parameter=key, noun=noun, name=name, hint=hint)


def named_skus(scenario: ScenarioKeys) -> set[str]:
    """Return every SKU that the scenario sets, on any capacity. "recorded" may be among them."""
    return _skus_of(scenario).union(*map(_skus_of, scenario.capacities.values()))


def _skus_of(own: sections.CapacitySetup) -> set[str]:
    entries = (*(own.changes or ()), *(own.schedule or ()))
    return {sku for each in (own, *entries) if (sku := getattr(each, "sku", None))}
