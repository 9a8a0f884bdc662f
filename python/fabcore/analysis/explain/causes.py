"""Usage and carryforward by name, at one moment or at the peak of many episodes."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore._ledger import Debts, Replay, Windows, worst_first
from fabcore._util import Floats, dictionary_encode
from fabcore.analysis import arguments, attribution
from fabcore.analysis.arguments import By
from fabcore.errors import InputError
from fabcore.throttling import LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS
from fabcore.timepoints import time_of, timepoint_of, times_of
from fabcore.wording import moment, shown_zone

_AMOUNTS = ("cu_seconds", "carryforward_cu_seconds")


class Moment(NamedTuple):
    capacity: str
    timepoint: int


def causes_at(
    replay: Replay, at: datetime | str | None = None, by: By = "item", capacity: str | None = None
) -> pl.DataFrame:
    """Return the table of `Result.explain`."""
    arguments.require_operations(replay, "explain")
    columns = arguments.columns_of(by, replay.telemetry.columns)
    return summed(replay, *moments_at(replay, at, capacity), columns)


def summed(
    replay: Replay, debts: Mapping[str, Debts], moments: Sequence[Moment], by: Sequence[str]
) -> pl.DataFrame:
    """A row per name, over capacities at one timepoint."""
    rows = _shares(replay, debts, moments, by).group_by(by).agg(pl.col(_AMOUNTS).sum())
    time = times_of(pl.lit(moments[0].timepoint))
    return _ranked(rows.with_columns(timepoint=time), by, "timepoint").select(
        *by, *_AMOUNTS, "share_pct", "timepoint"
    )


def causes_of_episodes(
    replay: Replay, episodes: pl.DataFrame | None = None, by: By = "item", top: int = 3
) -> pl.DataFrame:
    """Return the table of `fabcore.episode_causes`."""
    arguments.require_operations(replay, "explain")
    columns = arguments.columns_of(by, replay.telemetry.columns)
    episodes = replay.episodes if episodes is None else episodes
    names = episodes["capacity"].to_list()
    debts = replay.only(names).debts if names else {}
    spans = episodes.select("capacity", "start", "end").iter_rows()
    peaks = [
        _peak(debts, name, timepoint_of(start), timepoint_of(end)) for name, start, end in spans
    ]
    rows = _ranked(_shares(replay, debts, peaks, columns), columns, "moment")
    rows = rows.filter(pl.int_range(pl.len()).over("moment") < top)
    places = episodes.select("capacity", "start").with_columns(
        timepoint=times_of(pl.lit(pl.Series([p.timepoint for p in peaks], dtype=pl.Int64)))
    )
    own = rows.drop("moment", "capacity", strict=False)
    return rows.select(episode="moment").hstack(places[rows["moment"]]).hstack(own)


def _worst_episode(replay: Replay, capacities: Sequence[str]) -> pl.DataFrame:
    """Return a row for the worst throttling that is going on, or else the worst, or no row."""
    throttling = pl.col("capacity").is_in(list(capacities)) & (pl.col("cause") == "throttling")
    episodes = worst_first(replay.episodes.filter(throttling))
    going_on = episodes.filter(pl.col("end") >= max(replay.summary["end"]))
    return (going_on if going_on.height else episodes).head(1)


def moments_at(
    replay: Replay, at: datetime | str | None, capacity: str | None
) -> tuple[dict[str, Debts], list[Moment]]:
    """Each capacity at a time, busiest first, and their debts. With no time, the worst moment."""
    capacities = arguments.chosen_capacities(replay, capacity)
    if at is None:
        capacities = [name for name in capacities if name in replay.with_operations] or capacities
        worst = _worst_episode(replay, capacities)
        if worst.height:
            name, start, end = worst.select("capacity", "start", "end").row(0)
            debts = replay.only([name]).debts
            return debts, [_peak(debts, name, timepoint_of(start), timepoint_of(end))]
    debts = replay.only(capacities).debts
    spans = {
        name: (debts[name].first, debts[name].first + debts[name].length) for name in capacities
    }
    if at is None:
        found = [_peak(debts, name, *span) for name, span in spans.items()]
    else:
        timepoint = arguments.timepoint_at(at)
        found = [
            Moment(n, timepoint) for n, span in spans.items() if span[0] <= timepoint < span[1]
        ]
    if not found:
        first, last = min(s[0] for s in spans.values()), max(s[1] for s in spans.values())
        raise InputError(
            f"at: got {at}, where there is no timeline; it runs from {moment(time_of(first))} to "
            f"{moment(time_of(last))} {shown_zone()}"
        )
    found.sort(key=lambda m: -_load(debts[m.capacity], m.timepoint, m.timepoint + 1)[0])
    return debts, found[:1] if at is None else found


def _peak(debts: Mapping[str, Debts], capacity: str, start: int, end: int) -> Moment:
    """Where carryforward plus usage is highest against the budget, so that both name causes."""
    return Moment(capacity, start + int(_load(debts[capacity], start, end).argmax()))


def _load(debts: Debts, start: int, end: int) -> Floats:
    rows = slice(start - debts.first, end - debts.first)
    load: Floats = (debts.carryforward[rows] + debts.usage[rows]) / debts.budget[rows].clip(1)
    return load


def _ranked(rows: pl.DataFrame, by: Sequence[str], within: str) -> pl.DataFrame:
    load = pl.sum_horizontal(_AMOUNTS)
    # Rounded, so that equal shares come in the order of their names.
    order = [pl.col(within), -pl.col("share_pct").round(9), *map(pl.col, by)]
    return rows.with_columns(share_pct=100 * load / load.sum().over(within)).sort(order)


class _Step(NamedTuple):
    """From one moment's debt to the next: `kept` of it, plus usage from `first` on, weighted."""

    number: int
    row: int
    first: int
    weights: Floats
    kept: float


