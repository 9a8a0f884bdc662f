import sys
from typing import Any

import click

from fabcore.analysis.watch import Watch
from fabcore.api.watch import watch
from fabcore.cli import shares, terminal
from fabcore.cli.delivery import Notifier, default_state_path, write_prometheus
from fabcore.cli.paths import Output
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.scenario import Scenario
from fabcore.wording import UNKNOWN, counted, duration, heading, number, percent


@click.command("watch")
@click.option("--at", metavar="TIME", help="The moment to judge, in --local-time.  [default: now]")
@click.option(
    "--lookahead",
    "--lookahead-minutes",
    "lookahead_minutes",
    default=60,
    show_default=True,
    metavar="MINUTES",
    help="How far to look ahead.",
)
@click.option(
    "--stale-after",
    "stale_minutes",
    default=60,
    show_default=True,
    metavar="MINUTES",
    help="Data older than this is an alert.",
)
@shares.capacity_option
@click.option("--backtest", is_flag=True, help="Show how it would have done on this history.")
@click.option(
    "--notify",
    metavar="URL",
    multiple=True,
    envvar="FABCORE_NOTIFY",
    show_envvar=True,
    help="Send each incident once, and its all-clear, to this apprise URL. Repeatable.",
)
@click.option(
    "--state",
    type=Output([".json"]),
    metavar="FILE",
    help="Where --notify remembers incidents.  [default: in your settings folder]",
)
@click.option(
    "--prometheus",
    type=Output([".prom", ".txt"]),
    metavar="FILE",
    help="Write metrics for the textfile collector.",
)
@scenario_options
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    notify: tuple[str, ...],
    state: str | None,
    prometheus: str | None,
    as_json: bool,
    **question: Any,
) -> None:
    """Is trouble coming now?

    Gives each capacity's state, its chance of throttling soon, the likely cause and the cheapest
    remedy that lasts. Run it from a scheduler: it exits with 1 on an alert, and stale data is one.
    """
    is_live = not question["backtest"]
    notifier = (
        Notifier(notify, state or default_state_path(inputs.files)) if notify and is_live else None
    )
    found = watch(inputs.telemetry(), scenario, **question)
    if as_json:
        terminal.print_json(found)
    else:
        (_print_capacities if is_live else _print_track_record)(found)
        terminal.notes(found.notes)
    if prometheus is not None:
        write_prometheus(found, prometheus)
    if notifier:
        notifier.deliver(found)
    if found.alert and is_live:
        sys.exit(1)


def _print_capacities(found: Watch) -> None:
    terminal.say(found.answer, "bold")
    rows = (
        [
            row["capacity"],
            heading(row["state"]),
            UNKNOWN
            if row["throttling_probability"] is None
            else percent(100 * row["throttling_probability"]),
            duration(row["minutes_to_throttling"]) if row["state"] == "at_risk" else "",
            duration(row["data_age_minutes"]),
        ]
        for row in found.capacities.to_dicts()
    )
    terminal.table(
        "",
        ["Capacity", "State", "Chance of throttling", "In about", "Age of the data"],
        rows,
        text_columns=2,
    )


def _print_track_record(found: Watch) -> None:
    own, *_ = rows = found.backtest.to_dicts()
    terminal.say(
        f"Seeing only the past at each moment, watch would have warned of {own['caught']:,} of "
        f"{counted(own['episodes'], 'episode')}, with {own['false_alarms_per_week']:.1f} false "
        "alarms a week.",
        "bold",
    )
    cells = (
        [
            row["warning"],
            number(row["caught"]),
            number(row["missed"]),
            duration(row["lead_minutes"]),
            number(row["false_alarms_per_week"], 1),
        ]
        for row in rows
    )
    terminal.table("", ["Warning", "Caught", "Missed", "Usual lead", "False alarms a week"], cells)
