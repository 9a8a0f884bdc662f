"""Which capacity the user means, and the region under which the model answers for it."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from fabcore.collecting import clock
from fabcore.collecting.connection import Connection, Trouble, trouble
from fabcore.collecting.source import Source
from fabcore.collecting.tables import CAPACITIES, SERIES
from fabcore.dates import DAY
from fabcore.errors import InputError, suggestion
from fabcore.telemetry import GUID
from fabcore.wording import FLAGS, listed

# A row of the table Capacities.
Entry = dict[str, str]


def listed_capacities(connection: Connection) -> dict[str, Entry]:
    """Return the app's capacities by GUID, which is safe in a query and in a file name."""
    ids = pl.col("Capacity Id").str.to_lowercase()
    rows = connection.outlasting(lambda: Source(connection).whole(CAPACITIES))
    rows = rows.filter(ids.str.contains(f"^{GUID.pattern}$"))
    rows = rows.with_columns(ids, pl.col("Capacity name").fill_null(ids))
    return {row["Capacity Id"]: row for row in rows.iter_rows(named=True)}


def entry_of(id_or_name: str, entries: dict[str, Entry]) -> Entry:
    """Return the one capacity that a user's word stands for."""
    wanted = id_or_name.strip().lower()
    names = {guid: entry["Capacity name"] for guid, entry in entries.items()}
    meant = sorted(guid for guid, name in names.items() if wanted in (guid, name.lower()))
    if len(meant) > 1:
        raise InputError(
            f'several capacities are named "{id_or_name}"; give an id: {listed(meant)}'
        )
    if not meant:
        choices = listed([f"{name} ({guid})" for guid, name in names.items()], most=10)
        raise InputError(
            f'the Metrics app knows no capacity "{id_or_name}"; it lists {choices or "none"}.'
            f"{suggestion(id_or_name, [*names, *names.values()])}"
        )
    return entries[meant[0]]


def locate(asked: Source) -> tuple[Source, pl.DataFrame]:
    """Return the source in a region that answers, and its series around the present.

    Reports disagree on when the region is needed and on which of its two names works, and a
    wrong one gives empty replies or an error. So it is left out at first, and then each name is
    tried.
    """
    regions = [asked.region]
    quiet: list[tuple[Source, pl.DataFrame]] = []
    errors = []
    for region in regions:
        source = replace(asked, region=region)
        try:
            recent = _recent_series(source)
        except Exception as failure:
            if trouble(failure) not in (Trouble.NO_LOCATION, Trouble.SERVER_ERROR):
                raise
            errors.append(failure)
        else:
            if recent.height:
                asked.connection.answering = source.capacity, region
                return source, recent
            quiet.append((source, recent))
        if len(regions) == 1:
            entries = listed_capacities(asked.connection)
            entry = entry_of(asked.capacity, entries) if entries else {}
            names = (entry.get("Region"), entry.get("Region without default"))
            regions += [name for name in dict.fromkeys(names) if name not in (None, region)]
    # It may have been paused for days, with older history still to fetch. But silence without a
    # region, beside an error with one, may only mean that the region is needed.
    in_a_region = [pair for pair in quiet if pair[0].region]
    if errors and not in_a_region:
        raise errors[0]
    return (in_a_region or quiet)[0]


def is_outage(failing: Source) -> bool:
    """Return whether no capacity answers. A dead trial gives an outage's error, but alone."""
    answering = failing.connection.answering
    others = [(guid, None) for guid in listed_capacities(failing.connection)]
    for guid, region in [answering] if answering else set(others) - {(failing.capacity, None)}:
        with suppress(Exception):
            locate(replace(failing, capacity=guid, region=region))
            return False
    return True


def _recent_series(source: Source) -> pl.DataFrame:
    minute = clock.now().replace(second=0, microsecond=0)
    try:
        return source.between(SERIES, minute - DAY, minute + DAY)
    except Exception as failure:
        if trouble(failure) is not Trouble.NO_TABLE:
            raise
        raise InputError(
            f"the model has no table '{SERIES.name}': point {FLAGS.get('model', 'evaluate')} at the"
            " semantic model of the Fabric Capacity Metrics app, and update the app if it is old"
        ) from failure
