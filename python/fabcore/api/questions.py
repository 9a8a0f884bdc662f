"""A function for each question about a replay."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, timezone

import polars as pl

from fabcore.analysis import (
    By,
    Chargeback,
    Explanation,
    Groups,
    Health,
    Hotspots,
    Invoice,
    Month,
    Recovery,
    Terms,
    Verification,
    Watch,
    causes_of_episodes,
    chargeback_of,
    explanation_of,
    health_of,
    hotspots_of,
    recovery_from_gauges,
    recovery_of,
    verification_of,
    watch_of,
)
from fabcore.api.result import Result, replay_of
from fabcore.errors import InputError
from fabcore.scenario import ScenarioLike, as_scenario
from fabcore.telemetry import TelemetryLike, load, read


def explain(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    at: datetime | str | None = None,
    by: By = "item",
    capacity: str | None = None,
    top: int = 3,
    as_recorded: bool | None = None,
) -> Explanation:
    """Return who loaded a capacity at a time, by default at the peak of the worst episode.

    It then replays without the largest cause, the two largest and so on, up to `top`, until the
    throttling goes away. Of several capacities, the busiest at
    that time is explained unless one is named.

    >>> row = {"start": "2026-03-02 09:00", "end": "2026-03-02 09:00", "kind": "interactive"}
    >>> costs = [{"item": "Sales", "cu_seconds": 2400}, {"item": "Stock", "cu_seconds": 600}]
    >>> found = explain(pl.DataFrame([row | cost for cost in costs]), "F2")
    >>> found.causes["share_pct"].round().to_list(), found.replays["episode_minutes"].to_list()
    ([80.0, 20.0], [15.0, 0.0])
    """
    return explanation_of(replay_of(telemetry, scenario, as_recorded), at, by, capacity, top)


def episode_causes(
    result: Result, episodes: pl.DataFrame | None = None, by: By = "item", top: int = 3
) -> pl.DataFrame:
    """Return the `top` names at the peak of each episode, from one scan of the operations.

    `episodes` holds rows of `result.episodes`, by default all. In the table, `episode` is the
    position there, and `capacity`, `start` and `timepoint` say which peak was explained.
    """
    return causes_of_episodes(replay_of(result), episodes, by, top)


def chargeback(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    by: By | None = None,
    month: Month | Sequence[str | date] = None,
    invoice: Invoice = None,
    groups: Groups | None = None,
    idle: str = "apart",
    currency: str | None = None,
    as_recorded: bool | None = None,
) -> Chargeback:
    """Return the bill by name, from operations, daily totals or a `Result`.

    Args:
        by: Such as "workspace" (the default), "cost_centre" (the default with `groups`), "month".
        month: Such as "2026-03", or several. By default, all the data.
        invoice: What the parts add up to: an amount, one per capacity, or either per month.
        groups: A table with the columns "Workspace" and "Cost centre", or a dict.
        idle: "apart" keeps idle capacity as a row, and "spread" charges it to those who used it.
        currency: The invoice's, where the scenario has no price in it.
        as_recorded: By default true with an invoice or on the recorded SKUs, as a real bill is.

    >>> day = {"Date": "2026-03-02", "Workspace": "Finance", "CU (s)": 43_200}
    >>> table = chargeback(pl.DataFrame([day]), "F2").table
    >>> table.select("workspace", pl.col("cost").round(2)).rows()
    [('Finance', 2.16), ('(idle)', 6.48)]
    """
    if as_recorded is None and isinstance(telemetry, Result):
        as_recorded = telemetry._asked_as_recorded
    if currency is not None and not re.fullmatch("[A-Za-z]{3}", currency):
        raise InputError(f'currency: got "{currency}"; use three capitals, such as "EUR"')
    by = ("workspace" if groups is None else "cost_centre") if by is None else by
    terms = Terms(by, month, invoice, groups, idle, currency)
    return chargeback_of(replay_of(telemetry, scenario), terms, as_recorded)


def recover(
    telemetry: TelemetryLike | None = None,
    scenario: ScenarioLike = None,
    *,
    gauges: Sequence[float] | None = None,
    at: datetime | str | None = None,
    capacity: str | None = None,
    workspace: str | None = None,
    as_recorded: bool | None = None,
    now: datetime | None = None,
) -> Recovery:
    """Return how long throttling lasts from the end of the telemetry, and what ends it sooner.

    Args:
        telemetry: Operations, a series or a `Result`. Leave it out to give `gauges`.
        scenario: The SKU, or a scenario with prices. By default, the recorded SKU.
        gauges: The 10-minute, 60-minute and 24-hour gauges, in percent.
        at: Answer as if the telemetry ended then.
        capacity: By default, the one furthest from recovery at the end of the whole input.
        workspace: The one to move. By default, the one that brings the most work.
        as_recorded: By default true, because the real capacity owes what really ran.
        now: The present, for the data's age. By default, the clock's.

    >>> found = recover(scenario="F2", gauges=(250, 41.7, 1.7))
    >>> found.stage, found.wait_minutes
    ('interactive_delay', 15.0)
    """
    if telemetry is None and gauges is not None:
        return recovery_from_gauges(gauges, as_scenario(scenario), at, capacity, workspace)
    if telemetry is None or gauges is not None:
        raise InputError(
            'give either telemetry, or readings such as scenario="F64", gauges=(250, 110, 45)'
        )
    if as_recorded is None and not isinstance(telemetry, Result):
        as_recorded = True
    return recovery_of(replay_of(telemetry, scenario, as_recorded), at, capacity, workspace, now)


def health(
    telemetry: TelemetryLike, scenario: ScenarioLike = None, *, hours: float | None = None
) -> Health:
    """Return each capacity's state at its worst timepoint, and each item's performance delta.

    Without a SKU or scenario, a state comes from the recorded gauges, or else from a replay as
    recorded. `hours` limits it to the end of the input, as the app's page does to 24 or 1.
    """
    return health_of(replay_of(telemetry, scenario), hours)


def verify(
    operations: TelemetryLike, against: TelemetryLike, tolerance_pct: float = 1.0
) -> Verification:
    """Return how a replay as recorded, on the SKUs of the series `against`, compares with it."""
    return verification_of(load(operations), read(against), tolerance_pct)


def watch(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    at: datetime | str | None = None,
    lookahead_minutes: float = 60,
    *,
    stale_minutes: float = 60,
    capacity: str | None = None,
    backtest: bool = False,
) -> Watch:
    """Return each capacity's state at a time, by default now, and its chance of throttling soon.

    Data that is older than `stale_minutes` is an alert too. With `backtest`, it also gives the
    warning's track record on this history.
    """
    at = datetime.now(timezone.utc) if at is None else at
    return watch_of(
        replay_of(telemetry, scenario), at, lookahead_minutes, stale_minutes, capacity, backtest
    )


def hotspots(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    progress: Callable[[str], object] = len,
) -> Hotspots:
    """Return the items by what halving their cost would save, and those whose cost has changed."""
    return hotspots_of(replay_of(telemetry, scenario, as_recorded=False), progress)
