"""Refuses a scenario that cannot exist, naming the key at fault."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from msgspec.structs import replace

from fabcore import experiences, limits, prices, skus
from fabcore.errors import InputError, suggestion
from fabcore.scenario.sections import (
    RECORDED,
    WEEKDAYS,
    CapacitySetup,
    Change,
    OnDemand,
    ScenarioKeys,
    Schedule,
)
from fabcore.timepoints import in_utc

_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_Entry = TypeVar("_Entry", Change, Schedule)


def usual_spellings(scenario: ScenarioKeys) -> dict[str, Any]:
    """Return the keys that hold names, with each name known and spelled the usual way."""
    recorded = scenario.sku.strip().lower() == RECORDED
    keys: dict[str, Any] = {
        "sku": RECORDED if recorded else skus.sku(scenario.sku).name,
        # From a generator, Python 3.10 makes an empty tuple that msgspec does not see as default.
        "changes": tuple([_change(c, f"changes[{n}]") for n, c in enumerate(scenario.changes)]),
        "schedule": tuple(
            [_schedule(s, f"schedule[{n}]") for n, s in enumerate(scenario.schedule)]
        ),
    }
    if scenario.on_demand:
        keys["on_demand"] = _on_demand(scenario.on_demand)
    if rule := scenario.autoscale:
        with under_key("autoscale.max_"):
            keys["autoscale"] = replace(rule, max_sku=skus.sku(rule.max_sku).name)
    return keys


@contextmanager
def under_key(prefix: str) -> Iterator[None]:
    """Put the enclosing keys in front of an error's own."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None


def _on_demand(given: OnDemand) -> OnDemand:
    key, most = "on_demand.experiences", given.limit_cu_hours
    moved = {c: None for name in given.experiences for c in experiences.categories_named(name, key)}
    if isinstance(most, dict):
        key = "on_demand.limit_cu_hours"
        most = {c: most[name] for name in most for c in experiences.categories_named(name, key)}
        for name in most.keys() - moved.keys():
            raise InputError(f'{key}: "{name}" is not among the experiences; add it there')
    return OnDemand(tuple(moved), most)


def _with_effect(entry: _Entry, key: str) -> _Entry:
    if (entry.action, entry.sku, entry.overage_cu_hours) == (None, None, None):
        raise InputError(f"{key}: it changes nothing; add action, sku or overage_cu_hours")
    with under_key(f"{key}."):
        return entry if entry.sku is None else replace(entry, sku=skus.sku(entry.sku).name)


def _change(change: Change, key: str) -> Change:
    if not limits.EARLIEST.year <= change.at.year < limits.LATEST.year:
        years = f"{limits.EARLIEST.year} to {limits.LATEST.year - 1}"
        raise InputError(f"{key}.at: got {change.at}; use a time in the years {years}")
    return replace(_with_effect(change, key), at=in_utc(change.at))


def _schedule(entry: Schedule, key: str) -> Schedule:
    if entry.days and entry.days_of_month:
        raise InputError(f"{key}: give days or days_of_month, not both")
    for day in entry.days_of_month or ():
        if not 1 <= abs(day) <= 31:
            raise InputError(f"{key}.days_of_month: got {day}; use 1 to 31, or -1 for the last day")
    for name in entry.days or ():
        if name.lower() not in WEEKDAYS + _DAY_NAMES:
            raise InputError(f'{key}.days: got "{name}"; use {", ".join(WEEKDAYS)}')
    check_timezone(entry.timezone, f"{key}.timezone")
    days = tuple(name.lower()[:3] for name in entry.days) if entry.days else None
    return replace(_with_effect(entry, key), days=days)


def check_timezone(name: str, key: str) -> None:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, available_timezones())
        raise InputError(
            f'{key}: got "{name}"; use a name such as "Europe/Madrid".{hint}'
        ) from None


def _entries(scenario: ScenarioKeys) -> Iterator[tuple[str, Change | Schedule]]:
    yield from ((f"changes[{n}]", change) for n, change in enumerate(scenario.changes))
    yield from ((f"schedule[{n}]", entry) for n, entry in enumerate(scenario.schedule))


