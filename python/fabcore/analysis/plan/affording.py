"""The cheapest setups whose budget stays under a limit, at the top of its range."""

from dataclasses import replace

from fabcore import billing
from fabcore.analysis.plan.budget import Budget, ranged
from fabcore.analysis.plan.judging import Round
from fabcore.analysis.plan.search import with_overage
from fabcore.analysis.plan.tenant import Tenant

_MOST_TRIES = 24
# A threshold is checked every five minutes and is rounded up, so a day can bill a little more.
_OVERSHOOT = 1.15
_LONGEST_MONTH_DAYS = 31


def _with_lower_thresholds(tenant: Tenant, budget: Budget, most_cost: float) -> Budget | None:
    """Return the budget with thresholds that cannot pass the limit, if the goal still holds."""
    entries = dict(budget.choice.entries)
    thresholds = {
        n: e.setup.overage.threshold_cu_hours or 0 for n, e in entries.items() if e.setup.overage
    }
    others = budget.costs - budget.overage_costs(thresholds)
    room = most_cost - ranged("cost", others)["cost_high"].max()
    daily_cost = sum(
        billing.charge("overage", cu_hours, tenant.searches[name].judge.price)
        for name, cu_hours in thresholds.items()
    )
    if room <= 0 or not daily_cost:
        return None
    share = min(room / (daily_cost * _LONGEST_MONTH_DAYS * _OVERSHOOT), 1)
    for name, cu_hours in thresholds.items():
        search = tenant.searches[name]
        setup = with_overage(entries[name].setup, share * cu_hours)
        for stage in (Round.CHOSEN, Round.CONFIRMED):
            (verdict,) = search.judge([setup], stage)
            if not search.passes(verdict, stage):
                return None
        entries[name] = replace(entries[name], setup=setup, verdict=verdict)
    return Budget(tenant, tenant.choice_of(entries))


def affordable(tenant: Tenant, budget: Budget, most_cost: float) -> Budget | None:
    """Return the first budget that fits, going from the cheapest to ones that vary less."""
    for _ in range(_MOST_TRIES):
        if budget.top_cost <= most_cost:
            return budget
        lowered = _with_lower_thresholds(tenant, budget, most_cost)
        if lowered and lowered.top_cost <= most_cost:
            return lowered
        tops = {name: budget.top_usage_cost(name) for name in budget.choice.entries}
        name = max(tops, key=tops.__getitem__)
        tenant.searches[name].rule_out(budget.choice.setups[name])
        choice = tenant.cheapest() if tops[name] else None
        if choice is None or choice.cost > most_cost:
            return None
        budget = Budget(tenant, choice)
    return None
