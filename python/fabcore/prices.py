"""List prices, and the regions that prices go by. A scenario's `[prices]` overrides them.

Source: Microsoft's Fabric pricing page for US regions and its page on capacity overage. The
multipliers of on-demand billing are in `experiences`.
"""

import re
from datetime import date

from fabcore._util import packaged_rows

AS_OF = date(2026, 12, 1)
CURRENCY = "USD"
# Pay-as-you-go. Microsoft publishes no hourly price for the other families.
CU_HOUR_BY_FAMILY = {"F": 0.18}
# Users report this figure; Microsoft says "about 41%".
RESERVATION_DISCOUNT_PCT = 40.5
# Power BI Pro, per user.
VIEWER_MONTHLY_PRICE = 14.0
OVERAGE_MULTIPLIER = 3.0
HOURS_PER_MONTH = 730
WEEKS_PER_MONTH = HOURS_PER_MONTH / (7 * 24)
_AREAS = dict(packaged_rows("fabcore", "regions.csv"))


def region_key(region: str | None) -> str:
    """Return Azure's id of a region, or "" for none.

    >>> region_key("West Europe"), region_key("EU West"), region_key("US East 2")
    ('westeurope', 'westeurope', 'eastus2')
    """
    text = re.sub(r"[\W_]", "", region or "").lower()
    parts = re.fullmatch(r"(.+?)((?:north|south|east|west|central)+)(\d?)", text)
    return _AREAS[parts[1]].format(parts[2]) + parts[3] if parts and parts[1] in _AREAS else text
