import shlex
from typing import Any

import click
import polars as pl

from fabcore.cli import terminal
from fabcore.collecting import API_URL, SIGN_INS, Collection, collect_tenant
from fabcore.errors import InputError
from fabcore.wording import counted


def _progress(line: str) -> None:
    click.echo(terminal.printable(line), err=True)


def _row(run: Collection) -> list[str]:
    tables = [run.days.filter(table=table) for table in ("operations", "series")]
    days = run.days.filter(pl.col("fetched_rows") > 0)["day"].n_unique()
    added = sum(rows["added_rows"].sum() for rows in tables)
    figures = (days, *(rows["fetched_rows"].sum() for rows in tables), added)
    return [run.name, *(f"{figure:,}" for figure in figures)]


@click.command("collect")
@click.argument("folder")
@click.option(
    "--capacity",
    "capacities",
    metavar="NAME",
    multiple=True,
    help="A capacity's name or id. Repeatable.  [default: all]",
)
@click.option(
    "--days", type=int, help="Today and this many days before it.  [default: all that FOLDER lacks]"
)
@click.option(
    "--sign-in",
    type=click.Choice(SIGN_INS),
    help="The Azure CLI, a device code, or a service principal in the environment."
    "  [default: environment if set, else cli if installed, else device]",
)
@click.option("--tenant", metavar="ID", help="The tenant to sign in to, if not your own.")
@click.option("--workspace", metavar="NAME", help="The app's workspace, if it was renamed.")
@click.option("--model", metavar="NAME", help="The app's semantic model, if it was renamed.")
@click.option(
    "--utc-offset",
    "utc_offset_hours",
    type=float,
    metavar="HOURS",
    help="The app's UTC_offset parameter.  [default: read from the app]",
)
@click.option("--api-url", default=API_URL, hidden=True)
@terminal.json_option
def command(folder: str, as_json: bool, **options: Any) -> None:
    """How do I get my data?

    Signs in, finds the Fabric Capacity Metrics app, and copies each capacity's history into
    FOLDER. It changes nothing in Fabric. Run it again to resume, and daily to keep more than the
    app's 14 to 30 days.
    """
    found = collect_tenant(folder, progress=_progress, **options)
    if as_json:
        terminal.print_json(
            {
                **vars(found),
                "folder": str(found.folder),
                "capacities": [vars(run) | {"folder": str(run.folder)} for run in found.capacities],
            }
        )
    elif found.capacities:
        count = sum(run.fetched_rows > 0 for run in found.capacities)
        terminal.say(f"Copied {counted(count, 'capacity', 'capacities')} into {folder}.", "bold")
        headers = ["Capacity", "Days", "Operation rows", "Timepoints", "Of them new"]
        terminal.table("", headers, map(_row, found.capacities))
        terminal.notes(found.sentences)
        if not found.failures:
            terminal.say()
            terminal.say(f"Next: fabcore plan {shlex.quote(folder)}")
    if found.failures:
        raise InputError(f"not copied: {'; '.join(found.failures)}")
