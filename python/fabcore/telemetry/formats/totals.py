"""Sums per item: they say who used the capacity, but not when, so they cannot be replayed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader
from fabcore.errors import InputError
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, Trust
from fabcore.wording import option

_FIELDS = {
    **common.CAPACITY,
    "workspace": ("Workspace name", "Workspace"),
    **common.IDS,
    "item": ("Item name", "Item", "Items"),
    "item_kind": ("Item kind",),
    "operation": ("Operation name", "Operation"),
    "user": ("User",),
    "experience": ("Experience",),
    "domain": ("Domain",),
    "domain_key": ("Domain unique key",),
    "billable": ("Billing type",),
    "cu_seconds": ("CU (s)",),
    "count": ("OperationCount", "Operations"),
    "users": ("UserCount", "Users"),
    "rejected": ("RejectedOperationCount", "Rejected operations", "Rejected count", "rejected"),
    "throttling_minutes": ("ThrottlingInMin", "Throttling (min)", "throttling_minutes"),
}


def _figures(reader: ChunkReader) -> Iterator[pl.Series]:
    """Yield the counts beside the cost. A user's column of such a name may hold other things."""
    for column in ("users", "rejected", "throttling_minutes"):
        with suppress(InputError):
            if column in reader:
                yield reader.number(column).cast(schema.TOTALS[column], strict=False)


def _has_no_times(reader: ChunkReader) -> bool:
    """Rows with times are operations that lack a column, never totals."""
    return not common.has_header(reader, *common.TIMES)


def _read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    # A day is the app's own, so no zone moves it.
    times = common.time(reader, "date", always_utc=True)
    days = None if times is None else times.dt.date()
    frame = common.table(
        days,
        reader.number("cu_seconds").fill_null(0),
        *common.labels(reader),
        common.billable(reader),
        *_figures(reader),
        checks.whole_numbers(reader, "count", 0, limits.MAX_COUNT) if "count" in reader else None,
        _domain_key=reader.text("domain_key") if "domain_key" in reader else None,
        _time=times,
    )
    checks.require(frame, reader, ["date"] if days is not None else [])
    if days is None and (timed := [c.name for c in reader.chunk.frame if _looks_timed(c)]):
        raise InputError(
            f'{reader.chunk.name}: if "{timed[0].strip()}" says when the work ran, give'
            f" {option('columns', {'date': timed[0].strip()})}; if not, remove that column"
        )
    return frame


def _looks_timed(column: pl.Series) -> bool:
    top = column.head(20).drop_nulls()
    if column.dtype != pl.String:
        return column.dtype in (pl.Date, pl.Datetime)
    return bool(len(top) and top.str.contains(r"^\d{1,4}[-/.]\d\d?[-/.]\d{2,4}([ T]|$)").all())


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
    _FIELDS | {"date": ("Date", "Datetime", "Day")},
    ("date", "cu_seconds", "item|workspace|item_id|workspace_id"),
    _read,
    mappable=True,
    fits=_has_no_times,
)
FUAM = replace(
    CHARGEBACK,
    name="FUAM daily totals",
    trust=Trust.COPY_OF_MODEL,
    fields={**CHARGEBACK.fields, "cu_seconds": ("TotalCUs",)},
)
MATRIX = Format(
    "Metrics app items matrix",
    "totals",
    Trust.EXPORT,
    _FIELDS,
    ("item|item_id", "cu_seconds"),
    _read,
    fits=_has_no_times,
)
