"""The report and the notebook display of a replay and of a plan."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fabcore.report import assumptions, episodes, headlines, options, rendering, rows
from fabcore.report.charts import Charts, worst_capacities
from fabcore.throttling import DELAY_SECONDS, GAUGES

if TYPE_CHECKING:
    from fabcore.analysis.plan import Plan
    from fabcore.result import Result

MOST_CAPACITIES = 200
_NOTEBOOK_ROWS = 5


def result_page(result: "Result") -> str:
    return _page(
        "replay.html",
        {"": result},
        headline=headlines.replay_headline(result),
        options=options.nearby_setups(result),
        stages=rows.stages(result.summary.row(0, named=True)),
        capacities=_capacities(result, MOST_CAPACITIES),
        as_recorded=result.as_recorded,
        at_least=result.summary["at_least"].any(),
        notes=result.notes,
    )


def plan_page(plan: "Plan") -> str:
    chosen = {options.chosen_name(plan): plan.result or plan.closest_result}
    today = {"Today": plan.today_result}
    in_order = today | chosen if plan.keeps_today else chosen | today
    replays = {name: result for name, result in in_order.items() if result}
    return _page(
        "plan.html",
        replays or {"With no limit": plan.space.unthrottled},
        trade_off=options.trade_off_chart(plan),
        headline=headlines.plan_headline(plan),
        goal=str(plan.goal),
        options=options.plan_options(plan),
        own_plans=_first(rows.own_plans(plan), MOST_CAPACITIES),
        has_licences=bool(plan.licences.viewers),
        at_least=plan.at_least,
        notes=plan.notes,
    )


def _page(template: str, replays: Mapping[str, "Result"], **context: Any) -> str:
    charts = Charts(replays)
    return rendering.page(
        template,
        charts=charts,
        data={**charts.data, "trade_off": context.get("trade_off")},
        gauges=GAUGES,
        delay_seconds=DELAY_SECONDS,
        has_overage=any(result.summary["overage_cu_hours"].sum() for result in replays.values()),
        episodes=[
            episodes.worst_episodes(result, name, charts) for name, result in replays.items()
        ],
        bills={name: rows.bill(result) for name, result in replays.items()},
        scenarios={name: result.scenario.to_toml() for name, result in replays.items()},
        rules=assumptions.assumed_rules(replays.values()),
        **context,
    )


def _capacities(result: "Result", most: int) -> rows.Table | None:
    count = result.summary.height
    if count == 1:
        return None
    title = "Capacities" if count <= most else f"The {most} most throttled of {count:,} capacities"
    return rows.capacities(worst_capacities(result.summary).head(most))._replace(title=title)


def _first(table: rows.Table, most: int) -> rows.Table:
    if len(table.rows) <= most:
        return table
    title = f"{table.title}: the first {most} of {len(table.rows):,}"
    return table._replace(title=title, rows=table.rows[:most])


def result_display(result: "Result") -> str:
    tables = [
        _capacities(result, _NOTEBOOK_ROWS),
        rows.episodes(result, _NOTEBOOK_ROWS),
        None if result.summary["total_cost"].has_nulls() else rows.bill(result),
    ]
    return rendering.fragment(
        "notebook.html",
        headline=headlines.replay_headline(result),
        tables=tables,
        notes=result.notes,
    )


def plan_display(plan: "Plan") -> str:
    tables = [rows.trade_off(plan), _first(rows.own_plans(plan), _NOTEBOOK_ROWS)]
    return rendering.fragment(
        "notebook.html", headline=headlines.plan_headline(plan), tables=tables, notes=plan.notes
    )
