"""Which of watch's findings are news, going by the open incidents in its state file."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import click
import msgspec
from filelock import FileLock

from fabcore._util import write_text
from fabcore.analysis.watch import Watch
from fabcore.answers import printable
from fabcore.cli.delivery import Message, send
from fabcore.cli.paths import check_output
from fabcore.errors import InputError

# An incident is over only well below the chance that began it, so that it does not flap.
_CLEAR_BELOW_PROBABILITY = 0.2
# Far longer than a delivery takes, and shorter than the time to the next run.
_LOCK_SECONDS = 300
# The kinds of incident in which users are hurt, from the mildest. Each step up is news.
_WORSENING = ("throttling", "surge_protection", "interactive_rejection", "background_rejection")
_KINDS = dict.fromkeys(("at_risk", "interactive_delay"), "throttling")
_KINDS |= dict.fromkeys(("stale", "no_data"), "silence")
# The key of watch's own failure. No capacity has an empty name.
_WATCH = ""
# The kind of each open incident, by capacity. The state file has that for each URL's digest.
_Incidents = dict[str, str]


def _news(outcome: Watch | str, known: _Incidents) -> Iterator[tuple[str, str, Message]]:
    """Yield each incident that has begun, got worse or ended, with its kind or "" at its end."""
    if isinstance(outcome, str):
        if _WATCH not in known:
            body = f"watch cannot run, so no capacity is being watched: {outcome}"
            yield _WATCH, "failure", Message("fabcore: watch cannot run", body, "failure")
        return
    for row in outcome.capacities.to_dicts():
        name = row["capacity"]
        was = known.get(name)
        kind = _KINDS.get(row["state"], row["state"])
        told = _WORSENING[: _WORSENING.index(was) + 1] if was in _WORSENING else [was]
        may_return = (row["throttling_probability"] or 0) >= _CLEAR_BELOW_PROBABILITY
        if row["alert"] and kind not in told:
            yield name, kind, Message(f"fabcore: alert for {name}", row["message"])
        elif was and not row["alert"] and not (was in _WORSENING and may_return):
            yield name, "", Message(f"fabcore: all clear for {name}", row["message"], "success")
    if _WATCH in known:
        yield _WATCH, "", Message("fabcore: watch runs again", outcome.answer, "success")


def deliver(
    outcome: Watch | str, notify: Sequence[str], state: str | None, files: Sequence[str]
) -> None:
    """Send each URL what is news to it, of a watch or of why there is none.

    Other runs wait meanwhile. What cannot be delivered is left for the next.
    """

    def unsent(url: str) -> Iterator[Message]:
        known = incidents.setdefault(_digest(url), {})
        for name, kind, message in _news(outcome, known):
            yield message
            # It has arrived, and any message shows that watch runs again.
            known.pop(_WATCH, None)
            known.pop(name, None)
            known |= {name: kind} if kind else {}
            if path:
                write_text(msgspec.json.encode(incidents).decode(), path)

    with ExitStack() as locks:
        path, incidents = _opened(state, files, locks)
        send(notify, unsent)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _opened(
    state: str | None, files: Sequence[str], locks: ExitStack
) -> tuple[Path | None, dict[str, _Incidents]]:
    """Return a state file that is locked and can be written, if there is any, and its incidents.

    One that cannot be used is left alone, and a file in the settings folder stands in for it.
    """
    inputs = "\n".join(sorted(str(Path(name).expanduser().absolute()) for name in files))
    usual = Path(click.get_app_dir("fabcore"), f"watch-{_digest(inputs)}.json")
    spare = usual.with_suffix(".spare.json")
    for path in [Path(state).expanduser(), usual] if state else [usual, spare]:
        try:
            if path in (usual, spare):
                path.parent.mkdir(parents=True, exist_ok=True)
            check_output(str(path), [".json"], files)
            locks.enter_context(FileLock(path.with_name(f".{path.name}.lock"), _LOCK_SECONDS))
            text = (path.read_bytes().strip() if path.exists() else b"") or b"{}"
            incidents = msgspec.json.decode(text, type=dict[str, _Incidents])
            write_text(text.decode(), path)
        except (OSError, InputError, msgspec.DecodeError) as error:
            click.echo(printable(f"Warning: {path} cannot serve as state file: {error}"), err=True)
        else:
            return path, incidents
    return None, {}
