"""`replay` and `sweep`, and the `Result` that a replay gives."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

import polars as pl

from fabcore import analysis, billing, report
from fabcore._ledger import Caveat, Replay
from fabcore.report import Reportable
from fabcore.scenario import ScenarioLike, as_scenario, as_scenarios
from fabcore.telemetry import TelemetryLike, load


class Result(Reportable):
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

    @property
    def caveats(self) -> list[Caveat]:
        """What to know before trusting the figures, each as a `code` and a `sentence`."""
        return self._replay.caveats

    @property
    def notes(self) -> list[str]:
        """The sentences of `caveats`."""
        return self._replay.notes

    @cached_property
    def answer(self) -> str:
        """Whether it was throttled, for how long, who was turned away, and what it cost."""
        return analysis.replay_answer(self._replay)

    def explain(
        self,
        at: datetime | str | None = None,
        by: analysis.By = "item",
        *,
        capacity: str | None = None,
    ) -> pl.DataFrame:
        """Return a row per name, largest first, with its usage and carryforward in one timepoint.

        The rows add up to the timeline's figures at `at`, over all capacities or the one named.
        Without `at`, they are those of the worst episode's peak.
        """
        return analysis.causes_at(self._replay, at, by, capacity)

    def chargeback(
        self,
        by: analysis.By = "workspace",
        *,
        month: analysis.Month = None,
        invoice: analysis.Invoice = None,
    ) -> pl.DataFrame:
        """Return the table of `fabcore.chargeback`: `cu_seconds` and `cost` by name."""
        return analysis.chargeback_of(
            self._replay, analysis.Terms(by, month, invoice), self._asked_as_recorded
        ).table

    def _page(self) -> str:
        return report.replay_page(self._replay)

    def _repr_html_(self) -> str:
        return report.replay_display(self._replay)

    def __repr__(self) -> str:
        return f"<fabcore.Result: {self.answer}>"


def replay_of(
    source: TelemetryLike, scenario: ScenarioLike = None, as_recorded: bool | None = None
) -> Replay:
    """Return the replay that a question is about. A `Result` supplies what is not given."""
    if not isinstance(source, Result):
        chosen = as_scenario(scenario)
        return Replay(load(source), chosen, bool(as_recorded))
    return source._replay.under(as_scenario(scenario or source.scenario), as_recorded)


def replay(
    telemetry: TelemetryLike, scenario: ScenarioLike = None, as_recorded: bool | None = None
) -> Result:
    """Return what happens to telemetry, or anything that `read` takes, on a SKU or in a scenario.

    Without a scenario it follows the SKUs and pauses that the telemetry records. With
    `as_recorded`, every operation that ran is admitted as it ran, and no other.
    """
    if as_recorded is None and isinstance(telemetry, Result):
        as_recorded = telemetry._asked_as_recorded
    return Result(replay_of(telemetry, scenario, as_recorded), as_recorded)


def sweep(
    telemetry: TelemetryLike, scenarios: Iterable[ScenarioLike], as_recorded: bool | None = None
) -> pl.DataFrame:
    """Return the summaries of many scenarios, replayed in parallel, in the order given."""
    chosen = as_scenarios(scenarios)
    return replay_of(telemetry, chosen[0], as_recorded).sweep(chosen).drop("number")
