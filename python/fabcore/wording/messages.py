"""Notes as data. They are worded when they are read, in the reader's zone and flag names."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from enum import IntEnum
from string import Formatter
from typing import Any

from fabcore.wording import figures

# The running command's flag for each Python parameter. It is empty in a user's own program.
FLAGS: dict[str, str] = {}


def option(name: str, value: object = None) -> str:
    """Return a parameter, with a value if given, as the user would type it where they are.

    >>> option("date_order", "dmy"), option("columns", {"end": "Until"}), option("pool")
    ('date_order="dmy"', 'columns={"end": "Until"}', 'pool=')
    """
    if not FLAGS:
        return f"{name}={'' if value is None else json.dumps(value, ensure_ascii=False)}"
    flag = FLAGS.get(name, f"--{name.replace('_', '-')}")
    if isinstance(value, dict):
        return " ".join(f'{flag} {key}="{each}"' for key, each in value.items())
    return flag if value is None else f"{flag} {value}"


class _Wording(Formatter):
    def __init__(self, currency: str) -> None:
        self._figures: dict[str, Callable[[Any], str]] = {
            "day": figures.day,
            "duration": figures.duration,
            "list": figures.listed,
            "share": figures.share,
            "on": lambda names: f" on {figures.listed(names)}" if names else "",
            "money": lambda amount: figures.money(amount, currency),
            "whole_money": lambda amount: figures.money(amount, currency, 0),
        }

    def get_value(self, key: int | str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        name = str(key).removeprefix("--")
        return kwargs[name] if name == key else option(name, kwargs.get(name))

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("# "):
            return figures.counted(value, *format_spec[2:].split("|"))
        if format_spec in self._figures:
            return self._figures[format_spec](value)
        if isinstance(value, datetime) and not format_spec:
            return figures.zoned(value)
        return format(value, format_spec)


def worded(template: str, /, **values: Any) -> str:
    """Return a template, filled in as by `str.format`, with these further fields.

    `{at}` is a time in the admin's zone, and `{at:day}` its date. `{n:# row}` and
    `{n:# capacity|capacities}` count. `:duration` takes minutes, `:share` a percentage, `:list`
    and `:on` names, and `:money` and `:whole_money` an amount in the value `currency`.
    `{--name}` is a parameter as the user would type it, with the value `name` if there is one.

    >>> worded("{n:# row}{names:on} cost {cost:money}.", n=2, names=["a"], cost=3, currency="EUR")
    '2 rows on a cost 3.00 EUR.'
    >>> worded("Give {--date_order}.", date_order="dmy")
    'Give date_order="dmy".'
    """
    return _Wording(values.get("currency", "USD")).vformat(template, (), values)


class Weight(IntEnum):
    """How likely a note is to change a decision. The terminal shows the weightiest first."""

    ASIDE = 0
    NOTE = 1
    WARNING = 2


class Caveat:
    """A note. Its `code` stays the same from release to release, and its `sentence` may not."""

    def __init__(
        self, code: str, template: str, weight: Weight = Weight.NOTE, /, **values: Any
    ) -> None:
        self.code = code
        self.template = template
        self.weight = weight
        self.values = values

    @property
    def sentence(self) -> str:
        return worded(self.template, **self.values)

    def __iter__(self) -> Iterator[str]:
        """Unpack as `code, sentence`, so that `dict(answer.caveats)` gives sentences by code."""
        return iter((self.code, self.sentence))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Caveat) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(self.code)

    def __str__(self) -> str:
        return self.sentence

    def __repr__(self) -> str:
        return f"Caveat({self.code!r}, {self.sentence!r})"
