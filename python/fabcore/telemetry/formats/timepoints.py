"""One row per timepoint from the Metrics app: its chart, its model's tables, and FUAM's copy.

The app leaves a blank where usage is zero. Every percentage here is a fraction.
"""

from dataclasses import replace

import polars as pl

from fabcore._files import ChunkReader, is_sample, split_header
from fabcore.errors import InputError
from fabcore.telemetry import schema
from fabcore.telemetry.formats import common, events
from fabcore.telemetry.parsed import Context, Format, ParsedRows, Tally, Trust
from fabcore.timepoints import TIMEPOINT_SECONDS
from fabcore.wording import Weight

_KINDS = ("interactive", "background")
# Microsoft advises at most 8 hours of the SKU's CU a day, and 8 hours are 28,800 seconds.
_MOST_THRESHOLD_HOURS = 500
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
    common.count_unbilled(first + second, context)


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


def _require_known_unit(reader: ChunkReader) -> None:
    """Raise for usage that may be a share of the capacity, as the report's own measures are.

    The table's columns are in CU-seconds. Where there are gauges, they check the unit later.
    """
    header = reader.header(
        "background_cu_seconds" if "background_cu_seconds" in reader else "interactive_cu_seconds"
    )
    is_measure = header.startswith("[") and not header.startswith("[Sum")
    has_limit = (reader.number("limit") == 1).any() or "timepoints[" in reader.header(
        "timepoint"
    ).lower()
    is_doubtful = (reader.number("size") == 1).any() or (is_measure and has_limit)
    if is_doubtful and schema.GAUGES[0] not in reader:
        raise InputError(
            f"{reader.chunk.name}: {header} may be in CU-seconds or a share of the capacity, as the"
            " report's measures are; query the columns 'CU Detail'[Interactive] and [Background]"
        )


def _threshold_cu_hours(reader: ChunkReader, cu: pl.Series) -> pl.Series | None:
    """Return the overage threshold, 0 where blank. Microsoft does not publish the column's unit.

    Hours, seconds and milliseconds lie so far apart that only one gives a plausible threshold.
    """
    if (limit := common.overage_threshold(reader)) is None:
        return None
    most = pl.lit(cu.fill_null(strategy="max").clip(2) * _MOST_THRESHOLD_HOURS)
    units = (pl.lit(common.divided(limit, unit)) for unit in (1, 3600, 3_600_000))
    plausible = pl.coalesce(pl.when(cu_hours <= most).then(cu_hours) for cu_hours in units)
    return pl.select(pl.when(limit.is_null()).then(0.0).otherwise(plausible))[:, 0].alias(
        limit.name
    )


def _cu_detail(reader: ChunkReader, context: Context) -> pl.DataFrame:
    sku = common.sku(reader)
    _count_unbilled(reader, context)
    _require_known_unit(reader)
    cu = common.base_cu(reader, sku)
    return common.table(
        reader.time("timepoint"),
        cu + reader.number("autoscale_cu").fill_null(0),
        sku,
        *(reader.number(f"{kind}_cu_seconds").fill_null(0) for kind in _KINDS),
        *common.labels(reader),
        *common.gauges_from_fractions(reader),
        *(_carryforward(reader) if "carryforward_cu_seconds" in reader else ()),
        common.unless_zero(common.number(reader, "overage_cu_seconds")),
        _threshold_cu_hours(reader, cu),
    )


def _carryforward(reader: ChunkReader, budget: pl.Series | None = None) -> list[pl.Series]:
    """Return the cumulative value, and the `_change` that later shows if it includes its window."""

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


def _other_chart(reader: ChunkReader, context: Context) -> pl.DataFrame:
    """Return a chart's rows. Its carryforward is in budgets, which only the series can scale."""
    budget = pl.repeat(1.0, len(reader), eager=True)
    frame = common.table(
        reader.time("timepoint"),
        *common.labels(reader),
        *common.gauges_from_fractions(reader),
        *(_carryforward(reader, budget) if "carryforward_cu_seconds" in reader else ()),
        common.unless_zero(common.number(reader, "overage_cu_seconds")),
        common.overage_threshold(reader),
    )
    return frame.with_columns(_in_budgets=True)


