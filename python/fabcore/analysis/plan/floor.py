"""The least that daily totals allow: a SKU that holds the busiest day's average."""

import polars as pl

from fabcore.analysis.plan.question import Question
from fabcore.answers import Table
from fabcore.scenario import RECORDED, Scenario, check_names
from fabcore.telemetry import APP_DAYS, by_capacity
from fabcore.wording import worded


class Floor:
    """`best` holds the smallest SKUs, or is None if one would be larger than is allowed."""

    def __init__(self, question: Question, capacity: str | None) -> None:
        telemetry = question.today.telemetry
        today = question.today.scenario
        self._largest = question.max_sku.name
        rows = by_capacity(telemetry.totals.filter(pl.coalesce(pl.col("^billable$"), True)))
        if capacity is not None:
            names = telemetry.names("capacity").meant_by(capacity) or [capacity]
            check_names(names, rows, "capacity", "capacity")
            rows = {name: rows[name] for name in names}
        days = pl.when(pl.col("date").first().is_null()).then(APP_DAYS).otherwise(1)
        daily_cu = pl.sum("cu_seconds") / days / 86_400 * (1 + today.workload.growth_pct / 100)
        self._busiest_cu = {
            name: max(own.group_by("date").agg(cu=daily_cu)["cu"])
            for name, own in sorted(rows.items())
        }
        self._sizes = {
            name: next((sku.name for sku in question.sizes if sku.cu >= max(cu, 1)), None)
            for name, cu in self._busiest_cu.items()
        }
        self.best = None
        if self._sizes and all(self._sizes.values()):
            own = {name: {"sku": sku} for name, sku in self._sizes.items()}
            keys = (
                {"sku": RECORDED, "capacities": own} if len(own) > 1 else next(iter(own.values()))
            )
            self.best = Scenario.from_dict({**keys, "prices": today.prices})

    def answer(self) -> str:
        name, cu = max(self._busiest_cu.items(), key=lambda each: each[1], default=("", 0))
        return worded(
            ("You need at least {best}" if self.best else "No setup meets the goal up to {most}")
            + ": the busiest day{names:on} averaged {cu:,.1f} CU. Daily totals do not show the "
            "peaks within a day, so plan from operations or a series to be sure.",
            best=self.best and self.best.label,
            most=self._largest,
            names=[name] if len(self._sizes) > 1 else [],
            cu=cu,
        )

    def tables(self) -> list[Table]:
        rows = [(name, cu, self._sizes[name]) for name, cu in self._busiest_cu.items()]
        table = pl.DataFrame(rows, ["capacity", "busiest_day_cu", "least_sku"], orient="row")
        return [Table("capacities", table, table.columns if len(rows) > 1 else ())]
