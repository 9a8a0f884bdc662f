from dataclasses import replace

import click
import polars as pl

from fabcore._util import write_table
from fabcore.cli import terminal
from fabcore.cli.paths import Input, Output
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.side_tables import split_options
from fabcore.errors import InputError
from fabcore.telemetry import Telemetry
from fabcore.warehouse import COLUMNS, Bursting, analyse, open_queries
from fabcore.wording import UNKNOWN, duration, moment, number, shown_zone


@click.command("warehouse")
@click.option("--sku", metavar="SKU", help="Such as F8.  [default: the last that is recorded]")
@click.option(
    "--queries",
    type=Input(),
    metavar="FILE",
    multiple=True,
    help="An export of queryinsights.exec_requests_history. Repeatable.",
)
@click.option("--top", default=10, type=click.IntRange(0), show_default=True, help="Rows to list.")
@click.option(
    "--outcomes", type=Output(), metavar="FILE", help="Write each operation with its scale factor."
)
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    sku: str | None,
    queries: tuple[str, ...],
    top: int,
    outcomes: str | None,
    as_json: bool,
) -> None:
    """Do my queries hit the guardrail?

    Shows which warehouse work in the operations bursts, which would hit the guardrail on each SKU,
    and at least how much longer it would run there.
    """

    requests = None
    if queries:
        for_queries, for_operations = split_options(inputs.options, COLUMNS)
        # Query insights are in UTC, whatever clock the Metrics app is set to.
        requests = open_queries(queries, replace(for_queries, zone=None))
        inputs = replace(inputs, options=for_operations)
    result = analyse(_telemetry(inputs), sku, queries=requests)
    if outcomes is not None:
        write_table(result.operations, outcomes)
    bursting = result.operations.filter("bursts")
    highest = bursting.sort("scale_factor", descending=True, maintain_order=True).head(top)
    if as_json:
        terminal.print_json(
            {
                "answer": result.answer,
                "summary": result.summary,
                "workspaces": result.workspaces,
                "operations": highest,
                "skus": result.skus,
                "notes": result.notes,
            }
        )
        return
    terminal.say(result.answer, "bold")
    if result.summary.height:
        _print_operations(highest)
        _print_workspaces(result, top)
        _print_capacities(result.summary)
        _print_skus(result.skus)
    terminal.notes(result.notes)


def _telemetry(inputs: Inputs) -> Telemetry:
    try:
        return inputs.telemetry()
    except InputError as error:
        try:
            requests = open_queries(inputs.files, inputs.options).rows
        except InputError:
            raise error from None
        if not requests["operation_id"].count():
            raise
        raise InputError(
            f"{inputs.files[0]}: query insights record no CU; give the capacity's operations as"
            " FILE, and these with --queries"
        ) from None


def _factor(value: float) -> str:
    return f"{value:,.2f}x"


def _longer(seconds: float) -> str:
    return duration(max(seconds, 1) / 60) if seconds else ""


def _print_operations(highest: pl.DataFrame) -> None:
    if highest.is_empty():
        return
    terminal.table(
        "Highest scale factors" + (" (~ marks an estimate)" if highest["estimated"].any() else ""),
        [
            f"Start ({shown_zone()})",
            "Item",
            "Pool",
            "CU-seconds",
            "Lasted",
            "Factor",
            "Longer by at least",
        ],
        (
            [
                moment(row["start"]),
                row["item"] or row["operation_id"] or "",
                row["pool"],
                number(row["cu_seconds"] / row["count"]),
                duration(row["duration_seconds"] / 60),
                ("~" if row["estimated"] else "") + _factor(row["scale_factor"]),
                _longer(row["extra_seconds"]),
            ]
            for row in highest.iter_rows(named=True)
        ),
        text_columns=3,
    )


def _print_workspaces(result: Bursting, top: int) -> None:
    named = ["capacity"] if result.summary.height > 1 else []
    if not top:
        return
    terminal.table(
        "Overlapping work, estimated",
        [
            *map(str.capitalize, named),
            *(
                "Workspace",
                "Pool",
                f"Peak at ({shown_zone()})",
                "Factor",
                "Guardrail",
                "Longer by at least",
            ),
        ],
        (
            [
                *(row[name] for name in named),
                row["workspace"] or UNKNOWN,
                row["pool"],
                moment(row["peak_at"]),
                _factor(row["peak_scale_factor"]),
                f"{row['guardrail']:.3g}x",
                _longer(row["extra_seconds"]),
            ]
            for row in result.workspaces.head(top).iter_rows(named=True)
        ),
        text_columns=3 + len(named),
    )


def _print_capacities(summary: pl.DataFrame) -> None:
    terminal.table(
        "",
        ["Capacity", "SKU", "Workspaces", "Peak factor", "Ceiling"],
        (
            [
                row["capacity"],
                row["sku"],
                number(row["workspaces"]),
                _factor(row["peak_scale_factor"]),
                f"{row['ceiling']:,.0f}x",
            ]
            for row in summary.iter_rows(named=True)
        ),
        text_columns=2,
    )


def _print_skus(table: pl.DataFrame) -> None:
    terminal.table(
        "What would hit the guardrail on each SKU",
        ["SKU", "Guardrail", "Operations", "Workspaces", "Longer in all", "Worst one"],
        (
            [
                row["sku"],
                f"{row['guardrail']:.3g}x, {row['guardrail_cu']:,.0f} CU",
                number(row["guardrail_hits"]),
                number(row["workspaces_hit"]),
                _longer(row["extra_seconds"]),
                _longer(row["longest_extra_seconds"]),
            ]
            for row in table.head(int((table["workspaces_hit"] > 0).sum()) + 1).rows(named=True)
        ),
    )
