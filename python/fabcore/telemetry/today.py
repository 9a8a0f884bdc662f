"""How each capacity stands today. Every fact knows its source, and partly known is unknown."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from fabcore import limits, prices, skus
from fabcore.experiences import SEMANTIC_MODELS, traits
from fabcore.scenario import RECORDED, Scenario
from fabcore.telemetry import schema
from fabcore.telemetry.coverage import RETIRED_AFTER
from fabcore.telemetry.recorded import Recorded
from fabcore.telemetry.schema import OVERAGE, TELLING_EXPERIENCE, THRESHOLD, of_capacity
from fabcore.telemetry.telemetry import Telemetry
from fabcore.timepoints import TIME
from fabcore.wording import Caveat, Weight

_FACTS = {
    **dict.fromkeys(("sku", "region"), pl.String()),
    "overage_cu_hours": pl.Float64(),
    **dict.fromkeys(("on_demand", "pauses"), pl.String()),
    **dict.fromkeys(("cu_hour_price", "largest_model_gb"), pl.Float64()),
}
_SILENCES = {
    "retired": '"{capacity}" has no data since {since:day}, so it counts as retired.',
    "active_but_silent": '"{capacity}" is still active, but has no data since {since:day}.',
}
_MODEL = ("workspace", "item")
_WORK = ("capacity", "billing_mode", *_MODEL, *TELLING_EXPERIENCE)


class Fact(NamedTuple):
    """`source` is "given", "recorded", "billed" or "assumed", by rank. Unknown, both are None."""

    value: Any = None
    source: str | None = None


def _best(**values: Any) -> Fact:
    """Return the first value that is known, with the source that it is named after."""
    return next((Fact(value, key) for key, value in values.items() if value is not None), Fact())


def _kinds_of_work(telemetry: Telemetry) -> pl.DataFrame:
    """Return a row per item and operation, with its billing `category` and its `last` start."""
    parts, types = [], dict.fromkeys(_WORK, pl.String()) | {"last": pl.Int64()}
    for codes, labels, times in telemetry.coded(_WORK, ["start"], derive=False):
        rows = times.select(code=pl.Series(codes), last=pl.col("start").dt.epoch("us"))
        rows = rows.group_by("code").max()
        parts.append(labels[rows["code"]].hstack(rows[["last"]]))
    work = schema.stacked([*parts, telemetry.merged.totals], types).unique()
    categories = [traits(*row).category for row in work[list(TELLING_EXPERIENCE)].iter_rows()]
    return work.with_columns(category=pl.Series(categories, dtype=pl.String))


class Today:
    """One capacity's setup where its data ends. `given` is what a scenario says of it."""

    def __init__(self, recorded: Recorded, capacity: str, given: Scenario) -> None:
        self.capacity = capacity
        self._recorded = recorded
        self._given = given
        self._listed = recorded.listed(capacity)
        self._billed = recorded.billed(capacity)

    @cached_property
    def _work(self) -> pl.DataFrame:
        return of_capacity(self._recorded.telemetry.derived(_kinds_of_work), self.capacity)

    @cached_property
    def sku(self) -> Fact:
        """A `Sku`. It is unknown for one that fabcore has no size for: see `unknown_sku`."""
        recorded, name = self._recorded, self.capacity
        last = recorded.sizes(name)[-1].sku if recorded.has_sizes(name) else None
        source = "recorded" if recorded.resizes(name) else "billed"
        return _best(given=skus.find(self._given.sku), **{source: last})

    @property
    def unknown_sku(self) -> str | None:
        """The name of a recorded SKU that is no capacity of known size, such as PP3."""
        name = self._recorded.unknown_skus.get(self.capacity, self._listed.get("sku"))
        return None if skus.find(name or "") else name

    @property
    def sku_name(self) -> str | None:
        return self.sku.value.name if self.sku.value else self.unknown_sku

    @property
    def region(self) -> Fact:
        listed, billed = self._listed.get("region"), self._billed.get("region")
        return _best(given=self._given.region, recorded=listed, billed=billed)

    @cached_property
    def overage_cu_hours(self) -> Fact:
        """The threshold, 0 for off. It is unknown where only its payments are recorded."""
        given = None
        if overage := self._given.overage:
            daily = self.sku.value.cu_hours_per_day if self.sku.value else 0
            given = overage.threshold_cu_hours or (overage.threshold_pct or 0) * daily / 100
        series = self._recorded.series_of(self.capacity)
        recorded = series[THRESHOLD].drop_nulls()[-1] if series[THRESHOLD].max() else None
        billed = self._recorded.telemetry.bill.filter(capacity=self.capacity, line="overage")
        is_paid = series[OVERAGE].sum() or billed.height
        return _best(given=given, recorded=recorded, assumed=None if is_paid else 0.0)

    @cached_property
    def on_demand(self) -> Fact:
        """The billing categories whose latest work was billed on demand."""
        modes = self._work.drop_nulls(["billing_mode", "category"]).sort("last")
        latest = dict(modes.select("category", "billing_mode").rows())
        moved = tuple(sorted(name for name, mode in latest.items() if schema.is_on_demand(mode)))
        given = self._given.on_demand and self._given.on_demand.experiences
        return _best(given=given, recorded=moved if latest else None, assumed=())

    @cached_property
    def pauses(self) -> Fact:
        """The weekly pattern as `Schedule`s. It is unknown where the pauses have no rhythm."""
        given = tuple(each for each in self._given.schedule if each.action)
        if given or (lately := self._recorded.pause_record(self.capacity).lately) is None:
            return _best(given=given or None, assumed=())
        schedule, paused_share = lately
        return _best(recorded=schedule if schedule or not paused_share else None)

    @property
    def paused_share(self) -> float | None:
        """The share of the last two weeks that was paused, as far as pauses are recorded."""
        lately = self._recorded.pause_record(self.capacity).lately
        return lately[1] if lately else None

    @cached_property
    def cu_hour_price(self) -> Fact:
        """The pay-as-you-go price, in the currency of its source."""
        family = self.sku.value and self.sku.value.family
        billed = self._billed.get("cu_hour_price") if family == "F" else None
        listed = prices.CU_HOUR_BY_FAMILY if self._given.prices.currency == prices.CURRENCY else {}
        return _best(given=self._given.prices.cu_hour, billed=billed, assumed=listed.get(family))

    @cached_property
    def models(self) -> pl.DataFrame:
        """The `workspace`, `item` and `model_gb` of each semantic model. Null is unknown."""
        facts = of_capacity(self._recorded.telemetry.facts, self.capacity)
        sizes = facts.filter(pl.any_horizontal(pl.col("item", "model_gb").is_not_null()))
        sizes = sizes.group_by(*_MODEL).agg(model_gb=pl.max("model_gb").replace(0, None))
        used = self._work.filter(category=SEMANTIC_MODELS).drop_nulls("item")[[*_MODEL]].unique()
        sized = sizes.drop_nulls("model_gb") if used.height else sizes
        # Either side may lack the workspace.
        is_same = (pl.col("workspace") == pl.col("workspace_right")).fill_null(True)
        matched = used.with_row_index().join(sized, on="item").filter(is_same)
        unsized = used.with_row_index().join(matched, on="index", how="anti").drop("index")
        return pl.concat([sized, unsized], how="diagonal").sort(*_MODEL)

    @cached_property
    def largest_model_gb(self) -> Fact:
        """It is unknown while any model in use has no size."""
        sizes = self.models["model_gb"]
        return _best(recorded=None if sizes.has_nulls() else sizes.max())

    @property
    def last_seen(self) -> datetime | None:
        return self._recorded.last_seen.get(self.capacity)

    @cached_property
    def retired(self) -> bool:
        """Whether another outlives it, as it was deleted, or is silent and not shown as active."""
        if self.last_seen is None:
            return False
        if self._recorded.is_deleted(self.capacity):
            return not all(map(self._recorded.is_deleted, self._recorded.last_seen))
        cutoff = max(self._recorded.last_seen.values()) - RETIRED_AFTER
        is_active = self._listed.get("state", "").lower() in ("active", "overloaded")
        is_billed = self._billed.get("last_billed", cutoff.date()) > cutoff.date()
        is_shown = is_billed or (is_active and self._listed.get("seen_at", cutoff) >= cutoff)
        return self.last_seen < cutoff and not is_shown

    @property
    def setup(self) -> Scenario | None:
        """The scenario that goes on as it is today, or None if its SKU is unknown."""
        if (sku := self.sku.value) is None:
            return None
        keys: dict[str, Any] = {"sku": sku.name, "region": self.region.value}
        if sku.has_controls and self.overage_cu_hours.value:
            keys["overage"] = {"threshold_cu_hours": self.overage_cu_hours.value}
        if sku.has_controls and self.on_demand.value and not self._given.on_demand:
            keys["on_demand"] = {"experiences": self.on_demand.value}
        if sku.can_pause and self.pauses.source == "recorded":
            keys["schedule"] = (*self._given.schedule, *self.pauses.value)
        return self._given.replace(**keys) if skus.find(sku.name) else None


