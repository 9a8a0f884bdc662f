"""Which capacity the user means, and the region under which the model answers for it."""

from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from fabcore.collecting.connection import Connection, Trouble, trouble
from fabcore.collecting.source import Source
from fabcore.collecting.tables import CAPACITIES, SERIES
from fabcore.errors import InputError, suggestion
from fabcore.telemetry import GUID
from fabcore.wording import FLAGS, listed, option

Entry = dict[str, str]


def listed_capacities(connection: Connection) -> list[Entry]:
    """Return the app's capacities, by their usual column names and with ids in lower case."""
    rows, _ = Source(connection, "", None, timedelta()).attempt(CAPACITIES)
    ids = CAPACITIES.col("Capacity Id").str.to_lowercase()
    rows = rows.with_columns(ids).filter(ids.str.contains(f"^{GUID.pattern}$"))
    names = [*CAPACITIES.required, *CAPACITIES.optional]
    return [
        {name: row[CAPACITIES.header(name)] for name in names if row.get(CAPACITIES.header(name))}
        for row in rows.iter_rows(named=True)
    ]


def entry_of(id_or_name: str, entries: list[Entry]) -> Entry:
    """Return the one capacity that a user's word stands for."""
    wanted = id_or_name.strip().lower()
    found = {
        entry["Capacity Id"]: entry
        for entry in entries
        if wanted in (entry["Capacity Id"], entry.get("Capacity name", "").lower())
    }
    if len(found) > 1:
        raise InputError(
            f'several capacities are named "{id_or_name}"; give an id: {listed(sorted(found))}'
        )
    if not found:
        names = {entry["Capacity Id"]: entry.get("Capacity name", "unnamed") for entry in entries}
        choices = listed([f"{name} ({guid})" for guid, name in names.items()], most=10)
        raise InputError(
            f'the Metrics app knows no capacity "{id_or_name}"; it lists {choices or "none"}.'
            f"{suggestion(id_or_name, [*names, *names.values()])}"
        )
    return found.popitem()[1]


def capacity_id(connection: Connection, id_or_name: str) -> str:
    """Return the capacity's GUID in lower case, which is safe in a query and in a file name."""
    if GUID.fullmatch(wanted := id_or_name.strip().lower()):
        return wanted
    return entry_of(id_or_name, listed_capacities(connection))["Capacity Id"]


def locate(source: Source, now: datetime) -> tuple[Source, pl.DataFrame]:
    """Return the source in a region that answers, and its series around the present.

    Reports disagree on when the region is needed and on which of its two names works, and a
    wrong one gives empty replies or an outage's error. So it is left out at first, and then each
    name is tried. Only the error from all of them is an outage.
    """
    regions, quiet, errors = [source.region], [], []
    for region in regions:
        elsewhere = replace(source, region=region)
        try:
            recent = _recent_series(elsewhere, now)
        except Exception as failure:
            if trouble(failure) is not Trouble.NO_LOCATION:
                raise
            errors.append(failure)
        else:
            if not recent.is_empty():
                return elsewhere, recent
            quiet.append((elsewhere, recent))
        if len(regions) == 1:
            regions += [name for name in _regions_of(source) if name != source.region]
    # A region that says nothing beside one that is down may just be the wrong one.
    if errors and not any(each.region for each, _ in quiet):
        raise errors[0]
    # It may have been paused for days, with older history still to fetch.
    return next((pair for pair in quiet if pair[0].region), quiet[0])


def _regions_of(source: Source) -> list[str]:
    try:
        entries = listed_capacities(source.connection)
    except Exception as failure:
        if trouble(failure) is not Trouble.NO_TABLE:
            raise
        return []
    entry = entry_of(source.capacity, entries) if entries else {}
    return list(dict.fromkeys(entry[c] for c in ("Region", "Region without default") if c in entry))


def _recent_series(source: Source, now: datetime) -> pl.DataFrame:
    minute, day = now.replace(second=0, microsecond=0), timedelta(days=1)
    try:
        return source.between(SERIES, minute - day, minute + day)
    except Exception as failure:
        if trouble(failure) is Trouble.NO_TABLE:
            raise InputError(
                f"the model has no table '{SERIES.name}': point"
                f" {option('model') if FLAGS else 'evaluate'} at the semantic model of the Fabric"
                " Capacity Metrics app, and update the app if it is old"
            ) from failure
        raise
