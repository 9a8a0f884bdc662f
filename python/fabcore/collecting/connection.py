"""Calls to the user's `evaluate`: paced, retried when the service is busy, and counted."""

import re
import time
from collections import deque
from collections.abc import Callable
from enum import Enum

import polars as pl

from fabcore.collecting.replies import Reply, unpack
from fabcore.errors import InputError

CALLS_PER_MINUTE = 120
_MINUTE_SECONDS = 61  # a second to spare, as the service times the calls' arrival
_RETRY_WAITS_SECONDS = (5, 20, 61, 61)
_BUSY_STATUSES = (429, 502, 503, 504)


class Trouble(Enum):
    """Failures that have a remedy, by the words that Power BI and its Kusto source use."""

    TOO_LARGE = r"more than [\d,]+ (rows|values|bytes)|maximum allowed size|RESULT_SET_TOO_LARGE"
    NO_TABLE = r"cannot find table|failed to resolve name"
    WRONG_REGION = r"error obtaining data location"
    BUSY = r"too ?many ?requests|exceeded the amount of requests|service ?unavailable|^429\b"


def trouble(failure: Exception | str) -> Trouble | None:
    if getattr(getattr(failure, "response", failure), "status_code", None) in _BUSY_STATUSES:
        return Trouble.BUSY
    return next((kind for kind in Trouble if re.search(kind.value, str(failure), re.I)), None)


class Connection:
    def __init__(self, evaluate: Callable[[str], object]) -> None:
        self.queries = 0
        self._evaluate = evaluate
        self._recent_calls: deque[float] = deque(maxlen=CALLS_PER_MINUTE)

    def ask(self, query: str) -> Reply:
        """Run a query. The reply has an error only if it was cut short; other errors raise."""
        for wait_seconds in _RETRY_WAITS_SECONDS:
            try:
                return self._ask_once(query)
            except Exception as failure:
                if trouble(failure) is not Trouble.BUSY:
                    raise
            time.sleep(wait_seconds)
        return self._ask_once(query)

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
        if reply.error and reply.rows.is_empty() and trouble(reply.error) is not Trouble.TOO_LARGE:
            raise InputError(f"the Metrics app's model refused a query: {reply.error}\n{query}")
        return reply

    def _wait_for_turn(self) -> None:
        if len(self._recent_calls) == CALLS_PER_MINUTE:
            wait_seconds = self._recent_calls[0] + _MINUTE_SECONDS - time.monotonic()
            if wait_seconds > 0:
                time.sleep(wait_seconds)
        self._recent_calls.append(time.monotonic())
