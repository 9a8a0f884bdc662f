"""How setups of the whole tenant did and what they will cost: the best, today's and the rest."""

import math
from collections.abc import Sequence
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import polars as pl
from msgspec.structs import replace

from fabcore import prices, skus
from fabcore._ledger import combined
from fabcore.analysis.forecast import Forecast
from fabcore.analysis.plan.judging import GAP_COST, HIDDEN_OVERAGE_COST, Round
from fabcore.analysis.plan.search import kind_of, with_ample_overage
from fabcore.analysis.plan.tenant import Choice, Tenant
from fabcore.dates import DAY
from fabcore.scenario import Scenario

LICENCES = "Viewer licences"
_MOST_VARIED_CAPACITIES = 3
_COSTS = ("monthly_cost", "monthly_cost_low", "monthly_cost_high")
# More sizes than this are the work of a script, and not steps towards today's.
_MOST_RESIZES = 3
# Whole weeks of the bill, and at least one, that end at most about a month before the telemetry.
_BILLED = timedelta(days=28)
_BILL_LAG = timedelta(days=35)


def summaries_of(tenant: Tenant, scenarios: Sequence[Scenario]) -> pl.DataFrame:
    """Return a summary per scenario, over all capacities, with its licences."""
    rows = tenant.question.today.sweep(scenarios)
    covered = pl.concat(own.judged(rows.filter(capacity=n)) for n, own in tenant.judges.items())
    verdicts = covered.group_by("number").agg(
        meets_goal=pl.col("meets_goal").all(),
        hidden_overage_cost=HIDDEN_OVERAGE_COST.sum(),
        gap_cost=GAP_COST.sum(),
    )
    sizes = (each["capacity", "sku"].rows() for each in rows.partition_by("number"))
    known = ({name: sku for name, own in each if (sku := skus.find(own))} for each in sizes)
    viewers = pl.Series(map(tenant.viewers_to_license, known), dtype=pl.Float64)
    licences = viewers * (tenant.question.viewer_price or 0)
    table = combined(rows, "number").hstack(verdicts.sort("number").drop("number")).drop("number")
    licence_cost = pl.lit(licences) * 24 * pl.col("days") / prices.HOURS_PER_MONTH
    return table.with_columns(
        monthly_licence_cost=licences,
        licence_cost=licence_cost,
        cost_with_licences=pl.col("total_cost") + licence_cost,
    )


class Outlook:
    """With 0 `weeks` it has no forecast, and a month costs what the history did."""

    def __init__(self, tenant: Tenant, scenario: Scenario, weeks: int) -> None:
        self._tenant = tenant
        self.replay = tenant.question.today.under(scenario)
        self.weeks = weeks

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The summary over the history and all capacities, as in a plan's `options`."""
        return summaries_of(self._tenant, [self.replay.scenario]).row(0, named=True)

    @cached_property
    def forecast(self) -> Forecast | None:
        if not self.weeks:
            return None
        question = self._tenant.question
        question.progress("Pricing the coming weeks")
        return Forecast(self.replay, self.weeks, question.seed, question.zone)

    @cached_property
    def capacity_costs(self) -> dict[str, float | None]:
        """Each capacity's monthly cost. One without a forecast goes on as it was."""
        if self._tenant.question.is_brief:
            return dict.fromkeys(self.replay.capacities)
        tables = [self.replay.summary, *([self.forecast.summary] if self.forecast else [])]
        return dict(row for table in tables for row in table["capacity", "monthly_cost"].rows())

    @cached_property
    def monthly_cost(self) -> float | None:
        """The sum of the capacities' costs and the licences."""
        costs = [*self.capacity_costs.values(), self.summary["monthly_licence_cost"]]
        return None if None in costs else sum(filter(None, costs))

    @property
    def costs(self) -> dict[str, float] | None:
        """The `monthly_cost` with the range of all capacities together."""
        if (cost := self.monthly_cost) is None or not self.forecast:
            return None if cost is None else dict.fromkeys(_COSTS, cost)
        certain = cost - sum(self.forecast.summary["monthly_cost"])
        return {n: certain + self.forecast.total[n] for n in _COSTS} | {"monthly_cost": cost}


