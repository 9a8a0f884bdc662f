"""One row per capacity and timepoint, from every source that has a series."""

from datetime import datetime
from typing import NamedTuple

import polars as pl

from fabcore.errors import InputError
from fabcore.telemetry import schema
from fabcore.telemetry.coverage import FILLED_GAP
from fabcore.telemetry.merging import pauses as pausing
from fabcore.telemetry.merging.pool import ROW, TRUST, Pool
from fabcore.telemetry.parsed import Holds, ParsedRows, Tally
from fabcore.telemetry.schema import CARRYFORWARD, USAGE
from fabcore.throttling import budget_cu_seconds
from fabcore.timepoints import TIME, TIMEPOINT, TIMEPOINT_MINUTES, TIMEPOINT_SECONDS
from fabcore.wording import Weight

_KEY = ["capacity", "timepoint"]
_COLUMNS = schema.SERIES | {"_change": pl.Float64(), "_in_budgets": pl.Boolean()}
_READINGS = (CARRYFORWARD, *schema.GAUGES, schema.OVERAGE, schema.THRESHOLD)
_TREATMENTS = {
    "filled": ("filled with the background level before it", Weight.ASIDE),
    "idle": ("read as idle, though it may be lost data", Weight.NOTE),
    "pause": ("for a pause", Weight.ASIDE),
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
    change, carried = pl.col("_change"), pl.col(CARRYFORWARD)
    known = rows.drop_nulls("_change").unique(_KEY).sort(_KEY)
    is_next = pl.col("timepoint").diff() == TIMEPOINT
    # The model may leave out the windows that carry nothing.
    step = carried - pl.when(is_next).then(carried.shift()).otherwise(0)
    miss_after = (step - change).abs()
    miss_before = (step - pl.when(is_next).then(change.shift()).otherwise(0)).abs()
    vote = pl.when(is_next | (miss_after < 1e-6)).then((miss_before - miss_after).sign())
    if known.is_empty() or known.select(vote.over("capacity").sum()).item() <= 0:
        return rows
    template = "Took each window's own change off the carryforward of {n:# row}."
    tally.count(known.height, "carryforward_shifted", template)
    return rows.with_columns((carried - change.fill_null(0)).clip(0))


def _rows(pool: Pool, tally: Tally) -> pl.DataFrame:
    """Return every row, with each format's carryforward settled on its own."""
    formats = pool.rows(_COLUMNS).partition_by(TRUST)
    return pl.concat(_entering_carryforward(own, tally) for own in formats)


def _one_per_timepoint(pool: Pool, tally: Tally) -> pl.DataFrame:
    rows = _rows(pool, tally).sort(*_KEY, TRUST, -USAGE, ROW)
    is_first = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in _KEY)
    if (extra := rows.filter(~is_first)[ROW]).is_empty():
        return rows
    template = "Dropped {n:# duplicate row} of the series."
    tally.count(pool.drop(extra), "duplicate_timepoints", template)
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
    unit = pl.when("_in_budgets").then(budget_cu_seconds(pl.col("base_cu"))).otherwise(1)
    readings = readings.drop("base_cu").join(series.select(*keys, "base_cu"), on=keys)
    readings = readings.with_columns(pl.col(CARRYFORWARD) * unit)[[*keys, *_READINGS]]
    joined = series.join(readings.group_by(keys).max(), on=keys, how="left").sort(_KEY)
    return joined.with_columns(pl.coalesce(name, f"{name}_right") for name in _READINGS)


