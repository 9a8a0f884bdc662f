"""Real-Time hub's capacity events: operations, 30-second summaries and changes of state.

Their times are UTC even where they carry no zone, so `--timezone` does not move them.
"""

from collections.abc import Iterator

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader, squash
from fabcore._util import dictionary_encode
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.ids import read_ids, real_ids
from fabcore.telemetry.parsed import Context, Format, Tally, Trust
from fabcore.timepoints import TIME

_MAX_DURATION_MS = limits.MAX_SPAN.total_seconds() * 1000
_LONGEST_ROW_NUMBER = 12
# Beside an `event_id`, a plain `id` is the table's own row number.
_ENVELOPE = {"event": ("eventId", "id"), "type": ("type", "eventType")}
_CAPACITY = {
    "capacity": ("capacityFriendlyName", "capacityName"),
    "capacity_id": ("capacityId",),
    "sku": ("capacitySku",),
}


def _name(reader: ChunkReader, column: str) -> pl.Series | None:
    """Return the names, less those that the event marks as placeholders beside an id."""
    if column not in reader:
        return None
    names = reader.label(column)
    if f"{column}_is_virtual" not in reader or f"{column}_id" not in reader:
        return names
    is_real = (
        ~reader.flag(f"{column}_is_virtual") | reader.label(f"{column}_id", real_ids).is_null()
    )
    return pl.select(pl.when(is_real.fill_null(True)).then(names)).to_series()


def _event_ids(reader: ChunkReader) -> dict[str, pl.Series]:
    """Return a hash of each event's id, and whether it is a plain number, as a row number is."""
    ids = read_ids(reader, "event")
    if (ids.str.len_bytes() > _LONGEST_ROW_NUMBER).all(ignore_nulls=False):
        return {"_event": ids.hash(), "_is_numbered": ids.is_null()}
    # Zero is no id, but counting may start there.
    ids = pl.select(pl.when(reader.text("event") == "0").then(pl.lit("0")).otherwise(ids))[:, 0]
    return {
        "_event": pl.select(pl.when(ids.is_not_null()).then(ids.hash())).to_series(),
        "_is_numbered": ids.str.contains(rf"^\d{{1,{_LONGEST_ROW_NUMBER}}}$").fill_null(False),
    }