class Baseline:
    """What today really costs: by its contract or the bill, or else by a replay of its setup."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._question = tenant.question

    @cached_property
    def outlook(self) -> Outlook | None:
        """Today's setup, if that is known. It has no forecast if it changes without a rhythm."""
        question = self._question
        accounts = question.accounts.values()
        facts = (fact for each in accounts for fact in (each.sku, each.overage_cu_hours))
        if question.is_new or any(fact.value is None for fact in facts):
            return None
        # A saving must not come from comparing with a reservation that is left to lapse.
        held = tuple(replace(each, end=None) for each in question.prices.reservations)
        lasting = replace(question.prices, reservations=held)
        recorded = [each.capacity for each in accounts if each.sku.source == "recorded"]
        is_scripted = any(len(question.today.recorded.sizes(n)) > _MOST_RESIZES for n in recorded)
        is_irregular = is_scripted or any(each.pauses.value is None for each in accounts)
        weeks = 0 if is_irregular else self._tenant.weeks
        return Outlook(self._tenant, question.today.scenario.replace(prices=lasting), weeks)

    @cached_property
    def billed(self) -> dict[str | None, float]:
        """A month of the bill's last weeks, by capacity. None has the reserved hours not used."""
        question, col = self._question, pl.col
        bill = question.today.telemetry.billed
        if not bill or bill.currency != question.prices.currency:
            return {}
        days = bill.days.filter("is_whole", col("capacity").is_in([*question.accounts]))
        last = max(days["date"], default=date.min + _BILLED)
        days = days.filter(col("date") > last - _BILLED)
        # Days before a resize, or before a reservation began or ended, do not show today's cost.
        steady = bill.capacities.drop_nulls("sku").join(days, on="capacity").group_by("capacity")
        cu = {n: sku.cu for n, own in question.accounts.items() if (sku := own.sku.value)}
        is_today = (col("cu_hours") / 24).round() == col("capacity").replace_strict(cu, default=0)
        sized = steady.agg(col("date").filter(is_today).min().fill_null(last))
        edges = (day for r in bill.reservations for day in (r.start, r.end and r.end + DAY))
        changes = (min(days["date"], default=last), *sized["date"], *edges)
        since = max((day for day in changes if day and day <= question.start), default=last)
        weeks = ((last - since).days + 1) // 7
        held_in = [prices.region_key(each.region) for each in question.prices.held]
        unused = bill.unused_reservations.filter(col("region").fill_null("").is_in(held_in))
        both = pl.concat([days, unused], how="diagonal")
        both = both.filter(col("date").is_between(last - timedelta(weeks=weeks), last, "right"))
        if weeks < 1 or last < question.start - _BILL_LAG or both["cost"].has_nulls():
            return {}
        # A day without a row was paused, so all days count.
        monthly = pl.sum("cost") / weeks * prices.WEEKS_PER_MONTH
        return dict(both.group_by("capacity").agg(monthly).rows())

    def _cost_of(self, name: str) -> float | None:
        if (contract := self._question.contract_price(name)) is not None:
            return None if math.isnan(contract) else contract
        if name in self.billed or not self.outlook:
            return self.billed.get(name)
        # A SKU that never changed, and has no charges by use, needs no futures.
        replay = self.outlook.replay
        setup = self._question.accounts[name].setup
        if setup and not any(kind_of(setup)) and len(replay.capacities[name].states) == 1:
            return dict(replay.summary["capacity", "monthly_capacity_cost"].rows()).get(name)
        return self.outlook.capacity_costs[name]

    @cached_property
    def costs(self) -> dict[str, float | None]:
        """A month by capacity, and of the unused reservation and the `LICENCES`."""
        own = {name: self._cost_of(name) for name in self._question.accounts}
        licence_cost = self.outlook.summary["monthly_licence_cost"] if self.outlook else 0
        return {**own, "Unused reservation": self.billed.get(None, 0), LICENCES: licence_cost}

    @cached_property
    def monthly_cost(self) -> float | None:
        costs = self.costs.values()
        return None if None in costs or self._question.is_brief else sum(filter(None, costs))

    @cached_property
    def risk(self) -> float:
        """The highest chance that a capacity is throttled."""
        forecast = self.outlook and self.outlook.forecast
        return max(forecast.summary["throttling_probability"]) if forecast else 0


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
        if search.passes(verdict) and not tenant.needs[name].objection(setup)
        if any(kind_of(setup)) and kind_of(setup) != (best and kind_of(best))
    }
    by_kind = {kind_of(setup): setup for setup in sorted(costs, key=lambda setup: -costs[setup])}
    shown = [*plain, *sorted(by_kind.values(), key=costs.__getitem__)[: 1 + is_alone]]
    judge(shown, Round.CHOSEN)
    return [*shown, *filter(None, [best])]


class Options:
    """The `table` and `scenarios` that were tried, cheapest first, and a few as a `trade_off`.

    With several capacities, each differs from the best in a dear one. `pct` is the confidence of
    the best, over all capacities.
    """

    def __init__(self, tenant: Tenant, choice: Choice | None, pct: float | None) -> None:
        entries = choice.entries if choice else {}
        largest = Scenario(tenant.question.sizes[-1].name)
        base = dict(choice.setups) if choice else dict.fromkeys(tenant.names, largest)
        dearest = sorted(entries, key=lambda name: -entries[name].cost) or tenant.names
        rows = {}
        for name in dearest[:_MOST_VARIED_CAPACITIES]:
            search = tenant.searches[name]
            notable = _notable(tenant, name, base[name] if choice else None)
            others_cost = sum(entries[other].usage_cost for other in entries.keys() - {name})
            # The best comes last, since its verdict under its real threshold is the one to keep.
            for tried in [*(search.judge.furthest if len(base) == 1 else ()), *notable]:
                verdict = search.judge.furthest[tried]
                setups = base | {name: (setup := with_ample_overage(tried, verdict))}
                limit = tenant.needs[name].objection(setup)
                is_best = choice is not None and setups == base
                passes = search.passes(verdict) and not limit
                cost = tenant.fixed_cost(setups) + others_cost + verdict.usage_cost
                varied = "As advised" if is_best else f"{name} on {setup.label}"
                rows[tenant.scenario(setups)] = {
                    "meets_goal": passes and (choice is not None or len(base) == 1),
                    "is_best": is_best,
                    "expected_monthly_cost": cost,
                    "confidence_pct": (is_best and pct) or search.judge.confidence_pct(verdict),
                    "futures": verdict.futures,
                    "limit": limit,
                    "varied": setup.label if len(base) == 1 else varied,
                    "is_notable": tried in notable,
                }
        verdicts = pl.DataFrame(list(rows.values()), schema_overrides={"limit": pl.String})
        table = summaries_of(tenant, list(rows)).with_columns(verdicts).with_row_index("number")
        table = table.sort("cost_with_licences", ~pl.col("is_best"), "rejected", "varied")
        self.scenarios = [[*rows][number] for number in table.drop_in_place("number")]
        if tenant.question.is_brief:
            table = table.with_columns(pl.col("expected_monthly_cost", "monthly_cost") * None)
        self.table = table
        self.trade_off = table.filter("is_notable").sort("expected_monthly_cost")
