"""What to do now. Each action is a coded sentence, as a note is."""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import pairwise

import polars as pl

from fabcore import billing, prices, skus
from fabcore._ledger import Replay, summaries_of
from fabcore.analysis.plan import Needs, falling_limits, limited_work, needs_of
from fabcore.analysis.review import figures
from fabcore.analysis.review.period import Days, all_of, span_of
from fabcore.analysis.review.sentences import told
from fabcore.dates import DAY
from fabcore.futures import WEEK_TIMEPOINTS
from fabcore.telemetry import Today
from fabcore.throttling import ROLLING_TIMEPOINTS
from fabcore.timepoints import TIMEPOINT_MICROS
from fabcore.wording import Caveat, listed

# Rounding, exchange rates and lost events stay below this share of a cost. Less needs no action.
_LEAST_SHARE = 0.05
# An assumption: a day with a quarter more overage than the worst so far is to be expected.
_NEARLY_OUT_SHARE = 0.8
# Two monthly reviews see it coming, so one may be missed.
_NOTICE = timedelta(days=62)


def on_figures(table: pl.DataFrame, currency: str) -> Iterator[Caveat]:
    """Yield the actions that follow from the review's table of capacities."""
    for row in table.filter(pl.col("state") != "on_track").to_dicts():
        yield told(f"use_{row['state']}_plan", **row)
    costs = table.select(cost=pl.coalesce("billed_cost", "replayed_cost"), high="cost_high")
    cost, high = costs.drop_nulls().sum().row(0)
    if cost > (1 + _LEAST_SHARE) * high and "above" not in table["state"]:
        yield told("cost_above_plan", cost=cost, high=high, currency=currency)
    is_off = pl.col("unexplained_cost").abs() > _LEAST_SHARE * pl.col("billed_cost")
    for name, more in table.filter(is_off)["capacity", "unexplained_cost"].rows():
        side = "more" if more > 0 else "less"
        yield told("check_bill", capacity=name, cost=abs(more), side=side, currency=currency)


def on_threshold(replay: Replay, name: str, days: Days) -> Iterator[Caveat]:
    """Yield an action if a day's overage came near today's threshold."""
    if threshold := replay.capacities[name].states[-1].overage_cu_hours:
        daily = pl.col("overage_cu_seconds").rolling_sum(ROLLING_TIMEPOINTS) / 3600
        is_within = pl.col("timepoint").dt.epoch("us").is_between(*span_of(days[name]))
        peak = replay.only([name]).timeline.select(daily.filter(is_within).max()).item() or 0
        if peak >= _NEARLY_OUT_SHARE * threshold:
            yield told("threshold_nearly_out", capacity=name, peak=peak, threshold=threshold)


def on_commitments(replay: Replay, days: Days, today: date) -> Iterator[Caveat]:
    """Yield an action for each reservation or contract that ends soon, and for unused CU."""
    given = replay.scenario.prices
    for each in given.held:
        if each.end and all_of(days)[0] <= each.end <= today + _NOTICE:
            after = given.reserved_on(each.end + DAY, each.region)
            if today <= each.end or after < given.reserved_on(each.end, each.region):
                yield told("reservation_ends", cu=each.cu, end=each.end, region=each.region)
    ran = [replay.capacities[name] for name in days]
    for own in ran:
        end = own.scenario.prices.end
        if own.states[-1].sku.family == "P" and end and end <= today + _NOTICE:
            yield told("contract_ends", capacity=own.name, end=end)
    covered = pl.col("capacity_cu_hours") - billing.unreserved_cu_hours()
    reserved, used = figures.running(replay, days).select("reserved_cu_hours", covered).sum().row(0)
    is_spare = False
    for region in (prices.region_key(each.region) for each in given.held):
        there = (own for own in ran if not region or own.billed.region in ("", region))
        most_cu = sum(max(s.sku.cu * s.sku.has_controls for s in own.states) for own in there)
        is_spare |= given.reserved_on(today, region) > most_cu
    # Hours that go unused are no loss while the discount outweighs them.
    is_loss = used < reserved * (1 - given.reservation_discount_pct / 100)
    if reserved and given.reserved_on(today) and (is_loss or is_spare):
        yield told("reservation_unused", unused_pct=100 * (1 - used / reserved))


def on_size(replay: Replay, today: Today, may_shrink: bool) -> Iterator[Caveat]:
    """Yield the resize that saves the most, or else the cheapest that ends the rejections.

    It tries up to three sizes down and two up.
    """
    ran = replay.capacities[name := today.capacity]
    size = ran.states[-1].sku
    sizes = [s for s in skus.F_SKUS if size.cu / (8 if may_shrink else 1) <= s.cu <= 4 * size.cu]
    replays = [replay.with_history(name, [t._replace(sku=s) for t in ran.states]) for s in sizes]
    week_ago = ran.span_micros[1] // TIMEPOINT_MICROS - WEEK_TIMEPOINTS
    was_resized = any(a.sku != b.sku and b.timepoint > week_ago for a, b in pairwise(ran.states))
    # A contract, a schedule or a script has no one size to replace.
    if size not in sizes or ran.scenario.autoscale or was_resized:
        sizes, replays = [size], [replay]
    rows = summaries_of(replays)
    # The tenant's cost decides, since a reservation that one capacity frees may go unused.
    rows = rows.with_columns(tenant_cost=pl.sum("monthly_cost").over("number"))
    own = dict(zip(sizes, rows.filter(capacity=name).to_dicts(), strict=True))
    savings = {
        sku: own[size]["tenant_cost"] - row["tenant_cost"]
        for sku, row in own.items()
        if not (row["throttled_minutes"] or (row["at_least"] and sku.cu < size.cu))
    }
    holding = sorted(savings, key=lambda sku: -savings[sku])
    values = {"capacity": name, "currency": replay.scenario.prices.currency}
    for sku in (s for s in holding if savings[s] > _LEAST_SHARE * (own[size]["monthly_cost"] or 0)):
        needs = Needs()
        if sku.cu < size.cu:
            work = limited_work(replay.only([name]))
            needs = needs_of(work, [size], today.largest_model_gb.value)
        checks = falling_limits(size, sku) if needs.serves_models else []
        saving = savings[sku]
        if sku.cu < billing.LICENCE_CU <= size.cu and (needs.viewers or needs.keeps_licences):
            saving -= len(needs.viewers) * prices.VIEWER_MONTHLY_PRICE
            checks.insert(0, "a licence for each viewer")
        if saving > 0 and not any(needs.broken_by(ran.scenario.replace(sku=sku.name))):
            first = "First check that these will do: {checks}." if checks else ""
            values |= {"sku": sku.name, "saving": saving, "checks": listed(checks, len(checks))}
            yield told("resize", first, **values)
            return
    if own[size]["interactive_rejection_minutes"] + own[size]["background_rejection_minutes"]:
        sku = next(iter(holding), size)
        instead = "Or resize it to {sku}, for {cost:whole_money} a month more." if holding else ""
        yield told("work_rejected", instead, sku=sku.name, cost=-savings.get(sku, 0), **values)
