"""`replay` and `sweep`: telemetry under one scenario, or under many."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from fabcore._ledger.replayer import Replayer
from fabcore._ledger.sweeping import summaries_of
from fabcore.result import Result
from fabcore.scenario import Scenario, ScenarioLike, as_scenario, as_scenarios
from fabcore.telemetry import load


def replay(telemetry: Any, scenario: ScenarioLike = None, as_recorded: bool = False) -> Result:
    """Replay telemetry, or anything that `read` takes, on a SKU or under a scenario.

    Without a scenario it follows the SKUs and pauses that the telemetry records. With
    `as_recorded`, every operation that ran is admitted as it ran, and no other.
    """
    chosen = as_scenario(scenario)
    return replay_with(Replayer(load(telemetry), as_recorded), chosen)


def replay_with(replayer: Replayer, scenario: Scenario) -> Result:
    """Replay over folds that earlier scenarios may already have made."""
    folded = replayer.folded(scenario)
    return Result(replayer, scenario, folded, replayer.jobs(scenario, folded))


def sweep(
    telemetry: Any, scenarios: Iterable[ScenarioLike], as_recorded: bool = False
) -> pl.DataFrame:
    """Replay many scenarios in parallel, and return their summaries in the order given."""
    chosen = as_scenarios(scenarios)
    return summaries_of(Replayer(load(telemetry), as_recorded), chosen).drop("number")
