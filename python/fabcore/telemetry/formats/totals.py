"""Sums per item: they say who used the capacity, but not when, so they cannot be replayed."""

from dataclasses import replace

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader
from fabcore.telemetry import checks
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, Trust

_FIELDS = {
    "capacity": common.CAPACITY,
    "workspace": ("Workspace name", "Workspace", "Workspace Id"),
    "item": ("Item name", "Item", "Items", "Item Id"),
    "item_kind": ("Item kind",),
    "operation": ("Operation name", "Operation"),
    "user": ("User",),
    "experience": ("Experience",),
    "domain": ("Domain",),
    "domain_key": ("Domain unique key",),
    "billable": ("Billing type",),
    "cu_seconds": ("CU (s)",),
    "count": ("OperationCount", "Operations"),
}
_LABELS = (
    "capacity",
    "workspace",
    "item",
    "item_kind",
    "operation",
    "user",
    "experience",
    "domain",
)


def _read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    # A day is the app's own, so no zone moves it.
    days = reader.time("date", always_utc=True).dt.date() if "date" in reader else None
    frame = common.table(
        days,
        reader.number("cu_seconds").fill_null(0),
        *common.labels(reader, _LABELS),
        common.billable(reader),
        checks.whole_numbers(reader, "count", 0, limits.MAX_COUNT) if "count" in reader else None,
        _domain_key=reader.text("domain_key") if "domain_key" in reader else None,
    )
    checks.require(frame, reader, ["date"] if days is not None else [])
    return frame


def _domains(reader: ChunkReader, context: Context) -> pl.DataFrame:
    return common.table(reader.text("domain"), _domain_key=reader.text("domain_key"))


DOMAINS = Format(
    "Chargeback domains",
    "domains",
    Trust.MODEL,
    {column: _FIELDS[column] for column in ("domain", "domain_key")},
    ("domain", "domain_key"),
    _domains,
)
CHARGEBACK = Format(
    "Chargeback daily totals",
    "totals",
    Trust.MODEL,
    _FIELDS | {"date": ("Date",)},
    ("date", "cu_seconds", "item|workspace"),
    _read,
)
FUAM = replace(
    CHARGEBACK,
    name="FUAM daily totals",
    trust=Trust.COPY_OF_MODEL,
    fields={**CHARGEBACK.fields, "cu_seconds": ("TotalCUs",)},
)
MATRIX = Format(
    "Metrics app items matrix", "totals", Trust.EXPORT, _FIELDS, ("item", "cu_seconds"), _read
)
