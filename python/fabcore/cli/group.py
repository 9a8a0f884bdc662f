"""The `fabcore` command. Each subcommand is the `command` of the module of its name."""

import copy
import os
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import click

from fabcore._native import __version__
from fabcore._util import exit_on_sigterm
from fabcore.answers import printable
from fabcore.cli import plain
from fabcore.cli.paths import check_paths
from fabcore.errors import InputError
from fabcore.wording import FLAGS

COMMANDS = (
    *("collect", "ingest", "inspect", "plan", "forecast", "watch", "recover", "explain"),
    *("review", "hotspots", "health", "chargeback", "replay", "verify", "spark", "warehouse"),
    *("generate", "anonymize"),
)
# What shells report for a command whose reader, such as `head`, has stopped: 128 + SIGPIPE.
_READER_LEFT = 141


class _Refusal(click.ClickException):
    exit_code = 2


def _unwritable(error: Exception) -> str:
    if not isinstance(error, OSError):
        return "out of memory; read fewer files at a time"
    if error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    # Python would try to flush the rest at exit, and fail again.
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if isinstance(error, BrokenPipeError):
        sys.exit(_READER_LEFT)
    return f"cannot write the output: {error.strerror or error}"


def _run(callback: Any, **values: Any) -> None:
    context = click.get_current_context()
    options = [each for each in context.command.params if isinstance(each, click.Option)]
    # Python takes a SKU as the scenario.
    FLAGS.update({str(each.name): each.opts[0] for each in options}, scenario="--sku")
    try:
        with exit_on_sigterm():
            check_paths(context)
            callback(**values)
    except InputError as error:
        raise _Refusal(printable(str(error))) from None
    finally:
        FLAGS.clear()
        sys.stdout.flush()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if cmd_name in plain.HELP:
            command = plain.command_of(cmd_name)
        else:
            command = copy.copy(import_module(f"fabcore.cli.{cmd_name}").command)
        command.name = cmd_name
        command.callback = partial(_run, command.callback)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            # click's own status for this is 1, which here means a failed check.
            click.echo("Stopped.", err=True)
            ctx.exit(130)
        except (OSError, MemoryError) as error:
            raise _Refusal(printable(_unwritable(error))) from None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except OSError as error:  # from printing the help
            raise _Refusal(printable(_unwritable(error))) from None


@click.group("fabcore", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Replay Microsoft Fabric telemetry: what would have happened, why, and at what cost."""
