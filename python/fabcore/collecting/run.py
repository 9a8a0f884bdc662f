"""One run of `collect`, over one capacity or a whole tenant."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated
from uuid import UUID

from fabcore._files import Options
from fabcore.collecting import clock
from fabcore.collecting.account import Collection, SuspectDataWarning, TenantCollection
from fabcore.collecting.capacities import Entry, entry_of, is_outage, listed_capacities
from fabcore.collecting.connection import Connection, Progress
from fabcore.collecting.copying import Copier
from fabcore.collecting.credentials import SIGN_INS, credential_for
from fabcore.collecting.diagnosis import Diagnosis, diagnosed
from fabcore.collecting.discovery import find_app
from fabcore.collecting.service import API_URL, Credential, Service, ServiceError
from fabcore.collecting.source import Source
from fabcore.errors import InputError, bad_value
from fabcore.options import Option, checked
from fabcore.telemetry import GUID, ingest_sources, prepare_folder
from fabcore.wording import Caveat, Weight

_DAYS = Option("Today and this many days before it.  [default: all that FOLDER lacks]", least=1)
_OFFSET = Option("The app's UTC_offset, if unreadable.", flags="--utc-offset", metavar="HOURS")
_CAPACITIES = Option("Only this one, by name or id.", flags="--capacity", metavar="NAME", many=True)
_SIGN_IN = Option("How to sign in.  [default: the first that is set up]", choices=SIGN_INS)
_TENANT = Option("The tenant to sign in to, if not your own.", metavar="ID")
_WORKSPACE = Option("The app's workspace, if it was renamed.", metavar="NAME")
_MODEL = Option("The app's semantic model, if it was renamed.", metavar="NAME")
_DIAGNOSE = Option("Copy nothing; write the model's tables, columns and errors, without names.")


@checked
def collect(
    evaluate: Callable[[str], object],
    capacity: str | UUID,
    days: Annotated[int, _DAYS],
    folder: str | os.PathLike[str],
    *,
    utc_offset_hours: Annotated[float | None, _OFFSET] = None,
    region: str | None = None,
    progress: Progress | None = None,
) -> Collection:
    """Return the account of copying one capacity's history into a folder that `read` takes.

    `evaluate` runs one DAX query on the Metrics app's semantic model and returns a pandas or
    polars frame, a list of row dicts or an executeQueries reply. `capacity` is an id or a name.
    The run covers today (UTC), the `days` days before it, and any day that an earlier run left
    open. An exception from `evaluate` passes through: what was stored stays.
    """
    if not callable(evaluate):
        fix = "give a function that runs one DAX query, such as one around sempy's evaluate_dax"
        raise InputError(fix, parameter="evaluate")
    if not isinstance(capacity, str | UUID) or not str(capacity).strip():
        raise bad_value("capacity", capacity, "give one capacity's id or name")
    if region is not None and not (isinstance(region, str) and region.isprintable()):
        raise bad_value("region", region, 'give a name such as "West Europe"')
    utc_offset = clock.utc_offset(utc_offset_hours or 0)
    path = prepare_folder(folder)
    connection = Connection(evaluate, progress or (lambda line: None))
    if not GUID.fullmatch(guid := str(capacity).strip().lower()):
        guid = entry_of(str(capacity), listed_capacities(connection))["Capacity Id"]
    copy = _copy(Source(connection, guid, region, utc_offset), days, path)
    copy.caveats.extend(_ingested(path))
    if utc_offset_hours is None:
        template = "The app's clock was taken as UTC. If it is not, give {--utc_offset_hours}."
        copy.caveats.append(Caveat("clock_assumed", template))
    if (answering := connection.answering) and answering[1] != region:
        template = 'The model was asked under the region "{region}".'
        copy.caveats.append(Caveat("region_found", template, Weight.ASIDE, region=answering[1]))
    if copy.suspect:
        warnings.warn(f"capacity {guid}: {' '.join(copy.suspect)}", SuspectDataWarning, 3)
    return replace(copy, queries=connection.queries)


@checked
def collect_tenant(
    folder: str | os.PathLike[str],
    *,
    capacities: Annotated[str | Sequence[str], _CAPACITIES] = (),
    days: Annotated[int | None, _DAYS] = None,
    sign_in: Annotated[str | None, _SIGN_IN] = None,
    tenant: Annotated[str | None, _TENANT] = None,
    credential: Credential | None = None,
    workspace: Annotated[str | None, _WORKSPACE] = None,
    model: Annotated[str | None, _MODEL] = None,
    utc_offset_hours: Annotated[float | None, _OFFSET] = None,
    diagnose: Annotated[bool, _DIAGNOSE] = False,
    progress: Progress | None = None,
    api_url: str = API_URL,
) -> TenantCollection | Diagnosis:
    """Return the account of copying the Metrics app's history into a folder that `read` takes.

    One capacity's failure is listed in `failures` and does not stop the others. `credential`
    replaces `sign_in`: one of azure-identity, or a function that gives a token. `progress` gets a
    line per step, and `api_url` may name a stand-in for Power BI on 127.0.0.1.
    """
    utc_offset = None if utc_offset_hours is None else clock.utc_offset(utc_offset_hours)
    say = progress or (lambda line: None)
    service = Service(credential or credential_for(sign_in, tenant, say), api_url, say)
    with service.session:
        path = prepare_folder(folder)
        app = find_app(service, workspace, model, utc_offset)
        say(f"Reading {app.model} in {app.workspace}")
        connection = Connection(partial(service.evaluate, app.path), say)
        connection.parameters = app.parameters or connection.parameters
        anywhere = Source(connection, utc_offset=app.utc_offset)
        if diagnose:
            return diagnosed(anywhere, path, [app.workspace, app.model])
        copies, failures = _copy_each(anywhere, capacities, days, path)
    caveats = app.caveats + _ingested(path)
    return TenantCollection(path, app.workspace, copies, failures, caveats, connection.queries)


def _ingested(path: Path) -> list[Caveat]:
    """Add the replies to the folder's store. Return a warning if they cannot be read together."""
    try:
        ingest_sources([], path, Options(), None)
    except InputError as error:
        template = "The replies are saved, but the folder cannot be read: {reason}"
        return [Caveat("unreadable", template, Weight.WARNING, reason=str(error))]
    return []


