"""Splits a Spark DataFrame by capacity, and checks what no single capacity can."""

import re
from collections.abc import Iterable, Sequence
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
    check_workspaces,
    named_workspaces,
)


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
    _check_workspaces(frame, replays.scenarios, mapped.get("workspace"))

    key = functions.lit("")
    named = _text_of(frame, [mapped.get("capacity") or "capacity", "capacityId"])
    if named and merging == {False}:
        name = functions.lower(functions.coalesce(*named))
        # Rows without a capacity belong to the only named one, so then all go to one task.
        if frame.select(name.alias("name")).dropna().distinct().limit(2).count() > 1:
            key, replays = name, replace(replays, must_be_named=True)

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


def _check_workspaces(frame: SparkFrame, scenarios: Sequence[Scenario], header: str | None) -> None:
    named = [pair for s in scenarios for pair in named_workspaces(s).items() if pair[1]]
    if named:
        columns = _text_of(frame, [header or "workspace", "workspaceName", "workspaceId"])
        rows = frame.select(*columns).distinct().collect() if columns else []
        known = {name for row in rows for name in row if name}
        for key, names in named:
            check_workspaces(names, known, key)
