"""The setups that a plan tried, as summaries over the history with their verdicts."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fabcore import prices, skus
from fabcore._ledger import combined
from fabcore.analysis.plan.goal import gap_cost, hidden_overage_cost
from fabcore.analysis.plan.judging import Round, Verdict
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
    judges = (search.judge for search in tenant.searches.values())
    covered = pl.concat(judge.judged(rows.filter(capacity=judge.name)) for judge in judges)
    verdicts = covered.group_by("number").agg(
        meets_goal=col("meets_goal").all(),
        hidden_overage_cost=hidden_overage_cost().sum(),
        gap_cost=gap_cost().sum(),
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


def _tried(
    tenant: Tenant, name: str, best: Scenario | None
) -> tuple[dict[Scenario, tuple[Verdict, bool]], list[Scenario]]:
    """Return one capacity's setups with verdicts and whether they pass, and those worth showing."""
    search = tenant.searches[name]
    needs = tenant.needs[name]
    judge = search.judge
    sizes = [sku for sku in tenant.question.sizes if sku.cu]
    around = skus.sku(best.sku).cu if best else sizes[-1].cu
    plain = [Scenario(sku.name) for sku in sizes if around / 2 <= sku.cu <= 4 * max(around, 2)]

    def furthest() -> dict[Scenario, tuple[Verdict, bool]]:
        in_order = sorted(judge.verdicts.items(), key=lambda each: each[0][1])
        return {
            setup: (verdict, search.passes(verdict, Round.CHOSEN))
            for (setup, _), verdict in in_order
        }

    def is_allowed(setup: Scenario) -> bool:
        return not any(needs.broken_by(setup)) and not any(needs.unknowns(setup))

    passing = {
        setup: tenant.fixed_cost({name: setup}) + verdict.usage_cost
        for setup, (verdict, passes) in furthest().items()
        if passes and is_allowed(setup)
    }
    cheapest = {kind_of(s): s for s in sorted(passing, key=passing.__getitem__, reverse=True)}
    others = [s for kind, s in cheapest.items() if any(kind) and kind != (best and kind_of(best))]
    others.sort(key=passing.__getitem__)
    shown = [*plain, *others[: 8 - len(plain) if judge.weeks == 0 else 2]]
    # A setup that fails all of the first futures needs no more to show that it will not do.
    screened = zip(shown, judge(shown, Round.SCREENED), strict=True)
    judge([setup for setup, own in screened if own.misses < own.futures], Round.CHOSEN)
    tried = furthest()
    named = {setup: with_ample_overage(setup, verdict) for setup, (verdict, _) in tried.items()}
    # A setup that was confirmed under its real threshold has the better verdict.
    in_order = sorted(tried, key=lambda setup: tried[setup][0].futures)
    verdicts = {named[s]: (tried[s][0], tried[s][1] and is_allowed(s)) for s in in_order}
    return verdicts, [named[setup] for setup in shown]


def options_of(tenant: Tenant, choice: Choice | None) -> Options:
    """Return the options. With several capacities, each differs from the best in a dear one."""
    largest = Scenario(tenant.question.sizes[-1].name)
    base = dict(choice.setups) if choice else dict.fromkeys(tenant.names, largest)
    usage = {name: entry.usage_cost for name, entry in choice.entries.items()} if choice else {}
    dearest = sorted(tenant.names, key=lambda name: -(choice.entries[name].cost if choice else 0))
    rows = {}
    shown = set()
    for name in dearest[:_MOST_VARIED_CAPACITIES]:
        tried, notable = _tried(tenant, name, base[name] if choice else None)
        notable += [base[name]] if choice else []
        for setup in tried if len(base) == 1 else notable:
            verdict, passes = tried[setup]
            setups = base | {name: setup}
            scenario = tenant.scenario(setups)
            needs = tenant.needs[name]
            rows[scenario] = {
                "meets_goal": passes and (choice is not None or len(base) == 1),
                "is_best": choice is not None and setups == base,
                "expected_monthly_cost": tenant.fixed_cost(setups)
                + sum((usage | {name: verdict.usage_cost}).values()),
                "confidence_pct": verdict.confidence_pct,
                "futures": verdict.futures,
                "limit": next(needs.broken_by(setup), None)
                or ("unknown" if any(needs.unknowns(setup)) else None),
                "varied": setup.label if len(base) == 1 else f"{name} on {setup.label}",
            }
            shown |= {scenario} if setup in notable else set()
    scenarios = list(rows)
    verdicts = pl.DataFrame(list(rows.values()), schema_overrides={"limit": pl.String})
    table = summaries_of(tenant, scenarios).with_columns(verdicts).with_row_index("number")
    table = table.sort("cost_with_licences", ~pl.col("is_best"), "rejected", "delayed", "number")
    scenarios = [scenarios[number] for number in table["number"]]
    by_cost = table["expected_monthly_cost"].arg_sort()
    table = table.drop("number")
    if tenant.question.is_brief:
        table = table.with_columns(
            pl.lit(None, pl.Float64).alias(name)
            for name in ("expected_monthly_cost", "monthly_cost")
        )
    return Options(table, scenarios, table[[row for row in by_cost if scenarios[row] in shown]])
