import re
from collections.abc import Sequence
from typing import Any

import click

from fabcore.api.plan import plan
from fabcore.cli.answering import question, report_option, show
from fabcore.cli.paths import file_option
from fabcore.cli.reading import Inputs, status
from fabcore.errors import bad_value

_GOAL = "A capacity's own goal, such as dev:max-delayed=20. Repeatable."


@question(
    plan,
    click.option("--goal", "goals", metavar="NAME:LIMIT=N", multiple=True, help=_GOAL),
    file_option("--write-scenario", "Save the plan as a scenario.", [".toml"]),
    report_option,
)
def command(
    inputs: Inputs, goals: Sequence[str], write_scenario: str | None, **options: Any
) -> None:
    """What is the cheapest setup that meets my goal?

    Tries SKUs, overage, reservations, on-demand billing, schedules, autoscale and surge protection
    on likely futures that are drawn from your own days.
    --sku, --scenario and --overage describe today's setup, to compare with; a scenario's workload
    and prices hold for every setup. Without FILE, it sizes the scenario's additions.
    Exits with 1 if none meets the goal.
    """
    options |= {"goals": _goals(goals), "today": inputs.scenario}
    telemetry = inputs.telemetry()
    with status() as progress:
        answer = plan(telemetry, progress=progress, **options)
        # Most of the work is done when a figure is first read, so do that under the status line.
        answer.to_text()
    if write_scenario is not None and answer.best:
        answer.write_scenario(write_scenario)
    show(answer, has_failed=answer.best is None)


def _goals(typed: Sequence[str]) -> dict[str, dict[str, float]]:
    goals: dict[str, dict[str, float]] = {}
    for text in typed:
        parts = re.fullmatch(r"(.+):(max-(?:delayed|rejected|throttled-minutes))=(\d+\.?\d*)", text)
        if not parts:
            raise bad_value("goals", text, "use a capacity and a limit, as in dev:max-delayed=20")
        key = parts[2].replace("-", "_") + ("" if "minutes" in parts[2] else "_pct")
        goals.setdefault(parts[1], {})[key] = float(parts[3])
    return goals
