"""The --report option."""

import click

from fabcore._util import REPORT_SUFFIXES, check_path
from fabcore.cli.terminal import printable
from fabcore.report import Reportable


def _checked(_context: click.Context, _option: click.Parameter, path: str | None) -> str | None:
    if path is not None:
        check_path(path, REPORT_SUFFIXES)
    return path


report_option = click.option(
    "--report",
    metavar="FILE.html",
    callback=_checked,
    help="Write a report with charts that works offline.",
)


def write_report(subject: Reportable, path: str | None) -> None:
    if path is not None:
        subject.report(path)
        click.echo(f"Wrote the report to {printable(path)}.", err=True)
