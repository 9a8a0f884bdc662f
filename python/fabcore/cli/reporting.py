"""The --report option."""

import click

from fabcore._util import REPORT_SUFFIXES
from fabcore.answers import printable
from fabcore.cli.paths import Output
from fabcore.report.reportable import Reportable

report_option = click.option(
    "--report",
    metavar="FILE.html",
    type=Output(REPORT_SUFFIXES),
    help="Write a report with charts that works offline.",
)


def write_report(subject: Reportable, path: str | None) -> None:
    if path is not None:
        subject.report(path)
        click.echo(f"Wrote the report to {printable(path)}.", err=True)
