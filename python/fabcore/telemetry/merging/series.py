"""One row per capacity and timepoint, from every source that has a series."""

from datetime import datetime
from typing import NamedTuple

import polars as pl

from fabcore.errors import InputError
from fabcore.telemetry import schema
from fabcore.telemetry.coverage import FILLED_GAP
from fabcore.telemetry.merging import pauses as pausing
from fabcore.telemetry.merging.pool import ROW, TRUST, Pool, stack
from fabcore.telemetry.parsed import ParsedRows, Tally
from fabcore.telemetry.schema import USAGE, conform
from fabcore.throttling import budget_cu_seconds
from fabcore.timepoints import TIME, TIMEPOINT, TIMEPOINT_MINUTES, TIMEPOINT_SECONDS
from fabcore.wording import Caveat, Weight

_KEY = ["capacity", "timepoint"]
_CARRY = "carryforward_cu_seconds"
_READINGS = (_CARRY, *schema.GAUGES, "overage_cu_seconds", schema.THRESHOLD)
_TREATMENTS = {
    "filled": ("filled with the background level before it", Weight.ASIDE),
    "idle": ("read as idle, though it may be lost data", Weight.NOTE),
    "pause": ("a pause", Weight.ASIDE),
}


class SeriesGap(NamedTuple):
    """Timepoints that a series has no rows for."""

    capacity: str | None
    start: datetime
    timepoints: int
    is_pause: bool

    @property
    def treatment(self) -> str:
        is_short = self.timepoints * TIMEPOINT <= FILLED_GAP
        return "pause" if self.is_pause else "filled" if is_short else "idle"


def _entering_carryforward(rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Sources differ on whether the cumulative value includes its own window; the changes tell."""
    if "_change" not in rows.columns:
        return rows
    time, change = pl.col("timepoint"), pl.col("_change")
    known = rows.drop_nulls("_change").unique(_KEY).sort(_KEY)
    is_next = time.diff() == TIMEPOINT
    # The model may leave out the windows that carry nothing.
    step = pl.col(_CARRY) - pl.when(is_next).then(pl.col(_CARRY).shift()).otherwise(0)
    miss_after = (step - change).abs()
    miss_before = (step - pl.when(is_next).then(change.shift()).otherwise(0)).abs()
    vote = (miss_before - miss_after).sign()
    votes = known.select(pl.when(is_next | (miss_after < 1e-6)).then(vote).over("capacity").sum())
    if votes.item() <= 0:
        return rows
    template = "Took each window's own change off the carryforward of {n:# row}."
    tally.count(known.height, "carryforward_shifted", template)
    return rows.with_columns((pl.col(_CARRY) - change.fill_null(0)).clip(0))


def _rows(parts: list[ParsedRows], tally: Tally) -> pl.DataFrame:
    """Return every row, with each format's carryforward settled on its own."""
    rows = Pool(parts).rows([*schema.SERIES, "_change", "_in_budgets"])
    if "capacity" not in rows.columns:
        rows = rows.with_columns(capacity=pl.lit(None, pl.String))
    return pl.concat(_entering_carryforward(own, tally) for own in rows.partition_by(TRUST))


def _one_per_timepoint(parts: list[ParsedRows], tally: Tally) -> pl.DataFrame:
    rows = _rows(parts, tally)
    rows = rows.sort([*_KEY, TRUST, USAGE, ROW], descending=[False, False, False, True, False])
    is_first = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in _KEY)
    extra = rows.filter(~is_first)[ROW]
    if extra.is_empty():
        return rows
    template = "Dropped {n:# duplicate row} of the series."
    tally.count(Pool(parts).drop(extra), "duplicate_timepoints", template)
    merged = rows.group_by(_KEY, maintain_order=True).agg(
        pl.all().drop_nulls().first(), _disagree=USAGE.max() - USAGE.min() > USAGE.max() * 0.01
    )
    template = "The copies of {n:# timepoint} differ by over 1%; kept the best source's."
    tally.count(merged["_disagree"].sum(), "timepoints_disagree", template, Weight.NOTE)
    return merged


