"""Where a watch's findings go when asked: chat or mail through apprise, and a Prometheus file."""

import hashlib
import logging
import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import click
import msgspec

from fabcore._util import write_text
from fabcore.analysis.watch import STALE_STATES, Watch
from fabcore.cli.terminal import printable
from fabcore.errors import InputError

# An incident is over only well below the chance that began it, so that it does not flap.
_CLEAR_BELOW_PROBABILITY = 0.2
# Each metric's column, its factor to base units, and its help.
_METRICS = {
    "fabcore_alert": ("alert", 1, "1 if the capacity is throttled, about to be, or silent."),
    "fabcore_throttling_probability": (
        "throttling_probability",
        1,
        "The chance of throttling within the look-ahead.",
    ),
    "fabcore_time_to_throttling_seconds": (
        "minutes_to_throttling",
        60,
        "The likeliest time until throttling.",
    ),
    "fabcore_data_age_seconds": ("data_age_minutes", 60, "The age of the newest data."),
}
# For each URL's digest, the kind of open incident on each capacity.
_Incidents = dict[str, dict[str, str]]


def _extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError('this needs the "notify" extra; pip install "fabcore[notify]"') from None


def write_prometheus(found: Watch, path: str) -> None:
    client = _extra("prometheus_client")
    registry = client.CollectorRegistry()
    for name, (column, factor, meaning) in _METRICS.items():
        gauge = client.Gauge(name, meaning, ["capacity"], registry=registry)
        for capacity, value in found.capacities.select("capacity", column).drop_nulls().rows():
            gauge.labels(capacity).set(value * factor)
    checked = client.Gauge(
        "fabcore_watch_timestamp_seconds", "When this was written.", registry=registry
    )
    checked.set(found.at.timestamp())
    write_text(client.generate_latest(registry).decode(), path)


def default_state_path(files: Sequence[str]) -> str:
    """Return a file in the user's settings folder, of its own for each set of inputs."""
    folder = Path(click.get_app_dir("fabcore"))
    folder.mkdir(parents=True, exist_ok=True)
    inputs = "\n".join(sorted(str(Path(name).expanduser().absolute()) for name in files))
    return str(folder / f"watch-{_digest(inputs)}.json")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _as_text(message: str) -> str:
    """Return a message in which no name can be a link, a tag or a mention in a chat."""
    return re.sub(r"(<|\]|@(?=channel|here|everyone))(?=\S)", r"\1 ", printable(message))


class Notifier:
    """A URL is a secret, so messages call it by its position and the state file by its digest."""

    def __init__(self, urls: Sequence[str], state_path: str) -> None:
        apprise, self._path, self._services = _extra("apprise"), state_path, {}
        # Its log lines can quote a URL.
        logging.getLogger("apprise").disabled = True
        for number, url in enumerate(urls, 1):
            if not (service := apprise.Apprise()).add(url):
                raise InputError(f"notify: URL {number} is not one that apprise knows")
            self._services[_digest(url)] = service
        path = Path(state_path).expanduser()
        try:
            self._incidents = (
                msgspec.json.decode(path.read_bytes(), type=_Incidents) if path.exists() else {}
            )
        except msgspec.DecodeError:
            raise InputError(f"{state_path}: not a state file of watch; name another") from None

    def deliver(self, found: Watch) -> None:
        """Send each incident that has begun or ended. What fails is left for the next run."""
        failed = []
        for number, (digest, service) in enumerate(self._services.items(), 1):
            known = self._incidents.setdefault(digest, {})
            for row in found.capacities.to_dicts():
                name, kind = (
                    row["capacity"],
                    "silence" if row["state"] in STALE_STATES else "throttling",
                )
                is_over = not row["alert"] and (
                    row["throttling_probability"] < _CLEAR_BELOW_PROBABILITY
                    or known.get(name) == "silence"
                )
                if not (row["alert"] and known.get(name) != kind) and not (
                    is_over and name in known
                ):
                    continue
                title = f"fabcore: {'all clear' if is_over else 'alert'} for {name}"
                if not service.notify(
                    body=_as_text(row["message"]),
                    title=_as_text(title),
                    notify_type="success" if is_over else "warning",
                    body_format="text",
                ):
                    failed.append(str(number))
                    break
                if is_over:
                    del known[name]
                else:
                    known[name] = kind
                write_text(msgspec.json.encode(self._incidents).decode(), self._path)
        if failed:
            raise InputError(
                f"notify: the delivery to URL {', '.join(failed)} failed; the next run tries again"
            )
