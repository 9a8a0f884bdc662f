"""The report and the notebook display of a replay and of a plan."""

from collections.abc import Mapping
from typing import Any

from fabcore._ledger import Replay
from fabcore.analysis import Advice, hotspots_of, keeps_today, steps_of
from fabcore.errors import InputError
from fabcore.report import assumptions, episodes, headlines, options, rendering, rows
from fabcore.report.charts import Charts, worst_capacities
from fabcore.report.figures import Bar, forecast_bands, heat_map, hotspot_bars
from fabcore.report.plan_rows import purchases_table, trade_off_table
from fabcore.throttling import DELAY_SECONDS, GAUGES

MOST_CAPACITIES = 200
_NOTEBOOK_ROWS = 5
_MOST_ITEMS = 500
_HOTSPOT_REPLAYS = 20


def replay_page(replay: Replay) -> str:
    return _page(
        "replay.html",
        {"": replay},
        # First, since the headline reuses its pass over the operations.
        item_table=rows.items_table(replay, _MOST_ITEMS),
        headline=headlines.replay_headline(replay),
        options=options.nearby_setups(replay),
        stages=rows.stages_table(replay.summary.row(0, named=True)),
        capacities=_capacities(replay, MOST_CAPACITIES),
        as_recorded=replay.as_recorded,
        at_least=replay.summary["at_least"].any(),
        notes=replay.notes,
        heat_map=heat_map(replay),
    )


def plan_page(plan: Advice, notes: list[str]) -> str:
    if plan.tenant is None:
        raise InputError("report: daily totals give only a floor, which has nothing to chart")
    chosen, today = {options.chosen_name(plan): plan.best_replay}, {"Today": plan.today_replay}
    in_order = today | chosen if keeps_today(plan) else chosen | today
    replays = {name: replay for name, replay in in_order.items() if replay}
    return _page(
        "plan.html",
        replays or {"With no limit": plan.tenant.unthrottled},
        headline=headlines.plan_headline(plan, notes),
        goal=str(plan.goal),
        options=options.plan_options(plan),
        purchases=_first(purchases_table(plan), MOST_CAPACITIES),
        steps=[] if keeps_today(plan) else list(steps_of(plan)),
        bands=forecast_bands(plan.forecast) if plan.forecast else [],
        hotspots=next(
            filter(None, (_hotspots(name, replay) for name, replay in reversed(replays.items()))),
            None,
        ),
        has_licences=bool(plan.choice and plan.choice.licence_cost),
        at_least=plan.at_least,
        notes=notes,
    )


def _hotspots(name: str, replay: Replay) -> tuple[str, list[Bar]] | None:
    if "item" not in replay.telemetry.columns or not replay.with_operations:
        return None
    bars = hotspot_bars(hotspots_of(replay, most_replays=_HOTSPOT_REPLAYS))
    return (name, bars) if bars else None


def _page(template: str, replays: Mapping[str, Replay], **context: Any) -> str:
    charts = Charts(replays)
    return rendering.page(
        template,
        charts=charts,
        data=charts.data,
        gauges=GAUGES,
        delay_seconds=DELAY_SECONDS,
        has_overage=any(replay.summary["overage_cu_hours"].sum() for replay in replays.values()),
        episodes=[
            episodes.worst_episodes(replay, name, charts) for name, replay in replays.items()
        ],
        bills={name: rows.bill_table(replay) for name, replay in replays.items()},
        scenarios={name: replay.scenario.to_toml() for name, replay in replays.items()},
        rules=assumptions.assumed_rules(replays.values()),
        **context,
    )


def _capacities(replay: Replay, most: int) -> rows.Table | None:
    count = replay.summary.height
    if count == 1:
        return None
    title = "Capacities" if count <= most else f"The {most} most throttled of {count:,} capacities"
    return rows.capacities_table(worst_capacities(replay.summary).head(most))._replace(title=title)


def _first(table: rows.Table, most: int) -> rows.Table:
    if len(table.rows) <= most:
        return table
    title = f"{table.title}: the first {most} of {len(table.rows):,}"
    return table._replace(title=title, rows=table.rows[:most])


def replay_display(replay: Replay) -> str:
    tables = [
        _capacities(replay, _NOTEBOOK_ROWS),
        rows.episodes_table(replay, _NOTEBOOK_ROWS),
        rows.bill_table(replay) if replay.summary["total_cost"].count() else None,
    ]
    return rendering.fragment(
        "notebook.html",
        # First, since the headline reuses its pass over the operations.
        item_table=rows.items_table(replay, _MOST_ITEMS),
        headline=headlines.replay_headline(replay),
        tables=tables,
        notes=replay.notes,
    )


def plan_display(plan: Advice, notes: list[str]) -> str:
    tables = [_first(purchases_table(plan), 2 * _NOTEBOOK_ROWS), trade_off_table(plan)]
    return rendering.fragment(
        "notebook.html", headline=headlines.plan_headline(plan, notes), tables=tables, notes=notes
    )
