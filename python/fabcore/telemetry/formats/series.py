"""One row per timepoint: the Metrics app's charts and tables, FUAM's copy, and a user's own.

The app leaves a blank where usage is zero. Its percentages are fractions, and a share is one of
the timepoint's budget.
"""

from dataclasses import replace

import polars as pl

from fabcore._files import ChunkReader, split_header, squash
from fabcore._native import columns as native
from fabcore.errors import InputError
from fabcore.telemetry import checks, schema
from fabcore.telemetry.formats import common
from fabcore.telemetry.parsed import Context, ParsedRows, Tally, Trust
from fabcore.telemetry.schema import CARRYFORWARD, GAUGES, OVERAGE, THRESHOLD
from fabcore.throttling import STAGES
from fabcore.timepoints import TIMEPOINT_SECONDS
from fabcore.wording import Weight

_CARRIED = (CARRYFORWARD, "added", "burned")
# Microsoft advises a threshold of at most 8 hours of the SKU's CU, and 8 hours are 28,800 seconds.
_MOST_THRESHOLD_HOURS = 500


def _fraction(reader: ChunkReader, column: str) -> pl.Series:
    return reader.number(column, percent_sign=0.01)


def own(reader: ChunkReader, context: Context) -> pl.DataFrame:
    """Return a series in fabcore's own columns, such as a replay's timeline."""
    frame = common.table(reader).with_columns(common.size_cu(reader))
    checks.require(frame, reader, schema.USAGE_COLUMNS)
    if "stage" not in reader:
        return frame
    # A timeline's stage knows of overage, which its gauges do not.
    stages = {squash(stage): stage.endswith("rejection") for stage in STAGES}
    rejecting = reader.choice("stage", stages, pl.Boolean, None)
    rejecting |= reader.flag("surge_protection").fill_null(False)
    rejecting |= reader.number("blocked_workspaces").fill_null(0) > 0
    return frame.with_columns(rejecting=rejecting)


def readings(reader: ChunkReader, context: Context) -> pl.DataFrame:
    """Return all but the usage. `_change` later shows if the carryforward includes its window."""
    frame = common.table(reader, but=(*GAUGES, CARRYFORWARD, OVERAGE))
    frame = frame.with_columns(_fraction(reader, name) * 100 for name in GAUGES if name in reader)
    # A blank is zero beside other values. A column of blanks may never have been filled.
    if reader.raw(CARRYFORWARD).count():
        unit = reader.number("budget") if "budget" in reader else 1
        total, added, burned = ((_fraction(reader, n) * unit).fill_null(0) for n in _CARRIED)
        change = added - burned.abs() if "added" in reader else None
        frame = frame.with_columns(total, _change=change)
    # Microsoft says that a source may always send zero for overage.
    return frame.with_columns(reader.number(OVERAGE).replace(0, None))


def is_overages(reader: ChunkReader) -> bool:
    """Return whether a column or else its name tells the table: a reply omits blank columns."""
    return any(n in reader for n in _CARRIED) or "overage" in reader.header("timepoint").lower()


def other_chart(reader: ChunkReader, context: Context) -> pl.DataFrame:
    """Return a chart of throttling or overage. Only the series has the budget for its shares."""
    return readings(reader, context).with_columns(_in_budgets=True)


def of_budget(reader: ChunkReader, context: Context) -> pl.DataFrame:
    """Return a series that gives each timepoint's budget, and amounts or else shares of it."""
    budget = reader.number("budget")
    frame = readings(reader, context).with_columns(base_cu=budget / TIMEPOINT_SECONDS)
    for kind in schema.KIND.categories:
        share = _fraction(reader, f"{kind}_share")
        is_lost = (share > 0) & (budget.fill_null(0) == 0)
        reader.refuse(is_lost, "budget", "the usage is a share of it")
        amount = reader.number(f"{kind}_cu_seconds").fill_null(share * budget)
        frame = frame.with_columns(amount.fill_null(0))
    common.count_unbilled(reader, context)
    return frame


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


def cu_detail(reader: ChunkReader, context: Context) -> pl.DataFrame:
    _require_known_unit(reader)
    usage = (reader.number(name).fill_null(0) for name in schema.USAGE_COLUMNS)
    frame = readings(reader, context).with_columns(*usage, _size_cu(reader))
    common.count_unbilled(reader, context)
    if THRESHOLD not in reader:
        return frame
    # Microsoft does not publish this column's unit, but of hours, seconds and milliseconds only one
    # gives a plausible threshold. It is blank while overage is off.
    most = pl.col("base_cu").max().fill_null(2) * _MOST_THRESHOLD_HOURS
    limit = frame[THRESHOLD].fill_null(0)
    amounts = (pl.lit(common.divided(limit, unit)) for unit in (1, 3600, 3_600_000))
    return frame.with_columns(pl.coalesce(pl.when(each <= most).then(each) for each in amounts))


def is_sizes(reader: ChunkReader) -> bool:
    return split_header(reader.header("timepoint"))[0] == "itemhistorysummary"


def sizes(reader: ChunkReader, context: Context) -> pl.DataFrame:
    """Return the sizes in Item History Summary. The grain of its usage is unknown."""
    timepoint = pl.col("timepoint").dt.truncate(f"{TIMEPOINT_SECONDS}s")
    frame = common.table(reader).with_columns(timepoint, _size_cu(reader))
    return frame.filter(pl.col("base_cu") > 0).drop_nulls("timepoint")


def set_samples_aside(parts: list[ParsedRows], tally: Tally) -> None:
    """Move the rows of one file that are a sample of a chart into parts that hold "peaks"."""
    exported = [part for part in parts if part.format.trust == Trust.EXPORT and part.frame.height]
    for holds in ("series", "carryforward"):
        if not (own := [part for part in exported if part.format.holds == holds]):
            continue
        rows = schema.stacked([part.frame for part in own], schema.SERIES)
        micros, capacities = rows["timepoint"].to_physical(), rows["capacity"].hash()
        sampled = pl.Series(native.sampled_rows(micros.to_list(), capacities.to_list()))
        template = (
            "Took only the peaks from {file} ({n:# row}): it is a sampled chart, which keeps the"
            " highest of every few minutes and so cannot be replayed."
        )
        tally.count(sampled.sum(), "sampled_chart", template, Weight.NOTE, file=own[0].source)
        peaks = replace(own[0].format, name=f"{own[0].format.name}, sampled", holds="peaks")
        for part in own:
            is_peak, sampled = sampled[: part.frame.height], sampled[part.frame.height :]
            if is_peak.all():
                part.format = peaks
            elif is_peak.any():
                parts.append(replace(part, format=peaks, frame=part.frame.filter(is_peak)))
                part.frame = part.frame.filter(~is_peak)
