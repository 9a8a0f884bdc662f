"""Options that name files, and the check that no output harms an input."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import click

from fabcore._files import would_read
from fabcore._util import TABLE_SUFFIXES, check_path
from fabcore.cli.flags import Decorator
from fabcore.errors import InputError


class Input(click.types.StringParamType):
    """A file, folder or glob that the command reads."""


class Output(click.types.StringParamType):
    """A file that the command writes, in a format that its extension picks."""

    def __init__(self, suffixes: Collection[str] = TABLE_SUFFIXES) -> None:
        self.suffixes = suffixes


def file_option(names: str, text: str, suffixes: Collection[str] = TABLE_SUFFIXES) -> Decorator:
    """Return an option that names a file to write. `names` are its flag and its parameter."""
    return click.option(*names.split(), type=Output(suffixes), metavar="FILE", help=text)


def files_option(names: str, text: str, metavar: str = "FILE", required: bool = False) -> Decorator:
    """Return a repeatable option that names files to read."""
    settings: dict[str, Any] = {"metavar": metavar, "multiple": True, "required": required}
    return click.option(*names.split(), type=Input(), help=f"{text} Repeatable.", **settings)


def check_output(name: str, suffixes: Collection[str], inputs: Iterable[str]) -> None:
    """Raise for an output that cannot be written, or would be read back as part of an input."""
    check_path(name, suffixes)
    path = Path(os.path.expanduser(name))  # noqa: PTH111
    if source := next((each for each in inputs if would_read(each, path)), None):
        raise InputError(
            f"{name}: this command also reads that file, or would next time, as part of"
            f" {source}; write it elsewhere"
        )


def check_paths(context: click.Context) -> None:
    """Check every output of a command, before any long work."""
    given: list[tuple[object, str]] = []
    for parameter in context.command.params:
        value = context.params.get(str(parameter.name))
        if isinstance(parameter.type, Input | Output) and value is not None:
            names = [value] if isinstance(value, str) else value
            given += [(parameter.type, name) for name in names]
    inputs = [name for kind, name in given if isinstance(kind, Input)]
    written = set()
    for kind, name in given:
        if isinstance(kind, Output):
            check_output(name, kind.suffixes, inputs)
            path = os.path.realpath(os.path.expanduser(name))  # noqa: PTH111
            if path in written:
                raise InputError(f"{name}: this command writes that file twice; pick another")
            written.add(path)
