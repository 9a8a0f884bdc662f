"""What daily totals or a bill alone can say: the least SKU, and what was paid for and not used."""

import polars as pl

from fabcore.analysis.plan.question import Question
from fabcore.answers import Table
from fabcore.scenario import RECORDED, Scenario, check_names
from fabcore.telemetry import APP_DAYS, UNNAMED_CAPACITY
from fabcore.wording import percent, worded

_ALL = pl.col("cost", "unused_cost")


class Floor:
    """`best` holds the SKUs for each busiest day's average, or is None if one is not allowed."""

    def __init__(self, question: Question, capacity: str | None) -> None:
        telemetry = question.today.telemetry
        self._question = question
        self._bill = telemetry.billed
        days = self._of_totals() if telemetry.totals.height else self._of_bill()
        if capacity is not None:
            names = telemetry.names("capacity").meant_by(capacity) or [capacity.lower()]
            check_names(names, set(days["capacity"]), "capacity", "capacity")
            days = days.filter(pl.col("capacity").is_in(names))
        growth = 1 + question.today.scenario.workload.growth_pct / 100
        rows = days.group_by("capacity").agg(busiest_day_cu=pl.max("cu") * growth).sort("capacity")
        fitting = (
            [sku.name for sku in question.sizes if sku.cu >= max(cu, 1)]
            for cu in rows["busiest_day_cu"]
        )
        sizes = pl.Series([next(iter(each), None) for each in fitting], dtype=pl.String)
        self._rows = rows.with_columns(least_sku=sizes)
        self._idle = (
            self._bill.unused_reservations["cost"].sum() if self._bill and not capacity else 0
        )
        if self._bill:
            paid = self._bill.days.group_by("capacity").agg(
                pl.sum("cu_hours", "used_cu_hours"),
                pl.when(_ALL.null_count() == 0).then(_ALL.sum()),
            )
            self._rows = self._rows.join(paid, on="capacity", how="left")
        self.best = None
        if len(sizes) and not sizes.has_nulls():
            own = {name: {"sku": sku} for name, sku in self._rows["capacity", "least_sku"].rows()}
            keys = {"sku": RECORDED, "capacities": own} if len(own) > 1 else {"sku": sizes[0]}
            self.best = Scenario.from_dict({**keys, "prices": question.today.scenario.prices})

    def _of_totals(self) -> pl.DataFrame:
        rows = self._question.today.telemetry.totals.filter(pl.coalesce(pl.col("^billable$"), True))
        name = pl.coalesce(pl.col("^capacity$").cast(pl.String), pl.lit(UNNAMED_CAPACITY))
        # A table of totals without dates is the Metrics app's matrix.
        days = pl.when(pl.col("date").first().is_null()).then(APP_DAYS).otherwise(1)
        daily = rows.with_columns(capacity=name).group_by("capacity", "date")
        return daily.agg(cu=pl.sum("cu_seconds") / days / 86_400)

    def _of_bill(self) -> pl.DataFrame:
        work = pl.sum_horizontal("used_cu_hours", "overage_cu_hours", "pause_cu_hours")
        return self._bill.days.select("capacity", cu=work / 24)

    def _unused(self) -> str:
        paid, used = (self._rows[name].sum() for name in ("cu_hours", "used_cu_hours"))
        text = "From {first} to {last} you paid for {paid:,.0f} CU-hours, and never used {share}"
        text += ", which cost {cost:whole_money}. " if self._rows["unused_cost"].count() else ". "
        if self._idle:
            text += "Reservations that nothing used cost another {idle:whole_money}. "
        return worded(
            text,
            first=self._bill.days["date"].min(),
            last=self._bill.days["date"].max(),
            paid=paid,
            share=percent(100 - 100 * used / paid if paid else 0),
            cost=self._rows["unused_cost"].sum(),
            idle=self._idle,
            currency=self._question.today.scenario.prices.currency,
        )

    def answer(self) -> str:
        rows = self._rows["busiest_day_cu", "capacity"].rows()
        cu, name = max(rows, default=(0, ""))
        return (self._unused() if self._bill else "") + worded(
            (
                "You need at least {best:list}"
                if self.best
                else "No setup meets the goal up to {most}"
            )
            + ": the busiest day{names:on} averaged {cu:,.1f} CU. Daily totals do not show the "
            "peaks within a day, so plan from operations or a series before sizing down.",
            best=self._rows["least_sku"].to_list(),
            most=self._question.max_sku.name,
            names=[name] if len(rows) > 1 else [],
            cu=cu,
        )

    def tables(self) -> list[Table]:
        shown = self._rows.columns if self._rows.height > 1 else ()
        totals = self._rows.columns[3:]
        return [
            Table("capacities", self._rows, shown, totals=totals, most_rows=200, money_decimals=0)
        ]