def _interval(reader: ChunkReader, begun: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the start and end. A Spark slice ends at its `consumptionStartTime`."""
    duration_ms = reader.number("duration_ms")
    checks.check_amount(duration_ms, reader, _MAX_DURATION_MS, "milliseconds")
    reader.refuse(
        duration_ms.is_null() & (reader.number("cu_seconds") > 0), "duration_ms", "it needs a value"
    )
    duration = (duration_ms.fill_null(0) * 1000).cast(pl.Int64)
    consumed = reader.time("end", always_utc=True).to_physical()
    end = pl.select(pl.max_horizontal(consumed, begun.to_physical() + duration)).to_series()
    return (end - duration).cast(TIME), end.cast(TIME)


def _operations(reader: ChunkReader, context: Context) -> pl.DataFrame:
    begun = reader.time("start", always_utc=True)
    start, end = _interval(reader, begun)
    mode = common.billing_mode(reader)
    template = "Counted {n:# event} with no known billingMode as billed to the capacity."
    context.tally.count(mode.null_count(), "billing_mode_unknown", template)
    return common.table(
        common.kind(reader),
        common.number(reader, "cu_seconds", 1000),
        *(
            common.label(reader, n)
            for n in common.NAMES
            if n in reader and n not in ("workspace", "item")
        ),
        common.operation_id(reader),
        common.number(reader, "delay_seconds", 1000),
        common.billable(reader, 'use "Public" or "Preview"'),
        mode if "billing_mode" in reader else None,
        common.time(reader, "smoothing_start", always_utc=True),
        common.time(reader, "smoothing_end", always_utc=True),
        common.sku(reader),
        start=start,
        end=end,
        workspace=_name(reader, "workspace"),
        item=_name(reader, "item"),
        _begun=begun,
        **_event_ids(reader),
    )


def _summaries(reader: ChunkReader, context: Context) -> pl.DataFrame:
    interactive, background, total = (
        common.divided(reader.number(name), 1000)
        for name in ("interactive_cu_seconds", "background_cu_seconds", "total")
    )
    sku = common.sku(reader)
    frame = common.table(
        reader.time("timepoint", always_utc=True),
        common.base_cu(reader, sku),
        sku,
        *common.labels(reader),
        interactive.fill_null((total - background).clip(0)),
        background.fill_null((total - interactive).clip(0)),
        common.number(reader, "carryforward_cu_seconds", 1000),
        common.unless_zero(common.number(reader, "overage_cu_seconds", 1000)),
        common.unless_zero(common.overage_threshold(reader, 3_600_000)),
        reader.label("region").alias("_region") if "region" in reader else None,
        *(reader.number(name, percent_sign=1) for name in schema.GAUGES if name in reader),
    )
    checks.require(frame, reader, ("interactive_cu_seconds", "background_cu_seconds"))
    unbilled = reader.number("preview_1").fill_null(0) + reader.number("preview_2").fill_null(0)
    common.count_unbilled(unbilled, context)
    return frame


def states(reader: ChunkReader, always_utc: bool) -> pl.DataFrame:
    frame = common.table(
        reader.time("at", always_utc),
        reader.text("state"),
        reader.text("reason"),
        reader.text("activation"),
        *common.labels(reader),
    )
    checks.require(frame, reader, ("at", "state"))
    return frame


OPERATIONS = Format(
    "operation events",
    "operations",
    Trust.EVENTS,
    {
        **_ENVELOPE,
        **_CAPACITY,
        "cu_seconds": ("capacityUnitMs",),
        "kind": ("utilizationType",),
        "start": ("operationStartTime",),
        "end": ("consumptionStartTime",),
        "duration_ms": ("durationMs",),
        "smoothing_start": ("windowStartTime",),
        "smoothing_end": ("windowEndTime",),
        "delay_seconds": ("throttlingDelayMs",),
        "billable": ("releaseType",),
        "billing_mode": ("billingMode",),
        "billing_category": ("billingCategory",),
        "status": ("status",),
        "workspace": ("workspaceName",),
        "workspace_id": ("workspaceId",),
        "domain": ("workspaceDomain",),
        "workspace_is_virtual": ("isVirtualWorkspaceName",),
        "item": ("itemName",),
        "item_id": ("itemId",),
        "item_is_virtual": ("isVirtualItemName",),
        "item_kind": ("itemKind",),
        "operation": ("operationName",),
        "operation_id": ("operationId",),
        "user": ("identityValue",),
    },
    ("cu_seconds", "kind", "start", "duration_ms"),
    _operations,
)
SUMMARIES = Format(
    "Summary events",
    "series",
    Trust.EVENTS,
    {
        **_ENVELOPE,
        **_CAPACITY,
        "timepoint": ("windowStartTime",),
        "base_cu": ("baseCapacityUnits",),
        "total": ("capacityUnitMs",),
        "interactive_cu_seconds": ("utilizationInteractive",),
        "background_cu_seconds": ("utilizationBackground",),
        "preview_1": ("utilizationInteractivePreview",),
        "preview_2": ("utilizationBackgroundPreview",),
        "carryforward_cu_seconds": ("overageTotalCapacityUnitMs",),
        "overage_cu_seconds": ("processedOverageCapacityUnitsMs",),
        schema.THRESHOLD: ("overageBillingLimitCapacityUnitsMs",),
        "region": ("capacityRegion",),
        "interactive_delay_pct": ("interactiveDelayThresholdPercentage",),
        "interactive_rejection_pct": ("interactiveRejectionThresholdPercentage",),
        "background_rejection_pct": ("backgroundRejectionThresholdPercentage",),
    },
    ("timepoint", "interactive_cu_seconds", "background_cu_seconds"),
    _summaries,
)
STATES = Format(
    "State events",
    "states",
    Trust.EVENTS,
    {
        **_ENVELOPE,
        **_CAPACITY,
        "at": ("transitionTime",),
        "state": ("capacityState",),
        "reason": ("stateChangeReason",),
        "activation": ("activationId",),
    },
    ("at", "state"),
    lambda reader, context: states(reader, always_utc=True),
)
_TYPES = {
    "microsoftfabriccapacityoperationeventsoperation": OPERATIONS,
    "microsoftfabriccapacitysummary": SUMMARIES,
    "microsoftfabriccapacitystate": STATES,
}
# For rows with no type: a field that only one type has.
_MARKERS = ((OPERATIONS, "kind"), (SUMMARIES, "interactive_cu_seconds"), (STATES, "at"))


def are_events(reader: ChunkReader) -> bool:
    """Whether the rows name their type. `reader` has the fields of any event format."""
    if "type" not in reader or reader.raw("type").dtype.is_numeric():
        return False
    types = reader.raw("type").cast(pl.String).drop_nulls().head(1000)
    return bool(types.str.contains(r"(?i)^\s*microsoft\.").any())


def by_type(reader: ChunkReader, tally: Tally) -> Iterator[tuple[Format, ChunkReader]]:
    """Split a table that may hold several types of event."""
    types = reader.raw("type").cast(pl.String)
    names = dictionary_encode(types.to_frame())[1].to_series().drop_nulls().to_list()
    left = pl.repeat(True, len(reader), eager=True)
    for known, marker in _MARKERS:
        own = ChunkReader(reader.chunk, known.fields, reader.locale)
        mine = types.is_null() & own.raw(marker).is_not_null()
        if matching := [name for name in names if _TYPES.get(squash(name)) is known]:
            is_only = len(matching) == len(names)
            mine |= types.is_not_null() if is_only else types.is_in(matching).fill_null(False)
        if (mine := mine & left).any():
            left &= ~mine
            yield known, own.filter(mine)
    reader.refuse(left & types.is_null(), "type", "the row is not a capacity event")
    template = "Left out {n:# event} of types that say nothing about capacity."
    tally.count(left.sum(), "other_events", template)


WORKLOADS = Format(
    "Summary events by workload",
    "breakdown",
    Trust.EVENTS,
    {"workload": ("workloadKind",), "timepoint": ("windowStartTime",), "usage": ("interactiveCU",)},
    ("workload", "timepoint"),
    lambda reader, context: common.table(reader.text("workload")),
)
