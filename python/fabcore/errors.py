"""The one exception that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Telemetry, a scenario or an argument that fabcore cannot use. The message says why."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return ' Did you mean "…"?' for the nearest known word, or nothing if none is near."""
    by_lower = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), by_lower, n=1)
    return f' Did you mean "{by_lower[nearest[0]]}"?' if nearest else ""
