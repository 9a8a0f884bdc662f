"""Messages to chat or mail, through apprise. A URL is a secret, so errors give its position."""

import logging
import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Literal, NamedTuple

import click

from fabcore.answers import printable
from fabcore.errors import InputError

notify_option = click.option(
    "--notify",
    metavar="URL",
    multiple=True,
    envvar="FABCORE_NOTIFY",
    show_envvar=True,
    help="Send alerts to this apprise URL. Repeatable.",
)
_FAILED = "the delivery to URL {positions:list} failed"
_UNKNOWN = "apprise does not know URL {positions:list}"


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


def _service(url: str) -> Any:
    # Its log lines can quote a URL.
    logging.getLogger("apprise").disabled = True
    return notify_extra("apprise").Apprise(url)


def is_sent(url: str, message: Message) -> bool:
    """Send a message to one URL, and return whether it arrived."""
    title, body = map(_as_text, message[:2])
    return bool(_service(url).notify(body, title, message.kind, body_format="text"))


def check_deliveries(urls: Sequence[str], failed: Sequence[str]) -> None:
    """Raise if any of the URLs is not one that apprise knows, or is among those that `failed`."""
    unknown = [url for url in urls if not _service(url)]
    if bad := unknown or failed:
        positions = [str(urls.index(url) + 1) for url in bad]
        template = _UNKNOWN if unknown else _FAILED
        raise InputError(template, "not_delivered", parameter="notify", positions=positions)


def send(urls: Sequence[str], message: Message) -> None:
    """Send a message to every URL, and then raise if any did not get it."""
    check_deliveries(urls, [url for url in urls if not is_sent(url, message)])