def _copy_each(
    anywhere: Source, wanted: Sequence[str], days: int | None, path: Path
) -> tuple[tuple[Collection, ...], tuple[str, ...]]:
    """Return the account of each capacity that was copied, and a sentence for each other."""
    connection = anywhere.connection
    if not (entries := listed_capacities(connection)):
        raise InputError(
            "the Metrics app lists no capacity. It shows those of which its owner is a capacity"
            " admin, as of its semantic model's last refresh"
        )
    asked = list(dict.fromkeys(wanted or entries))
    copies = []
    failures = []
    for number, typed in enumerate(asked, 1):
        name = entries[typed]["Capacity name"] if typed in entries else typed
        lead = f"{name} ({number} of {len(asked)}): "
        try:
            entry = entry_of(typed, entries)
            source = replace(anywhere, capacity=entry["Capacity Id"])
            copies.append(_copy(source, days, path, entry, lead))
        except InputError as failure:  # the other capacities' history is expiring too
            if isinstance(failure, ServiceError):
                listed_capacities(connection)  # raises if the fault is not this capacity's own
            failures.append(f"{name}: {failure}")
    silent = [each for each in copies if each.suspect and not each.fetched_rows]
    # Most tenants list a capacity that is out of use.
    if wanted or len(silent) == len(copies):
        failures += [f"{each.name}: the model sent no rows" for each in silent]
    return tuple(copies), tuple(failures)


def _copy(
    asked: Source, days: int | None, path: Path, entry: Entry | None = None, lead: str = ""
) -> Collection:
    """Return the account of copying a capacity, which starts again after an outage."""
    return asked.connection.outlasting(
        lambda: Copier(asked, path, lead).copy(days, entry), lambda: is_outage(asked)
    )
