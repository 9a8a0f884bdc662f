"""Where the Metrics app is installed, and how it is set."""

import re
from datetime import timedelta
from typing import Any, NamedTuple
from urllib.parse import quote

from fabcore.collecting import clock
from fabcore.collecting.service import Service, ServiceError
from fabcore.errors import InputError, suggestion
from fabcore.wording import Caveat, worded

# The workspace's name usually ends in the date of installation.
_APP = re.compile("capacity metrics", re.IGNORECASE)
_PAGE = 1000
_TO_LIST = (
    "You need a Power BI or Fabric licence in this tenant. For a service principal, a Fabric admin"
    ' must turn on the tenant setting "Allow service principals to use Power BI APIs" (also named'
    ' "Service principals can call Fabric public APIs") under Developer settings.'
)
_TO_OPEN = "You need the Contributor role, or a higher one, in the Metrics app's workspace."
_OR_GIVE_OFFSET = " You can give the app's UTC_offset with {--utc_offset_hours}."
_NO_WORKSPACE = (
    'none of the {count:,} workspaces that you can open is named "{name}".{hint} A capacity admin'
    " installs the Fabric Capacity Metrics app from AppSource, and gives you a role in its"
    " workspace. If that was renamed, give {--workspace}; if it is in another tenant, {--tenant}"
)
_NO_MODEL = (
    'no semantic model is named "{name}" in {places:list}, which holds {others:list}; if it was'
    " renamed, give {--model}"
)
_SEVERAL = (
    "The app is installed {count} times. The newest was read, in {name}; for another, give"
    " {--workspace}."
)
_Entry = dict[str, Any]


class App(NamedTuple):
    workspace: str
    model: str
    path: str
    parameters: list[str]
    utc_offset: timedelta
    caveats: list[Caveat]


def find_app(
    service: Service, workspace: str | None, model: str | None, utc_offset: timedelta | None
) -> App:
    """Return the app's model, with its own offset unless one is given. Of several, the newest."""
    visible = _workspaces(service)
    if not (workspaces := _matching(visible, workspace)):
        name = workspace or "Microsoft Fabric Capacity Metrics"
        hint = suggestion(name, map(_name, visible))
        raise InputError(_NO_WORKSPACE, "no_app", count=len(visible), name=name, hint=hint)
    installed: list[tuple[_Entry, _Entry]] = []
    others: list[str] = []
    for place in workspaces:
        models = service.listing(f"{_path('groups', place)}/datasets", _TO_OPEN)
        installed += [(place, each) for each in _matching(models, model)]
        others += map(_name, models)
    if not installed:
        places = [_name(place) for place in workspaces]
        name = model or "Fabric Capacity Metrics"
        raise InputError(_NO_MODEL, "no_app", name=name, places=places, others=others or ["none"])
    place, newest = max(installed, key=lambda pair: str(pair[1].get("createdDate") or ""))
    note = Caveat("several_apps", _SEVERAL, count=len(installed), name=_name(place))
    path = f"{_path('groups', place)}/{_path('datasets', newest)}"
    try:
        entries = service.listing(f"{path}/parameters", worded(_TO_OPEN + _OR_GIVE_OFFSET))
    except ServiceError:
        if utc_offset is None:
            raise
        entries = []
    parameters = {_name(entry): str(entry.get("currentValue")) for entry in entries}
    offset = _utc_offset(parameters) if utc_offset is None else utc_offset
    caveats = [note] if len(installed) > 1 else []
    return App(_name(place), _name(newest), path, list(parameters), offset, caveats)


def _utc_offset(parameters: dict[str, str]) -> timedelta:
    try:
        hours = float(parameters["UTC_offset"].replace(",", "."))
    except (KeyError, ValueError):
        problem = "the model's UTC_offset parameter is absent or not a number." + _OR_GIVE_OFFSET
        raise InputError(problem, "no_offset") from None
    return clock.utc_offset(hours)


def _workspaces(service: Service) -> list[_Entry]:
    workspaces: dict[str, _Entry] = {}
    while True:
        # The service may send a shorter page than was asked for, so only one with no news ends it.
        page = service.listing(f"groups?$top={_PAGE}&$skip={len(workspaces)}", _TO_LIST)
        before = len(workspaces)
        workspaces |= {str(entry.get("id")): entry for entry in page}
        if len(workspaces) == before:
            return list(workspaces.values())


def _name(entry: _Entry) -> str:
    return str(entry.get("name") or entry.get("id"))


def _path(kind: str, entry: _Entry) -> str:
    return f"{kind}/{quote(str(entry.get('id')), safe='')}"


def _matching(entries: list[_Entry], id_or_name: str | None) -> list[_Entry]:
    if not id_or_name:
        return [entry for entry in entries if _APP.search(_name(entry))]
    wanted = id_or_name.strip().lower()
    exact = [e for e in entries if wanted in (_name(e).lower(), str(e.get("id")).lower())]
    return exact or [e for e in entries if re.match(rf"{re.escape(wanted)} \d", _name(e).lower())]
