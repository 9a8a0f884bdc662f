"""The worst episodes of a replay, each with its causes and its place in the charts."""

from collections import defaultdict
from typing import Any, NamedTuple

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.explain import causes_of_episodes
from fabcore.analysis.replay import episodes_table
from fabcore.answers import Grid, grid_of
from fabcore.report.charts import affordable, with_zoom
from fabcore.wording import percent

MOST_EPISODES = 100
_LEAST_SHARE_PCT = 1
_NAMES = ["item", "workspace"]
_OTHER_NAMES = ["operation", "user"]
# The schedule explains a pause, and a limit names its subject.
_CAUSED_BY_USAGE = ["throttling", "surge_protection"]


class Episodes(NamedTuple):
    """`rows` are those of `table`. `causes` has shares and their names, by position."""

    replay: str
    table: Grid
    rows: list[dict[str, Any]]
    causes: dict[int, list[tuple[str, ...]]]


def worst_episodes(replay: Replay, name: str) -> Episodes:
    table = episodes_table(replay, MOST_EPISODES)
    assert table.view is not None
    worst = with_zoom(table.view)
    return Episodes(name, grid_of(table), worst.to_dicts(), _causes(replay, worst))


def _causes(replay: Replay, episodes: pl.DataFrame) -> dict[int, list[tuple[str, ...]]]:
    present = replay.telemetry.columns
    by = [name for name in _NAMES if name in present]
    by = by or [name for name in _OTHER_NAMES if name in present][:1]
    asked = episodes.with_row_index("position").filter(
        pl.col("cause").is_in(_CAUSED_BY_USAGE), pl.col("capacity").is_in(replay.with_operations)
    )
    if not by or asked.is_empty():
        return {}
    names = asked["capacity"].unique(maintain_order=True).head(affordable(replay, MOST_EPISODES))
    asked = asked.filter(pl.col("capacity").is_in(names.to_list()))
    causes: dict[int, list[tuple[str, ...]]] = defaultdict(list)
    for share in causes_of_episodes(replay, asked, by).iter_rows(named=True):
        listed = causes[asked["position"][share["episode"]]]
        if not listed or share["share_pct"] >= _LEAST_SHARE_PCT:
            listed.append((percent(share["share_pct"]), *(share[name] for name in by)))
    return causes
