"""The cost centre of each workspace, from a spreadsheet."""

from collections.abc import Mapping

import polars as pl

from fabcore._files import SourceLike, read_chunks
from fabcore.errors import InputError
from fabcore.telemetry import Names

COST_CENTRE = "cost_centre"
UNMAPPED = "(unmapped)"
Groups = SourceLike | Mapping[str, str]
_FIELDS = {
    "workspace": ("Workspace", "Workspace name", "Workspace Id"),
    COST_CENTRE: ("Cost centre", "Cost center"),
}


def cost_centres(groups: Groups, known: Names) -> dict[str, str]:
    """Return the cost centre of each workspace that has one. Names are matched ignoring case."""
    if isinstance(groups, Mapping):
        groups = pl.DataFrame(
            {"Workspace": map(str, groups), "Cost centre": map(str, groups.values())}
        )
    found: dict[str, str] = {}
    for reader in read_chunks(groups, fields=_FIELDS):
        if not all(name in reader for name in _FIELDS):
            raise InputError(
                f'{reader.chunk.name}: it needs the columns "Workspace" and "Cost centre"'
            )
        for row, (typed, centre) in enumerate(zip(*map(reader.text, _FIELDS), strict=True)):
            for name in known.aliases.get(typed.lower(), ()) if typed and centre else ():
                if found.setdefault(name, centre) != centre:
                    reader.fail(row, COST_CENTRE, f'an earlier row puts {name} in "{found[name]}"')
    if not found:
        raise InputError("groups: it gives no workspace of the telemetry a cost centre")
    return found
