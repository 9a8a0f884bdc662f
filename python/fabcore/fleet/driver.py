"""The fleet's two questions, as Spark jobs."""

from collections.abc import Iterable
from typing import Any

from fabcore.errors import InputError, bad_value
from fabcore.fleet.tasks import OUTPUTS, Replays
from fabcore.scenario import ScenarioLike, as_scenarios

SparkFrame = Any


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
    if output not in OUTPUTS:
        raise bad_value("output", output, f"use {', '.join(OUTPUTS)}")
    if not hasattr(frame, "sparkSession"):
        kind = type(frame).__name__
        raise InputError(f"fleet takes a Spark DataFrame, not {kind}; use fabcore.replay")
    from fabcore.fleet import frames, splitting  # these need PySpark

    chosen = as_scenarios(scenarios)
    if len({scenario.workload.merge_capacities for scenario in chosen}) > 1:
        raise InputError("use it in all scenarios or none", parameter="workload.merge_capacities")
    mapped = reading.get("columns") or {}
    key = splitting.task_key(frame, chosen, mapped)
    replays = Replays(chosen, as_recorded, output, reading, must_be_named=key is not None)
    schema = replays.schema()
    results = frames.per_group(frame, splitting.needed(frame, chosen, mapped), key, replays, schema)
    if replays.pools_a_reservation:
        pool = replays.pool_reservation
        results = frames.per_group(results, list(schema), results["number"], pool, schema)
    if output != "summary":
        return results
    # A global sort samples its input first, which would replay everything twice.
    return results.drop("billed").repartition(1).sortWithinPartitions("number", "capacity")
