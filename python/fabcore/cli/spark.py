from typing import Any

import click

from fabcore._util import write_table
from fabcore.cli.answering import question, show
from fabcore.cli.paths import file_option, files_option
from fabcore.cli.reading import Inputs
from fabcore.spark import COLUMNS, open_jobs, simulate

_POOL = "The size of jobs that record none, such as medium:1-10. Repeatable."


@question(
    simulate,
    files_option("--with operations", "The capacity's other work.", "OPERATIONS"),
    click.option("--pool", metavar="[WORKSPACE=]SIZE:MIN-MAX", multiple=True, help=_POOL),
    file_option("--timeline", "Write the vCores in use and the queue length."),
    file_option("--outcomes", "Write each job with its outcome."),
)
def command(inputs: Inputs, timeline: str | None, outcomes: str | None, **options: Any) -> None:
    """Will my jobs queue? Why did I get a 430, and what stops it?

    FILE holds Livy sessions or a jobs table. --sku, or a scenario, is required.
    """
    for_jobs, others = inputs.split(COLUMNS)
    jobs = open_jobs(inputs.files, options.pop("pool"), for_jobs)
    options["operations"] = others.read(*paths) if (paths := options["operations"]) else None
    result = simulate(jobs, inputs.scenario, **options)
    if timeline is not None:
        write_table(result.timeline, timeline)
    if outcomes is not None:
        write_table(result.jobs, outcomes)
    show(result)
