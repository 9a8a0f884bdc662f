"""The `fabcore` command. Each subcommand is the `command` of the module of its name."""

from importlib import import_module
from typing import Any

import click

from fabcore._native import __version__
from fabcore.cli.address_space import share_one_heap_if_capped
from fabcore.cli.terminal import printable
from fabcore.errors import FLAGS, InputError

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

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        options = [p for p in command.params if isinstance(p, click.Option)] if command else []
        # Python takes a SKU as the scenario.
        FLAGS.update({str(each.name): each.opts[0] for each in options}, scenario="--sku")
        if any(word.startswith("--scenario") for word in rest):
            self._file_keys = {"sku", "overage"}
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        share_one_heap_if_capped()
        self._file_keys = set()
        try:
            return super().invoke(ctx)
        except InputError as error:
            # A message about an argument begins with its name in Python.
            name, colon, problem = str(error).partition(": ")
            name = name if name in self._file_keys else FLAGS.get(name, name)
            raise _BadInput(printable(name + colon + problem)) from error
        except KeyboardInterrupt:
            # click's own status for this is 1, which here means a failed check.
            click.echo("Stopped.", err=True)
            ctx.exit(130)
        finally:
            FLAGS.clear()


@click.group("fabcore", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Replay Microsoft Fabric telemetry: what would have happened, why, and at what cost."""
