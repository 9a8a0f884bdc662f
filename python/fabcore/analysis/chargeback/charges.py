"""A replay's bill by name: who used the capacity, and whose debt each charge paid."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fabcore._ledger import Capacity, Debts, Replay, sums
from fabcore._util import Floats, dictionary_encode
from fabcore.analysis import attribution
from fabcore.analysis.chargeback import splitting
from fabcore.analysis.chargeback.periods import Month, Period, period_of
from fabcore.analysis.chargeback.splitting import Usage
from fabcore.experiences import traits
from fabcore.telemetry import TELLING_EXPERIENCE
from fabcore.timepoints import TIMEPOINT_MICROS
from fabcore.wording import counted, shown_zone


def usage_of_operations(replay: Replay, by: Sequence[str], month: Month) -> Usage:
    """Return what each name ran in a month, and what each charge paid for."""
    chosen = period_of(month, list(replay.spans_micros.values()), shown_zone())
    billed = {
        name: each.billed._replace(span_micros=chosen.clip(each.span_micros))
        for name, each in replay.capacities.items()
    }
    notes = list(replay.notes)
    if not replay.as_recorded and (rejected := int(replay.summary["rejected"].sum())):
        notes.insert(
            0,
            f"The replay rejects {counted(rejected, 'operation')}, which nobody pays for. "
            "To charge for all that really ran, replay as recorded.",
        )
    return Usage(_usage(replay, by, chosen), billed, chosen, notes)


class _Charges:
    """Of each timepoint's usage on one capacity, the part that each charge paid for."""

    def __init__(
        self, debts: Debts, capacity: Capacity, debt_cu_seconds: float, chosen: Period
    ) -> None:
        micros = (debts.first + np.arange(debts.length)) * TIMEPOINT_MICROS
        self.debts = debts
        self.in_period = (chosen.counted[0] <= micros) & (micros < chosen.counted[1])
        debt = np.zeros(debts.length)
        last = min(capacity.span_micros[1] // TIMEPOINT_MICROS - debts.first, debts.length - 1)
        if debt_cu_seconds and not capacity.is_series:
            debt[last] = debt_cu_seconds / debts.carryforward[last]
        # Debt is billed in the period that the capacity's data ends in.
        ends_here = chosen.counted[0] < capacity.span_micros[1] <= chosen.counted[1]
        self.debt_cu_seconds = debt_cu_seconds * ends_here
        paid = {
            "overage": (debts.overage > 0) * self.in_period,
            "pause": debts.paused * self.in_period,
            "debt": debt * ends_here,
        }
        # What is billed in another month is still not this month's to pay for as capacity.
        paid["any"] = (debts.overage > 0) + (debt + debts.paused)
        self.weights = {n: debts.debt_weights(part)[0] for n, part in paid.items() if part.any()}

    def of_operations(self, rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
        codes, names = dictionary_encode(rows.select(*keys, "counts"))
        owners, on_demand = names.height, rows["on_demand"].to_numpy()
        cost = rows["replayed_cu_seconds"].to_numpy()
        amounts = {name: np.zeros(owners) for name in ("overage", "pause", "debt", "any")}
        total, outside, weighted = sums(codes, cost, owners), *np.zeros((2, owners))
        if on_demand.any():
            moved, cost = codes[on_demand], cost[on_demand]
            outside = sums(moved, cost, owners)
            weighted = sums(moved, cost * _multipliers(rows.filter("on_demand")), owners)
            rows, codes = rows.filter(~pl.col("on_demand")), codes[~on_demand]
        if self.weights:
            windows = self.debts.windows(rows, codes)
            for name, weights in self.weights.items():
                amounts[name] += windows.by_owner(windows.weighted(weights), owners)
            cut = windows.take(windows.settled_cu_seconds > 0)
            amounts["any"] += cut.by_owner(cut.settled_cu_seconds, owners)
            in_period = self.in_period[cut.end]
            amounts["pause"] += cut.by_owner(cut.settled_cu_seconds * in_period, owners)
        counts = names["counts"].to_numpy()
        figures = (
            total * counts,
            (total - outside - amounts["any"]).clip(0) * counts,
            amounts["overage"] / 3600,
            amounts["pause"] / 3600,
            weighted * counts / 3600,
            amounts["debt"] / 3600,
        )
        table = pl.DataFrame(dict(zip(splitting.AMOUNTS, figures, strict=True)))
        return names.select(map(attribution.named, keys)).hstack(table)

    def of_series(self) -> tuple[float, ...]:
        usage, overage, pause = (
            float(amounts[self.in_period].sum())
            for amounts in (self.debts.usage, self.debts.overage, self.debts.pause)
        )
        served = max(usage - overage - self.debt_cu_seconds, 0)
        return usage, served, overage / 3600, pause / 3600, 0, self.debt_cu_seconds / 3600


def _multipliers(rows: pl.DataFrame) -> Floats:
    codes, profiles = dictionary_encode(
        rows.select("on_demand", *(n for n in TELLING_EXPERIENCE if n in rows.columns))
    )
    found = [traits(*map(profile.get, TELLING_EXPERIENCE)) for profile in profiles.to_dicts()]
    multipliers: Floats = np.array([each.on_demand_multiplier or 1.0 for each in found])[codes]
    return multipliers


def _usage(replay: Replay, by: Sequence[str], chosen: Period) -> pl.DataFrame:
    debts = replay.debts
    owed = dict(replay.summary.select("capacity", 3600 * pl.col("debt_cu_hours")).rows())
    charges = {
        capacity.name: _Charges(debts[capacity.name], capacity, owed[capacity.name], chosen)
        for capacity in replay.capacities.values()
    }
    keys = list(dict.fromkeys(["capacity", *by]))
    schema = dict.fromkeys(keys, pl.String) | dict.fromkeys(splitting.AMOUNTS, pl.Float64)
    of_series = [
        (
            name,
            *[attribution.UNATTRIBUTED] * (len(keys) - 1),
            *charges[name].of_series(),
        )
        for name in replay.capacities
        if name not in replay.with_operations
    ]
    parts = [pl.DataFrame(of_series, schema, orient="row")]

    columns, counts = list(keys), pl.lit(True)
    if replay.summary["on_demand_cu_hours"].sum():
        columns += TELLING_EXPERIENCE
    if chosen.month:
        columns += ["start", "end"]
        # An operation belongs to the month of its last instant.
        last = pl.max_horizontal(pl.col("start").dt.epoch("us"), pl.col("end").dt.epoch("us") - 1)
        counts = last.is_between(*chosen.counted, closed="left")
    for name, rows in attribution.admitted(replay, columns):
        parts.append(charges[name].of_operations(rows.with_columns(counts=counts), keys))
    usage = pl.concat(parts).group_by(keys).sum()
    return usage.filter(pl.sum_horizontal(splitting.AMOUNTS) > 0)
