"""The report of a replay, and the parts that a plan's report shares with it."""

from collections.abc import Mapping
from typing import Any

from fabcore._ledger import Replay
from fabcore.analysis.replay import bill_table, items_table, stages_table, summary_table
from fabcore.answers import Grid, grid_of
from fabcore.report import assumptions, episodes, rendering
from fabcore.report.charts import Charts, worst_capacities
from fabcore.report.headlines import replay_headline
from fabcore.report.heat_map import heat_map
from fabcore.report.nearby import nearby_setups
from fabcore.throttling import DELAY_SECONDS, GAUGES

MOST_CAPACITIES = 200
_MOST_ITEMS = 500


def replay_page(replay: Replay) -> str:
    items = items_table(replay, _MOST_ITEMS)
    return page_of(
        "replay.html",
        {"": replay},
        item_table=items and grid_of(items),
        headline=replay_headline(replay),
        options=nearby_setups(replay),
        stages=grid_of(stages_table(replay)),
        capacities=_capacities(replay),
        as_recorded=replay.as_recorded,
        at_least=replay.summary["at_least"].any(),
        notes=[caveat.sentence for caveat in replay.caveats],
        heat_map=heat_map(replay),
    )


def page_of(template: str, replays: Mapping[str, Replay], **context: Any) -> str:
    """Return a page with the charts, episodes, bills and assumptions of some replays."""
    charts = Charts(replays)
    return rendering.page(
        template,
        charts=charts,
        data=charts.data,
        gauges=GAUGES,
        delay_seconds=DELAY_SECONDS,
        has_overage=any(replay.summary["overage_cu_hours"].sum() for replay in replays.values()),
        episodes=[episodes.worst_episodes(replay, name) for name, replay in replays.items()],
        bills={
            name: grid_of(bill_table(replay), replay.scenario.prices.currency)
            for name, replay in replays.items()
        },
        scenarios={name: replay.scenario.to_toml() for name, replay in replays.items()},
        rules=assumptions.assumed_rules(replays.values()),
        **context,
    )


def _capacities(replay: Replay) -> Grid | None:
    if (count := replay.summary.height) == 1:
        return None
    table = summary_table(worst_capacities(replay.summary), MOST_CAPACITIES)
    title = f"The {MOST_CAPACITIES} most throttled of {count:,} capacities"
    grid = grid_of(table, replay.scenario.prices.currency)
    return grid._replace(title=title if count > MOST_CAPACITIES else "Capacities")
