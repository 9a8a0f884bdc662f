"""Templates to HTML. Text from telemetry stays text, and a page can load nothing."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from importlib import resources
from typing import Any

from markupsafe import Markup

from fabcore.answers import html_of

_OWN_SCRIPTS = ("samples.js", "timeline.js", "page.js", "items.js")


def page(template: str, more_scripts: Sequence[str] = (), **context: Any) -> str:
    """A whole page, whose policy lets only its own scripts run."""
    own = resources.files("fabcore.report") / "templates"
    scripts = [
        (resources.files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        "\n".join((own / name).read_text("utf-8") for name in (*_OWN_SCRIPTS, *more_scripts)),
    ]
    digests = (b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    policy = (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    context |= {"policy": Markup(policy), "scripts": map(Markup, scripts)}
    return html_of("fabcore.report", template, **context)
