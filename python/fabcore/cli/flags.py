"""Flags, made from the options that a Python function declares."""

import functools
from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource

from fabcore.options import Declared, declared

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def stacked(*decorators: Decorator) -> Decorator:
    """Return one decorator for several, whose flags are then listed in this order."""
    return lambda command: functools.reduce(lambda c, each: each(c), decorators[::-1], command)


def _flag(name: str, own: Declared) -> Decorator:
    option = own.option
    flags = option.flags.split() or [f"--{name.replace('_', '-')}"]
    is_shown = own.type is not bool and own.default not in (None, (), "")
    default = f"{own.default:g}" if isinstance(own.default, float) else own.default
    text = option.help + " Repeatable." * option.many + f"  [default: {default}]" * is_shown
    if own.type is bool:
        return click.option(*flags, name, is_flag=True, help=text)
    kind = click.Choice(option.choices, case_sensitive=False) if option.choices else own.type
    return click.option(
        *flags, name, type=kind, multiple=option.many, metavar=option.metavar, help=text
    )


def options_of(function: Command) -> Decorator:
    """Add a flag for each option of a Python function. The command gets those that were typed."""
    options = declared(function)

    def only_typed(command: Command) -> Command:
        @functools.wraps(command)
        def with_typed(**values: Any) -> Any:
            source = click.get_current_context().get_parameter_source
            untyped = {name for name in options if source(name) == ParameterSource.DEFAULT}
            return command(**{name: values[name] for name in values.keys() - untyped})

        return with_typed

    return stacked(*(_flag(name, own) for name, own in options.items()), only_typed)
