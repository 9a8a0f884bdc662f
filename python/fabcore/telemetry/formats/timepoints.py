"""One row per timepoint from the Metrics app: its charts, its model's tables, and FUAM's copy.

The app leaves a blank where usage is zero. Every percentage here is a fraction, and a share is one
of the timepoint's budget.
"""

from dataclasses import replace

import polars as pl

from fabcore._files import ChunkReader, is_sample, split_header
from fabcore.errors import InputError
from fabcore.telemetry import schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, Format, ParsedRows, Tally, Trust
from fabcore.telemetry.schema import CARRYFORWARD, GAUGES, OVERAGE, THRESHOLD
from fabcore.timepoints import TIMEPOINT_SECONDS
from fabcore.wording import Weight

_KINDS = ("interactive", "background")
# Microsoft advises a threshold of at most 8 hours of the SKU's CU, and 8 hours are 28,800 seconds.
_MOST_THRESHOLD_HOURS = 500
_TIMEPOINT = {"timepoint": ("Window start time", "Timepoint"), **common.CAPACITY}
_SIZE = {"base_cu": ("Base capacity units",), "autoscale_cu": ("Auto scale capacity units",)}
_GAUGES = {
    gauge: (f"{words} %", f"{words} Percentage", words)
    for gauge in GAUGES
    for words in [gauge.removesuffix("_pct")]
}
_CARRYFORWARD = {
    CARRYFORWARD: ("Cumulative carry forward",),
    "added": ("Carry forward add",),
    "burned": ("Carry forward burndown",),
}


def _by_kind(field: str, *headers: str) -> dict[str, tuple[str, ...]]:
    """Return a field for each kind, whose headers have `{}` in place of it."""
    return {f"{k}_{field}": tuple(each.format(k.title()) for each in headers) for k in _KINDS}


def _fraction(reader: ChunkReader, column: str) -> pl.Series:
    return reader.number(column, percent_sign=0.01)


def _readings(reader: ChunkReader, carryforward_unit: pl.Series | int = 1) -> pl.DataFrame:
    """Return all but the usage. `_change` later shows if the carryforward includes its window."""
    frame = common.table(reader, but=(*GAUGES, CARRYFORWARD, OVERAGE))
    frame = frame.with_columns(_fraction(reader, name) * 100 for name in GAUGES if name in reader)
    # A blank is zero beside other values. A column of blanks may never have been filled.
    if reader.raw(CARRYFORWARD).count():
        total, added, burned = (
            (_fraction(reader, name) * carryforward_unit).fill_null(0) for name in _CARRYFORWARD
        )
        frame = frame.with_columns(
            total, _change=added - burned.abs() if "added" in reader else None
        )
    # Microsoft says that a source may always send zero for overage.
    return frame.with_columns(reader.number(OVERAGE).replace(0, None))


def _with_usage(
    frame: pl.DataFrame, reader: ChunkReader, cu: pl.Series, context: Context
) -> pl.DataFrame:
    """Return the rows with their size, and their usage from amounts or else from shares."""
    for kind in _KINDS:
        share = _fraction(reader, f"{kind}_share")
        if "budget" in reader:
            reader.refuse(
                (share > 0) & (cu.fill_null(0) == 0), "budget", "the usage is a share of it"
            )
        amount = reader.number(f"{kind}_cu_seconds").fill_null(share * reader.number("budget"))
        frame = frame.with_columns(amount.fill_null(0))
    first, second = (_fraction(reader, f"{kind}_unbilled").fill_null(0) for kind in _KINDS)
    context.tally.count((first + second > 0).sum(), *schema.UNBILLED_NOTE)
    return frame.with_columns(base_cu=cu)


def _of_budget(reader: ChunkReader, context: Context) -> pl.DataFrame:
    budget = reader.number("budget")
    return _with_usage(_readings(reader, budget), reader, budget / TIMEPOINT_SECONDS, context)


def _require_known_unit(reader: ChunkReader) -> None:
    """Raise for usage that may be a share of the capacity, as the report's own measures are.

    The table's columns are in CU-seconds. Where there are gauges, they check the unit later.
    """
    header = next(reader.header(name) for name in schema.USAGE_COLUMNS if name in reader)
    is_measure = header.startswith("[") and not header.startswith("[Sum")
    is_of_report = "limit" in reader or "timepoints[" in reader.header("timepoint").lower()
    is_doubtful = (reader.number("size") == 1).any() or (is_measure and is_of_report)
    if is_doubtful and GAUGES[0] not in reader:
        raise InputError(
            f"{reader.chunk.name}: {header} may be in CU-seconds or a share of the capacity, as the"
            " report's measures are; query the columns 'CU Detail'[Interactive] and [Background]"
        )


def _size_cu(reader: ChunkReader) -> pl.Series:
    return common.size_cu(reader) + reader.number("autoscale_cu").fill_null(0)


