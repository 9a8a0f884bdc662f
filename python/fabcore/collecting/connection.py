"""Calls to the service: paced, counted, and tried again while it is busy."""

import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum
from typing import TypeVar

import polars as pl

from fabcore.collecting import clock
from fabcore.collecting.replies import Reply, unpack
from fabcore.collecting.tables import Table
from fabcore.errors import InputError
from fabcore.wording import duration

_CALLS_PER_MINUTE = 120
_MINUTE_SECONDS = 61  # a second to spare, as the service times the calls' arrival
_NOTICED_SECONDS = 5
_LONGEST_RETRY_AFTER_SECONDS = 3600
# Users report outages of 7 to 15 minutes.
_OUTAGE_MINUTES = 20
_Answer = TypeVar("_Answer")
Progress = Callable[[str], object]


class Trouble(Enum):
    """Failures that have a remedy, by their HTTP status or the words of Power BI and Kusto."""

    # A query that times out is too large as well.
    TOO_LARGE = (
        r"more than [\d,]+ (rows|values|bytes)|maximum allowed size|RESULT_SET_TOO_LARGE"
        r"|timed out|ReadTimeout|TimeoutError|^(408|504) "
    )
    NO_TABLE = r"cannot find table|failed to resolve name"
    NO_COLUMN = r"column .* cannot be found"
    # The source says this while it is down, in the wrong region, and for a dead trial.
    NO_LOCATION = r"error obtaining data location"
    SERVER_ERROR = r"^500 "
    BUSY = (
        r"too ?many ?requests|exceeded the amount of requests|service ?unavailable"
        r"|^(429|502|503) |^cannot reach"
    )


_WAITS_SECONDS: dict[Trouble | None, tuple[int, ...]] = {
    Trouble.BUSY: (5, 20, 61, 61),
    Trouble.SERVER_ERROR: (2,),
}


def trouble(failure: Exception | str) -> Trouble | None:
    """Return the kind of a failure, if it is one with a remedy."""
    status = getattr(getattr(failure, "response", failure), "status_code", None) or ""
    said = f"{status} {failure} {type(failure).__name__}".strip()
    return next((kind for kind in Trouble if re.search(kind.value, said, re.I)), None)


def _retry_after_seconds(failure: Exception) -> float:
    """Return the wait that a reply asks for, in seconds or as a date, or else 0."""
    headers = getattr(getattr(failure, "response", failure), "headers", None) or {}
    asked = str(headers.get("Retry-After", "")).strip()
    with suppress(TypeError, ValueError):
        return max((parsedate_to_datetime(asked) - clock.now()).total_seconds(), 0)
    return float(asked) if asked.isdecimal() else 0


def when_free(call: Callable[[], _Answer], progress: Progress, tries: int = 0) -> _Answer:
    """Return `call()`, after waiting as long as a busy service asks."""
    try:
        return call()
    except Exception as failure:
        waits_seconds = _WAITS_SECONDS.get(trouble(failure), ())[tries:]
        if not waits_seconds or _retry_after_seconds(failure) > _LONGEST_RETRY_AFTER_SECONDS:
            raise
        wait_seconds = _retry_after_seconds(failure) or waits_seconds[0]
    progress(f"Power BI is busy or out of reach; waiting {duration(wait_seconds / 60)}")
    time.sleep(wait_seconds)
    return when_free(call, progress, tries + 1)


class Connection:
    """The way to one model, with what has been learned of it."""

    def __init__(self, evaluate: Callable[[str], object], progress: Progress) -> None:
        self.queries = 0
        self.progress = progress
        self.parameters: Sequence[str] = ("CapacitiesList", "RegionName")
        # The model's own names for a table and its columns, where they are not the usual ones.
        self.spellings: dict[Table, tuple[str, dict[str, str]]] = {}
        # The capacity that answered last, and the region under which it did.
        self.answering: tuple[str, str | None] | None = None
        self.outage_minutes_left = _OUTAGE_MINUTES
        self._evaluate = evaluate
        self._recent_calls: deque[float] = deque(maxlen=_CALLS_PER_MINUTE)

    def ask(self, query: str) -> Reply:
        """Return a query's reply. It has an error only if it was cut short; other errors raise."""
        return when_free(lambda: self._ask_once(query), self.progress)

    def outlasting(
        self, call: Callable[[], _Answer], is_outage: Callable[[], bool] = lambda: True
    ) -> _Answer:
        """Return `call()`, which is repeated while the app's data source is down."""
        is_down = False
        while True:
            try:
                return call()
            except Exception as failure:
                may_wait = self.outage_minutes_left > 0 and trouble(failure) is Trouble.NO_LOCATION
                if not (is_down := may_wait and (is_down or is_outage())):
                    raise
            left = self.outage_minutes_left
            self.progress(f"The app's data source is down; waiting up to {left} min")
            time.sleep(60)
            self.outage_minutes_left -= 1

    def _ask_once(self, query: str) -> Reply:
        self._wait_for_turn()
        self.queries += 1
        try:
            answer = self._evaluate(query)
        except Exception as failure:
            if trouble(failure) is not Trouble.TOO_LARGE:
                raise
            return Reply(pl.DataFrame(), str(failure) or "it timed out")
        reply = unpack(answer)
        kind = trouble(reply.error or "")
        if reply.error and kind is not Trouble.TOO_LARGE and (kind or reply.rows.is_empty()):
            raise InputError(
                f"the Metrics app's model refused a query: {reply.error}{_advice(reply.error)}"
            )
        return reply

    def _wait_for_turn(self) -> None:
        if len(self._recent_calls) == _CALLS_PER_MINUTE:
            seconds = self._recent_calls[0] + _MINUTE_SECONDS - time.monotonic()
            if seconds > _NOTICED_SECONDS:
                self.progress(f"Waiting {seconds:.0f} s, as Power BI takes 120 queries a minute")
            time.sleep(max(seconds, 0))
        self._recent_calls.append(time.monotonic())


def _advice(error: str) -> str:
    if trouble(error) is Trouble.NO_LOCATION:
        return " If the app's own report works, run this again later; it goes on where it stopped."
    if re.search("credential|oauth", error, re.I):
        return (
            " A capacity admin must sign in again under Data source credentials, in the settings"
            " of the app's semantic model."
        )
    return ""
