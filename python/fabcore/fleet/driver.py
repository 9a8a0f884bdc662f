"""Splits a Spark DataFrame by capacity, and checks what no single capacity can."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fabcore.errors import InputError
from fabcore.fleet.frames import SparkFrame, leaves, per_group
from fabcore.fleet.tasks import OUTPUTS, Replays
from fabcore.scenario import (
    Scenario,
    ScenarioLike,
    as_scenario,
    as_scenarios,
    check_names,
    named_workspaces,
)
from fabcore.telemetry import UNNAMED_CAPACITY

# So many are several names, and not one name in several cases.
_MOST_SPELLINGS = 1000
_IN_EVENTS = {
    "capacity": ("capacityId", "capacityName", "capacityFriendlyName"),
    "workspace": ("workspaceName", "workspaceId"),
    "item": ("itemName", "itemId"),
    "operation": ("operationName",),
    "user": ("identityValue",),
}


def replay(
    frame: SparkFrame,
    scenario: ScenarioLike = None,
    as_recorded: bool = False,
    *,
    output: str = "summary",
    **reading: Any,
) -> SparkFrame:
    """Replay a Spark DataFrame of operations or events. Returns one of summaries.

    `output` may also be "timeline" or "episodes". Other keywords are those of `fabcore.read`.
    """
    return _run(frame, Replays([as_scenario(scenario)], as_recorded, output, reading)).drop(
        "number"
    )


def sweep(
    frame: SparkFrame,
    scenarios: Iterable[ScenarioLike],
    as_recorded: bool = False,
    *,
    output: str = "summary",
    **reading: Any,
) -> SparkFrame:
    """Like `replay`, for many scenarios. `number` is the scenario's position among them."""
    return _run(frame, Replays(as_scenarios(scenarios), as_recorded, output, reading))


def _run(frame: SparkFrame, replays: Replays) -> SparkFrame:
    if replays.output not in OUTPUTS:
        raise InputError(f'output: got "{replays.output}"; use {", ".join(OUTPUTS)}')
    if not hasattr(frame, "sparkSession"):
        raise InputError(
            f"fleet takes a Spark DataFrame, not {type(frame).__name__}; use fabcore.replay"
        )
    from pyspark.sql import functions

    merging = {scenario.workload.merge_capacities for scenario in replays.scenarios}
    if len(merging) > 1:
        raise InputError("workload.merge_capacities: sweep merged and separate capacities apart")
    mapped = replays.reading.get("columns") or {}
    _check_names(frame, replays.scenarios, mapped)

    key = functions.lit("")
    named = _text_of(frame, [mapped.get("capacity") or "capacity", "capacityId"])
    if named and merging == {False}:
        spelled = functions.coalesce(*named).alias("name")
        name = functions.lower(spelled)
        # Rows without a capacity belong to the only named one, so then all go to one task.
        spellings = frame.select(spelled).distinct().dropna().take(_MOST_SPELLINGS)
        if len(spellings) == _MOST_SPELLINGS or len({text.lower() for (text,) in spellings}) > 1:
            key, replays = name, replace(replays, must_be_named=True)
            if joined := _joined_by_moves(frame, name, replays.scenarios, mapped):
                key = functions.when(name.isin(joined), "").otherwise(name)

    schema = replays.schema()
    found = per_group(frame, key, replays, schema)
    if replays.pools_a_reservation:
        found = per_group(found, found["number"], replays.pool_reservation, schema).drop("billed")
    if replays.output == "summary":
        # A global sort samples its input first, which would replay everything twice.
        return found.repartition(1).sortWithinPartitions("number", "capacity")
    return found


def _text_of(frame: SparkFrame, names: Sequence[str]) -> list[Any]:
    """The columns, or fields of an event's JSON, that have one of these names. Blank is null."""
    from pyspark.sql import functions

    def squash(name: str) -> str:
        return re.sub("[^a-z0-9]", "", name.lower().rpartition(".")[2])

    found = []
    for header, (column, kind) in leaves(frame).items():
        if squash(header) in map(squash, names):
            found.append(column.cast("string"))
        elif squash(header) == "data" and kind == "string":
            paths = (
                f"{parent}.{name}" for name in names if name.isalnum() for parent in ("$", "$.data")
            )
            found += [functions.get_json_object(column, path) for path in paths]
    return [functions.when(functions.trim(text) != "", functions.trim(text)) for text in found]


def _names_of(frame: SparkFrame, column: str, mapped: Mapping[str, str]) -> list[Any]:
    return _text_of(frame, [mapped.get(column) or column, *_IN_EVENTS[column]])


def _check_names(
    frame: SparkFrame, scenarios: Sequence[Scenario], mapped: Mapping[str, str]
) -> None:
    """Refuse a name that no capacity has, which a task that sees one capacity cannot tell."""
    asked: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for scenario in scenarios:
        asked["workspace"] += [
            (key, n) for key, names in named_workspaces(scenario).items() for n in names
        ]
        new = {UNNAMED_CAPACITY, "merged", *(name.lower() for name in scenario.placement.values())}
        asked["capacity"] += [
            (f"capacities.{n}", n) for n in scenario.capacities if n.lower() not in new
        ]
        for number, edit in enumerate(scenario.workload.edits):
            for column, name in edit.chosen_by.items():
                asked[column].append((f"workload.edits[{number}].{column}", name))
    for column in (column for column in _IN_EVENTS if asked[column]):
        columns = _names_of(frame, column, mapped)
        rows = frame.select(*columns).distinct().collect() if columns else []
        known = {name.lower(): name for row in rows for name in row if name}
        for key, name in asked[column]:
            if name.strip().lower() not in known:
                check_names([name], known.values(), key, column)


def _joined_by_moves(
    frame: SparkFrame, key: Any, scenarios: Sequence[Scenario], mapped: Mapping[str, str]
) -> list[str]:
    """Return the keys of the capacities that give or get a workspace, which need one task."""
    moves = {
        name.strip().lower() for s in scenarios for move in s.placement.items() for name in move
    }
    if not moves:
        return []
    names = [*_names_of(frame, "capacity", mapped), *_names_of(frame, "workspace", mapped)]
    rows = frame.select(key, *names).distinct().collect()
    return sorted({row[0] for row in rows if row[0] and any(n and n.lower() in moves for n in row)})
