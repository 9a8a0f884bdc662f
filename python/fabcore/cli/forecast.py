from collections.abc import Callable
from functools import partial
from typing import Any

import click

from fabcore._util import write_table
from fabcore.analysis.forecast import Forecast, chance_text
from fabcore.api.forecast import forecast
from fabcore.cli import shares, terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.scenario import Scenario
from fabcore.wording import moment, money, number, percent


@click.command("forecast")
@click.option("--horizon-weeks", default=13, show_default=True, help="How far to look ahead.")
@click.option("--seed", default=0, help="The same seed gives the same futures.")
@shares.output_option
@scenario_options
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    horizon_weeks: int,
    seed: int,
    path: str | None,
    as_json: bool,
) -> None:
    """When do I outgrow it?

    Draws likely futures from your own days and their trend, and gives each week's load, chance of
    throttling and cost, with a 90% range.
    """
    found = forecast(inputs.telemetry(), scenario, horizon_weeks, seed)
    if path is not None:
        write_table(found.weeks, path)
    if as_json:
        terminal.print_json(
            {
                name: getattr(found, name)
                for name in ("answer", "summary", "weeks", "backtest", "notes")
            }
        )
        return
    terminal.say(found.answer, "bold")
    terminal.table(*forecast_table(found))
    terminal.notes(found.notes)


def _between(row: Any, name: str, shown: Callable[[float | None], str]) -> str:
    return " to ".join(dict.fromkeys(shown(row[f"{name}_{end}"]) for end in ("low", "high")))


def forecast_table(forecast: Forecast) -> Any:
    """Return a row per week, or with several capacities a row for each."""
    amount = partial(money, currency=forecast.currency, decimals=0)
    if forecast.summary.height > 1:
        rows = [
            [
                row["capacity"],
                row["sku"],
                percent(row["growth_pct_per_month"]),
                chance_text(row["throttling_probability"]),
                moment(row["outgrown_at"])[:10] if row["outgrown_at"] else "",
                amount(row["monthly_cost"]),
                _between(row, "monthly_cost", amount),
            ]
            for row in forecast.summary.to_dicts()
        ]
        return (
            "",
            [
                "Capacity",
                "SKU",
                "Growth a month",
                "Chance of throttling",
                "Outgrown by",
                "A month",
                "90% range",
            ],
            rows,
            2,
        )
    rows = [
        [
            moment(row["week"])[:10],
            number(row["cu_hours"]),
            _between(row, "cu_hours", number),
            chance_text(row["throttling_probability"]),
            amount(row["cost"]),
            _between(row, "cost", amount),
        ]
        for row in forecast.weeks.to_dicts()
    ]
    return (
        "",
        ["Week from", "CU-hours", "90% range", "Chance of throttling", "Cost", "90% range"],
        rows,
    )
