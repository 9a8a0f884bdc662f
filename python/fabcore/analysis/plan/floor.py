"""What daily totals or a bill alone can say: the least SKU, and what was paid for and not used."""

from datetime import timedelta

import polars as pl

from fabcore.analysis.plan.question import Question
from fabcore.answers import Table
from fabcore.scenario import RECORDED, Scenario
from fabcore.telemetry import APP_DAYS, UNNAMED_CAPACITY
from fabcore.wording import listed, money, worded

_FLOOR = (
    ": the busiest day{names:on} averaged {cu:,.1f} CU. Daily totals do not show the peaks within "
    "a day, so plan from operations or a series before sizing down."
)


def _daily_cu(question: Question) -> pl.DataFrame:
    """Return the mean `cu` of each capacity and day. A bill may hold some that are long gone."""
    telemetry = question.today.telemetry
    date = pl.col("date")
    if telemetry.totals.is_empty():
        work = pl.sum_horizontal("used_cu_hours", "overage_cu_hours", "pause_cu_hours")
        is_active = date.max().over("capacity") > date.max() - timedelta(days=APP_DAYS)
        return telemetry.billed.days.filter(is_active).select("capacity", cu=work / 24)
    rows = telemetry.totals.filter(pl.coalesce(pl.col("^billable$"), True))
    name = pl.coalesce(pl.col("^capacity$").cast(pl.String), pl.lit(UNNAMED_CAPACITY))
    # A table of totals without dates is the Metrics app's matrix.
    days = pl.when(date.first().is_null()).then(APP_DAYS).otherwise(1)
    return rows.group_by(name.alias("capacity"), date).agg(cu=pl.sum("cu_seconds") / days / 86_400)


class Floor:
    """`best` holds the SKUs for each busiest day's average, or is None if one is not allowed."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self._bill = question.today.telemetry.billed
        scenario = question.today.scenario
        days = _daily_cu(question)
        known = question.today.telemetry.names("capacity")
        names = known.chosen(question.capacity, sorted({*days["capacity"]}))
        days = days.filter(pl.col("capacity").is_in(names))
        busiest = pl.max("cu") * (1 + scenario.workload.growth_pct / 100)
        rows = days.group_by("capacity").agg(busiest_day_cu=busiest).sort("capacity")
        needs = rows["busiest_day_cu"].clip(1)
        sizes = [next((sku.name for sku in question.sizes if sku.cu >= cu), None) for cu in needs]
        self._rows = rows.with_columns(least_sku=pl.Series(sizes, dtype=pl.String))
        if self._bill:
            amounts = pl.col("cu_hours", "used_cu_hours", "cost", "unused_cost")
            sums = pl.when(amounts.null_count() == 0).then(amounts.sum())
            paid = self._bill.days.group_by("capacity").agg(sums)
            paid = paid.filter(pl.col("capacity").is_in(names)) if question.capacity else paid
            self._rows = self._rows.join(paid, "capacity", "full", coalesce=True)
        own = {name: {"sku": sku} for name, sku in zip(rows["capacity"], sizes, strict=True)}
        keys = {"sku": sizes[0]} if len(own) == 1 else {"sku": RECORDED, "capacities": own}
        fits = bool(sizes) and all(sizes)
        self.best = Scenario.from_dict({**keys, "prices": scenario.prices}) if fits else None

    def _unused(self) -> str:
        paid, used, cost = self._rows["cu_hours", "used_cu_hours", "unused_cost"].sum().row(0)
        dates = self._bill.days["date"]
        currency = self._bill.currency or "USD"
        text = f"From {min(dates)} to {max(dates)} you paid for {paid:,.0f} CU-hours, and never "
        text += f"used {1 - used / paid:.0%}" + f", which cost {money(cost, currency, 0)}" * bool(
            cost
        )
        if (idle := self._bill.unused_reservations["cost"].sum()) and not self.question.capacity:
            text += (
                f". Reservations that nothing used cost another {money(float(idle), currency, 0)}"
            )
        return f"{text}. "

    def answer(self) -> str:
        rows = self._rows["busiest_day_cu", "capacity", "least_sku"].drop_nulls("busiest_day_cu")
        cu, name, _ = max(rows.rows(), default=(0, "", None))
        floor = f"No setup meets the goal up to {self.question.max_sku.name}"
        if self.best:
            floor = f"You need at least {listed(list(rows['least_sku']))}"
        floor += worded(_FLOOR, names=[name] * (rows.height > 1), cu=cu)
        return self._unused() + floor if self._bill and self._rows["cu_hours"].sum() else floor

    def tables(self) -> list[Table]:
        shown = self._rows.columns if self._rows.height > 1 else []
        return [Table("capacities", self._rows, shown, totals=shown[3:], money_decimals=0)]
