"""`fabcore.explain`"""

from typing import Annotated

import polars as pl

from fabcore.analysis.arguments import DIMENSIONS, By, require_operations
from fabcore.analysis.explain import Explanation, When, causes_of_episodes
from fabcore.analysis.incident import as_it_happened
from fabcore.api.result import Result, replay_of
from fabcore.options import AsRecordedOption, CapacityOption, Option, checked
from fabcore.scenario import ScenarioLike
from fabcore.telemetry import TelemetryLike

_AT = Option(
    "Such as 2026-03-02T09:30, in --local-time. By default the latest episode of the data's last "
    "day, or else the worst.",
    metavar="TIME",
)
_BY = Option(f"One of {', '.join(DIMENSIONS)}. By default item, if any.", metavar="NAME", many=True)


@checked
def explain(
    telemetry: TelemetryLike,
    scenario: ScenarioLike = None,
    *,
    at: Annotated[When, _AT] = None,
    by: Annotated[By, _BY] = (),
    capacity: CapacityOption = None,
    top: Annotated[int, Option("Replay without up to this many causes.", least=0, most=100)] = 3,
    as_recorded: AsRecordedOption = None,
) -> Explanation:
    """Return who loaded the busiest capacity at a time, and what changed about the largest cause.

    It then replays without the largest cause, the two largest and so on, until the throttling
    goes away.

    >>> row = {"start": "2026-03-02 09:00", "end": "2026-03-02 09:00", "kind": "interactive"}
    >>> costs = [{"item": "Sales", "cu_seconds": 2400}, {"item": "Stock", "cu_seconds": 600}]
    >>> why = explain(pl.DataFrame([row | cost for cost in costs]), "F2")
    >>> why.causes["share_pct"].round().to_list(), why.replays["episode_minutes"].to_list()
    ([80.0, 20.0], [15.0, 0.0])
    """
    replay = replay_of(telemetry, scenario, as_recorded, capacity)
    if replay.telemetry.totals.is_empty():
        replay.telemetry.require_replayable()
        require_operations(replay, "explain")
    replay = as_it_happened(replay) if as_recorded is None else replay
    return Explanation(replay, at, by, top)


def episode_causes(
    result: Result, episodes: pl.DataFrame | None = None, by: By = "item", top: int = 3
) -> pl.DataFrame:
    """Return the `top` names at the peak of each episode, from one scan of the operations.

    `episodes` holds rows of `result.episodes`, by default all. In the table, `episode` is the
    position there, and `capacity`, `start` and `timepoint` say which peak was explained.
    """
    chosen = result.episodes if episodes is None else episodes
    return causes_of_episodes(replay_of(result), chosen, by, top)
