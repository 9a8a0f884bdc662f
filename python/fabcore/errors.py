"""The one exception that bad input raises, and the words that its messages share."""

import json
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Telemetry, a scenario or an argument that fabcore cannot use. The message says why."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return ' Did you mean "…"?' for the nearest known word, or nothing if none is near."""
    by_lower = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_lower, n=1)
    return f' Did you mean "{by_lower[nearest[0]]}"?' if nearest else ""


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