def _steps(debts: Debts, rows: Sequence[tuple[int, int]]) -> list[_Step]:
    """Each step goes on from the one before, so moments within one long debt share its scan."""
    positions = np.arange(debts.length)
    clear = np.maximum.accumulate(np.where(debts.carryforward == 0, positions, 0))
    steps, before = [], 0
    for row, number in sorted(rows):
        first = max(before, int(clear[row]))
        counted = (positions[first : row + 1] == row) * float(debts.carryforward[row] > 0)
        weights, kept = debts.debt_weights(counted, first)
        steps.append(_Step(number, row, first, weights, kept))
        before = row
    return steps


def _shares(
    replay: Replay, debts: Mapping[str, Debts], moments: Sequence[Moment], by: Sequence[str]
) -> pl.DataFrame:
    """A row per moment's position and name."""
    schema = (
        {"moment": pl.Int64} | dict.fromkeys(by, pl.String) | dict.fromkeys(_AMOUNTS, pl.Float64)
    )
    asked: dict[str, list[tuple[int, int]]] = {}
    of_series = []
    for number, (name, timepoint) in enumerate(moments):
        row = timepoint - debts[name].first
        if name in replay.with_operations:
            asked.setdefault(name, []).append((row, number))
        else:
            names = (name if column == "capacity" else attribution.UNATTRIBUTED for column in by)
            of_series.append(
                (number, *names, debts[name].usage[row], debts[name].carryforward[row])
            )
    steps = {name: _steps(debts[name], rows) for name, rows in asked.items()}
    parts = [pl.DataFrame(of_series, schema, orient="row")]
    for name, batch in attribution.admitted(replay, by) if steps else ():
        if name in steps:
            parts += _batch_shares(batch, debts[name], steps[name], by)
    rows = pl.concat(parts).group_by("moment", *by).agg(pl.col(_AMOUNTS).sum())
    return rows.filter(pl.sum_horizontal(_AMOUNTS) > 0)


def _batch_shares(
    batch: pl.DataFrame, debts: Debts, steps: Sequence[_Step], by: Sequence[str]
) -> list[pl.DataFrame]:
    opens = batch["opens"].to_numpy() - debts.first
    firsts = np.array([*(step.first for step in steps), np.iinfo(np.int64).max])
    following = np.searchsorted([step.row for step in steps], opens)
    matters = firsts[following] < batch["closes"].to_numpy() - debts.first
    batch = batch.filter(pl.Series(matters) & ~batch["on_demand"])
    if batch.is_empty():
        return []
    codes, names = dictionary_encode(batch.select(by))
    tracks = _tracks(debts.windows(batch, codes))
    found, owed_by_name = [], np.zeros(names.height)
    for step in steps:
        usage, owed_by_name = np.zeros(names.height), owed_by_name * step.kept
        for track, longest in tracks:
            near = track.take(
                slice(*np.searchsorted(track.begin, [step.first - longest, step.row + 1]))
            )
            usage += near.by_owner(near.rate_cu_seconds * (near.end > step.row), names.height)
            owed_by_name += near.by_owner(near.weighted(step.weights, step.first), names.height)
        owners = np.flatnonzero(usage + owed_by_name)
        found.append(
            (np.full(len(owners), step.number), owners, usage[owners], owed_by_name[owners])
        )
    numbers, owners, *amounts = map(np.concatenate, zip(*found, strict=True))
    rows = names.select(map(attribution.named, by))[owners]
    rows = rows.with_columns(pl.Series(n, a) for n, a in zip(_AMOUNTS, amounts, strict=True))
    return [rows.insert_column(0, pl.Series("moment", numbers, pl.Int64))]


def _tracks(windows: Windows) -> list[tuple[Windows, int]]:
    """Short and long windows apart, each sorted by beginning and with its longest length.

    A day-long window is near many moments, so equal ones are summed first.
    """
    table = pl.DataFrame(windows._asdict())
    length = pl.col("end") - pl.col("begin")
    is_long = length > LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS
    parts = table.filter(~is_long), table.filter(is_long).group_by("owner", "begin", "end").sum()
    return [
        (Windows._make(c.to_numpy() for c in part.sort("begin")), part.select(length.max()).item())
        for part in parts
        if part.height
    ]
