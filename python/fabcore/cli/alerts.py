"""`--notify`: each finding is sent once, through apprise. Errors never quote a URL, a secret."""

import hashlib
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, NamedTuple

import click
import msgspec
from filelock import FileLock

from fabcore._util import write_text
from fabcore.answers import printable
from fabcore.cli.flags import stacked
from fabcore.cli.paths import check_output
from fabcore.errors import InputError

# Far longer than a delivery takes, and shorter than the time to the next run.
_LOCK_SECONDS = 300
# The subject of the command's own failure. No capacity has an empty name.
_FAILURE = ""
_RECIPIENTS = "fabcore.recipients"
_NOTIFY = "Send alerts to this apprise URL, or to that in FABCORE_NOTIFY. Repeatable."
_STATE = "Where --notify remembers what it sent, to send it once.  [default: your settings folder]"
notify_options = stacked(
    click.option("--notify", metavar="URL", multiple=True, envvar="FABCORE_NOTIFY", help=_NOTIFY),
    click.option("--state", metavar="FILE", help=_STATE),
)
# The `memo` last sent, by subject. The state file has that for each URL's digest.
Told = dict[str, str]


class Message(NamedTuple):
    """`memo` is what to remember about its `subject` once it has arrived, or "" to forget it."""

    subject: str
    memo: str
    title: str
    body: str
    kind: Literal["success", "warning", "failure"] = "warning"


class NeverSilent(click.Command):
    """A scheduler tells nobody of a failure, so the command itself says that it cannot run."""

    def invoke(self, ctx: click.Context) -> Any:
        ctx.meta[_RECIPIENTS] = ctx.params.pop("notify"), ctx.params.pop("state")
        try:
            return super().invoke(ctx)
        # A panic in Rust code is no `Exception`.
        except BaseException as error:
            if not isinstance(error, KeyboardInterrupt):
                problem = error.message if isinstance(error, click.ClickException) else repr(error)
                body = f"{self.name} cannot run, so no capacity is being checked: {problem}"
                message = Message(_FAILURE, "failure", f"{self.name} cannot run", body, "failure")
                with suppress(InputError):  # the first error is the one to print
                    deliver(lambda told: [] if _FAILURE in told else [message])
            raise


def notify_extra(module: str) -> Any:
    """Return a module of the `notify` extra."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError('this needs the "notify" extra; pip install "fabcore[notify]"') from None


def deliver(news: Callable[[Told], Iterable[Message]], answer: str = "") -> None:
    """Send each URL what is news to it, or else the first `answer` after a failure.

    It sends once in a run, while other runs wait. What cannot be delivered is left for the next.
    """
    ctx = click.get_current_context()
    urls, state_path = ctx.meta.pop(_RECIPIENTS, ((), None))
    if not urls or ctx.params.get("backtest"):
        return
    # Its log lines can quote a URL.
    logging.getLogger("apprise").disabled = True
    name, problems = ctx.command.name, []
    again = [Message(_FAILURE, "", f"{name} runs again", answer, "success")] if answer else []
    with ExitStack() as locks:
        path, state = _opened(state_path, ctx.params["files"], locks)
        for position, url in enumerate(urls, 1):
            if not (service := notify_extra("apprise").Apprise(url)):
                problems.append(f"apprise does not know URL {position}")
                continue
            # Commands may share a state file, so each has keys of its own.
            told = state.setdefault(_digest(url if name == "watch" else f"{name} {url}"), {})
            for subject, memo, title, body, kind in [*news(told)] or again * (_FAILURE in told):
                texts = _as_text(body), _as_text(f"fabcore: {title}")
                if not service.notify(*texts, kind, body_format="text"):
                    problems.append(f"the delivery to URL {position} failed")
                    break
                # Any message shows that the command runs again.
                told.pop(_FAILURE, None)
                told.pop(subject, None)
                told |= {subject: memo} if memo else {}
                if path:
                    write_text(msgspec.json.encode(state).decode(), path)
    if problems:
        raise InputError("; ".join(problems), "not_delivered", parameter="notify")


def _as_text(message: str) -> str:
    """Return a message in which no name can be a link, a tag or a mention in a chat."""
    return re.sub(r"(<|\]|@(?=channel|here|everyone))(?=\S)", r"\1 ", printable(message))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _opened(
    state: str | None, files: Sequence[str], locks: ExitStack
) -> tuple[Path | None, dict[str, Told]]:
    """Return a state file that is locked and can be written, if there is any, and its contents.

    One that cannot be used is left alone, and a file in the settings folder stands in for it.
    """
    inputs = "\n".join(sorted(str(Path(name).expanduser().absolute()) for name in files))
    usual = Path(click.get_app_dir("fabcore"), f"watch-{_digest(inputs)}.json")
    for path in (Path(state).expanduser() if state else usual, usual.with_suffix(".spare.json")):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            check_output(str(path), [".json"], files)
            locks.enter_context(FileLock(path.with_name(f".{path.name}.lock"), _LOCK_SECONDS))
            text = (path.read_bytes().strip() if path.exists() else b"") or b"{}"
            told = msgspec.json.decode(text, type=dict[str, Told])
            write_text(text.decode(), path)
        except (OSError, InputError, msgspec.DecodeError) as error:
            click.echo(printable(f"Warning: {path} cannot serve as state file: {error}"), err=True)
        else:
            return path, told
    return None, {}
