from dataclasses import replace

import click
import polars as pl

from fabcore._util import write_table
from fabcore.cli import terminal
from fabcore.cli.paths import Input, Output
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.cli.side_tables import split_options
from fabcore.errors import InputError
from fabcore.scenario import Scenario
from fabcore.spark import COLUMNS, REASONS, Simulation, name_of, open_jobs, simulate
from fabcore.wording import duration, moment, number, percent, shown_zone

_SHOWN_HOLDERS = 8


@click.command("spark")
@scenario_options
@click.option(
    "--with",
    "operations",
    type=Input(),
    metavar="OPERATIONS",
    multiple=True,
    help="The capacity's telemetry, which can throttle it. Repeatable.",
)
@click.option(
    "--pool",
    metavar="[WORKSPACE=]SIZE:MIN-MAX",
    multiple=True,
    help="The size of jobs that record none, such as medium:1-10. Repeatable.",
)
@click.option("--job-bursting/--no-job-bursting", default=True, help="Let one job use the burst.")
@click.option(
    "--autoscale",
    "autoscale_max_cu",
    type=int,
    metavar="CU",
    help="Autoscale billing, up to this many CU.",
)
@click.option("--why", metavar="JOB", help="Explain this job: its number from 1, id or item.")
@click.option(
    "--timeline",
    type=Output(),
    metavar="FILE",
    help="Write the vCores in use and the queue length.",
)
@click.option("--outcomes", type=Output(), metavar="FILE", help="Write each job with its outcome.")
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    operations: tuple[str, ...],
    pool: tuple[str, ...],
    job_bursting: bool,
    autoscale_max_cu: int | None,
    why: str | None,
    timeline: str | None,
    outcomes: str | None,
    as_json: bool,
) -> None:
    """Will my jobs queue? Why did I get a 430, and what stops it?

    FILE holds Livy sessions or a jobs table. --sku, or a scenario, is required.
    """
    written = {"timeline": timeline, "jobs": outcomes}
    for_jobs, for_operations = split_options(inputs.options, COLUMNS)
    result = simulate(
        open_jobs(inputs.files, pool, for_jobs),
        scenario,
        job_bursting,
        operations=replace(inputs, options=for_operations).read(*operations)
        if operations
        else None,
        autoscale_max_cu=autoscale_max_cu,
    )
    row = result.first_trouble if why is None else _row_of(result, why)
    for table, target in written.items():
        if target is not None:
            write_table(getattr(result, table), target)
    if as_json:
        explained = None
        if row is not None:
            explained = {"row": row, "text": result.why(row), "holders": result.holders(row)}
        terminal.print_json(
            {
                "answer": result.answer,
                "summary": result.summary,
                "reasons": _reasons(result),
                "why": explained,
                "alternatives": result.alternatives,
                "workspaces": result.source.workspaces,
                "notes": result.notes,
            }
        )
        return
    terminal.say(result.answer, "bold")
    if row is not None:
        _print_why(result, row)
    _print_reasons(result)
    _print_capacities(result)
    _print_alternatives(result)
    terminal.notes(result.notes)


def _row_of(result: Simulation, name: str) -> int:
    """Of an item's jobs, take the first that was turned away, or else the longest wait."""
    rows = result.source.rows.select("item", "operation_id").hstack(result.outcomes)
    named = pl.any_horizontal(pl.col("operation_id", "item").str.to_lowercase() == name.lower())
    numbered = (pl.col("index") + 1).cast(pl.String) == name.removeprefix("#")
    for test in (numbered, named):
        found = rows.with_row_index().filter(test)
        if found.height:
            order = [pl.col("outcome") == "ran", -pl.col("wait_seconds"), pl.col("index")]
            return int(found.sort(order)["index"][0])
    raise InputError(f'--why: got "{name}"; use a number from 1 to {rows.height}, an id or an item')


def _reasons(result: Simulation) -> pl.DataFrame:
    counts = result.outcomes.drop_nulls("reason").group_by("outcome", "reason").len("jobs")
    return counts.sort(pl.col("outcome") == "ran", -pl.col("jobs").cast(pl.Int64), "reason")


def _print_why(result: Simulation, row: int) -> None:
    terminal.say()
    terminal.say(result.why(row))
    holders = result.holders(row)
    shown = holders.head(_SHOWN_HOLDERS).select("row", "vcores", "started", "finished")
    if shown.is_empty():
        return
    rest = (
        f" (the largest {shown.height} of {holders.height:,})"
        if holders.height > shown.height
        else ""
    )
    lines = []
    for holder, vcores, started, finished in shown.iter_rows():
        job = result.source.rows.row(holder, named=True)
        names = [name_of(job, holder), job["workspace"] or "", job["origin"]]
        lines.append([*names, *map(moment, (started, finished)), number(vcores)])
    headers = ["Job", "Workspace", "Origin", f"Started ({shown_zone()})", "Finished", "vCores"]
    terminal.table(f"Jobs that held the vCores{rest}", headers, lines, text_columns=5)


def _print_reasons(result: Simulation) -> None:
    lines = [
        [outcome.replace("ran", "queued").capitalize(), REASONS[reason], f"{count:,}"]
        for outcome, reason, count in _reasons(result).iter_rows()
    ]
    if lines:
        terminal.table("", ["Outcome", "Because", "Jobs"], lines, text_columns=2)


def _print_capacities(result: Simulation) -> None:
    terminal.table(
        "",
        ["Capacity", "Jobs", "Peak vCores", "Peak queue", "CU-hours", "Peak 24-hour gauge"],
        (
            [
                row["capacity"],
                number(row["jobs"]),
                f"{row['peak_vcores']:,} of {row['limit_vcores']:,}",
                f"{row['peak_queue_length']:,} of {row['limit_queue_length']:,}",
                number(row["cu_seconds"] / 3600, 1),
                percent(row["peak_background_rejection_pct"], 1),
            ]
            for row in result.summary.iter_rows(named=True)
        ),
    )


def _print_alternatives(result: Simulation) -> None:
    counts = ("limit_vcores", "refused", "expired", "queued")
    terminal.table(
        "The same jobs on other setups",
        ["Setup", "vCores", "Refused", "Expired", "Queued", "Longest wait", "Longest run"],
        (
            [
                f"{row['setup']} (this one)" if row["current"] else row["setup"],
                *(number(row[name]) for name in counts),
                duration(row["longest_wait_seconds"] / 60),
                duration(row["longest_run_seconds"] / 60),
            ]
            for row in result.alternatives.iter_rows(named=True)
        ),
    )
