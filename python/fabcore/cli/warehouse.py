from dataclasses import replace
from typing import Any

from fabcore._util import write_table
from fabcore.cli.answering import question, show
from fabcore.cli.paths import file_option, files_option
from fabcore.cli.reading import Inputs
from fabcore.warehouse import COLUMNS, analyse, open_queries


@question(
    analyse,
    files_option("--queries", "An export of queryinsights.exec_requests_history."),
    file_option("--outcomes", "Write each operation with its scale factor."),
)
def command(inputs: Inputs, queries: tuple[str, ...], outcomes: str | None, **options: Any) -> None:
    """Do my queries hit the guardrail?

    Shows which warehouse work in the operations bursts, which would hit the guardrail on each SKU,
    and at least how much longer it would run there.
    """
    if queries:
        for_queries, inputs = inputs.split(COLUMNS)
        # Query insights are in UTC, whatever clock the Metrics app is set to.
        options["queries"] = open_queries(queries, replace(for_queries, zone=None))
    answer = analyse(inputs.telemetry(), **options)
    if outcomes is not None:
        write_table(answer.operations, outcomes)
    show(answer)
