import os
from datetime import datetime

import click

from fabcore._util import write_table
from fabcore.cli import terminal
from fabcore.cli.paths import Output
from fabcore.errors import InputError
from fabcore.synthetic import FIRST_DAY, generate, generate_jobs, generate_queries
from fabcore.wording import counted, listed


@click.command("generate", context_settings={"show_default": True})
@click.argument("file", type=Output())
@click.option("--days", default=7, help="How many days.")
@click.option(
    "--sku", default="F64", help="The SKU that the load is sized for, or several: F64,F8."
)
@click.option("--load", "load_pct", default=55.0, help="Average load, in percent of the SKU.")
@click.option(
    "--operations", type=int, help="About this many per capacity.  [default: 10,000 a day]"
)
@click.option("--capacities", default=1, help="How many capacities.")
@click.option(
    "--start", type=click.DateTime(["%Y-%m-%d"]), default=str(FIRST_DAY), help="The first day."
)
@click.option(
    "--growth", "growth_pct_per_month", default=0.0, metavar="PCT", help="Growth a month."
)
@click.option(
    "--month-end",
    "month_end_pct",
    default=0.0,
    metavar="PCT",
    help="More load on a month's last two days.",
)
@click.option(
    "--weekly-peak",
    "weekly_peak_pct",
    default=0.0,
    metavar="PCT",
    help="More interactive load on Monday mornings.",
)
@click.option("--seed", default=0, help="The same seed gives the same file.")
@click.option(
    "--jobs", type=Output(), metavar="FILE", help="Also write its Spark jobs, for `fabcore spark`."
)
@click.option(
    "--queries",
    type=Output(),
    metavar="FILE",
    help="Also write its query insights, for `fabcore warehouse`.",
)
@click.option("--force", is_flag=True, help="Replace files that exist.")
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
    jobs: str | None,
    queries: str | None,
    force: bool,
    as_json: bool,
    **shape: float,
) -> None:
    """Synthetic telemetry, to try things on.

    Writes a made-up tenant's operations to FILE (.csv, .parquet or .jsonl): office hours,
    nightly jobs, and spikes that throttle the SKU. For the performance deltas of `fabcore health`,
    use --days 14.
    """
    for path in filter(None, (file, jobs, queries)):
        if os.path.lexists(os.path.expanduser(path)) and not force:  # noqa: PTH111
            raise InputError(f"{path}: it exists; pick another name, or replace it with --force")
    table = generate(
        days,
        sku,
        load_pct=load_pct,
        operations=operations,
        capacities=capacities,
        start=start.date(),
        seed=seed,
        **shape,
    )
    write_table(table, file)
    counts = {"file": file, "operations": table.height}
    period = counted(days, "day")
    said = [f"{counted(table.height, 'operation')} over {period} to {file}"]
    for key, noun, target, make in (
        ("jobs", "Spark job", jobs, generate_jobs),
        ("queries", "request", queries, generate_queries),
    ):
        if target is not None:
            rows = make(table, seed)
            write_table(rows, target)
            counts |= {f"{key}_file": target, key: rows.height}
            said.append(f"{counted(rows.height, noun)} to {target}")
    if as_json:
        terminal.print_json(counts)
    else:
        terminal.say(f"Wrote {listed(said)}.")