def _gaps(series: pl.DataFrame, pauses: pl.DataFrame) -> list[SeriesGap]:
    """Return the gaps of one capacity's sorted series."""
    start, stop = pl.col("timepoint") + TIMEPOINT, pl.col("timepoint").shift(-1)
    gaps = series.with_columns(start=start, stop=stop).filter(start < stop)
    is_pause = gaps["pause_cu_seconds"].fill_null(0) > 0
    for paused, resumed in pauses.select("paused", "resumed").rows():
        is_pause |= (gaps["stop"] > paused) & (gaps["start"] < resumed if resumed else True)
    timepoints = (gaps["stop"] - gaps["start"]).dt.total_seconds() // TIMEPOINT_SECONDS
    return list(map(SeriesGap, gaps["capacity"], gaps["start"], timepoints, is_pause))


def _fill(series: pl.DataFrame, gaps: list[SeriesGap]) -> pl.DataFrame:
    """Keep the background level across each short gap. What else happened there is unknown."""
    filled = (gap for gap in gaps if gap.treatment == "filled")
    times = [gap.start + n * TIMEPOINT for gap in filled for n in range(gap.timepoints)]
    added = pl.Series("timepoint", times, TIME).to_frame().with_columns(interactive_cu_seconds=0.0)
    level = pl.col("capacity", "base_cu", "sku", "background_cu_seconds").forward_fill()
    return pl.concat([series, added], how="diagonal").sort("timepoint").with_columns(level)


def _note_gaps(gaps: list[SeriesGap], has_several_capacities: bool, tally: Tally) -> None:
    template = "The series has {n:# gap}, {how} (longest: {minutes:duration} from {at}{whose:on})."
    for treatment, (how, weight) in _TREATMENTS.items():
        if these := [gap for gap in gaps if gap.treatment == treatment]:
            capacity, start, timepoints, _ = max(these, key=lambda gap: gap.timepoints)
            values = {"how": how, "at": start, "minutes": timepoints * TIMEPOINT_MINUTES}
            whose = [capacity] * has_several_capacities
            tally.count(len(these), f"gap_{treatment}", template, weight, whose=whose, **values)


def _with_rejecting(series: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
    """Surge protection rejects work while the gauges are below 100, and overage admits it above."""
    changes = states.select("at", _surge=pl.col("reason").str.contains("(?i)surge"))
    joined = series.join_asof(changes.sort("at"), left_on="timepoint", right_on="at")
    signs = pl.when("_surge").then(True), "rejecting", pl.when(schema.IS_PAID).then(False)
    return joined.with_columns(rejecting=pl.coalesce(signs))


def merge(
    held: dict[Holds, list[ParsedRows]], states: pl.DataFrame, pauses: pl.DataFrame, tally: Tally
) -> tuple[pl.DataFrame, pl.DataFrame, list[SeriesGap]]:
    """Return the series, the pauses with those that it reveals, and its gaps."""
    usage = Pool(held["series"])
    if not usage.parts:
        return pl.DataFrame(schema=schema.SERIES), pauses, []
    size = pl.col("base_cu").forward_fill().backward_fill().over("capacity")
    rows = _one_per_timepoint(usage, tally).with_columns(size)
    if rows["base_cu"].has_nulls():
        raise InputError(
            f"{usage.parts[0].source}: the series does not say how large the capacity was; add a"
            ' column "base_cu" or "sku" (in the app\'s model, "Base capacity units")'
        )
    if (others := Pool(held["carryforward"])).parts:
        rows = _with_readings(rows, _rows(others, tally))
    finished, all_pauses, gaps = [], [pauses], []
    for series in rows.select(list(schema.SERIES)).partition_by("capacity"):
        is_own = pl.col("capacity").eq_missing(series["capacity"][0])
        series, own_pauses = pausing.in_series(series, pauses.filter(is_own), tally)
        own_gaps = _gaps(series, own_pauses)
        finished.append(_with_rejecting(_fill(series, own_gaps), states.filter(is_own)))
        all_pauses.append(own_pauses)
        gaps += own_gaps
    _note_gaps(gaps, len(finished) > 1, tally)
    pauses = pl.concat(all_pauses).unique().sort("capacity", "paused")
    return schema.stacked(finished, schema.SERIES), pauses, gaps
