"""Which capacity the user means, and the region under which the model answers for it."""

from dataclasses import replace
from datetime import datetime, timedelta

import polars as pl

from fabcore._util import listed
from fabcore.collecting import dax
from fabcore.collecting.connection import Connection, Trouble, trouble
from fabcore.collecting.replies import conform
from fabcore.collecting.source import Source
from fabcore.collecting.tables import CAPACITIES, SERIES
from fabcore.errors import InputError, suggestion
from fabcore.telemetry import GUID

_Entry = dict[str, str]


def capacity_id(connection: Connection, id_or_name: str) -> str:
    """The capacity's GUID in lower case, which is safe in a query and in a file name."""
    wanted = id_or_name.strip().lower()
    if GUID.fullmatch(wanted):
        return wanted
    entries = _listed(connection)
    ids = {e["Capacity Id"] for e in entries if e.get("Capacity name", "").lower() == wanted}
    if len(ids) > 1:
        raise InputError(
            f'several capacities are named "{id_or_name}"; give an id: {listed(sorted(ids))}'
        )
    if not ids:
        raise _unknown(id_or_name, entries)
    return ids.pop()


def locate(source: Source, now: datetime) -> tuple[Source, pl.DataFrame]:
    """The source in a region that answers, and its series around the present.

    Reports disagree on when the region is needed and on which of its two names works, and a
    wrong one gives empty replies. So it is left out at first, and then each name is tried.
    """
    recent = _recent_series(source, now)
    if not recent.is_empty():
        return source, recent
    try:
        entries = _listed(source.connection)
    except Exception as failure:
        if trouble(failure) is not Trouble.NO_TABLE:
            raise
        entries = []
    entry = next((e for e in entries if e["Capacity Id"] == source.capacity), {})
    if entries and not entry:
        raise _unknown(source.capacity, entries)
    regions = [entry[name] for name in ("Region", "Region without default") if name in entry]
    for region in dict.fromkeys(regions):
        elsewhere = replace(source, region=region)
        if region != source.region and not (found := _recent_series(elsewhere, now)).is_empty():
            return elsewhere, found
    # It may have been paused for days, with older history still to fetch.
    return replace(source, region=source.region or entry.get("Region")), recent


def _recent_series(source: Source, now: datetime) -> pl.DataFrame:
    minute, day = now.replace(second=0, microsecond=0), timedelta(days=1)
    try:
        return source.between(SERIES, minute - day, minute + day)
    except Exception as failure:
        if trouble(failure) is Trouble.WRONG_REGION:
            return conform(pl.DataFrame(), SERIES, source.utc_offset)
        if trouble(failure) is Trouble.NO_TABLE:
            raise InputError(
                f"the model has no table '{SERIES.name}': point evaluate at the semantic model "
                "of the Fabric Capacity Metrics app, and update the app if it is old"
            ) from failure
        raise


def _listed(connection: Connection) -> list[_Entry]:
    rows = conform(connection.ask(dax.query(dax.rows(CAPACITIES))).rows, CAPACITIES, timedelta())
    ids = CAPACITIES.col("Capacity Id").str.to_lowercase()
    rows = rows.with_columns(ids).filter(ids.str.contains(f"^{GUID.pattern}$"))
    names = [*CAPACITIES.required, *CAPACITIES.optional]
    return [
        {name: row[CAPACITIES.header(name)] for name in names if row.get(CAPACITIES.header(name))}
        for row in rows.iter_rows(named=True)
    ]


def _unknown(wanted: str, entries: list[_Entry]) -> InputError:
    names = {entry["Capacity Id"]: entry.get("Capacity name", "unnamed") for entry in entries}
    choices = listed([f"{name} ({guid})" for guid, name in names.items()], most=10)
    return InputError(
        f'the Metrics app knows no capacity "{wanted}"; it lists {choices or "none"}.'
        f"{suggestion(wanted, [*names, *names.values()])}"
    )
