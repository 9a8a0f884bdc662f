"""Real-Time hub's capacity events: operations, 30-second summaries and changes of state.

Their times are UTC even where they carry no zone, so `--timezone` does not move them.
"""

from collections.abc import Iterator
from functools import partial

import polars as pl

from fabcore import limits
from fabcore._files import ChunkReader, squash
from fabcore._native import columns as native
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.ids import read_ids
from fabcore.telemetry.parsed import Context, Format, Tally, Trust
from fabcore.timepoints import TIME

_MAX_DURATION_MS = limits.MAX_SPAN.total_seconds() * 1000
_LONGEST_ROW_NUMBER = 12
# Beside an `event_id`, a plain `id` is the table's own row number.
_ENVELOPE = {
    "event": ("eventId", "id"),
    "type": ("type", "eventType"),
    "capacity": ("capacityFriendlyName", "capacityName"),
    "capacity_id": ("capacityId",),
    "sku": ("capacitySku",),
}


def _without_placeholders(frame: pl.DataFrame, reader: ChunkReader) -> pl.DataFrame:
    """Return the rows without the names that an event marks as placeholders beside an id."""
    for name in ("workspace", "item"):
        if all(field in reader for field in (name, f"{name}_id", f"{name}_is_virtual")):
            is_real = ~reader.flag(f"{name}_is_virtual") | frame[f"{name}_id"].is_null()
            frame = frame.with_columns(pl.when(is_real.fill_null(True)).then(name))
    return frame


def _event_ids(reader: ChunkReader) -> dict[str, pl.Series]:
    """Return a hash of each event's id, and whether it is a plain number, as a row number is."""
    ids = read_ids(reader, "event")
    if (ids.str.len_bytes() > _LONGEST_ROW_NUMBER).all(ignore_nulls=False):
        return {"_event": pl.Series(native.id_hashes(ids)), "_is_numbered": ids.is_null()}
    # Zero is no id, but counting may start there.
    ids = ids.set(reader.text("event").eq_missing("0"), "0")
    is_numbered = ids.str.contains(rf"^\d{{1,{_LONGEST_ROW_NUMBER}}}$").fill_null(False)
    return {
        "_event": pl.Series(native.id_hashes(ids)).replace(0, None),
        "_is_numbered": is_numbered,
    }


def _table(reader: ChunkReader) -> pl.DataFrame:
    """Return the schema's columns, in its units: an event counts in milliseconds."""
    frame = common.table(reader, always_utc=True)
    in_millis = (own for own in frame if own.name.endswith("_seconds"))
    return frame.with_columns(common.divided(own, 1000) for own in in_millis)


def _operations(reader: ChunkReader, context: Context) -> pl.DataFrame:
    frame = _without_placeholders(_table(reader), reader)
    duration_ms = reader.number("duration_ms")
    checks.check_amount(duration_ms, reader, _MAX_DURATION_MS, "milliseconds")
    reader.refuse(
        duration_ms.is_null() & (frame["cu_seconds"] > 0), "duration_ms", "it needs a value"
    )
    known = frame["billing_mode"].count() if "billing_mode" in reader else 0
    template = "Counted {n:# event} with no known billingMode as billed to the capacity."
    context.tally.count(frame.height - known, "billing_mode_unknown", template)
    # An event has no end. A Spark slice ends at its `consumptionStartTime`.
    duration = (duration_ms.fill_null(0) * 1000).cast(pl.Int64)
    end = pl.max_horizontal(pl.col("^end$").to_physical(), pl.col("start").to_physical() + duration)
    return frame.with_columns(
        start=(end - duration).cast(TIME), end=end.cast(TIME), _begun="start", **_event_ids(reader)
    )


def _summaries(reader: ChunkReader, context: Context) -> pl.DataFrame:
    fields = (*schema.USAGE_COLUMNS, "total")
    interactive, background, total = (common.divided(reader.number(name), 1000) for name in fields)
    frame = _table(reader).with_columns(
        common.size_cu(reader),
        interactive.fill_null((total - background).clip(0)),
        background.fill_null((total - interactive).clip(0)),
        # Microsoft says that events may always have zero for overage.
        common.divided(reader.number(schema.OVERAGE), 1000).replace(0, None),
        common.divided(reader.number(schema.THRESHOLD), 3_600_000).replace(0, None),
    )
    checks.require(frame, reader, schema.USAGE_COLUMNS)
    unbilled = reader.number("preview_1").fill_null(0) + reader.number("preview_2").fill_null(0)
    context.tally.count((unbilled > 0).sum(), *schema.UNBILLED_NOTE)
    return frame


