"""The `fabcore` command. Each subcommand is the `command` of the module of its name."""

from importlib import import_module
from typing import Any

import click

from fabcore.cli.terminal import printable
from fabcore.errors import InputError

COMMANDS = (
    "replay",
    "verify",
    "plan",
    "explain",
    "recover",
    "chargeback",
    "health",
    "spark",
    "warehouse",
    "generate",
    "inspect",
)


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"fabcore.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(printable(str(error))) from error
        except KeyboardInterrupt:
            # click's own status for this is 1, which here means a failed check.
            click.echo("Stopped.", err=True)
            ctx.exit(130)


@click.group("fabcore", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fabcore")
def main() -> None:
    """Replay Microsoft Fabric telemetry: what would have happened, why, and at what cost."""
