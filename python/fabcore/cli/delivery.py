"""Messages to chat or mail, through apprise. A URL is a secret, so errors give its position."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import Any, Literal, NamedTuple

import click

from fabcore.answers import printable
from fabcore.errors import InputError

_HELP = "Send alerts to this apprise URL. Repeatable."
notify_option = click.option(
    "--notify", metavar="URL", multiple=True, envvar="FABCORE_NOTIFY", show_envvar=True, help=_HELP
)


class Message(NamedTuple):
    title: str
    body: str
    kind: Literal["success", "warning", "failure"] = "warning"


def notify_extra(module: str) -> Any:
    """Return a module of the `notify` extra."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError('this needs the "notify" extra; pip install "fabcore[notify]"') from None


def _as_text(message: str) -> str:
    """Return a message in which no name can be a link, a tag or a mention in a chat."""
    return re.sub(r"(<|\]|@(?=channel|here|everyone))(?=\S)", r"\1 ", printable(message))


def send(urls: Sequence[str], messages_for: Callable[[str], Iterable[Message]]) -> None:
    """Send each URL its messages until one fails, and then raise if any has."""
    # Its log lines can quote a URL.
    logging.getLogger("apprise").disabled = True
    problems = []
    for position, url in enumerate(urls, 1):
        if not (service := notify_extra("apprise").Apprise(url)):
            problems.append(f"apprise does not know URL {position}")
            continue
        for title, body, kind in messages_for(url):
            if not service.notify(_as_text(body), _as_text(title), kind, body_format="text"):
                problems.append(f"the delivery to URL {position} failed")
                break
    if problems:
        raise InputError("; ".join(problems), "not_delivered", parameter="notify")
