import sys
from typing import Any

import click

from fabcore.analysis import LEVERS
from fabcore.api import Plan, plan
from fabcore.cli import terminal
from fabcore.cli.paths import Output
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.reporting import report_option, write_report
from fabcore.cli.scenarios import scenario_options
from fabcore.report import own_plans_table, trade_off_table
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
    "--growth", "growth_pct", default=0.0, metavar="PCT", help="Plan for this much more load."
)
@click.option("--min-sku", default="F2", metavar="SKU", help="The smallest SKU to consider.")
@click.option("--max-sku", default="F8192", metavar="SKU", help="The largest.")
@click.option(
    "--without", type=click.Choice(LEVERS), multiple=True, help="Do not use this. Repeatable."
)
@click.option("--capacity", metavar="NAME", help="Plan for this capacity only.")
@click.option(
    "--viewers", type=int, metavar="N", help="Power BI viewers, who need licences below F64."
)
@click.option(
    "--viewer-price",
    "viewer_monthly_price",
    type=float,
    metavar="PRICE",
    help="A licence's monthly price.",
)
@click.option(
    "--schedule-timezone",
    default="UTC",
    metavar="ZONE",
    help="The zone that office hours keep.  [default: UTC]",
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

    Searches SKUs, overage, reservations, surge protection, on-demand billing and schedules.
    --sku, --scenario and --overage describe today's setup, to compare with; a scenario's workload
    and prices hold for every setup. Exits with 1 if none meets the goal.
    """

    found = plan(inputs.telemetry(), today=scenario, **question)
    if write_scenario is not None and found.best:
        found.write_scenario(write_scenario)
    write_report(found, report)
    if as_json:
        terminal.print_json(
            {
                "answer": found.answer,
                "best": found.best,
                "at_least": found.at_least,
                "summary": found.result.summary if found.result else [],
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
    terminal.table(*trade_off_table(found))
    if found.by_capacity:
        own = own_plans_table(found)
        terminal.table(*own._replace(title=f"{own.title} (--capacity NAME gives its full plan)"))
    terminal.notes(found.notes)
