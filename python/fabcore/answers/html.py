"""Templates in which text from telemetry stays text."""

import re
from functools import cache
from typing import Any

from fabcore._native import __version__

# Control characters, and those that turn the text after them around.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MOST_CHARACTERS = 5000


def _as_text(value: Any) -> Any:
    if not isinstance(value, str) or hasattr(value, "__html__"):
        return value
    text = value if len(value) <= _MOST_CHARACTERS else f"{value[:_MOST_CHARACTERS]}…"
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


@cache
def _templates(package: str) -> Any:
    """Return the Jinja environment for the `templates` folder of a package."""
    import jinja2  # slow to load, and few commands need it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def html_of(package: str, template: str, /, **context: Any) -> str:
    return str(_templates(package).get_template(template).render(context, version=__version__))
