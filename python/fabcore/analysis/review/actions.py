"""What to do now. Each action is a coded sentence, as a note is."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import Any

import polars as pl
from msgspec.structs import replace

from fabcore import billing, prices, skus
from fabcore._ledger import Replay, combined
from fabcore.analysis.plan import Needs, falling_limits, limited_work, needs_of
from fabcore.analysis.review import figures
from fabcore.analysis.review.setup import settings_of, tables_by_name
from fabcore.dates import Span
from fabcore.scenario import CapacitySetup, named_skus
from fabcore.telemetry import Today
from fabcore.throttling import ROLLING_TIMEPOINTS
from fabcore.wording import Caveat, listed

# Rounding, exchange rates and a few lost events stay below this share of a bill.
_UNEXPLAINED_SHARE = 0.05
# A resize must save this share of the capacity's cost to be worth the change.
_LEAST_SAVING_SHARE = 0.05
_NEARLY_OUT_SHARE = 0.8
# Two monthly reviews see it coming, so one may be missed.
_NOTICE = timedelta(days=62)
_SIZE_FACTORS = (0.125, 0.25, 0.5, 2, 4)
_OFF_TRACK = {
    "above": "Plan again: {capacity} used {cu_hours:,.0f} CU-hours, and the plan expected at most"
    " {high:,.0f}.",
    "below": "Plan again before the next purchase: {capacity} used {cu_hours:,.0f} CU-hours, and"
    " the plan expected at least {low:,.0f}.",
}


def on_figures(row: Mapping[str, Any], currency: str) -> Iterator[Caveat]:
    """Yield the actions that follow from a row of the review's capacities."""
    name, used, unexplained = row["capacity"], row["cu_hours"], row["unexplained_cost"] or 0
    if words := _OFF_TRACK.get(row["state"]):
        expected = {"low": row["cu_hours_low"], "high": row["cu_hours_high"]}
        yield Caveat(f"use_{row['state']}_plan", words, capacity=name, cu_hours=used, **expected)
    if abs(unexplained) > _UNEXPLAINED_SHARE * (row["billed_cost"] or 0):
        side = "more" if unexplained > 0 else "less"
        words = (
            "Check the bill of {capacity}: it is {cost:money} "
            + side
            + " than the replay explains."
        )
        yield Caveat("check_bill", words, capacity=name, cost=abs(unexplained), currency=currency)


def on_threshold(replay: Replay, capacity: str, span: Span) -> Iterator[Caveat]:
    """Yield an action if a day's overage came near today's threshold."""
    if threshold := replay.capacities[capacity].states[-1].overage_cu_hours:
        daily = pl.col("overage_cu_seconds").cum_sum()
        daily = (daily - daily.shift(ROLLING_TIMEPOINTS, fill_value=0)) / 3600
        is_within = pl.col("timepoint").dt.epoch("us").is_between(*span)
        peak = replay.only([capacity]).timeline.select(daily.filter(is_within).max()).item() or 0
        if peak >= _NEARLY_OUT_SHARE * threshold:
            yield Caveat(
                "threshold_nearly_out",
                "Raise the overage threshold of {capacity}, or its size: one day used {peak:,.0f}"
                " of its {threshold:,.0f} CU-hours, and throttling begins when they run out.",
                capacity=capacity,
                peak=peak,
                threshold=threshold,
            )


