from dataclasses import replace
from typing import Any

import click

from fabcore._util import write_table
from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.paths import Input, Output
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import scenario_options
from fabcore.cli.side_tables import split_options
from fabcore.scenario import Scenario
from fabcore.spark import COLUMNS, open_jobs, simulate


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
@options_of(simulate)
@click.option("--timeline", type=Output(), metavar="FILE", help="Write the vCores and the queue.")
@click.option("--outcomes", type=Output(), metavar="FILE", help="Write each job with its outcome.")
@reading_options
@answer_options
def command(
    inputs: Inputs,
    scenario: Scenario,
    operations: tuple[str, ...],
    pool: tuple[str, ...],
    timeline: str | None,
    outcomes: str | None,
    **options: Any,
) -> None:
    """Will my jobs queue? Why did I get a 430, and what stops it?

    FILE holds Livy sessions or a jobs table. --sku, or a scenario, is required.
    """
    for_jobs, for_operations = split_options(inputs.options, COLUMNS)
    if operations:
        options["operations"] = replace(inputs, options=for_operations).read(*operations)
    result = simulate(open_jobs(inputs.files, pool, for_jobs), scenario, **options)
    if timeline is not None:
        write_table(result.timeline, timeline)
    if outcomes is not None:
        write_table(result.jobs, outcomes)
    show(result)
