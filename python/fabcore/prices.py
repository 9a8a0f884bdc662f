"""List prices, apart from the logic that applies them. A scenario's `[prices]` overrides them.

Source: Microsoft's Fabric pricing page for US regions and its page on capacity overage. The
multipliers of on-demand billing are in `experiences`.
"""

from datetime import date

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
