import sys
from typing import Any

import click

from fabcore.analysis.plan import LEVERS
from fabcore.api.plan import Plan, plan
from fabcore.cli import terminal
from fabcore.cli.paths import Output
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.reporting import report_option, write_report
from fabcore.cli.scenarios import scenario_options
from fabcore.report.plan_rows import purchases_table, trade_off_table
from fabcore.scenario import Scenario


@click.command("plan")
@click.option(
    "--max-delayed",
    "max_delayed_pct",
    type=float,
    metavar="PCT",
    help="Share of operations that may be delayed.  [default: 0]",
)
@click.option(
    "--max-rejected",
    "max_rejected_pct",
    type=float,
    metavar="PCT",
    help="Share that may be rejected.  [default: 0]",
)
@click.option(
    "--max-throttled-minutes",
    type=float,
    metavar="N",
    help="A goal in minutes, in place of the shares.",
)
@click.option(
    "--growth",
    "growth_pct",
    default=0.0,
    metavar="PCT",
    help="Load to add, beyond the growth found.",
)
@click.option(
    "--horizon-weeks",
    default=13,
    show_default=True,
    help="How long the goal must hold. 0 judges the history alone.",
)
@click.option(
    "--confidence",
    "--confidence-pct",
    "confidence_pct",
    default=90.0,
    show_default=True,
    metavar="PCT",
    help="In how many likely futures it must hold.",
)
@click.option("--min-sku", metavar="SKU", help="The smallest SKU to consider.")
@click.option("--max-sku", default="F8192", metavar="SKU", help="The largest.")
@click.option(
    "--without", type=click.Choice(LEVERS), multiple=True, help="Do not use this. Repeatable."
)
@click.option("--capacity", metavar="NAME", help="Plan for this capacity only.")
@click.option(
    "--viewers",
    type=int,
    metavar="N",
    help="Viewers who need a licence below F64.  [default: those seen]",
)
@click.option(
    "--viewer-price",
    "viewer_monthly_price",
    type=float,
    metavar="PRICE",
    help="A licence's monthly price.  [default: $14]",
)
@click.option("--largest-model-gb", type=float, metavar="GB", help="The largest semantic model.")
@click.option(
    "--rearrange", is_flag=True, help="Also merge and split capacities, moving workspaces."
)
@click.option(
    "--pin",
    "--pinned",
    "pinned",
    metavar="WORKSPACE",
    multiple=True,
    help="Do not move this one. Repeatable.",
)
@click.option("--max-capacities", type=int, metavar="N", help="The most capacities to end up with.")
@click.option("--seed", default=0, help="The same seed gives the same futures.")
@click.option(
    "--schedule-timezone",
    metavar="ZONE",
    help="The zone that office hours keep.  [default: --local-time]",
)
@click.option(
    "--write-scenario",
    type=Output([".toml"]),
    metavar="FILE",
    help="Write the recommendation as a scenario file.",
)
@report_option
@scenario_options
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    write_scenario: str | None,
    report: str | None,
    as_json: bool,
    **question: Any,
) -> None:
    """What is the cheapest setup that meets my goal?

    Tries SKUs, overage, reservations, on-demand billing, schedules, autoscale and surge protection
    on likely futures that are drawn from your own days.
    --sku, --scenario and --overage describe today's setup, to compare with; a scenario's workload
    and prices hold for every setup. Exits with 1 if none meets the goal.
    """

    telemetry = inputs.telemetry()
    with terminal.status() as progress:
        found = plan(telemetry, today=scenario, progress=progress, **question)
        answer = found.answer
    if write_scenario is not None and found.best:
        found.write_scenario(write_scenario)
    write_report(found, report)
    if as_json:
        terminal.print_json(
            {
                "answer": answer,
                "best": found.best,
                "at_least": found.at_least,
                "summary": found.result.summary if found.result else [],
                **(found.costs or {}),
                "most_monthly_overage_cost": found.most_monthly_overage_cost,
                "confidence_pct": found.confidence_pct,
                "monthly_saving": found.monthly_saving,
                "forecast": found.forecast.summary if found.forecast else [],
                "unlockable": found.unlockable._asdict() if found.unlockable else None,
                "steps": [step._asdict() for step in found.steps],
                "today": found.today,
                "saving": found.saving,
                "headroom_pct": found.headroom_pct,
                "by_capacity": {name: each.best for name, each in found.by_capacity.items()},
                "options": found.options,
                "notes": found.notes,
            }
        )
    else:
        _print(found)
    if found.best is None:
        sys.exit(1)


def _print(found: Plan) -> None:
    terminal.say(found.answer, "bold")
    for table in (purchases_table(found), trade_off_table(found)):
        if table.rows:
            terminal.table(*table)
    terminal.notes(found.notes)
