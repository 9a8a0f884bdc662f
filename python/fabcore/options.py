"""A question's options. Each is declared once, in the signature of its Python function.

`checked` holds Python calls to the bounds, and the command line makes its flags from them.
"""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Annotated, Any, NamedTuple, ParamSpec, TypeVar, get_args, get_origin

from fabcore.errors import bad_value, suggestion

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Option:
    """What `Annotated` adds to a parameter's type.

    `flags` are separated by spaces, and default to the parameter's name. `least` and `most` are
    allowed values, and `above` is not. `many` makes a flag repeatable.
    """

    help: str
    _: KW_ONLY
    flags: str = ""
    metavar: str | None = None
    least: float | None = None
    above: float | None = None
    most: float | None = None
    choices: Sequence[str] = ()
    many: bool = False


class Declared(NamedTuple):
    """`type` is bool, int or float if the parameter takes only that, and otherwise str."""

    option: Option
    type: type
    default: Any


def declared(function: Callable[..., Any]) -> dict[str, Declared]:
    """Return the parameters of a function that are options."""
    options = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if get_origin(parameter.annotation) is Annotated:
            hint, option = get_args(parameter.annotation)
            plain = (each for each in (bool, int, float) if hint in (each, each | None))
            options[name] = Declared(option, next(plain, str), parameter.default)
    return options


def _checked_number(name: str, value: Any, option: Option, is_whole: bool) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    bounds = {"from": option.least, "above": option.above, "up to": option.most}
    if not (
        math.isfinite(number)
        and (number.is_integer() or not is_whole)
        and (option.least is None or number >= option.least)
        and (option.above is None or number > option.above)
        and (option.most is None or number <= option.most)
    ):
        limits = "".join(f" {word} {at:,.10g}" for word, at in bounds.items() if at is not None)
        raise bad_value(name, value, f"use a {'whole ' if is_whole else ''}number{limits}")
    return int(value) if is_whole else number


def _checked(name: str, value: Any, own: Declared) -> Any:
    if value is own.default:
        return value
    if own.type in (int, float):
        return _checked_number(name, value, own.option, own.type is int)
    if own.option.many and isinstance(value, str):
        value = [value]
    if choices := own.option.choices:
        for each in value if own.option.many else [value]:
            if each not in choices:
                hint = suggestion(str(each), choices)
                raise bad_value(name, each, f"use one of {', '.join(choices)}.{hint}")
    return value


def checked(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Return a function that refuses an option outside its bounds or choices."""
    options = declared(function)
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checking(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        call = signature.bind(*args, **kwargs)
        for name in options.keys() & call.arguments.keys():
            call.arguments[name] = _checked(name, call.arguments[name], options[name])
        return function(*call.args, **call.kwargs)

    return checking


CapacityOption = Annotated[str | None, Option("Only this capacity, by name or id.", metavar="NAME")]
SeedOption = Annotated[int, Option("The same seed gives the same result.", least=0, most=2**53)]
AsRecordedOption = Annotated[bool | None, Option("Admit all that ran, as it ran: what did happen.")]
