"""Checks of the arguments that several questions share."""

from collections.abc import Sequence
from datetime import datetime

from fabcore import limits
from fabcore._files import typed_time
from fabcore._ledger import Replay
from fabcore.errors import InputError, bad_value, suggestion
from fabcore.timepoints import timepoint_of
from fabcore.wording import shown_zone

By = str | Sequence[str]
DIMENSIONS = (
    "workspace",
    "item",
    "operation",
    "user",
    "item_kind",
    "experience",
    "domain",
    "capacity",
)


def columns_of(by: By, present: Sequence[str], known: Sequence[str] = DIMENSIONS) -> list[str]:
    """Return the columns that `by` names. The telemetry has those in `present`."""
    names = list(dict.fromkeys(by)) if isinstance(by, list | tuple) and by else [by]
    for name in names:
        if name not in known:
            hint = suggestion(str(name), known)
            raise bad_value("by", str(name), f"use one of {', '.join(known)}.{hint}")
        if name not in (*present, "capacity"):
            others = ", ".join(each for each in known if each in (*present, "capacity"))
            raise InputError(f"the telemetry has no {name} column; use {others}", parameter="by")
    return [str(name) for name in names]


def chosen_capacities(replay: Replay, capacity: str | None) -> list[str]:
    """Return the capacities that a name or an id stands for, or all."""
    return replay.telemetry.names("capacity").chosen(capacity, list(replay.spans_micros))


def require_operations(replay: Replay, question: str) -> None:
    if not replay.telemetry.has_operations:
        raise InputError(
            f"{question} needs operations, and the input is a series, which does not say who used "
            "what. Use capacity operation events or the Metrics app's Item History."
        )


def timepoint_at(at: datetime | str) -> int:
    """The timepoint that holds a time, given as a datetime or in ISO 8601."""
    time = at if isinstance(at, datetime) else typed_time(str(at))
    if time is None or not limits.EARLIEST.year <= time.year < limits.LATEST.year:
        raise bad_value("at", str(at), "use a time such as 2026-03-02T09:30:00Z")
    return timepoint_of(time if time.tzinfo else time.replace(tzinfo=shown_zone()))
