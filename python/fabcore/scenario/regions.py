"""Azure's regions, under one name each."""

import re

from fabcore._util import packaged_rows

_IDS = {row[0]: row[1] for row in packaged_rows(__package__, "regions.csv")}


def region_key(region: str | None) -> str:
    """Return Azure's id of a region, or "" for none.

    >>> region_key("West Europe"), region_key("EU West"), region_key("US East 2")
    ('westeurope', 'westeurope', 'eastus2')
    """
    text = re.sub(r"[\W_]", "", region or "").lower()
    parts = re.fullmatch(r"(.+?)((?:north|south|east|west|central)+)(\d?)", text)
    return _IDS[parts[1]].format(parts[2]) + parts[3] if parts and parts[1] in _IDS else text
