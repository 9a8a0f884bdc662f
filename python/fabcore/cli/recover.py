import math
from typing import Any

import click

from fabcore.analysis.recover import Recovery, option_text, wait_text
from fabcore.api.recover import recover
from fabcore.cli import shares, terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.errors import InputError
from fabcore.scenario import Scenario
from fabcore.throttling import gauge
from fabcore.wording import heading, money, percent


@click.command("recover")
@click.option(
    "--gauges",
    nargs=3,
    metavar="PCT PCT PCT",
    help="In place of files: the 10-minute, 60-minute and 24-hour gauges. Needs --sku.",
)
@click.option(
    "--at", metavar="TIME", help="Answer as if the telemetry ended then, in --local-time."
)
@shares.capacity_option
@click.option("--workspace", metavar="NAME", help="The one to move.  [default: the busiest]")
@scenario_options
@click.option(
    "--as-recorded/--enforced",
    default=True,
    show_default=True,
    help="Count all that ran, or what the scenario admits.",
)
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    as_recorded: bool,
    gauges: tuple[str, str, str] | None,
    at: str | None,
    capacity: str | None,
    workspace: str | None,
    as_json: bool,
) -> None:
    """How do I get out?

    How long throttling lasts from the end of the telemetry, or from three gauge readings, and
    what it costs to scale up, pay overage, pause, or move a workspace.
    """
    if bool(inputs.files) == bool(gauges):
        raise InputError("give either files, or readings such as --sku F64 --gauges 250 110 45")
    found = recover(
        inputs.telemetry() if inputs.files else None,
        scenario,
        gauges=[_percent(text) for text in gauges] if gauges else None,
        at=at,
        capacity=capacity,
        workspace=workspace,
        as_recorded=as_recorded,
    )
    if as_json:
        terminal.print_json(found)
        return
    terminal.say(found.answer, "bold")
    _print_stages(found)
    if found.options["busy_wait_minutes"].count():
        _print_options(found, "Ways out that last, with the work expected", "busy_")
    else:
        _print_options(found, "With no new work", "")
    terminal.notes(found.notes)


# Typed readings need no files.
for _files in (parameter for parameter in command.params if parameter.name == "files"):
    _files.required, _files.metavar = False, "[FILE]..."


def _percent(text: str) -> float:
    try:
        return float(text.removesuffix("%"))
    except ValueError:
        raise InputError(f'--gauges: got "{text}"; use a percentage such as 250 or 41.7%') from None


def _print_stages(found: Recovery) -> None:
    waits = {"minimum_minutes": "Minimum wait", "wait_minutes": "With no new work"}
    if found.usual_load_pct is not None:
        waits["busy_wait_minutes"] = "With the work expected"
    terminal.table(
        "",
        ["Stage", "Gauge", *waits.values()],
        (
            [
                heading(row["stage"]),
                f"{gauge(row['stage']).label}: {percent(row['gauge_pct'], 1)}",
                *(wait_text(row[name]) for name in waits),
            ]
            for row in found.stages.to_dicts()
        ),
    )


def _print_options(found: Recovery, title: str, prefix: str) -> None:
    def cells(row: dict[str, Any]) -> list[str]:
        text, keep = option_text(row), row[f"{prefix}keep_minutes"]
        return [
            text[0].upper() + text[1:],
            wait_text(row[f"{prefix}wait_minutes"]),
            "" if keep is None else wait_text(keep),
            "ongoing" if keep == math.inf else money(row[f"{prefix}cost"], found.currency),
        ]

    rows = found.options.filter("lasts").drop_nulls(f"{prefix}wait_minutes").to_dicts()
    if rows:
        terminal.table(title, ["Way out", "Wait", "Keep it for", "Extra cost"], map(cells, rows))
