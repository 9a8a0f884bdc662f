import click
import polars as pl
from rich.text import Text

from fabcore.api.health import health
from fabcore.cli import terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.scenario import Scenario
from fabcore.throttling import GAUGES
from fabcore.wording import UNKNOWN, duration, heading, number, percent

_ORDERS = {
    "delta": pl.col("performance_delta_pct"),
    "cu": -pl.col("cu_seconds"),
    "users": -pl.col("users"),
    "item": pl.col("item").str.to_lowercase(),
}
_STYLES = {"red": "red", "orange": "dark_orange"}


@click.command("health")
@scenario_options
@click.option("--hours", type=float, help="Rate only the last hours.  [default: the whole input]")
@click.option(
    "--sort",
    type=click.Choice(list(_ORDERS), case_sensitive=False),
    default="delta",
    show_default=True,
    help="The order of the items.",
)
@click.option("--top", type=click.IntRange(0), help="Items to list.  [default: 15; all in JSON]")
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    hours: float | None,
    sort: str,
    top: int | None,
    as_json: bool,
) -> None:
    """How does each capacity stand, and what got slower?

    Rates capacities as the Metrics app's health page does, and gives each item's performance delta
    beside its CU and users. With --sku, the state is what it would have been on that SKU.
    """
    result = health(inputs.telemetry(), scenario, hours=hours)
    items = result.items.sort(_ORDERS[sort], nulls_last=True, maintain_order=True)
    if as_json:
        terminal.print_json(
            {
                "answer": result.answer,
                "capacities": result.capacities,
                "unrated": result.unrated,
                "items": items[:top],
                "notes": result.notes,
            }
        )
        return
    terminal.say(result.answer, "bold")
    _print_capacities(result.capacities)
    _print_items(items.head(15 if top is None else top), items.height)
    terminal.notes(result.notes)


def _print_capacities(capacities: pl.DataFrame) -> None:
    if capacities.is_empty():
        return
    terminal.table(
        "Capacities, with the peak of each gauge",
        ["Capacity", "SKU", "State", "Average use", *(g.label for g in GAUGES), "Least recovery"],
        (
            [
                row["capacity"],
                row["sku"] or UNKNOWN,
                heading(row["state"]),
                percent(row["average_utilization_pct"]),
                *(percent(row[f"peak_{gauge.column}"], 1) for gauge in GAUGES),
                duration(row["minimum_recovery_minutes"]),
            ]
            for row in capacities.iter_rows(named=True)
        ),
        text_columns=3,
    )


def _print_items(items: pl.DataFrame, total: int) -> None:
    if items.is_empty():
        return
    names = ["workspace", "item"]
    if items["capacity"].n_unique() > 1:
        names.insert(0, "capacity")
    terminal.table(
        "Items" if items.height == total else f"{items.height:,} of {total:,} items",
        [*map(str.capitalize, names), "CU-seconds", "Users", "Performance delta", "Colour"],
        (
            [
                *(row[name] or UNKNOWN for name in names),
                number(row["cu_seconds"]),
                number(row["users"]),
                percent(row["performance_delta_pct"], 1),
                Text(row["colour"] or "", _STYLES.get(row["colour"], "")),
            ]
            for row in items.iter_rows(named=True)
        ),
        text_columns=len(names),
    )
