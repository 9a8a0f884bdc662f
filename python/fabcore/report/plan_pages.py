"""The report of a plan."""

from fabcore._ledger import Replay
from fabcore.analysis.hotspots import hotspots_of
from fabcore.analysis.plan import Advice, keeps_today, steps_of
from fabcore.answers import templates_of
from fabcore.errors import InputError
from fabcore.report.pages import MOST_CAPACITIES, page_of
from fabcore.report.plan_figures import Bar, forecast_bands, hotspot_bars
from fabcore.report.plan_headline import plan_headline
from fabcore.report.plan_rows import (
    Table,
    chosen_name,
    plan_options,
    purchases_table,
    trade_off_table,
)

_HOTSPOT_REPLAYS = 20


def plan_page(plan: Advice, notes: list[str]) -> str:
    if plan.tenant is None:
        raise InputError("report: daily totals give only a floor, which has nothing to chart")
    chosen, today = {chosen_name(plan): plan.best_replay}, {"Today": plan.today_replay}
    in_order = today | chosen if keeps_today(plan) else chosen | today
    replays = {name: replay for name, replay in in_order.items() if replay}
    return page_of(
        "plan.html",
        replays or {"With no limit": plan.tenant.unthrottled},
        headline=plan_headline(plan, notes),
        goal=str(plan.goal),
        options=plan_options(plan),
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


def _first(table: Table, most: int) -> Table:
    if len(table.rows) <= most:
        return table
    title = f"{table.title}: the first {most} of {len(table.rows):,}"
    return table._replace(title=title, rows=table.rows[:most])


def plan_display(plan: Advice, notes: list[str]) -> str:
    tables = [_first(purchases_table(plan), 10), trade_off_table(plan)]
    return str(
        templates_of("fabcore.answers")
        .get_template("notebook.html")
        .render(answer=plan_headline(plan, notes).answer, grids=tables, notes=notes)
    )
