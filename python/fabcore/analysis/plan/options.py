"""The setups that a plan tried, as summaries over the history with their verdicts."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fabcore import prices, skus
from fabcore._ledger import combined
from fabcore.analysis.plan.debts import GAP_COST, HIDDEN_OVERAGE_COST
from fabcore.analysis.plan.judging import Round
from fabcore.analysis.plan.search import kind_of, with_ample_overage
from fabcore.analysis.plan.tenant import Choice, Tenant
from fabcore.scenario import Scenario

_MOST_VARIED_CAPACITIES = 3


class Options(NamedTuple):
    """The setups that were tried, cheapest first, and a few that show what money buys."""

    table: pl.DataFrame
    scenarios: list[Scenario]
    trade_off: pl.DataFrame


def summaries_of(tenant: Tenant, scenarios: Sequence[Scenario]) -> pl.DataFrame:
    """Return a summary per scenario, over all capacities, with its licences."""
    rows = tenant.question.today.sweep(scenarios)
    col = pl.col
    covered = pl.concat(own.judged(rows.filter(capacity=n)) for n, own in tenant.judges.items())
    verdicts = covered.group_by("number").agg(
        meets_goal=col("meets_goal").all(),
        hidden_overage_cost=HIDDEN_OVERAGE_COST.sum(),
        gap_cost=GAP_COST.sum(),
    )
    sizes = (each["capacity", "sku"].rows() for each in rows.partition_by("number"))
    known = ({name: sku for name, own in each if (sku := skus.find(own))} for each in sizes)
    viewers = pl.Series(map(tenant.viewers_to_license, known), dtype=pl.Float64)
    licences = viewers * (tenant.question.viewer_price or 0)
    table = combined(rows, "number").hstack(verdicts.sort("number").drop("number")).drop("number")
    licence_cost = pl.lit(licences) * 24 * col("days") / prices.HOURS_PER_MONTH
    return table.with_columns(
        monthly_licence_cost=licences,
        licence_cost=licence_cost,
        cost_with_licences=col("total_cost") + licence_cost,
    )


def _notable(tenant: Tenant, name: str, best: Scenario | None) -> list[Scenario]:
    """Return the plain SKUs around the best, and the cheapest setups of other kinds that passed."""
    search = tenant.searches[name]
    judge = search.judge
    sizes = [sku for sku in tenant.question.sizes if sku.cu]
    around = max(skus.sku(best.sku).cu if best else sizes[-1].cu, 2)
    is_alone = len(tenant.names) == 1
    plain = [Scenario(s.name) for s in sizes if around / 2 <= s.cu <= around * (2 + 2 * is_alone)]
    costs = {
        setup: tenant.fixed_cost({name: setup}) + verdict.usage_cost
        for setup, verdict in judge.furthest.items()
        if search.passes(verdict, Round.CHOSEN) and not tenant.needs[name].objection(setup)
        if any(kind_of(setup)) and kind_of(setup) != (best and kind_of(best))
    }
    by_kind = {kind_of(setup): setup for setup in sorted(costs, key=lambda setup: -costs[setup])}
    shown = [*plain, *sorted(by_kind.values(), key=costs.__getitem__)[: 1 + is_alone]]
    # A setup that fails all of the first futures needs no more to show that it will not do.
    screened = zip(shown, judge(shown, Round.SCREENED), strict=True)
    judge([setup for setup, own in screened if own.misses < own.futures], Round.CHOSEN)
    return [*shown, *filter(None, [best])]


def options_of(tenant: Tenant, choice: Choice | None) -> Options:
    """Return the options. With several capacities, each differs from the best in a dear one."""
    largest = Scenario(tenant.question.sizes[-1].name)
    base = dict(choice.setups) if choice else dict.fromkeys(tenant.names, largest)
    usage = {name: entry.usage_cost for name, entry in choice.entries.items()} if choice else {}
    dearest = sorted(tenant.names, key=lambda name: -(choice.entries[name].cost if choice else 0))
    rows = {}
    shown = set()
    for name in dearest[:_MOST_VARIED_CAPACITIES]:
        search = tenant.searches[name]
        notable = _notable(tenant, name, base[name] if choice else None)
        # The best comes last, since its verdict under its real threshold is the one to keep.
        for tried in [*(search.judge.furthest if len(base) == 1 else ()), *notable]:
            verdict = search.judge.furthest[tried]
            setup = with_ample_overage(tried, verdict)
            setups = base | {name: setup}
            scenario = tenant.scenario(setups)
            limit = tenant.needs[name].objection(setup)
            passes = search.passes(verdict, Round.CHOSEN) and not limit
            usage_cost = sum((usage | {name: verdict.usage_cost}).values())
            rows[scenario] = {
                "meets_goal": passes and (choice is not None or len(base) == 1),
                "is_best": choice is not None and setups == base,
                "expected_monthly_cost": tenant.fixed_cost(setups) + usage_cost,
                "confidence_pct": search.judge.confidence_pct(verdict),
                "futures": verdict.futures,
                "limit": limit,
                "varied": setup.label if len(base) == 1 else f"{name} on {setup.label}",
            }
            shown |= {scenario} if tried in notable else set()
    scenarios = list(rows)
    verdicts = pl.DataFrame(list(rows.values()), schema_overrides={"limit": pl.String})
    table = summaries_of(tenant, scenarios).with_columns(verdicts).with_row_index("number")
    table = table.sort("cost_with_licences", ~pl.col("is_best"), "rejected", "delayed", "number")
    scenarios = [scenarios[number] for number in table.drop_in_place("number")]
    by_cost = [row for row in table["expected_monthly_cost"].arg_sort() if scenarios[row] in shown]
    if tenant.question.is_brief:
        table = table.with_columns(pl.col("expected_monthly_cost", "monthly_cost") * None)
    return Options(table, scenarios, table[by_cost])