def today_of(recorded: Recorded, scenario: Scenario | None = None) -> dict[str, Today]:
    """Return each capacity's account, by name. What a scenario gives outranks the rest."""
    scenario = scenario or Scenario(RECORDED)
    names = recorded.telemetry.names("capacity")
    own = {
        name: scenario.with_setup(setup)
        for typed, setup in scenario.capacities.items()
        for name in names.meant_by(typed) or [typed]
    }
    bill = recorded.telemetry.billed
    present = {*recorded.last_seen, *(bill.capacities["capacity"] if bill else ())}
    return {name: Today(recorded, name, own.get(name, scenario)) for name in sorted(present)}


def table_of(today: Mapping[str, Today]) -> pl.DataFrame:
    """Return a row per capacity, with each fact and its source."""
    rows = []
    for name, own in today.items():
        pauses = own.pauses.value or ()
        row = {column: getattr(own, column).value for column in _FACTS}
        row |= {f"{column}_source": getattr(own, column).source for column in _FACTS}
        row.update(sku=own.sku_name, family=own.sku.value and own.sku.value.family)
        row["sku_source"] = own.sku.source or (own.sku_name and "recorded")
        row["on_demand"] = ", ".join(own.on_demand.value) or None
        entries = (f"{s.action} {s.time:%H:%M} {', '.join(s.days or ['daily'])}" for s in pauses)
        row["pauses"] = "; ".join(entries) or None
        rows.append(row | {"capacity": name, "last_seen": own.last_seen, "retired": own.retired})
    types = {"capacity": pl.String(), **_FACTS, "last_seen": TIME, "retired": pl.Boolean()}
    texts = ["family", *(f"{column}_source" for column in _FACTS)]
    return pl.DataFrame(rows, types | dict.fromkeys(texts, pl.String()))


def silence_caveats(today: Mapping[str, Today], now: datetime | None = None) -> Iterator[Caveat]:
    """Yield a note on each capacity that fell silent early, and with `now` on the data's age."""
    last_seen = {name: each.last_seen for name, each in today.items() if each.last_seen}
    end = max(last_seen.values(), default=limits.LATEST)
    for name, since in last_seen.items():
        if today[name].retired or end - since > RETIRED_AFTER:
            code = "retired" if today[name].retired else "active_but_silent"
            yield Caveat(code, _SILENCES[code], Weight.WARNING, capacity=name, since=since)
    if now and now - end > RETIRED_AFTER:
        template = "The data ends on {end:day}, {age_minutes:duration} ago."
        yield Caveat("old_data", template, end=end, age_minutes=(now - end).days * 24 * 60)
