"""One run of `collect`, from its arguments to its account."""

import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from uuid import UUID

from fabcore.collecting import clock
from fabcore.collecting.account import Collection, SuspectDataWarning
from fabcore.collecting.capacities import capacity_id, locate
from fabcore.collecting.connection import Connection, Progress
from fabcore.collecting.copying import Copier
from fabcore.collecting.source import Source, stack
from fabcore.collecting.store import Store, prepare_folder
from fabcore.collecting.tables import OPERATIONS, SERIES
from fabcore.errors import InputError
from fabcore.wording import option


def collect(
    evaluate: Callable[[str], object],
    capacity: str | UUID,
    days: int,
    folder: str | os.PathLike[str],
    *,
    utc_offset_hours: float | None = None,
    region: str | None = None,
    progress: Callable[[str], object] | None = None,
) -> Collection:
    """Copy a capacity's history from the Capacity Metrics app into a folder of Parquet files.

    `evaluate` runs one DAX query on the app's semantic model and returns a pandas or polars
    frame, a list of row dicts or an executeQueries reply. `capacity` is an id or a name. The run
    covers today (UTC), the `days` days before it, and any day that an earlier run left open.
    `utc_offset_hours` is the app's `UTC_offset` parameter. `progress` gets a line per day.

    Run it daily to build a history longer than the app's own, then `fabcore.read(folder)`.
    An exception from `evaluate` passes through: what was stored stays, and the next run goes on.
    """
    _check_arguments(evaluate, capacity, days, region)
    utc_offset = clock.utc_offset(0 if utc_offset_hours is None else utc_offset_hours)
    path, say = prepare_folder(folder), progress or (lambda line: None)
    connection = Connection(evaluate, say)
    guid = capacity_id(connection, str(capacity))
    source, account = copy_capacity(Source(connection, guid, region, utc_offset), days, path, say)

    notes = ["Today is incomplete. The next run fetches it again, with any day still open."]
    if utc_offset_hours is None:
        notes.append("The app's clock was taken as UTC. If it is not, give utc_offset_hours.")
    if source.region != region:
        notes.append(f'The model was asked under the region "{source.region}".')
    if days > SERIES.retention_days:
        notes.append(
            f"The app keeps {SERIES.retention_days} days of the series "
            f"and {OPERATIONS.retention_days} of operations."
        )
    if account.suspect:
        warnings.warn(f"capacity {guid}: {' '.join(account.suspect)}", SuspectDataWarning, 2)
    return replace(account, notes=tuple(notes), queries=connection.queries)


def copy_capacity(
    asked: Source, days: int | None, folder: Path, progress: Progress
) -> tuple[Source, Collection]:
    """Return the source that answered for a capacity, and the account of copying its history."""
    connection, guid, now = asked.connection, asked.capacity, clock.now()
    queries_before = connection.queries
    source, recent_series = connection.outlasting(lambda: locate(asked, now))
    store = Store(folder, guid)
    _check_same_clock(source, store, now)
    copier = Copier(source, store, now, progress)
    if doubt := clock.doubt(recent_series, now):
        copier.suspect.append(doubt)
    copier.copy(days)
    queries = connection.queries - queries_before
    return source, Collection(
        guid, folder, copier.account, tuple(copier.suspect), (), queries, guid
    )


def check_days(days: object) -> None:
    if not isinstance(days, int) or isinstance(days, bool) or days < 1:
        raise InputError(f"days: got {days!r}; give a whole number of days, 1 or more")


def _check_arguments(evaluate: object, capacity: object, days: object, region: object) -> None:
    if not callable(evaluate):
        raise InputError(
            "evaluate: give a function that runs one DAX query, such as "
            "lambda dax: fabric.evaluate_dax(dataset, dax, workspace)"
        )
    if not isinstance(capacity, str | UUID) or not str(capacity).strip():
        raise InputError(f"capacity: got {capacity!r}; give one capacity's id or name")
    check_days(days)
    if region is not None and not (isinstance(region, str) and region.isprintable()):
        raise InputError(f'region: got {region!r}; give a name such as "West Europe"')


def _check_same_clock(source: Source, store: Store, now: datetime) -> None:
    """Rows fetched under two offsets would be stored twice, some hours apart."""
    oldest = now.date() - SERIES.retention_days * clock.DAY
    days = [day for day in store.days(SERIES) if day > oldest][-2:]
    parts = [rows for day in days if (rows := store.load(SERIES, day)) is not None]
    if not parts:
        return
    start, end = clock.midnight(days[0] - clock.DAY), clock.midnight(days[-1] + 2 * clock.DAY)
    if moved := clock.shift(stack(parts), source.between(SERIES, start, end)):
        hour = timedelta(hours=1)
        right = (source.utc_offset + moved) / hour
        raise InputError(
            f"{store.folder}: the stored series is {abs(moved) / hour:g} h away from the same "
            "series in the model, so nothing was stored. If the earlier runs had the right "
            f"offset, give {option('utc_offset_hours', right if right % 1 else int(right))}; "
            "if they did not, collect into a new folder"
        )
