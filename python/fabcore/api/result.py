"""`replay` and `sweep`, and the `Result` that a replay gives."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from typing import Any

import polars as pl

from fabcore import billing
from fabcore._ledger import Replay
from fabcore.analysis.arguments import By, chosen_capacities
from fabcore.analysis.replay import replay_answer, replay_tables
from fabcore.answers import Answer, Scope, Table
from fabcore.options import AsRecordedOption, CapacityOption, checked
from fabcore.scenario import Scenario, ScenarioLike, as_scenario, as_scenarios
from fabcore.telemetry import Telemetry, TelemetryLike, load
from fabcore.wording import Caveat


class Result(Answer):
    """What happened to each capacity under one scenario, and what it cost.

    It stands for its telemetry and scenario wherever those are asked for.
    """

    def __init__(self, replayed: Replay, asked_as_recorded: bool | None = None) -> None:
        self._replay, self._asked_as_recorded = replayed, asked_as_recorded
        self.telemetry, self.scenario = replayed.telemetry, replayed.scenario
        self.as_recorded = replayed.as_recorded
        #: A row per capacity: what was throttled, and the costs.
        self.summary = replayed.summary
        self.capacities = list(replayed.capacities)

    @property
    def bill(self) -> pl.DataFrame:
        """A line per capacity and charge, with its monthly equivalent."""
        return billing.bill(self.summary)

    @property
    def timeline(self) -> pl.DataFrame:
        """A row per capacity and timepoint."""
        return self._replay.timeline

    @property
    def episodes(self) -> pl.DataFrame:
        """A row per stretch of throttling, surge protection, blocking or pause."""
        return self._replay.episodes

    @property
    def operations(self) -> pl.DataFrame:
        """The input's rows, in order, with `outcome`, its `reason`, and `replayed_cu_seconds`."""
        return self._replay.operations

    @cached_property
    def caveats(self) -> list[Caveat]:
        return self._replay.caveats

    def _answer(self) -> str:
        return replay_answer(self._replay)

    def _tables(self) -> Iterator[Table]:
        return replay_tables(self._replay)

    def _scope(self) -> Scope:
        currency = self._replay.scenario.prices.currency
        return Scope(currency, min(self.summary["start"]), max(self.summary["end"]))

    def explain(
        self, at: datetime | str | None = None, by: By = "item", *, capacity: str | None = None
    ) -> pl.DataFrame:
        """Return a row per name, largest first, with its usage and carryforward in one timepoint.

        The rows add up to the timeline's figures at `at`, over all capacities or the one named.
        Without `at`, they are those of the worst episode's peak.
        """
        from fabcore.analysis.explain import causes_at  # a replay seldom needs it

        return causes_at(self._replay, at, by, capacity)

    def chargeback(
        self, by: By = "workspace", *, month: Any = None, invoice: Any = None
    ) -> pl.DataFrame:
        """Return the table of `fabcore.chargeback`: `cu_seconds` and `cost` by name."""
        from fabcore.analysis.chargeback import Allocation  # a replay seldom needs it

        allocation = Allocation(self._replay, by, month, invoice, self._asked_as_recorded)
        return allocation.chargeback().table

    def _page(self) -> str:
        from fabcore.report.pages import replay_page  # a replay seldom needs it

        return replay_page(self._replay)


def _priced(scenario: Scenario, telemetry: Telemetry) -> Scenario:
    """Return the scenario with the prices, regions and reservations that it leaves to the bill."""
    return telemetry.billed.completed(scenario, telemetry.facts)


def replay_of(
    source: TelemetryLike,
    scenario: ScenarioLike = None,
    as_recorded: bool | None = None,
    capacity: str | None = None,
) -> Replay:
    """Return the replay that a question is about. A `Result` supplies what is not given."""
    if isinstance(source, Result):
        chosen = _priced(as_scenario(scenario), source.telemetry) if scenario else source.scenario
        whole = source._replay.under(chosen, as_recorded)
    else:
        chosen = as_scenario(scenario)
        telemetry = load(source)
        whole = Replay(telemetry, _priced(chosen, telemetry), bool(as_recorded))
    return whole if capacity is None else whole.only(chosen_capacities(whole, capacity))


@checked
def replay(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    as_recorded: AsRecordedOption = None,
    *,
    capacity: CapacityOption = None,
) -> Result:
    """Return what happens to telemetry, or anything that `read` takes, on a SKU or in a scenario.

    Without a scenario it follows the SKUs and pauses that the telemetry records. With
    `as_recorded`, every operation that ran is admitted as it ran, and no other.
    """
    if as_recorded is None and isinstance(telemetry, Result):
        as_recorded = telemetry._asked_as_recorded
    return Result(replay_of(telemetry, scenario, as_recorded, capacity), as_recorded)


def sweep(
    telemetry: TelemetryLike, scenarios: Iterable[ScenarioLike], as_recorded: bool | None = None
) -> pl.DataFrame:
    """Return the summaries of many scenarios, replayed in parallel, in the order given."""
    chosen = as_scenarios(scenarios)
    first = replay_of(telemetry, chosen[0], as_recorded)
    return first.sweep([_priced(each, first.telemetry) for each in chosen]).drop("number")
