"""One row per timepoint from the Metrics app: its chart, its model's tables, and FUAM's copy.

The app leaves a blank where usage is zero. Every percentage here is a fraction.
"""

import polars as pl

from fabcore._files import ChunkReader
from fabcore.telemetry import schema
from fabcore.telemetry.formats import common, events
from fabcore.telemetry.parsed import Context, Format, Trust
from fabcore.throttling import budget_cu_seconds
from fabcore.timepoints import TIMEPOINT_SECONDS

_KINDS = ("interactive", "background")
_TIMEPOINT = {"timepoint": ("Window start time", "Timepoint"), **common.CAPACITY}
_GAUGES = {
    gauge: (f"{words} %", f"{words} Percentage", words)
    for gauge in schema.GAUGES
    for words in [gauge.removesuffix("_pct")]
}


def _fraction(reader: ChunkReader, column: str) -> pl.Series:
    return reader.number(column, percent_sign=0.01)


def _count_unbilled(reader: ChunkReader, context: Context) -> None:
    first, second = (_fraction(reader, f"unbilled_{kind}").fill_null(0) for kind in _KINDS)
    context.tally.add((first + second > 0).sum(), "timepoint", "Left out the unbilled usage of {}.")


def _chart(reader: ChunkReader, context: Context) -> pl.DataFrame:
    budget = reader.number("base_cu")
    usage = []
    for kind in _KINDS:
        column = f"{kind}_cu_seconds"
        amount = reader.number(column)
        if f"{kind}_share" in reader:
            amount = amount.fill_null(_fraction(reader, f"{kind}_share") * budget)
        usage.append(amount.fill_null(0))
    _count_unbilled(reader, context)
    return common.table(
        reader.time("timepoint"),
        budget / TIMEPOINT_SECONDS,
        *usage,
        *common.labels(reader),
        *common.gauges_from_fractions(reader),
    )


def _cu_detail(reader: ChunkReader, context: Context) -> pl.DataFrame:
    sku = common.sku(reader)
    _count_unbilled(reader, context)
    cu, usage = common.base_cu(reader, sku), [reader.number(f"{k}_cu_seconds") for k in _KINDS]
    # The report's own measures are shares of the capacity, whose limit they give as 1.
    if any((reader.number(name) == 1).any() for name in ("limit", "size")):
        usage = [share * budget_cu_seconds(cu) for share in usage]
    return common.table(
        reader.time("timepoint"),
        cu + reader.number("autoscale_cu").fill_null(0),
        sku,
        *(amount.fill_null(0) for amount in usage),
        *common.labels(reader),
        *common.gauges_from_fractions(reader),
        *(_carryforward(reader) if "carryforward_cu_seconds" in reader else ()),
        common.paid_overage(reader),
    )


def _carryforward(reader: ChunkReader, budget: pl.Series | None = None) -> list[pl.Series]:
    """The cumulative value, and `_change` in its window, which later shows what it includes."""

    def amount(column: str) -> pl.Series:
        values = reader.number(column) if budget is None else _fraction(reader, column) * budget
        return values.fill_null(0).alias(column)

    # A blank is zero beside other values. A column of blanks may never have been filled.
    cumulative = "carryforward_cu_seconds"
    if not reader.raw(cumulative).count():
        return [reader.number(cumulative)]
    change = (amount("added") - amount("burned").abs()).alias("_change")
    return [amount(cumulative), *([change] if "added" in reader else [])]


def _overage_detail(reader: ChunkReader, context: Context) -> pl.DataFrame:
    capacity = common.labels(reader)
    return common.table(reader.time("timepoint"), *capacity, *_carryforward(reader))


def _fuam(reader: ChunkReader, context: Context) -> pl.DataFrame:
    budget = reader.number("base_cu")
    usage = [_fraction(reader, f"{kind}_cu_seconds").fill_null(0) for kind in _KINDS]
    is_used = usage[0] + usage[1] > 0
    reader.refuse(
        is_used & (budget.fill_null(0) == 0), "base_cu", "the row's usage is a share of it"
    )
    budget = budget.fill_null(0)
    _count_unbilled(reader, context)
    return common.table(
        reader.time("timepoint"),
        budget / TIMEPOINT_SECONDS,
        *(share * budget for share in usage),
        *common.labels(reader),
        *common.gauges_from_fractions(reader),
        *(_carryforward(reader, budget) if "carryforward_cu_seconds" in reader else ()),
    )


_CARRYFORWARD = {
    "carryforward_cu_seconds": ("Cumulative carry forward",),
    "added": ("Carry forward add",),
    "burned": ("Carry forward burndown",),
}
CHART = Format(
    "Metrics app chart",
    "series",
    Trust.EXPORT,
    {
        **_TIMEPOINT,
        **_GAUGES,
        "base_cu": ("100% in CU(s)",),
        **{f"{kind}_cu_seconds": (f"{kind.title()} CU(s)",) for kind in _KINDS},
        **{f"{kind}_share": (f"{kind.title()} %",) for kind in _KINDS},
        **{f"unbilled_{k}": (f"{k} non-billable CU(s)", f"{k} non-billable %") for k in _KINDS},
    },
    (
        "timepoint",
        "base_cu",
        "interactive_cu_seconds|interactive_share",
        "background_cu_seconds|background_share",
    ),
    _chart,
)
CU_DETAIL = Format(
    "DAX CU Detail",
    "series",
    Trust.MODEL,
    {
        **_TIMEPOINT,
        **_GAUGES,
        **_CARRYFORWARD,
        "base_cu": ("Base capacity units",),
        "autoscale_cu": ("Auto scale capacity units",),
        "sku": ("SKU",),
        "limit": ("CU limit",),
        "size": ("SKU CU",),
        "overage_cu_seconds": ("Processed overage",),
        **{f"{kind}_cu_seconds": (kind.title(),) for kind in _KINDS},
        **{f"unbilled_{kind}": (f"{kind} non billable", f"{kind} preview") for kind in _KINDS},
    },
    ("timepoint", "interactive_cu_seconds|background_cu_seconds"),
    _cu_detail,
)
OVERAGE_DETAIL = Format(
    "DAX Timepoint Overage Detail",
    "carryforward",
    Trust.MODEL,
    _TIMEPOINT | _CARRYFORWARD,
    ("timepoint", "carryforward_cu_seconds|added"),
    _overage_detail,
)
SYSTEM_EVENTS = Format(
    "DAX System Events",
    "states",
    Trust.MODEL,
    {
        "at": ("Capacity state transition time", "State transition time"),
        "state": ("Capacity state", "State"),
        "reason": ("Capacity state change reason", "State change reason"),
        **common.CAPACITY,
    },
    ("at", "state"),
    lambda reader, context: events.states(reader, always_utc=False),
)
FUAM = Format(
    "FUAM timepoints",
    "series",
    Trust.COPY_OF_MODEL,
    {
        **_TIMEPOINT,
        **_GAUGES,
        "base_cu": ("SKUCUByTimePoint",),
        **{f"{kind}_cu_seconds": (f"{kind.title()}Percentage",) for kind in _KINDS},
        **{f"unbilled_{kind}": (f"{kind.title()}NonBillablePercentage",) for kind in _KINDS},
        "carryforward_cu_seconds": ("CarryOverCumulativePercentage",),
        "added": ("CarryOverAddedPercentage",),
        "burned": ("CarryOverBurndownPercentage",),
    },
    ("timepoint", "base_cu", "interactive_cu_seconds", "background_cu_seconds"),
    _fuam,
)
