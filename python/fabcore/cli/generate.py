from datetime import datetime

import click

from fabcore import output, wording
from fabcore.cli import terminal
from fabcore.synthetic.operations import FIRST_DAY, generate


@click.command("generate", context_settings={"show_default": True})
@click.argument("file")
@click.option("--days", default=7, help="How many days.")
@click.option("--sku", default="F64", help="The SKU that the load is sized for.")
@click.option("--load", "load_pct", default=55.0, help="Average load, in percent of the SKU.")
@click.option(
    "--operations", type=int, help="About this many per capacity.  [default: 10,000 a day]"
)
@click.option("--capacities", default=1, help="How many capacities.")
@click.option(
    "--start", type=click.DateTime(["%Y-%m-%d"]), default=str(FIRST_DAY), help="The first day."
)
@click.option("--seed", default=0, help="The same seed gives the same file.")
@terminal.json_option
def command(
    file: str,
    days: int,
    sku: str,
    load_pct: float,
    operations: int | None,
    capacities: int,
    start: datetime,
    seed: int,
    as_json: bool,
) -> None:
    """Synthetic telemetry, to try things on.

    Writes a made-up tenant's operations to FILE (.csv, .parquet or .jsonl): office hours,
    nightly jobs, and spikes that throttle the SKU.
    """
    output.check_table_path(file)
    table = generate(
        days,
        sku,
        load_pct=load_pct,
        operations=operations,
        capacities=capacities,
        start=start.date(),
        seed=seed,
    )
    output.write_table(table, file)
    if as_json:
        terminal.print_json({"file": file, "operations": table.height})
    else:
        terminal.say(
            f"Wrote {wording.counted(table.height, 'operation')} over "
            f"{wording.counted(days, 'day')} to {file}."
        )
