"""The worst episodes of a replay, each with its causes and its place in the charts."""

from typing import NamedTuple

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.explain import causes_of_episodes
from fabcore.analysis.replay import episodes_table
from fabcore.answers import Grid, grid_of
from fabcore.report.charts import Charts, affordable, with_zoom
from fabcore.wording import percent

MOST_EPISODES = 100
_LEAST_SHARE_PCT = 1
_NAMES = ["item", "workspace"]
_OTHER_NAMES = ["operation", "user"]
# The schedule explains a pause, and a limit names its subject.
_CAUSED_BY_USAGE = ["throttling", "surge_protection"]


class Cause(NamedTuple):
    name: str
    place: str
    share: str


class Episode(NamedTuple):
    """`view` is None where the capacity has no charts."""

    state: str
    view: int | None
    zoom: tuple[int, int]
    causes: list[Cause]


class Episodes(NamedTuple):
    """`details` has an entry for each row of `table`."""

    replay: str
    table: Grid
    details: list[Episode]
    has_causes: bool


def worst_episodes(replay: Replay, name: str, charts: Charts) -> Episodes:
    table = episodes_table(replay, MOST_EPISODES)
    assert table.view is not None
    worst = with_zoom(table.view)
    causes = _causes(replay, worst)
    details = [
        Episode(
            episode["stage" if episode["cause"] == "throttling" else "cause"],
            charts.view(name, episode["capacity"]),
            (episode["zoom_start"], episode["zoom_end"]),
            causes.get(position, []),
        )
        for position, episode in enumerate(worst.iter_rows(named=True))
    ]
    return Episodes(name, grid_of(table), details, bool(causes))


def _causes(replay: Replay, episodes: pl.DataFrame) -> dict[int, list[Cause]]:
    """The largest shares at each episode's peak, by its position."""
    present = replay.telemetry.columns
    by = [name for name in _NAMES if name in present]
    by = by or [name for name in _OTHER_NAMES if name in present][:1]
    asked = episodes.with_row_index("position").filter(
        pl.col("cause").is_in(_CAUSED_BY_USAGE), pl.col("capacity").is_in(replay.with_operations)
    )
    if not by or asked.is_empty():
        return {}
    found: dict[int, list[Cause]] = {}
    names = asked["capacity"].unique(maintain_order=True).head(affordable(replay, MOST_EPISODES))
    asked = asked.filter(pl.col("capacity").is_in(names.to_list()))
    for share in causes_of_episodes(replay, asked, by).iter_rows(named=True):
        listed = found.setdefault(asked["position"][share["episode"]], [])
        if not listed or share["share_pct"] >= _LEAST_SHARE_PCT:
            place = share[by[1]] if len(by) > 1 else ""
            listed.append(Cause(share[by[0]], place, percent(share["share_pct"])))
    return found
