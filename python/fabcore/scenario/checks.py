"""Refuses a scenario that cannot exist, naming the key at fault."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from msgspec.structs import replace

from fabcore import experiences, limits, skus
from fabcore.errors import InputError, suggestion
from fabcore.scenario.sections import RECORDED, WEEKDAYS, Change, ScenarioKeys, Schedule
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
        key = "on_demand.experiences"
        names = (
            c
            for name in scenario.on_demand.experiences
            for c in experiences.categories_named(name, key)
        )
        keys["on_demand"] = replace(scenario.on_demand, experiences=tuple(dict.fromkeys(names)))
    return keys


def _with_effect(entry: _Entry, key: str) -> _Entry:
    if (entry.action, entry.sku, entry.overage_cu_hours) == (None, None, None):
        raise InputError(f"{key}: it changes nothing; add action, sku or overage_cu_hours")
    try:
        return entry if entry.sku is None else replace(entry, sku=skus.sku(entry.sku).name)
    except InputError as error:
        raise InputError(f"{key}.{error}") from None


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
    if scenario.prices.currency != type(scenario.prices)().currency and (
        scenario.prices.cu_hour is None
    ):
        raise InputError("prices.currency: the default price is in USD; give prices.cu_hour too")
    if scenario.sku == RECORDED and scenario.workload.merge_capacities:
        raise InputError("workload.merge_capacities: name the sku of the merged capacity")
    _check_pauses(scenario)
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
        "prices.reserved_cu": ("a reservation", scenario.prices.reserved_cu),
    }
    for key, entry in _entries(scenario):
        used[f"{key}.action"] = ("a pause", entry.action)
        used[f"{key}.overage_cu_hours"] = ("overage", entry.overage_cu_hours)
    for key, (control, value) in used.items():
        if value:
            raise InputError(f"{key}: {control} exists on F SKUs only, not on {sku.name}")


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
    limit = scenario.workspace_limit
    return {
        "workspace_limit.mission_critical": limit.mission_critical if limit else (),
        "workload.without_workspaces": scenario.workload.without_workspaces,
    }


def check_workspaces(names: Sequence[str], known: Collection[str], key: str) -> None:
    for name in names:
        if name not in known:
            hint = suggestion(name, known)
            raise InputError(f'{key}: the telemetry has no workspace "{name}".{hint}')
