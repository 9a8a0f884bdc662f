import click
import polars as pl

from fabcore import billing
from fabcore._util import heading, money, number, percent, write_table
from fabcore.analysis import Chargeback
from fabcore.api import chargeback
from fabcore.cli import shares, terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.scenario import Scenario


@click.command("chargeback")
@shares.by_option("workspace")
@click.option("--month", metavar="YYYY-MM", help="Only this month, in UTC.")
@click.option("--invoice", type=float, metavar="AMOUNT", help="Make the parts add up to this.")
@shares.output_option
@scenario_options
@click.option(
    "--as-recorded/--enforced",
    default=None,
    help="Charge for all that ran, or for what the scenario admits."
    "  [default: as recorded with --invoice or on the recorded SKUs]",
)
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    as_recorded: bool | None,
    by: tuple[str, ...],
    month: str | None,
    invoice: float | None,
    path: str | None,
    as_json: bool,
) -> None:
    """Who pays?

    Splits the bill, or your invoice, by name, from operations or daily totals. Overage goes to
    those who caused it, and idle capacity is a row of its own.
    """
    found = chargeback(
        inputs.telemetry(), scenario, by=by, month=month, invoice=invoice, as_recorded=as_recorded
    )
    if path is not None:
        write_table(found.table, path)
    if as_json:
        terminal.print_json(found)
        return
    terminal.say(found.answer, "bold")
    _print_table(found, list(dict.fromkeys(by)))
    terminal.notes(found.notes)


def _print_table(found: Chargeback, by: list[str]) -> None:
    table = found.table
    parts = [name for name in billing.COSTS if table[name].sum() >= 0.005]
    costs = [*(parts if len(parts) > 1 else []), "cost"]
    idle = table.filter("idle")
    if by == ["capacity"]:
        idle = idle.with_columns(pl.col("capacity") + " (idle)")
    rows = [
        *shares.shortened(table.filter(~pl.col("idle")), by).to_dicts(),
        *idle.to_dicts(),
        dict.fromkeys(by, "")
        | {by[0]: "Total", "cu_seconds": table["cu_seconds"].sum(), "share_pct": None}
        | {name: None if table[name].has_nulls() else table[name].sum() for name in costs},
    ]
    terminal.table(
        "",
        [
            *map(heading, by),
            "CU-seconds",
            *(heading(name.removesuffix("_cost")) for name in costs),
            "Share",
        ],
        (
            [
                *(row[name] for name in by),
                "" if row.get("idle") else number(row["cu_seconds"]),
                *(money(row[name], found.currency) for name in costs),
                "" if row["share_pct"] is None else percent(row["share_pct"], 1),
            ]
            for row in rows
        ),
        text_columns=len(by),
    )
