"""`fabcore.explain`"""

from datetime import datetime

import polars as pl

from fabcore.analysis.arguments import By
from fabcore.analysis.explain import Explanation, causes_of_episodes, explanation_of
from fabcore.api.result import Result, replay_of
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike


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
