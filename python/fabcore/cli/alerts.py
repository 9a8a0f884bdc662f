"""Which of watch's findings are news, going by the open incidents in its state file."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
import msgspec
from filelock import FileLock

from fabcore._util import write_text
from fabcore.analysis.watch import Watch
from fabcore.answers import printable
from fabcore.cli.delivery import Message, check_deliveries, is_sent
from fabcore.cli.paths import check_output
from fabcore.errors import InputError

# An incident is over only well below the chance that began it, so that it does not flap.
_CLEAR_BELOW_PROBABILITY = 0.2
# Far longer than a delivery takes, and shorter than the time to the next run.
_LOCK_SECONDS = 300
# The kinds of incident in which users are hurt, from the mildest. Each step up is news.
_WORSENING = ("throttling", "surge_protection", "interactive_rejection", "background_rejection")
_KINDS = {"stale": "silence", "no_data": "silence", "unwatched": "unwatched"}
_KINDS |= {kind: kind for kind in _WORSENING}
# In the state, the key of watch's own failure. No capacity has an empty name.
_WATCH = ""

# The kind of each open incident by capacity. The state file has that for each URL's digest.
Incidents = dict[str, str]
# A capacity, the kind of its incident or None at its end, and the message that says so.
News = tuple[str, str | None, Message | None]


def news_of(watch: Watch, known: Incidents) -> Iterator[News]:
    """Yield each incident that has begun, got worse or ended."""
    is_quiet = True
    for row in watch.capacities.to_dicts():
        name = row["capacity"]
        was = known.get(name)
        kind = _KINDS.get(row["state"], _WORSENING[0])
        if row["alert"]:
            if was == kind or (was in _WORSENING and kind in _WORSENING[: _WORSENING.index(was)]):
                continue
            yield name, kind, Message(f"fabcore: alert for {name}", row["message"])
        elif was is None or (
            was in _WORSENING and (row["throttling_probability"] or 0) >= _CLEAR_BELOW_PROBABILITY
        ):
            continue
        else:
            yield name, None, Message(f"fabcore: all clear for {name}", row["message"], "success")
        is_quiet = False
    if _WATCH in known:
        running = Message("fabcore: watch runs again", watch.answer, "success")
        yield _WATCH, None, running if is_quiet else None


def news_of_failure(problem: str, known: Incidents) -> Iterator[News]:
    """Yield that watch cannot run, unless that has been said since it last did."""
    if _WATCH not in known:
        body = f"watch cannot run, so no capacity is being watched: {problem}"
        yield _WATCH, "failure", Message("fabcore: watch cannot run", body, "failure")


def deliver(
    urls: Sequence[str],
    state: str | None,
    files: Sequence[str],
    news: Callable[[Incidents], Iterator[News]],
) -> None:
    """Send each URL what is news to it. What fails is left for the next run."""
    failed = []
    with _remembered(state, files) as (incidents, save):
        for url in urls:
            known = incidents.setdefault(_digest(url), {})
            for name, kind, message in list(news(known)):
                if message and not is_sent(url, message):
                    failed.append(url)
                    break
                known.pop(name, None)
                known.update({name: kind} if kind else {})
                save()
    check_deliveries(urls, failed)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


@contextmanager
def _remembered(
    state: str | None, files: Sequence[str]
) -> Iterator[tuple[dict[str, Incidents], Callable[[], None]]]:
    """Yield the open incidents and a function that saves them, while other runs wait.

    A state file that cannot be used is left alone, and one in the settings folder stands in.
    """
    inputs = "\n".join(sorted(str(Path(name).expanduser().absolute()) for name in files))
    default = Path(click.get_app_dir("fabcore"), f"watch-{_digest(inputs)}.json")
    incidents: dict[str, Incidents] = {}

    def save() -> None:
        write_text(msgspec.json.encode(incidents).decode(), path)

    for path in [Path(state).expanduser(), default] if state else [default]:
        with ExitStack() as stack:
            try:
                if path == default:
                    path.parent.mkdir(parents=True, exist_ok=True)
                check_output(str(path), [".json"], files)
                stack.enter_context(FileLock(path.with_name(f".{path.name}.lock"), _LOCK_SECONDS))
                incidents = _read(path, is_own=path == default)
                save()
            except (OSError, InputError) as error:
                click.echo(
                    f"Warning: incidents cannot be kept in {printable(str(error))}", err=True
                )
                continue
            yield incidents, save
            return
    yield incidents, lambda: None


def _read(path: Path, is_own: bool) -> dict[str, Incidents]:
    text = path.read_bytes().strip(b"\0 \r\n") if path.exists() else b""
    try:
        return msgspec.json.decode(text or b"{}", type=dict[str, Incidents])
    except msgspec.DecodeError:
        if is_own:
            return {}
        raise InputError(f"{path}: not a state file of watch; delete it or name another") from None