def on_commitments(replay: Replay, days: figures.Days, today: date) -> Iterator[Caveat]:
    """Yield an action for each reservation or contract that ends soon, and for unused CU."""
    given, since = replay.scenario.prices, min(own[0] for own in days.values())
    for each in given.held:
        if each.end and since <= each.end <= today + _NOTICE:
            held = given.reserved_on(min(today, each.end + timedelta(days=1)), each.region)
            if today <= each.end or held < given.reserved_on(each.end, each.region):
                words = "Plan again for the reservation of {cu:,} CU, whose last day is {end:day}."
                words += " It does not renew by itself."
                yield Caveat(
                    "reservation_ends", words, cu=each.cu, end=each.end, region=each.region
                )
    for name in days:
        own = replay.scenario_of(name)
        is_premium = replay.capacities[name].states[-1].sku.family == "P"
        if is_premium and own.prices.end and own.prices.end <= today + _NOTICE:
            words = "Move {capacity} to an F SKU: the last day of its contract is {end:day}."
            yield Caveat("contract_ends", words, capacity=name, end=own.prices.end)
    covered = pl.col("capacity_cu_hours") - billing.unreserved_cu_hours()
    sums = figures.running(replay, days).select(pl.sum("reserved_cu_hours"), covered.sum())
    reserved, used = sums.row(0)
    states = (each.states for each in replay.capacities.values())
    most_cu = sum(max(s.sku.cu * s.sku.has_controls for s in own) for own in states)
    # Hours that go unused are no loss while the discount outweighs them.
    is_loss = used < reserved * (1 - given.reservation_discount_pct / 100)
    if reserved and given.reserved_on(today) and (is_loss or given.reserved_on(today) > most_cu):
        words = "Exchange the reservation, or move work to it: {unused_pct:share} of it lay unused."
        yield Caveat("reservation_unused", words, unused_pct=100 * (1 - used / reserved))


def on_size(replay: Replay, today: Today, may_shrink: bool) -> Iterator[Caveat]:
    """Yield the resize that saves the most, or else the cheapest that ends the rejections."""
    name, setup, size = today.capacity, today.setup, today.sku.value
    if not setup or not size.has_controls or setup.autoscale or len(named_skus(setup)) > 1:
        return
    nearby = (skus.f_sku_of(size.cu * by) for by in _SIZE_FACTORS if by > 1 or may_shrink)
    sizes = [size, *(each for each in nearby if each and each.cu)]
    tables = tables_by_name(replay.scenario, replay.telemetry)
    own = replace(tables.get(name, CapacitySetup()), **settings_of(setup))
    tried = (tables | {name: replace(own, sku=each.name)} for each in sizes)
    rows = replay.sweep([replay.scenario.replace(capacities=each) for each in tried])
    # The tenant's cost decides, since a reservation that one capacity frees may go unused.
    monthly = combined(rows.drop_nulls("monthly_cost"), "number")["monthly_cost"].to_list()
    current, *others = rows.filter(capacity=name).to_dicts()
    if current["monthly_cost"] is None:
        return
    values = {"capacity": name, "currency": replay.scenario.prices.currency}
    holding = [
        (monthly[0] - cost, sku)
        for cost, sku, row in zip(monthly[1:], sizes[1:], others, strict=True)
        if not (row["throttled_minutes"] or (row["at_least"] and sku.cu < size.cu))
    ]
    for saving, sku in sorted(holding, key=lambda each: -each[0]):
        if saving < _LEAST_SAVING_SHARE * current["monthly_cost"]:
            break
        needs = Needs()
        if sku.cu < size.cu:
            work = limited_work(replay.only([name]))
            needs = needs_of(work, [size], today.largest_model_gb.value)
        checks = falling_limits(size, sku) if needs.serves_models else []
        if sku.cu < billing.LICENCE_CU <= size.cu and (needs.viewers or needs.keeps_licences):
            saving -= len(needs.viewers) * prices.VIEWER_MONTHLY_PRICE
            checks.insert(0, "a licence for each viewer")
        if saving > 0 and not any(needs.broken_by(setup.replace(sku=sku.name))):
            words = "Resize {capacity} to {sku}. Replayed on it, nothing is throttled, and it costs"
            words += " about {saving:whole_money} a month less."
            words += " First check that these will do: {checks}." if checks else ""
            yield Caveat(
                "resize", words, sku=sku.name, saving=saving, checks=listed(checks, 9), **values
            )
            return
    if current["interactive_rejection_minutes"] + current["background_rejection_minutes"]:
        saving, sku = max(holding, key=lambda each: each[0], default=(0, size))
        words = "Fix what made {capacity} reject work, which `fabcore explain` names"
        words += ", or resize it to {sku} for {cost:whole_money} a month more." if holding else "."
        yield Caveat("work_rejected", words, sku=sku.name, cost=-saving, **values)
