import re
from typing import Any

import click
import polars as pl
from click.core import ParameterSource

from fabcore import billing
from fabcore._util import write_table
from fabcore.analysis.chargeback import IDLE_CHOICES, Chargeback, Invoice
from fabcore.api.chargeback import chargeback
from fabcore.cli import shares, terminal
from fabcore.cli.paths import Input
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.errors import InputError
from fabcore.scenario import Scenario
from fabcore.wording import heading, money, number, percent


@click.command("chargeback")
@shares.by_option("workspace", ["cost_centre", "month"])
@click.option("--month", metavar="YYYY-MM", multiple=True, help="Only this month. Repeatable.")
@click.option(
    "--invoice",
    metavar="[NAME=]AMOUNT",
    multiple=True,
    help="What was billed. NAME is a capacity, a month, or MONTH/CAPACITY. Repeatable.",
)
@click.option(
    "--groups",
    type=Input(),
    metavar="FILE",
    help="A table with the columns Workspace and Cost centre.",
)
@click.option(
    "--idle",
    type=click.Choice(IDLE_CHOICES),
    default="apart",
    show_default=True,
    help="Keep idle capacity as a row, or charge it to those who used the capacity.",
)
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
    invoice: tuple[str, ...],
    path: str | None,
    as_json: bool,
    **terms: Any,
) -> None:
    """Who pays?

    Splits the bill, or your invoices, by name, from operations or daily totals. Overage goes to
    those who caused it. What is printed or written is in whole cents that add up.
    """
    is_default = click.get_current_context().get_parameter_source("by") == ParameterSource.DEFAULT
    found = chargeback(
        inputs.telemetry(),
        scenario,
        by=None if is_default else by,
        invoice=_invoice(invoice),
        as_recorded=as_recorded,
        **terms,
    )
    if path is not None:
        write_table(found.rounded, path)
    if as_json:
        terminal.print_json(found)
        return
    terminal.say(found.answer, "bold")
    _print_table(found, found.table.columns[: found.table.columns.index("cu_seconds")])
    terminal.notes(found.notes)


def _invoice(texts: tuple[str, ...]) -> Invoice:
    found: dict[str, Any] = {}
    for text in texts:
        name, _, amount = text.rpartition("=")
        month, capacity = re.fullmatch(r"(?s)(?:(\d{4}-\d\d)/)?(.*)", name.strip()).groups()  # type: ignore[union-attr]
        own = found.setdefault(month, {}) if month else found
        if not isinstance(own, dict) or capacity in own or (not name and len(texts) > 1):
            raise InputError(f'invoice: got "{text}"; give one amount, or one for each name')
        try:
            own[capacity] = float(amount)
        except ValueError:
            raise InputError(f'invoice: got "{text}"; use 8570.88 or prod=8570.88') from None
    invoice: Invoice = found.get("", found or None)
    return invoice


def _print_table(found: Chargeback, by: list[str]) -> None:
    table = found.rounded

    parts = [name for name in billing.COSTS if table[name].sum() >= 0.005]
    costs = [*(parts if len(parts) > 1 else []), "cost"]
    if by[-1] == "capacity" and len(by) <= 2:
        table = table.with_columns(
            pl.when("idle")
            .then(pl.col("capacity") + " (idle)")
            .otherwise("capacity")
            .alias("capacity")
        )
    months = table.partition_by("month") if "month" in by else [table]
    rows = [
        *(
            row
            for own in months
            for row in (
                *shares.shortened(own.filter(~pl.col("idle")), by).to_dicts(),
                *own.filter("idle").to_dicts(),
            )
        ),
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
