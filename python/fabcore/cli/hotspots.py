from dataclasses import replace
from typing import Any

import click

from fabcore._util import write_table
from fabcore.analysis.hotspots import Hotspots
from fabcore.api.hotspots import hotspots
from fabcore.cli import shares, terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.scenario import Scenario
from fabcore.wording import moment, money, number


@click.command("hotspots")
@click.option("--top", type=click.IntRange(0), help="Items to list.  [default: 15; all in JSON]")
@shares.output_option
@scenario_options
@reading_options
@terminal.json_option
def command(
    inputs: Inputs, scenario: Scenario, top: int | None, path: str | None, as_json: bool
) -> None:
    """What should we fix first?

    Ranks items by the throttling and the money that a replay saves if each costs half. Also finds
    items whose cost per operation has changed, and heavy ones that are new.
    """
    telemetry = inputs.telemetry()
    with terminal.status() as progress:
        found = hotspots(telemetry, scenario, progress=progress)
    if path is not None:
        write_table(found.items, path)
    if as_json:
        terminal.print_json(replace(found, items=found.items[:top]))
        return
    terminal.say(found.answer, "bold")
    terminal.table(*hotspots_table(found, shares.MOST_ROWS if top is None else top))
    terminal.notes(found.notes)


def hotspots_table(found: Hotspots, most: int) -> Any:
    def change(row: Any) -> str:
        if row["cost_factor"]:
            return f"{row['cost_factor']:.2g}x since {moment(row['changed_at'])[:10]}"
        return f"new since {moment(row['new_at'])[:10]}" if row["new_at"] else ""

    rows = [
        [
            row["item"],
            row["workspace"],
            change(row),
            number(row["cu_seconds"]),
            number(row["throttled_minutes_saved"]),
            money(row["monthly_saving"], found.currency, 0),
        ]
        for row in found.items.head(most).to_dicts()
    ]
    return (
        "If each cost half",
        ["Item", "Workspace", "Change", "CU-seconds", "Minutes saved", "Saved a month"],
        rows,
        3,
    )
