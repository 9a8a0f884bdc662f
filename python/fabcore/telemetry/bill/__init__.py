"""The Azure bill: `exports` reads it, `runs` counts each row once, and `Bill` sums it up."""

from fabcore.telemetry.bill.account import Bill
from fabcore.telemetry.bill.exports import FORMATS
from fabcore.telemetry.bill.runs import merged