def check(scenario: ScenarioKeys) -> None:
    overage, surge = scenario.overage, scenario.surge_protection
    if overage and (overage.threshold_cu_hours is None) == (overage.threshold_pct is None):
        raise InputError("overage: give one of threshold_cu_hours and threshold_pct")
    if surge and surge.recovery_pct > surge.rejection_pct:
        raise InputError(
            f"surge_protection.recovery_pct: got {surge.recovery_pct:g}; "
            f"it cannot be above rejection_pct ({surge.rejection_pct:g})"
        )
    fractions = {"prices.reservation_discount_pct": scenario.prices.reservation_discount_pct}
    fractions["surge_protection.rejection_pct"] = surge.rejection_pct if surge else 0
    for key, value in fractions.items():
        if 0 < value < 1:
            raise InputError(f"{key}: got {value:g}; it is in percent, so write {100 * value:g}")
    priced = [
        scenario.prices.cu_hour is not None,
        *(own.prices for own in scenario.capacities.values()),
    ]
    if scenario.prices.currency != prices.CURRENCY and not any(priced):
        raise InputError("prices.currency: the default price is in USD; give prices.cu_hour too")
    if scenario.sku == RECORDED and scenario.workload.merge_capacities:
        raise InputError("workload.merge_capacities: name the sku of the merged capacity")
    _check_pauses(scenario)
    _check_autoscale(scenario)
    for n, edit in enumerate(scenario.workload.edits):
        if (edit.cost_factor, edit.runs_factor, edit.shift_hours, edit.billable) == (None,) * 4:
            advice = "add cost_factor, runs_factor, shift_hours or billable"
            raise InputError(f"workload.edits[{n}]: it changes nothing; {advice}")
    if not all(map(str.strip, (*scenario.placement.values(), *scenario.capacities))):
        raise InputError("placement: a capacity needs a name")
    general = skus.find(scenario.sku)
    if (
        scenario.prices.reserved_cu
        and general
        and not (general.has_controls or scenario.capacities)
    ):
        raise InputError(
            f"prices.reserved_cu: a reservation exists on F SKUs only, not on {general.name}"
        )
    named = [scenario.sku, *(entry.sku for _, entry in _entries(scenario))]
    for name in named:
        if name not in (None, RECORDED):
            check_controls(scenario, skus.sku(str(name)))


def check_controls(scenario: ScenarioKeys, sku: skus.Sku) -> None:
    """Refuse controls that only F SKUs have, if this is another kind."""
    if sku.has_controls:
        return
    used: dict[str, tuple[str, object]] = {
        "overage": ("overage", scenario.overage),
        "surge_protection": ("surge protection", scenario.surge_protection),
        "workspace_limit": ("the workspace limit", scenario.workspace_limit),
        "on_demand": ("on-demand billing", scenario.on_demand),
        "autoscale": ("an autoscale rule", scenario.autoscale),
    }
    for key, entry in _entries(scenario):
        if entry.action and not sku.can_pause:
            raise InputError(
                f"{key}.action: a pause exists on F and A SKUs only, not on {sku.name}"
            )
        used[f"{key}.overage_cu_hours"] = ("overage", entry.overage_cu_hours)
    for key, (control, value) in used.items():
        if value:
            raise InputError(f"{key}: {control} exists on F SKUs only, not on {sku.name}")


def _check_autoscale(scenario: ScenarioKeys) -> None:
    if (rule := scenario.autoscale) is None:
        return
    named = [scenario.sku, *(entry.sku for _, entry in _entries(scenario))]
    if RECORDED in named or skus.F0.name in named:
        raise InputError("autoscale: name its smallest size as the sku, from F2 up")
    if (largest := skus.sku(rule.max_sku)).family != "F" or largest.cu < skus.sku(scenario.sku).cu:
        raise InputError(
            f'autoscale.max_sku: got "{rule.max_sku}"; use an F SKU from {scenario.sku} up'
        )


def _check_pauses(scenario: ScenarioKeys) -> None:
    scheduled = {entry.action for entry in scenario.schedule}
    if "pause" in scheduled or scenario.sku == RECORDED:
        return
    paused = False
    for n, change in sorted(enumerate(scenario.changes), key=lambda pair: pair[1].at):
        if change.action == "resume" and not paused:
            raise InputError(f'changes[{n}].action: a "resume" needs a "pause" before it')
        if change.action == "pause" and paused and "resume" not in scheduled:
            raise InputError(f'changes[{n}].action: a second "pause" needs a "resume" before it')
        paused = paused if change.action is None else change.action == "pause"
    if all(change.action != "pause" for change in scenario.changes):
        for n, entry in enumerate(scenario.schedule):
            if entry.action == "resume":
                raise InputError(f'schedule[{n}].action: a "resume" needs a "pause"')


def named_workspaces(scenario: ScenarioKeys) -> dict[str, tuple[str, ...]]:
    """Return the workspaces that each key names."""
    limits = {"": scenario.workspace_limit}
    limits |= {
        f"capacities.{name}.": own.workspace_limit for name, own in scenario.capacities.items()
    }
    return {
        **{
            f"{prefix}workspace_limit.mission_critical": limit.mission_critical
            for prefix, limit in limits.items()
            if limit
        },
        "placement": tuple(scenario.placement),
        "workload.without_workspaces": scenario.workload.without_workspaces,
    }


def check_names(
    names: Iterable[str], known: Collection[str], key: str, noun: str = "workspace"
) -> None:
    for name in names:
        if name not in known:
            hint = suggestion(name, known)
            raise InputError(f'{key}: the telemetry has no {noun} "{name}".{hint}')


def named_skus(scenario: ScenarioKeys) -> set[str]:
    """Return every SKU that the scenario sets, on any capacity. "recorded" may be among them."""
    found = set()
    setups: list[ScenarioKeys | CapacitySetup] = [scenario, *scenario.capacities.values()]
    for own in setups:
        found |= {
            own.sku,
            *(each.sku for each in own.changes or ()),
            *(each.sku for each in own.schedule or ()),
        }
    return {name for name in found if name}
