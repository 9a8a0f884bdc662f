"""Templates to HTML. Text from telemetry stays text, and a page can load nothing."""

import hashlib
import re
from base64 import b64encode
from functools import cache
from importlib import resources
from typing import Any

from markupsafe import Markup

from fabcore._native import __version__

_OWN_SCRIPTS = ("samples.js", "timeline.js", "page.js", "items.js")
# Control characters, and those that turn the text after them around.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MOST_CHARACTERS = 5000


def _as_text(value: Any) -> Any:
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    text = value if len(value) <= _MOST_CHARACTERS else f"{value[:_MOST_CHARACTERS]}…"
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


@cache
def _environment() -> Any:
    import jinja2  # slow to load, and few commands need it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fabcore.report"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def fragment(template: str, **context: Any) -> str:
    return str(_environment().get_template(template).render(context))


def page(template: str, **context: Any) -> str:
    """A whole page, whose policy lets only its own scripts run."""
    own = resources.files("fabcore.report") / "templates"
    scripts = [
        (resources.files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        "\n".join((own / name).read_text("utf-8") for name in _OWN_SCRIPTS),
    ]
    digests = (b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    policy = (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    return fragment(
        template,
        policy=Markup(policy),
        scripts=map(Markup, scripts),
        version=__version__,
        **context,
    )
