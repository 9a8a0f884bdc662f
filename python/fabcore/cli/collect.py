from typing import Any

import click

from fabcore.answers import printable
from fabcore.cli.answering import question, show
from fabcore.collecting import API_URL, TenantCollection, collect_tenant
from fabcore.errors import InputError


@question(
    collect_tenant,
    click.argument("folder"),
    click.option("--api-url", default=API_URL, hidden=True),
    reads=False,
    writes=False,
)
def command(folder: str, **options: Any) -> None:
    """How do I get my data?

    Signs in, finds the Fabric Capacity Metrics app, and copies each capacity's history into
    FOLDER. It changes nothing in Fabric. Run it again to resume, and daily to keep more than the
    app's 14 to 30 days.
    """
    run = collect_tenant(folder, progress=lambda s: click.echo(printable(s), err=True), **options)
    show(run)
    if isinstance(run, TenantCollection) and run.failures:
        raise InputError(f"not copied: {'; '.join(run.failures)}")
