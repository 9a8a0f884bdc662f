from dataclasses import replace
from typing import Any

import click

from fabcore._util import write_table
from fabcore.cli.answering import answer_options, options_of, show
from fabcore.cli.paths import Input, Output
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.side_tables import split_options
from fabcore.errors import InputError
from fabcore.telemetry import Telemetry
from fabcore.warehouse import COLUMNS, analyse, open_queries


@click.command("warehouse")
@options_of(analyse)
@click.option(
    "--queries",
    type=Input(),
    metavar="FILE",
    multiple=True,
    help="An export of queryinsights.exec_requests_history. Repeatable.",
)
@click.option(
    "--outcomes", type=Output(), metavar="FILE", help="Write each operation with its scale factor."
)
@reading_options
@answer_options
def command(inputs: Inputs, queries: tuple[str, ...], outcomes: str | None, **options: Any) -> None:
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
    answer = analyse(_telemetry(inputs), queries=requests, **options)
    if outcomes is not None:
        write_table(answer.operations, outcomes)
    show(answer)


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
