"""One row per capacity and timepoint, from every source that has a series."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from fabcore.errors import InputError
from fabcore.telemetry import schema
from fabcore.telemetry.merging import pauses as pausing
from fabcore.telemetry.merging.pool import ROW, TRUST, Pool, stack
from fabcore.telemetry.parsed import ParsedRows, Tally
from fabcore.telemetry.schema import USAGE, conform
from fabcore.timepoints import TIME, TIMEPOINT, TIMEPOINT_SECONDS
from fabcore.wording import counted, duration, listed, moment

# Background usage is level for ten minutes at a time.
SHORT_GAP_TIMEPOINTS = 20
_KEY = ["capacity", "timepoint"]
_CARRY = "carryforward_cu_seconds"
_GAPS_LISTED = 10


@dataclass(frozen=True)
class Gap:
    capacity: str | None
    start: datetime
    timepoints: int
    is_pause: bool

    @property
    def is_filled(self) -> bool:
        return self.timepoints <= SHORT_GAP_TIMEPOINTS and not self.is_pause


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
    tally.add(known.height, "row", "Took each window's own change off the carryforward of {}.")
    return rows.with_columns((pl.col(_CARRY) - change.fill_null(0)).clip(0))


def _rows(parts: list[ParsedRows], tally: Tally) -> pl.DataFrame:
    """Every row, the most trusted first, each format's carryforward settled on its own."""
    rows = Pool(parts).rows([*schema.SERIES, "_change"])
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
    tally.add(Pool(parts).drop(extra), "duplicate row", "Dropped {} of the series.")
    merged = rows.group_by(_KEY, maintain_order=True).agg(
        pl.all().drop_nulls().first(), _disagree=USAGE.max() - USAGE.min() > USAGE.max() * 0.01
    )
    sentence = "The copies of {} differ by over 1%; kept the best source's, then the largest."
    tally.add(merged["_disagree"].sum(), "timepoint", sentence)
    return merged


def _with_carryforward(series: pl.DataFrame, parts: list[ParsedRows], tally: Tally) -> pl.DataFrame:
    recorded = _rows(parts, tally).sort(_CARRY).unique(_KEY, keep="last")
    # Joins do not match nulls, and an input with no capacity has only those.
    keys = _KEY if series["capacity"].count() else ["timepoint"]
    joined = series.join(recorded.select(*keys, _recorded=_CARRY), on=keys, how="left")
    own = [_CARRY] if _CARRY in series.columns else []
    return joined.with_columns(pl.coalesce(*own, "_recorded").alias(_CARRY)).sort(_KEY)


def find_gaps(series: pl.DataFrame, pauses: pl.DataFrame) -> list[Gap]:
    """The gaps of one capacity's sorted series."""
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
    return [Gap(*row) for row in gaps.with_columns(is_pause).drop("stop").rows()]


def _fill(series: pl.DataFrame, gaps: list[Gap]) -> pl.DataFrame:
    """Keep the background level across each short gap. What else happened there is unknown."""
    times = [g.start + n * TIMEPOINT for g in gaps if g.is_filled for n in range(g.timepoints)]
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


def _gap_notes(gaps: list[Gap], has_several_capacities: bool) -> list[str]:
    notes = []
    for these, meaning in (
        ([g for g in gaps if g.is_filled], "filled with the background level before it"),
        (
            [g for g in gaps if not g.is_filled and not g.is_pause],
            "read as idle, though it may be lost data",
        ),
        ([g for g in gaps if g.is_pause], "a pause"),
    ):
        places = [
            f"{duration(gap.timepoints / 2)} from {moment(gap.start)} UTC"
            + (f" on {gap.capacity}" if has_several_capacities else "")
            for gap in these
        ]
        if these:
            missing = counted(sum(gap.timepoints for gap in these), "timepoint")
            more = " `fabcore inspect --json` lists them all." if len(these) > _GAPS_LISTED else ""
            notes.append(
                f"The series has {counted(len(these), 'gap')} ({missing} missing),"
                f" {'each ' if len(these) > 1 else ''}{meaning}: "
                f"{listed(places, _GAPS_LISTED)}.{more}"
            )
    return notes


def _reasons(parts: list[ParsedRows]) -> pl.DataFrame | None:
    frames = [p.frame for p in parts if p.format.holds == "states" and "reason" in p.frame.columns]
    types = {"capacity": pl.String(), "at": TIME, "reason": pl.String()}
    return conform(stack(frames), types) if frames else None


def _with_surges(series: pl.DataFrame, reasons: pl.DataFrame | None) -> pl.DataFrame:
    """Surge protection rejects work while the gauges are below 100. Only the states show it."""
    if reasons is None:
        return series
    states = reasons.filter(pl.col("capacity").eq_missing(series["capacity"][0]))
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
    parts: list[ParsedRows], pauses: pl.DataFrame, tally: Tally
) -> tuple[pl.DataFrame, pl.DataFrame, list[Gap], list[str]]:
    """Return the series, the pauses with those that it reveals, its gaps, and notes on them."""
    usage = [part for part in parts if part.format.holds == "series" and part.frame.height]
    carried = [part for part in parts if part.format.holds == "carryforward" and part.frame.height]
    if not usage:
        empty = pl.DataFrame(schema={name: schema.SERIES[name] for name in schema.REQUIRED_SERIES})
        return empty, pauses, [], []
    rows = _one_per_timepoint(usage, tally)
    if carried:
        rows = _with_carryforward(rows, carried, tally)
    finished, all_pauses, gaps, reasons = [], [pauses], [], _reasons(parts)
    for series in rows.partition_by("capacity"):
        own = pauses.filter(pl.col("capacity").eq_missing(series["capacity"][0]))
        own = pausing.with_stated(series, own)
        series, own = pausing.settle_spikes(_with_size(series, usage[0].source), own, tally)
        own_gaps = find_gaps(series, own)
        finished.append(_with_surges(_fill(series, own_gaps), reasons))
        all_pauses.append(own)
        gaps += own_gaps
    whole = stack(finished, schema.SERIES)
    types = {name: schema.SERIES[name] for name in whole.columns if whole[name].count()}
    pauses = pl.concat(all_pauses).unique().sort("capacity", "paused")
    return conform(whole, types), pauses, gaps, _gap_notes(gaps, len(finished) > 1)