def _sizes(reader: ChunkReader, context: Context) -> pl.DataFrame:
    cu = reader.number("base_cu") + reader.number("autoscale_cu").fill_null(0)
    timepoints = reader.time("timepoint").dt.truncate(f"{TIMEPOINT_SECONDS}s")
    frame = common.table(timepoints, cu.cast(pl.Int64, strict=False), *common.labels(reader))
    return frame.filter(pl.col("base_cu") > 0).drop_nulls("timepoint")


def set_samples_aside(parts: list[ParsedRows], tally: Tally) -> None:
    """Move the rows of one file that are a sample of a chart into parts that hold "peaks"."""
    capacity = pl.coalesce(pl.col("^capacity$").cast(pl.String), pl.lit("")).alias("capacity")
    for chart in (CHART, OTHER_CHART):
        if not (own := [part for part in parts if part.format is chart and part.frame.height]):
            continue
        rows = pl.concat(part.frame.select("timepoint", capacity) for part in own)
        sampled = is_sample(rows["timepoint"], rows["capacity"])
        template = (
            "Took only the peaks from {file} ({n:# row}): it is a sampled chart, which keeps the"
            " highest of every few minutes and so cannot be replayed."
        )
        tally.count(sampled.sum(), "sampled_chart", template, Weight.NOTE, file=own[0].source)
        peaks = replace(chart, name=f"{chart.name}, sampled", holds="peaks")
        for part in own:
            is_peak, sampled = sampled[: part.frame.height], sampled[part.frame.height :]
            if is_peak.all():
                part.format = peaks
            elif is_peak.any():
                parts.append(replace(part, format=peaks, frame=part.frame.filter(is_peak)))
                part.frame = part.frame.filter(~is_peak)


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
        schema.THRESHOLD: ("Overage billing limit", "Overage billing limit CUhr"),
        **{f"{kind}_cu_seconds": (kind.title(),) for kind in _KINDS},
        **{f"unbilled_{kind}": (f"{kind} non billable", f"{kind} preview") for kind in _KINDS},
    },
    ("timepoint", "interactive_cu_seconds|background_cu_seconds"),
    _cu_detail,
)
OTHER_CHART = Format(
    "Metrics app chart of throttling or overage",
    "carryforward",
    Trust.EXPORT,
    {
        **_TIMEPOINT,
        **_GAUGES,
        "carryforward_cu_seconds": ("Cumulative %",),
        "added": ("Add %",),
        "burned": ("Burndown %",),
        "overage_cu_seconds": ("Overage (Billed) CUs (s)",),
        schema.THRESHOLD: ("Overage billing limit CU (hr)",),
    },
    ("timepoint", "|".join([*_GAUGES, "carryforward_cu_seconds", "overage_cu_seconds"])),
    _other_chart,
    # A series that lacks its size must not pass for a chart of gauges.
    fits=lambda reader: (
        not common.has_header(reader, "Interactive %", "Interactive CU(s)", "InteractivePercentage")
    ),
)
# The grain of this table's usage is unknown, so only its sizes are read.
SIZES = Format(
    "DAX Item History Summary",
    "sizes",
    Trust.HISTORY,
    {column: CU_DETAIL.fields[column] for column in (*_TIMEPOINT, "base_cu", "autoscale_cu")},
    ("timepoint", "base_cu"),
    _sizes,
    fits=lambda reader: split_header(reader.header("timepoint"))[0] == "itemhistorysummary",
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
# The report's own table heads the time with one word, so only its reasons tell it.
SHOWN_EVENTS = replace(
    SYSTEM_EVENTS,
    fields={**SYSTEM_EVENTS.fields, "at": ("Time",)},
    required=("at", "state", "reason"),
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
