"""The one exception that bad input raises, and the words that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from fabcore.wording import FLAGS, worded


class InputError(ValueError):
    """Telemetry, a scenario or an argument that fabcore cannot use. The message says why.

    With a `code`, `problem` is a template for `worded`, which `values` fill in. `parameter` names
    the argument or scenario key at fault, and leads the message as the user typed it.
    """

    def __init__(
        self, problem: str, code: str = "", /, *, parameter: str | None = None, **values: Any
    ) -> None:
        super().__init__(problem, code)
        self.code = code or "bad_input"
        self.parameter = parameter
        self.values = values

    @property
    def problem(self) -> str:
        """The message without its parameter."""
        template, code = self.args
        return worded(template, **self.values) if code else str(template)

    def __str__(self) -> str:
        if self.parameter is None:
            return self.problem
        return f"{FLAGS.get(self.parameter, self.parameter)}: {self.problem}"


def bad_value(parameter: str, value: object, fix: str) -> InputError:
    """Return the error for an argument that cannot be used.

    >>> print(bad_value("hours", "ten", "use a number, such as 24"))
    hours: got "ten"; use a number, such as 24
    """
    template = 'got "{value}"; {fix}' if isinstance(value, str) else "got {value}; {fix}"
    return InputError(template, "bad_value", parameter=parameter, value=value, fix=fix)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return ' Did you mean "…"?' for the nearest known word, or nothing if none is near."""
    by_lower = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_lower, n=1)
    return f' Did you mean "{by_lower[nearest[0]]}"?' if nearest else ""
