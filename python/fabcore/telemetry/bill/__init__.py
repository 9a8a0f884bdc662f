"""The Azure bill: `exports` reads it, and `Bill` sums it up."""

from fabcore.telemetry.bill.account import Bill
from fabcore.telemetry.bill.exports import FORMATS, merged
