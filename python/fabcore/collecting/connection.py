"""Calls to the service: paced, counted, and tried again while it is busy or its source is down."""

import re
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum
from typing import TypeVar

import polars as pl

from fabcore.collecting import clock
from fabcore.collecting.dax import Spellings
from fabcore.collecting.replies import Reply, unpack
from fabcore.errors import InputError
from fabcore.wording import duration

CALLS_PER_MINUTE = 120
_MINUTE_SECONDS = 61  # a second to spare, as the service times the calls' arrival
_NOTICED_SECONDS = 5
_BUSY_WAITS_SECONDS = (5, 20, 61, 61)
_BUSY_STATUSES = (429, 500, 502, 503, 504)
_LONGEST_RETRY_AFTER_SECONDS = 3600
# Users report outages of 7 to 15 minutes.
_OUTAGE_MINUTES = 20
_Answer = TypeVar("_Answer")
Progress = Callable[[str], object]


class Trouble(Enum):
    """Failures that have a remedy, by the words that Power BI and its Kusto source use."""

    TOO_LARGE = r"more than [\d,]+ (rows|values|bytes)|maximum allowed size|RESULT_SET_TOO_LARGE"
    NO_TABLE = r"cannot find table|failed to resolve name"
    NO_COLUMN = r"column .* cannot be found"
    # The source says this both while it is down and when it is asked in the wrong region.
    NO_LOCATION = r"error obtaining data location"
    BUSY = (
        r"too ?many ?requests|exceeded the amount of requests|service ?unavailable|^429\b"
        r"|^cannot reach"
    )


def trouble(failure: Exception | str) -> Trouble | None:
    """Return the kind of a failure, if it is one with a remedy."""
    said = next((kind for kind in Trouble if re.search(kind.value, str(failure), re.I)), None)
    status = getattr(getattr(failure, "response", failure), "status_code", None)
    return said or (Trouble.BUSY if status in _BUSY_STATUSES else None)


def _retry_after_seconds(failure: Exception) -> float | None:
    """Return the wait that a reply asks for, which it gives in seconds or as a date."""
    headers = getattr(getattr(failure, "response", failure), "headers", None) or {}
    asked = str(headers.get("Retry-After", "")).strip()
    if asked.isdecimal():
        return float(asked)
    with suppress(TypeError, ValueError):
        return max((parsedate_to_datetime(asked) - clock.now()).total_seconds(), 0)
    return None


def when_free(call: Callable[[], _Answer], progress: Progress) -> _Answer:
    """Return `call()`, after waiting as long as a busy service asks."""
    for usual_seconds in _BUSY_WAITS_SECONDS:
        try:
            return call()
        except Exception as failure:
            wait_seconds = _retry_after_seconds(failure) or usual_seconds
            if trouble(failure) is not Trouble.BUSY or wait_seconds > _LONGEST_RETRY_AFTER_SECONDS:
                raise
        progress(f"Power BI is busy or out of reach; waiting {duration(wait_seconds / 60)}")
        time.sleep(wait_seconds)
    return call()


class Connection:
    """The way to one model, with what has been learned of its names."""

    def __init__(self, evaluate: Callable[[str], object], progress: Progress) -> None:
        self.queries = 0
        self.spellings = Spellings()
        self._evaluate, self._progress = evaluate, progress
        self._recent_calls: deque[float] = deque(maxlen=CALLS_PER_MINUTE)
        self._is_patient = True

    def ask(self, query: str) -> Reply:
        """Return a query's reply. It has an error only if it was cut short; other errors raise."""
        return self.outlasting(lambda: when_free(lambda: self._ask_once(query), self._progress))

    def outlasting(self, call: Callable[[], _Answer]) -> _Answer:
        """Return `call()`, which is repeated through an outage. Queries within it do not wait."""
        if not self._is_patient:
            return call()
        self._is_patient, minutes_left = False, _OUTAGE_MINUTES
        try:
            while True:
                try:
                    return call()
                except Exception as failure:
                    if trouble(failure) is not Trouble.NO_LOCATION or not minutes_left:
                        raise
                self._progress(f"The app's data source is down; waiting up to {minutes_left} min")
                time.sleep(60)
                minutes_left -= 1
        finally:
            # An outage that lasted is not waited for again, once for each capacity.
            self._is_patient = minutes_left > 0

    def _ask_once(self, query: str) -> Reply:
        self._wait_for_turn()
        self.queries += 1
        try:
            answer = self._evaluate(query)
        except Exception as failure:
            if trouble(failure) is not Trouble.TOO_LARGE:
                raise
            return Reply(pl.DataFrame(), str(failure))
        reply = unpack(answer)
        kind = trouble(reply.error or "")
        if reply.error and kind is not Trouble.TOO_LARGE and (kind or reply.rows.is_empty()):
            raise InputError(
                f"the Metrics app's model refused a query: {reply.error}{_advice(reply.error)}"
            )
        return reply

    def _wait_for_turn(self) -> None:
        if len(self._recent_calls) == CALLS_PER_MINUTE:
            wait_seconds = self._recent_calls[0] + _MINUTE_SECONDS - time.monotonic()
            if wait_seconds > _NOTICED_SECONDS:
                self._progress(
                    f"Waiting {wait_seconds:.0f} s, as Power BI takes 120 queries a minute"
                )
            if wait_seconds > 0:
                time.sleep(wait_seconds)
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