def _cu_detail(reader: ChunkReader, context: Context) -> pl.DataFrame:
    _require_known_unit(reader)
    frame = _with_usage(_readings(reader), reader, _size_cu(reader), context)
    if THRESHOLD not in reader:
        return frame
    # Microsoft does not publish this column's unit, but of hours, seconds and milliseconds only one
    # gives a plausible threshold. It is blank while overage is off.
    most = pl.col("base_cu").max().fill_null(2) * _MOST_THRESHOLD_HOURS
    limit = frame[THRESHOLD].fill_null(0)
    amounts = (pl.lit(common.divided(limit, unit)) for unit in (1, 3600, 3_600_000))
    return frame.with_columns(pl.coalesce(pl.when(each <= most).then(each) for each in amounts))


def _sizes(reader: ChunkReader, context: Context) -> pl.DataFrame:
    timepoint = pl.col("timepoint").dt.truncate(f"{TIMEPOINT_SECONDS}s")
    frame = common.table(reader).with_columns(timepoint, _size_cu(reader))
    return frame.filter(pl.col("base_cu") > 0).drop_nulls("timepoint")


def set_samples_aside(parts: list[ParsedRows], tally: Tally) -> None:
    """Move the rows of one file that are a sample of a chart into parts that hold "peaks"."""
    for chart in (CHART, OTHER_CHART):
        if not (own := [part for part in parts if part.format is chart and part.frame.height]):
            continue
        rows = schema.stacked([part.frame for part in own], schema.SERIES)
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


CHART = Format(
    "Metrics app chart",
    "series",
    Trust.EXPORT,
    {
        **_TIMEPOINT,
        **_GAUGES,
        "budget": ("100% in CU(s)",),
        **_by_kind("cu_seconds", "{} CU(s)"),
        **_by_kind("share", "{} %"),
        **_by_kind("unbilled", "{} non-billable CU(s)", "{} non-billable %"),
    },
    ("timepoint", "budget", *(f"{kind}_cu_seconds|{kind}_share" for kind in _KINDS)),
    _of_budget,
)
FUAM = Format(
    "FUAM timepoints",
    "series",
    Trust.COPY_OF_MODEL,
    {
        **_TIMEPOINT,
        **_GAUGES,
        "budget": ("SKUCUByTimePoint",),
        **_by_kind("share", "{}Percentage"),
        **_by_kind("unbilled", "{}NonBillablePercentage"),
        CARRYFORWARD: ("CarryOverCumulativePercentage",),
        "added": ("CarryOverAddedPercentage",),
        "burned": ("CarryOverBurndownPercentage",),
    },
    ("timepoint", "budget", "interactive_share", "background_share"),
    _of_budget,
)
CU_DETAIL = Format(
    "DAX CU Detail",
    "series",
    Trust.MODEL,
    {
        **_TIMEPOINT,
        **_SIZE,
        **_GAUGES,
        **_CARRYFORWARD,
        **_by_kind("cu_seconds", "{}"),
        **_by_kind("unbilled", "{} non billable", "{} preview"),
        "sku": ("SKU",),
        "limit": ("CU limit",),
        "size": ("SKU CU",),
        OVERAGE: ("Processed overage",),
        THRESHOLD: ("Overage billing limit", "Overage billing limit CUhr"),
    },
    ("timepoint", "|".join(schema.USAGE_COLUMNS)),
    _cu_detail,
)
OVERAGE_DETAIL = Format(
    "DAX Timepoint Overage Detail",
    "carryforward",
    Trust.MODEL,
    _TIMEPOINT | _CARRYFORWARD,
    ("timepoint",),
    lambda reader, context: _readings(reader),
    # A reply leaves out the columns that are all blank.
    fits=lambda reader: (
        any(name in reader for name in _CARRYFORWARD)
        or "overage" in reader.header("timepoint").lower()
    ),
)
OTHER_CHART = Format(
    "Metrics app chart of throttling or overage",
    "carryforward",
    Trust.EXPORT,
    {
        **_TIMEPOINT,
        **_GAUGES,
        CARRYFORWARD: ("Cumulative %",),
        "added": ("Add %",),
        "burned": ("Burndown %",),
        OVERAGE: ("Overage (Billed) CUs (s)",),
        THRESHOLD: ("Overage billing limit CU (hr)",),
    },
    ("timepoint", "|".join([*GAUGES, CARRYFORWARD, OVERAGE])),
    # Only the series has the budget that its shares are of.
    lambda reader, context: _readings(reader).with_columns(_in_budgets=True),
    # A series that lacks its size must not pass for a chart of gauges.
    fits=lambda reader: not common.has_header(reader, "Interactive %", "InteractivePercentage"),
)
# The grain of this table's usage is unknown, so only its sizes are read.
SIZES = Format(
    "DAX Item History Summary",
    "sizes",
    Trust.HISTORY,
    _TIMEPOINT | _SIZE,
    ("timepoint", "base_cu"),
    _sizes,
    fits=lambda reader: split_header(reader.header("timepoint"))[0] == "itemhistorysummary",
)
