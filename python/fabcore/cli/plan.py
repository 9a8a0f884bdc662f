import re
import sys
from collections.abc import Sequence
from typing import Any

import click

from fabcore.api.plan import plan
from fabcore.cli.answering import answer_options, options_of, show, status
from fabcore.cli.paths import Output
from fabcore.cli.reading import Inputs, optional_files, reading_options
from fabcore.cli.reporting import report_option, write_report
from fabcore.cli.scenarios import scenario_options
from fabcore.errors import bad_value
from fabcore.scenario import Scenario


def _goals(typed: Sequence[str]) -> dict[str, dict[str, float]]:
    goals: dict[str, dict[str, float]] = {}
    for text in typed:
        parts = re.fullmatch(r"(.+):(max-(?:delayed|rejected|throttled-minutes))=(\d+\.?\d*)", text)
        if not parts:
            raise bad_value("goals", text, "use a capacity and a limit, as in dev:max-delayed=20")
        key = parts[2].replace("-", "_") + ("" if "minutes" in parts[2] else "_pct")
        goals.setdefault(parts[1], {})[key] = float(parts[3])
    return goals


@optional_files
@click.command("plan")
@options_of(plan)
@click.option(
    "--goal",
    "goals",
    metavar="NAME:LIMIT=N",
    multiple=True,
    help="A capacity's own goal, such as dev:max-delayed=20. Repeatable.",
)
@click.option(
    "--write-scenario", type=Output([".toml"]), metavar="FILE", help="Save the plan as a scenario."
)
@report_option
@scenario_options
@reading_options
@answer_options
def command(
    inputs: Inputs, scenario: Scenario, write_scenario: str | None, report: str | None, **asked: Any
) -> None:
    """What is the cheapest setup that meets my goal?

    Tries SKUs, overage, reservations, on-demand billing, schedules, autoscale and surge protection
    on likely futures that are drawn from your own days.
    --sku, --scenario and --overage describe today's setup, to compare with; a scenario's workload
    and prices hold for every setup. Without FILE, it sizes the scenario's additions.
    Exits with 1 if none meets the goal.
    """
    telemetry = inputs.telemetry() if inputs.files else None
    asked["goals"] = _goals(asked["goals"])
    with status() as progress:
        answer = plan(telemetry, today=scenario, progress=progress, **asked)
        # Most of the work is done when a figure is first read, so do that under the status line.
        answer.to_text()
    if write_scenario is not None and answer.best:
        answer.write_scenario(write_scenario)
    write_report(answer, report)
    show(answer)
    if answer.best is None:
        sys.exit(1)
