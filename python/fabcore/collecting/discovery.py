"""Where the Metrics app is installed, and how it is set."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from fabcore.collecting.service import Service, ServiceError
from fabcore.errors import InputError, suggestion
from fabcore.wording import listed, option

# The workspace's name usually ends in the date of installation.
_APP = re.compile("capacity metrics", re.IGNORECASE)
_PAGE = 1000
_TO_LIST = (
    "You need a Power BI or Fabric licence in this tenant. For a service principal, a Fabric admin"
    ' must turn on the tenant setting "Allow service principals to use Power BI APIs" (also named'
    ' "Service principals can call Fabric public APIs") under Developer settings.'
)
_TO_OPEN = "You need the Contributor role, or a higher one, in the Metrics app's workspace."
_Entry = dict[str, Any]


@dataclass(frozen=True)
class App:
    workspace: str
    model: str
    path: str
    notes: tuple[str, ...]


def find_app(service: Service, workspace: str | None, model: str | None) -> App:
    """Return the app's model. Of several installations, the newest."""
    visible = _workspaces(service)
    workspaces = _matching(visible, workspace)
    if not workspaces:
        raise InputError(_no_workspace(visible, workspace))
    found: list[tuple[_Entry, _Entry]] = []
    others: list[str] = []
    for place in workspaces:
        models = service.listing(f"{_path('groups', place)}/datasets", _TO_OPEN)
        found += [(place, each) for each in _matching(models, model)]
        others += map(_name, models)
    if not found:
        raise InputError(
            f'no semantic model is named "{model or "Fabric Capacity Metrics"}" in'
            f" {listed([_name(place) for place in workspaces], 3)}, which holds"
            f" {listed(others, 10) or 'none'}; if it was renamed, give {option('model')}"
        )
    place, newest = max(found, key=lambda pair: str(pair[1].get("createdDate") or ""))
    notes = []
    if len(found) > 1:
        notes.append(
            f"The app is installed {len(found)} times. The newest was read, in {_name(place)}; for"
            f" another, give {option('workspace')}."
        )
    path = f"{_path('groups', place)}/{_path('datasets', newest)}"
    return App(_name(place), _name(newest), path, tuple(notes))


def parameters_of(service: Service, app: App, needed: bool) -> dict[str, str]:
    """Return the model's parameters, or none if they are refused and not `needed`."""
    needs = f"{_TO_OPEN} Or give the app's UTC_offset with {option('utc_offset_hours')}."
    try:
        entries = service.listing(f"{app.path}/parameters", needs)
    except ServiceError:
        if needed:
            raise
        return {}
    return {_name(entry): str(entry.get("currentValue")) for entry in entries}


def utc_offset_hours_in(parameters: dict[str, str]) -> float:
    try:
        return float(parameters["UTC_offset"].replace(",", "."))
    except (KeyError, ValueError):
        raise InputError(
            "the model's UTC_offset parameter is absent or not a number; say how many hours the"
            f" app's clock is ahead of UTC with {option('utc_offset_hours')}"
        ) from None


def _workspaces(service: Service) -> list[_Entry]:
    found: dict[str, _Entry] = {}
    while True:
        # The service may send a shorter page than was asked for, so only one with no news ends it.
        page = service.listing(f"groups?$top={_PAGE}&$skip={len(found)}", _TO_LIST)
        before = len(found)
        found |= {str(entry.get("id")): entry for entry in page}
        if len(found) == before:
            return list(found.values())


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


def _no_workspace(visible: list[_Entry], wanted: str | None) -> str:
    name = wanted or "Microsoft Fabric Capacity Metrics"
    return (
        f'none of the {len(visible):,} workspaces that you can open is named "{name}".'
        f"{suggestion(name, map(_name, visible))} A capacity admin installs the Fabric Capacity"
        " Metrics app from AppSource, and gives you a role in its workspace. If that was renamed,"
        f" give {option('workspace')}; if it is in another tenant, {option('tenant')}"
    )
