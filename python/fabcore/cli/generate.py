import os
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import click

from fabcore._util import write_table
from fabcore.answers import Answer
from fabcore.cli.answering import question, show
from fabcore.cli.paths import Output, file_option
from fabcore.errors import InputError
from fabcore.synthetic import FIRST_DAY, generate, generate_jobs, generate_queries
from fabcore.wording import Caveat, counted, listed

_NOUNS = {"operations": "operation", "jobs": "Spark job", "queries": "request"}


@dataclass(frozen=True, repr=False)
class _Generated(Answer):
    paths: dict[str, str]
    counts: dict[str, int]
    caveats: list[Caveat] = field(default_factory=list)

    def _answer(self) -> str:
        files = [
            f"{counted(n, _NOUNS[key])} to {self.paths[key]}" for key, n in self.counts.items()
        ]
        return f"Wrote {listed(files)}."

    def _json(self) -> dict[str, Any]:
        keys = {"operations": "file", "jobs": "jobs_file", "queries": "queries_file"}
        return {keys[key]: path for key, path in self.paths.items()} | self.counts


@question(
    generate,
    click.argument("file", type=Output()),
    click.option(
        "--start", type=click.DateTime(["%Y-%m-%d"]), default=str(FIRST_DAY), help="The first day."
    ),
    file_option("--jobs", "Also write its Spark jobs."),
    file_option("--queries", "Also write its query insights."),
    click.option("--force", is_flag=True, help="Replace files that exist."),
    reads=False,
    writes=False,
)
def command(
    file: str, start: datetime, jobs: str | None, queries: str | None, force: bool, **options: Any
) -> None:
    """Synthetic telemetry, to try things on.

    Writes a made-up tenant's operations to FILE (.csv, .parquet or .jsonl): office hours,
    nightly jobs, and spikes that throttle the SKU. For the performance deltas of `fabcore health`,
    use --days 14.
    """
    paths = {key: path for key, path in zip(_NOUNS, (file, jobs, queries), strict=True) if path}
    for path in paths.values():
        if os.path.lexists(os.path.expanduser(path)) and not force:  # noqa: PTH111
            raise InputError(f"{path}: it exists; pick another name, or replace it with --force")
    tables = {"operations": generate(start=start.date(), **options)}
    for key, make in (("jobs", generate_jobs), ("queries", generate_queries)):
        if key in paths:
            tables[key] = make(tables["operations"], options.get("seed", 0))
    for key, table in tables.items():
        write_table(table, paths[key])
    show(_Generated(paths, {key: table.height for key, table in tables.items()}))
