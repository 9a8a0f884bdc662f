"""Splits a Spark DataFrame by capacity, and checks what no single capacity can."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fabcore._files import split_header
from fabcore.errors import InputError, bad_value
from fabcore.fleet.frames import SparkFrame, leaves, per_group
from fabcore.fleet.tasks import OUTPUTS, Replays
from fabcore.scenario import (
    Scenario,
    ScenarioLike,
    Workload,
    as_scenarios,
    check_names,
    named_workspaces,
)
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


def replay(
    frame: SparkFrame,
    scenario: ScenarioLike = None,
    as_recorded: bool = False,
    *,
    output: str = "summary",
    **reading: Any,
) -> SparkFrame:
    """Return the summaries of a Spark DataFrame of operations or events, as another.

    `output` may also be "timeline" or "episodes". Other keywords are those of `fabcore.read`.
    """
    return sweep(frame, [scenario], as_recorded, output=output, **reading).drop("number")


def sweep(
    frame: SparkFrame,
    scenarios: Iterable[ScenarioLike],
    as_recorded: bool = False,
    *,
    output: str = "summary",
    **reading: Any,
) -> SparkFrame:
    """Return `replay` for many scenarios. `number` is the scenario's position among them."""
    replays = Replays(as_scenarios(scenarios), as_recorded, output, reading)
    if output not in OUTPUTS:
        raise bad_value("output", output, f"use {', '.join(OUTPUTS)}")
    if not hasattr(frame, "sparkSession"):
        raise InputError(
            f"fleet takes a Spark DataFrame, not {type(frame).__name__}; use fabcore.replay"
        )
    from pyspark.sql import functions

    merging = {scenario.workload.merge_capacities for scenario in replays.scenarios}
    if len(merging) > 1:
        raise InputError("use it in all scenarios or none", parameter="workload.merge_capacities")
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
            key = name
            replays = replace(replays, must_be_named=True)
            if joined := _joined_by_moves(frame, name, replays.scenarios, mapped):
                key = functions.when(name.isin(joined), "").otherwise(name)

    schema = replays.schema()
    results = per_group(frame, _needed(frame, replays, mapped), key, replays, schema)
    if replays.pools_a_reservation:
        pool = replays.pool_reservation
        results = per_group(results, list(schema), results["number"], pool, schema).drop("billed")
    if replays.output == "summary":
        # A global sort samples its input first, which would replay everything twice.
        return results.repartition(1).sortWithinPartitions("number", "capacity")
    return results


def _needed(frame: SparkFrame, replays: Replays, mapped: Mapping[str, str]) -> list[str]:
    """Return the columns to shuffle. Spark then reads no others."""
    headers = list(leaves(frame))
    costs = {_bare(mapped.get("cu_seconds", "cu_seconds")), _bare("capacityUnitMs")}
    if costs.isdisjoint(map(_bare, headers)):
        return headers  # in the app's tables, names tell an operation from its repeats
    unused = {*map(_bare, _ONLY_FOR_SCENARIOS)} - {*map(_bare, mapped.values())}
    for each in replays.scenarios:
        if each.placement or each.workspace_limit or each.capacities or each.workload != Workload():
            unused.clear()
    known = vocabulary(mapped)
    return [header for header in headers if header in known and _bare(header) not in unused]


def _bare(header: str) -> str:
    return split_header(header)[1]


def _text_of(frame: SparkFrame, names: Sequence[str]) -> list[Any]:
    """Return the columns, or fields of an event's JSON, with these names. Blank is null."""
    from pyspark.sql import functions

    texts = []
    for header, (column, kind) in leaves(frame).items():
        if _bare(header) in map(_bare, names):
            texts.append(column.cast("string"))
        elif _bare(header) == "data" and kind == "string":
            paths = (f"{top}.{name}" for name in names if name.isalnum() for top in ("$", "$.data"))
            texts += [functions.get_json_object(column, path) for path in paths]
    return [functions.when(functions.trim(text) != "", functions.trim(text)) for text in texts]


def _names_of(frame: SparkFrame, column: str, mapped: Mapping[str, str]) -> list[Any]:
    return _text_of(frame, [mapped.get(column) or column, *_IN_EVENTS[column]])


def _check_names(
    frame: SparkFrame, scenarios: Sequence[Scenario], mapped: Mapping[str, str]
) -> None:
    """Refuse a name that no capacity has, which a task that sees one capacity cannot tell."""
    asked: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for scenario in scenarios:
        for key, names in named_workspaces(scenario).items():
            asked["workspace"] += [(key, name) for name in names]
        new = {UNNAMED_CAPACITY, "merged", *(name.lower() for name in scenario.placement.values())}
        existing = (name for name in scenario.capacities if name.lower() not in new)
        asked["capacity"] += [(f"capacities.{name}", name) for name in existing]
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
    moves = (move for scenario in scenarios for move in scenario.placement.items())
    if not (moved := {name.strip().lower() for move in moves for name in move}):
        return []
    names = [*_names_of(frame, "capacity", mapped), *_names_of(frame, "workspace", mapped)]
    rows = frame.select(key, *names).distinct().collect()
    return sorted({row[0] for row in rows if row[0] and any(n and n.lower() in moved for n in row)})