def _states(reader: ChunkReader, context: Context, always_utc: bool = False) -> pl.DataFrame:
    frame = common.table(reader, always_utc=always_utc, but=("sku",))
    checks.require(frame, reader, ("at", "state"))
    return frame


OPERATIONS = Format(
    "operation events",
    "operations",
    Trust.EVENTS,
    {
        **_ENVELOPE,
        "cu_seconds": ("capacityUnitMs",),
        "kind": ("utilizationType",),
        "start": ("operationStartTime",),
        "end": ("consumptionStartTime",),
        "duration_ms": ("durationMs",),
        "smoothing_start": ("windowStartTime",),
        "smoothing_end": ("windowEndTime",),
        "delay_seconds": ("throttlingDelayMs",),
        "billable": ("releaseType",),
        **{name: (f"{name}Name",) for name in ("workspace", "item", "operation")},
        **{name: (name,) for name in ("workspace_id", "item_id", "item_kind", "operation_id")},
        **{name: (name,) for name in ("status", "billing_mode", "billing_category")},
        "domain": ("workspaceDomain",),
        "workspace_is_virtual": ("isVirtualWorkspaceName",),
        "item_is_virtual": ("isVirtualItemName",),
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
        "at": ("transitionTime",),
        "state": ("capacityState",),
        "reason": ("stateChangeReason",),
        "activation": ("activationId",),
    },
    ("at", "state"),
    partial(_states, always_utc=True),
)
# The Metrics app's copy of the State events, on its own clock.
SYSTEM_EVENTS = Format(
    "DAX System Events",
    "states",
    Trust.MODEL,
    {
        "at": ("Capacity state transition time", "State transition time", "Time"),
        "state": ("Capacity state", "State"),
        "reason": ("Capacity state change reason", "State change reason"),
        **common.CAPACITY,
    },
    ("at", "state"),
    _states,
    # The report heads the time with one word, and then only the reasons tell the table.
    fits=lambda reader: "reason" in reader or squash(reader.header("at")) != "time",
)
# The formats by their type, each with a field that tells it where a row has no type.
_TYPES = {
    "microsoftfabriccapacityoperationeventsoperation": (OPERATIONS, "kind"),
    "microsoftfabriccapacitysummary": (SUMMARIES, "interactive_cu_seconds"),
    "microsoftfabriccapacitystate": (STATES, "at"),
}


def are_events(reader: ChunkReader) -> bool:
    """Return whether the rows name their type. `reader` has the fields of any event format."""
    if "type" not in reader or reader.raw("type").dtype.is_numeric():
        return False
    types = reader.raw("type").drop_nulls().head(1000).cast(pl.String)
    return bool(types.str.contains(r"(?i)^\s*microsoft\.").any())


def by_type(reader: ChunkReader, tally: Tally) -> Iterator[tuple[Format, ChunkReader]]:
    """Split a table that may hold several types of event."""
    numbers = reader.choice("type", {name: n for n, name in enumerate(_TYPES)}, pl.Int8, None)
    is_untyped = reader.raw("type").is_null()
    left = pl.repeat(True, len(reader), eager=True)
    for number, (layout, marker) in enumerate(_TYPES.values()):
        own = ChunkReader(reader.chunk, layout.fields, reader.locale)
        is_own = left & (numbers.eq_missing(number) | (is_untyped & own.raw(marker).is_not_null()))
        if is_own.any():
            left &= ~is_own
            yield layout, own.filter(is_own)
    reader.refuse(left & is_untyped, "type", "the row is not a capacity event")
    template = "Left out {n:# event} of types that say nothing about capacity."
    tally.count(left.sum(), "other_events", template)


WORKLOADS = Format(
    "Summary events by workload",
    "breakdown",
    Trust.EVENTS,
    {"workload": ("workloadKind",), "timepoint": ("windowStartTime",), "usage": ("interactiveCU",)},
    ("workload", "timepoint"),
    lambda reader, context: reader.text("workload").to_frame(),
)