def _with_readings(series: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    """Return the series with the carryforward, gauges and overage that other tables give."""
    # Joins do not match nulls, and an input with no capacity has only those.
    keys = _KEY if series["capacity"].count() else ["timepoint"]
    if {"_in_budgets", _CARRY} <= set(readings.columns):
        readings = readings.join(series.select(*keys, "base_cu"), on=keys)
        unit = pl.when("_in_budgets").then(budget_cu_seconds(pl.col("base_cu"))).otherwise(1)
        readings = readings.with_columns(pl.col(_CARRY) * unit)
    names = [name for name in _READINGS if name in readings.columns]
    joined = series.join(readings.group_by(keys).agg(pl.max(*names)), on=keys, how="left")
    own = (pl.coalesce(name, f"{name}_right") for name in names if name in series.columns)
    return joined.with_columns(own).sort(_KEY)


def find_gaps(series: pl.DataFrame, pauses: pl.DataFrame) -> list[SeriesGap]:
    """Return the gaps of one capacity's sorted series."""
    time = pl.col("timepoint")
    settled = pl.col("pause_cu_seconds") > 0 if "pause_cu_seconds" in series.columns else False
    gaps = series.select(
        "capacity",
        start=time + TIMEPOINT,
        stop=time.shift(-1),
        timepoints=(time.shift(-1) - time).dt.total_seconds() // TIMEPOINT_SECONDS - 1,
        is_pause=settled,
    ).filter(pl.col("timepoints") > 0)
    is_pause = gaps["is_pause"].fill_null(False)
    for paused, resumed in pauses.select("paused", "resumed").rows():
        is_pause |= (gaps["stop"] > paused) & (gaps["start"] < resumed if resumed else True)
    return [SeriesGap(*row) for row in gaps.with_columns(is_pause).drop("stop").rows()]


def _fill(series: pl.DataFrame, gaps: list[SeriesGap]) -> pl.DataFrame:
    """Keep the background level across each short gap. What else happened there is unknown."""
    filled = (gap for gap in gaps if gap.treatment == "filled")
    times = [gap.start + n * TIMEPOINT for gap in filled for n in range(gap.timepoints)]
    if not times:
        return series
    added = pl.DataFrame({"timepoint": times}, {"timepoint": TIME})
    kept = [
        c for c in ("capacity", "base_cu", "sku", "background_cu_seconds") if c in series.columns
    ]
    return (
        pl.concat([series, added.with_columns(interactive_cu_seconds=0.0)], how="diagonal")
        .sort("timepoint")
        .with_columns(pl.col(kept).forward_fill())
    )


def _note_gaps(gaps: list[SeriesGap], has_several_capacities: bool, tally: Tally) -> None:
    for treatment, (meaning, weight) in _TREATMENTS.items():
        if these := [gap for gap in gaps if gap.treatment == treatment]:
            longest = max(these, key=lambda gap: gap.timepoints)
            template = (
                "The series has {n:# gap} ({timepoints:# timepoint} missing), each {meaning}. The"
                " longest is {minutes:duration} from {start}{whose:on}; `inspect` lists them all."
                if len(these) > 1
                else "The series has a gap of {minutes:duration} from {start}{whose:on}: {meaning}."
            )
            values = {
                "n": len(these),
                "timepoints": sum(gap.timepoints for gap in these),
                "minutes": longest.timepoints * TIMEPOINT_MINUTES,
                "start": longest.start,
                "whose": [longest.capacity] if has_several_capacities else [],
            }
            tally.note(
                Caveat(f"series_gap_{treatment}", template, weight, meaning=meaning, **values)
            )


def _with_surges(series: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
    """Surge protection rejects work while the gauges are below 100. Only the states show it."""
    states = states.filter(pl.col("capacity").eq_missing(series["capacity"][0]))
    if not states["reason"].count():
        return series
    changes = states.sort("at").select("at", _surge=pl.col("reason").str.contains("(?i)surge"))
    joined = series.sort("timepoint").join_asof(changes, left_on="timepoint", right_on="at")
    stated = pl.col("rejecting") if "rejecting" in series.columns else None
    return series.with_columns(
        joined.select(rejecting=pl.when("_surge").then(True).otherwise(stated))
    )


def _with_size(series: pl.DataFrame, source: str) -> pl.DataFrame:
    if not series["base_cu"].count():
        raise InputError(
            f"{source}: the series does not say how large the capacity was; add a column"
            ' "base_cu" or "sku" (in the app\'s model, "Base capacity units")'
        )
    return series.with_columns(pl.col("base_cu").forward_fill().backward_fill())


def merge(
    parts: list[ParsedRows], states: pl.DataFrame, pauses: pl.DataFrame, tally: Tally
) -> tuple[pl.DataFrame, pl.DataFrame, list[SeriesGap]]:
    """Return the series, the pauses with those that it reveals, and its gaps."""
    usage = [part for part in parts if part.format.holds == "series" and part.frame.height]
    others = [part for part in parts if part.format.holds == "carryforward" and part.frame.height]
    if not usage:
        return schema.empty(schema.SERIES).select(schema.REQUIRED_SERIES), pauses, []
    rows = _one_per_timepoint(usage, tally)
    if others:
        rows = _with_readings(rows, _rows(others, tally))
    finished, all_pauses, gaps = [], [pauses], []
    for series in rows.partition_by("capacity"):
        own = pauses.filter(pl.col("capacity").eq_missing(series["capacity"][0]))
        own = pausing.with_stated(series, own)
        series, own = pausing.settle_spikes(_with_size(series, usage[0].source), own, tally)
        own_gaps = find_gaps(series, own)
        finished.append(_with_surges(_fill(series, own_gaps), states))
        all_pauses.append(own)
        gaps += own_gaps
    _note_gaps(gaps, len(finished) > 1, tally)
    whole = stack(finished, schema.SERIES)
    types = {name: schema.SERIES[name] for name in whole.columns if whole[name].count()}
    pauses = pl.concat(all_pauses).unique().sort("capacity", "paused")
    return conform(whole, types), pauses, gaps
