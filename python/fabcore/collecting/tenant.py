"""One run over a tenant: sign in, find the Metrics app, and copy each of its capacities."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from fabcore.collecting import clock, facts
from fabcore.collecting.account import Collection, TenantCollection
from fabcore.collecting.capacities import Entry, entry_of, listed_capacities
from fabcore.collecting.connection import Connection, Progress
from fabcore.collecting.credentials import credential_for
from fabcore.collecting.discovery import find_app, parameters_of, utc_offset_hours_in
from fabcore.collecting.run import check_days, copy_capacity
from fabcore.collecting.service import API_URL, Credential, Service, ServiceError
from fabcore.collecting.source import Source
from fabcore.collecting.store import Store, prepare_folder
from fabcore.errors import InputError


def collect_tenant(
    folder: str | os.PathLike[str],
    *,
    capacities: str | Sequence[str] = (),
    days: int | None = None,
    sign_in: str | None = None,
    tenant: str | None = None,
    credential: Credential | None = None,
    workspace: str | None = None,
    model: str | None = None,
    utc_offset_hours: float | None = None,
    progress: Progress | None = None,
    api_url: str = API_URL,
) -> TenantCollection:
    """Return the account of copying the Metrics app's history into a folder that `read` takes.

    One capacity's failure is listed in `failures` and does not stop the others.

    Args:
        capacities: Names or ids. By default, all that the app lists.
        days: Today (UTC) and this many days before it. By default, all that the folder lacks.
        sign_in: "environment", "cli" or "device". By default, the first that is set up.
        tenant: The id or domain to sign in to.
        credential: Instead of `sign_in`: one of azure-identity, or a function that gives a token.
        workspace, model: A name or an id, if the app's were renamed.
        utc_offset_hours: The app's `UTC_offset` parameter, if you may not read it.
        progress: Called with a line per step.
        api_url: A stand-in for Power BI on 127.0.0.1, for tests.
    """
    if days is not None:
        check_days(days)
    if utc_offset_hours is not None:
        clock.utc_offset(utc_offset_hours)
    say = progress or (lambda line: None)
    credential = credential or credential_for(sign_in, tenant, say)
    with closing(Service(credential, api_url, say)) as service:
        path = prepare_folder(folder)
        app = find_app(service, workspace, model)
        say(f"Reading {app.model} in {app.workspace}")
        connection = Connection(partial(service.evaluate, app.path), say)
        if parameters := parameters_of(service, app, needed=utc_offset_hours is None):
            connection.spellings.parameters = list(parameters)
        if utc_offset_hours is None:
            utc_offset_hours = utc_offset_hours_in(parameters)
        anywhere = Source(connection, "", None, clock.utc_offset(utc_offset_hours))
        wanted = [capacities] if isinstance(capacities, str) else list(capacities)
        copied, failures = _copy_each(anywhere, wanted, days, path, say)
    return TenantCollection(path, app.workspace, copied, failures, app.notes, connection.queries)


def _copy_each(
    anywhere: Source, wanted: list[str], days: int | None, folder: Path, say: Progress
) -> tuple[tuple[Collection, ...], tuple[str, ...]]:
    entries = listed_capacities(anywhere.connection)
    if not entries:
        raise InputError(
            "the Metrics app lists no capacity. It shows those of which its owner is a capacity"
            " admin, as of its semantic model's last refresh"
        )
    names = {entry["Capacity Id"]: entry.get("Capacity name") for entry in entries}
    asked = list(dict.fromkeys(wanted or names))
    copied, failures = [], []
    for number, typed in enumerate(asked, 1):
        name = names.get(typed) or typed
        lead = f"{name} ({number} of {len(asked)})"
        try:
            copied.append(
                _copy(anywhere, entry_of(typed, entries), days, folder, partial(_led, say, lead))
            )
        except ServiceError:
            raise
        except InputError as failure:  # the other capacities' history is expiring too
            failures.append(f"{name}: {failure}")
    silent = [each for each in copied if each.suspect and not each.fetched_rows]
    # Most tenants list a capacity that is out of use.
    if wanted or len(silent) == len(copied):
        failures += [f"{each.name}: the model sent no rows" for each in silent]
    return tuple(copied), tuple(failures)


def _led(say: Progress, lead: str, line: str) -> None:
    say(f"{lead}: {line}")


def _copy(
    anywhere: Source, entry: Entry, days: int | None, folder: Path, say: Progress
) -> Collection:
    guid = entry["Capacity Id"]
    source, account = copy_capacity(replace(anywhere, capacity=guid), days, folder, say)
    store, notes = Store(folder, guid), []
    # Its name alone would pass for a capacity to plan.
    if store.has_history():
        facts.copy_region(entry, store)
        notes = facts.copy_model_sizes(source, store)
    return replace(account, name=entry.get("Capacity name", guid), notes=tuple(notes))
