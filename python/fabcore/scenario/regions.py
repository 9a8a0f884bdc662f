"""Azure's regions, under one name each."""

import re

# Bills abbreviate: "EU West" is West Europe, and "AU East" is Australia East.
_NAMED_LAST = {"eu": "europe", "europe": "europe", "us": "us", "ap": "asia", "asia": "asia"}
_NAMED_LAST |= {"in": "india", "india": "india"}
_NAMED_FIRST = {"ae": "uae", "at": "austria", "au": "australia", "be": "belgium", "br": "brazil"}
_NAMED_FIRST |= {"ca": "canada", "ch": "switzerland", "cl": "chile", "cn": "china", "de": "germany"}
_NAMED_FIRST |= {"es": "spain", "fr": "france", "id": "indonesia", "il": "israel", "it": "italy"}
_NAMED_FIRST |= {"ja": "japan", "kr": "korea", "mx": "mexico", "my": "malaysia", "no": "norway"}
_NAMED_FIRST |= {"nz": "newzealand", "pl": "poland", "qa": "qatar", "se": "sweden", "tw": "taiwan"}
_NAMED_FIRST |= {"za": "southafrica"}


def region_key(region: str | None) -> str:
    """Return Azure's id of a region, or "" for none.

    >>> region_key("West Europe"), region_key("EU West"), region_key("US East 2")
    ('westeurope', 'westeurope', 'eastus2')
    """
    text = re.sub(r"[\W_]", "", region or "").lower()
    if not (parts := re.fullmatch(r"(.+?)((?:north|south|east|west|central)+)(\d?)", text)):
        return text
    area, side, number = parts.groups()
    if area in _NAMED_LAST:
        return side + _NAMED_LAST[area] + number
    return _NAMED_FIRST.get(area, area) + side + number
