"""Which rows and columns go to which task, and the checks that no single task can make."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pyspark.sql import functions

from fabcore._files import split_header
from fabcore.fleet.frames import leaves
from fabcore.scenario import Scenario, Workload, check_names, named_workspaces
from fabcore.telemetry import UNNAMED_CAPACITY, vocabulary

# This many spellings must be several capacities, and not one name in several letter cases.
_MOST_SPELLINGS = 1000
_IN_EVENTS = {
    "capacity": ("capacityId", "capacityName", "capacityFriendlyName"),
    "workspace": ("workspaceName", "workspaceId"),
    "item": ("itemName", "itemId"),
    "operation": ("operationName",),
    "user": ("identityValue",),
}
_ONLY_FOR_SCENARIOS = ("workspace", "user", "domain", *_IN_EVENTS["workspace"], *_IN_EVENTS["user"])


def needed(frame: Any, scenarios: Sequence[Scenario], mapped: Mapping[str, str]) -> list[str]:
    """Return the columns to shuffle. Spark then reads no others."""
    headers = list(leaves(frame))
    costs = {_bare(mapped.get("cu_seconds", "cu_seconds")), _bare("capacityUnitMs")}
    if costs.isdisjoint(map(_bare, headers)):
        return headers  # in the app's tables, names tell an operation from its repeats
    unused = {*map(_bare, _ONLY_FOR_SCENARIOS)} - {*map(_bare, mapped.values())}
    for each in scenarios:
        if each.placement or each.workspace_limit or each.capacities or each.workload != Workload():
            unused.clear()
    known = vocabulary(mapped)
    return [header for header in headers if header in known and _bare(header) not in unused]


def task_key(frame: Any, scenarios: Sequence[Scenario], mapped: Mapping[str, str]) -> Any:
    """Return each row's task, or None if all rows need one. Refuses a name that no row has."""
    named = _text_of(frame, [mapped.get("capacity") or "capacity", "capacityId"])
    spelled = functions.coalesce(*named, functions.lit(None).cast("string"))
    key = functions.lower(spelled)
    asked = defaultdict(list)
    for column, where, name in (each for scenario in scenarios for each in _names_in(scenario)):
        asked[column].append((where, name))
    moved = {name.strip().lower() for s in scenarios for m in s.placement.items() for name in m}
    joined = set()
    for column in (column for column in _IN_EVENTS if column in asked):
        texts = _text_of(frame, [mapped.get(column) or column, *_IN_EVENTS[column]])
        rows = frame.select(key, *texts).distinct().collect()
        known = {name.lower(): name for _, *names in rows for name in names if name}
        for where, name in asked[column]:
            if where and name.strip().lower() not in known:
                check_names([name], known.values(), where, column)
        # Capacities that give or get a workspace share a task.
        joined |= {own for own, *names in rows if moved & {n.lower() for n in names if n}}
    # An addition's period, its capacity and its model may each depend on any row.
    if any(each.workload.merge_capacities or each.workload.additions for each in scenarios):
        return None
    # Rows without a capacity belong to the only named one, so then all go to one task.
    spellings = frame.select(spelled.alias("name")).distinct().dropna().take(_MOST_SPELLINGS)
    if len(spellings) < _MOST_SPELLINGS and len({text.lower() for (text,) in spellings}) < 2:
        return None
    return functions.when(key.isin(sorted(joined - {None})), "").otherwise(key)


def _names_in(scenario: Scenario) -> Iterator[tuple[str, str, str]]:
    """Yield the column, the scenario's key and each name. A new capacity has no key."""
    for key, names in named_workspaces(scenario).items():
        yield from (("workspace", key, name) for name in names)
    new = {UNNAMED_CAPACITY, "merged", *(name.lower() for name in scenario.placement.values())}
    for name in (*scenario.capacities, *scenario.placement.values()):
        yield "capacity", "" if name.lower() in new else f"capacities.{name}", name
    for number, edit in enumerate(scenario.workload.edits):
        for column, name in edit.chosen_by.items():
            yield column, f"workload.edits[{number}].{column}", name


def _bare(header: str) -> str:
    return split_header(header)[1]


def _text_of(frame: Any, names: Sequence[str]) -> list[Any]:
    """Return the columns, or fields of an event's JSON, with these names. Blank is null."""
    texts = []
    for header, (column, kind) in leaves(frame).items():
        if _bare(header) in map(_bare, names):
            texts.append(column.cast("string"))
        elif _bare(header) == "data" and kind == "string":
            paths = (f"{top}.{name}" for name in names if name.isalnum() for top in ("$", "$.data"))
            texts += [functions.get_json_object(column, path) for path in paths]
    return [functions.when(functions.trim(text) != "", functions.trim(text)) for text in texts]
