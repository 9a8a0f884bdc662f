"""What qualifies a replay's figures."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta, timezone
from itertools import chain, compress
from typing import NamedTuple, get_args

import polars as pl

from fabcore import prices, skus
from fabcore._ledger.capacity import Capacity, Lack
from fabcore._ledger.preparation import Preparation
from fabcore._ledger.series import has_pauses
from fabcore._ledger.setting import Setting
from fabcore._native import engine
from fabcore.experiences import SPARK
from fabcore.scenario import RECORDED, Scenario
from fabcore.throttling import LONGEST_TAIL_TIMEPOINTS
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT, in_utc, micros_of, time_at, time_of
from fabcore.wording import FLAGS, Caveat, Weight

_AT_LEAST = ' Read needs and costs as "at least".'
_PAUSES = "Pauses{on:on} are recorded from {since:day}. Before that, "
# The wording of each note, by its code. A suffix after ":" marks another wording of the same code.
_WARNINGS = {
    "sku_unknown": 'Left out {name}: fabcore does not know the size of its SKU, "{sku}".',
    "sku_unknown:none": "Left out {name}, whose SKU is not recorded. Give it in a scenario.",
    "silence": "There is no data{on:on} for {minutes:duration} from {since:day}: that time is"
    " billed, though its use is unknown.",
    "silence:unbilled": "There is no data{on:on} for {minutes:duration} from {since:day}, so that"
    " time is not billed.",
    "stray_rows": "Check the date of the rows{on:on} at {at}, far from all others.",
    "rejected_work_missing": "The real capacity rejected work{on:on}, and that demand is missing"
    " from the input." + _AT_LEAST,
    "operations_incomplete": "The operations{on:on} are only a part of the work: they do not"
    " explain the usage or the throttling that Fabric recorded." + _AT_LEAST,
    "no_gauges": "The series{on:on} has no gauges, so the replay's gauges and throttling are lower"
    " bounds.",
    "pauses_unknown": _PAUSES + "it is billed as never paused.",
}
_NOTES = {
    "rejected_costs_filled": "Filled in the cost and duration of {operations:# operation} that the"
    " real capacity rejected, from the median of similar ones. Where users retried, this errs on"
    " the high side.",
    "rejected_costs_unknown": "For {operations:,} of them nothing of the same kind ran, so they"
    " cost nothing.",
    "unknown_multiplier": "Some on-demand usage is of an unknown experience, so it is priced at"
    " pay-as-you-go.",
    "series_replayed": "The input{on:on} is a series: its usage stays as recorded and nothing can"
    " be rejected, so on a smaller SKU throttling is an upper bound.",
    "pauses_estimated": "The scenario's pauses{on:on} are an estimate: each settles what the"
    " 24-hour gauge shows as committed, and work that would have come during one is dropped.",
    "recorded_pauses_kept": "The recorded pauses{on:on} stay: the series has no demand for them.",
    "surge_protection_on_series": "On a series, surge protection shows when it would be on, but"
    " turns nothing away.",
    "pauses_assumed": _PAUSES + "they are taken to be alike.",
    "first_sku_assumed": "No SKU is recorded{on:on} before {at}, so the {sku} is assumed.",
    "controls_as_recorded": "As recorded, all that ran is admitted, so the scenario's controls turn"
    " nothing away.",
    "changes_outside_data": "The telemetry runs from {start} to {end}, and the scenario has"
    " {changes:# change} outside it, the first at {at}.",
    "additions_outside_data": "The dates of {names:list} lie outside the telemetry, so that work"
    " is in no replay of the past. It counts in the weeks ahead.",
    "recorded_throttling_missed": "Fabric recorded throttling{on:on}, and the replay on {setup}"
    " has none: the real setup was different, or the operations are only a part of the work.",
    "debt_outlasts_timeline": "Carryforward{on:on} is still owed {days} days after the last window,"
    " where the timeline stops. The throttling would go on.",
    "overage_above_next_sku": "The overage threshold is above a third of the {sku}'s"
    " {daily_cu_hours:,} daily CU-hours. Used in full, it costs more than the next SKU.",
    "recorded_overage_dropped": "The real capacity paid overage, and this replay has none.",
    "next_sku_cheaper": "The next SKU, {sku}, would have cost less{on:on}: {cost:money} against"
    " {own_cost:money}.",
    "preview": "F0, and on-demand billing other than Spark's, are previews"
    " whose prices may change.",
    "price_unknown": "Only F SKUs have a list price, so the costs{on:on} are unknown. Give one with"
    " {fix}, or per capacity in a scenario.",
}
_ASIDES = {
    "first_day_low": "Work from before the input is unknown, so the first 24 hours read low.",
    "not_billable": "{cu_seconds:,.0f} CU-seconds are not billable and stay out of the ledger.",
    "carryforward_rebuilt": "The carryforward{on:on} was rebuilt from usage on the recorded SKU.",
    "recorded_skus_followed": "The replay{on:on} follows {history:list}.",
    "overage_quota": "To set overage to {cu_hours:,g} CU-hours a day, the Azure subscription's"
    " Fabric quota must have room for {cu:,} more CU.",
    "list_price": "Costs use the US list price of {price:money} per CU-hour ({as_of:%B %Y}).",
}
_WORDINGS = {Weight.WARNING: _WARNINGS, Weight.NOTE: _NOTES, Weight.ASIDE: _ASIDES}
# So little data beyond a gap of months is more likely mistyped than real.
_STRAY_WITHIN = timedelta(hours=12)


def _caveat(key: str, /, **values: object) -> Caveat:
    (weight,) = (weight for weight, wordings in _WORDINGS.items() if key in wordings)
    return Caveat(key.partition(":")[0], _WORDINGS[weight][key], weight, **values)


class Findings(NamedTuple):
    """A finished replay, and the means to try other scenarios on it."""

    setting: Setting
    capacities: Sequence[Capacity]
    summary: pl.DataFrame
    runs: engine.Runs
    sweep: Callable[[Sequence[Scenario]], pl.DataFrame]

    def caveats(self) -> list[Caveat]:
        telemetry = self.setting.telemetry
        own = chain(self._rows(), self._series(), self._controls(), self._overage(), self._bill())
        return [*telemetry.caveats, *telemetry.billed.caveats, *self.omissions(), *own]

    def _about(self, key: str, names: Sequence[str], /, **values: object) -> Iterator[Caveat]:
        """Yield a note if it concerns any capacity. It names them only if there are several."""
        if names:
            yield _caveat(key, on=list(names) if len(self.capacities) > 1 else [], **values)

    def omissions(self) -> Iterator[Caveat]:
        """Yield the capacities and the weeks that the figures lack."""
        for name, sku in self.setting.unreplayed.items():
            yield _caveat("sku_unknown" if sku else "sku_unknown:none", name=name, sku=sku)
        for each in self.capacities:
            first, last = map(time_at, each.span_micros)
            for gap in each.gaps[:3]:
                key = "silence" if gap.is_billed else "silence:unbilled"
                yield from self._about(key, [each.name], minutes=gap.days * 1440, since=gap.start)
                beyond, at = min((gap.start - first, first), (last - gap.end, last))
                if not gap.is_billed and beyond < _STRAY_WITHIN:
                    yield from self._about("stray_rows", [each.name], at=at)

    def _rows(self) -> Iterator[Caveat]:
        setting, lacks = self.setting, {each.name: each.lacks for each in self.capacities}
        missed = []
        for calm in compress(self.capacities, self.summary["throttled_minutes"] == 0):
            first, last = map(time_at, calm.span_micros)
            during = pl.col("timepoint").is_between(first - TIMEPOINT, last, "right")
            was_throttled = setting.recorded.throttling.filter(during, capacity=calm.name).height
            if was_throttled and setting.may_be_real(calm):
                missed.append(calm.name)
            elif was_throttled and not calm.is_series and setting.recorded.has_sizes(calm.name):
                # Work that does not explain the real throttling is too little for any setup.
                (real,) = setting.under(Scenario(RECORDED)).only([calm.name]).jobs
                lacks[calm.name] |= real.capacity.lacks
        yield from self._about("recorded_throttling_missed", missed, setup=setting.scenario.label)
        for lack in sorted(get_args(Lack)):
            yield from self._about(lack, [name for name in lacks if lack in lacks[name]])
        if not self.setting.folded.cells:
            return
        yield _caveat("first_day_low")
        fills = self.setting.telemetry.derived(Preparation).fills
        if fills.height and not self.setting.as_recorded:
            yield _caveat("rejected_costs_filled", operations=fills["count"].sum())
            if unmatched := fills.filter(matched=False)["count"].sum():
                yield _caveat("rejected_costs_unknown", operations=unmatched)
        if unbilled := self.summary["unbilled_cu_seconds"].sum():
            yield _caveat("not_billable", cu_seconds=unbilled)
        if self.setting.folded.has_unknown_multiplier:
            yield _caveat("unknown_multiplier")

    def _series(self) -> Iterator[Caveat]:
        source, series = self.setting.source, [each for each in self.capacities if each.is_series]
        tests: dict[str, Callable[[Capacity], object]] = {
            "series_replayed": lambda _: True,
            "carryforward_rebuilt": lambda own: not source.commitments(own.name).has_carryforward,
            "recorded_pauses_kept": lambda own: source.recorded.pauses(own.name),
            "pauses_estimated": lambda own: has_pauses(own.scenario),
            "surge_protection_on_series": lambda own: own.scenario.surge_protection,
        }
        for key, test in tests.items():
            yield from self._about(key, [each.name for each in series if test(each)])

    def _controls(self) -> Iterator[Caveat]:
        scenario, recorded = self.setting.scenario, self.setting.recorded
        yield from self.setting.unmatched(scenario)
        for each in [each for each in self.capacities if each.scenario.sku == RECORDED][:5]:
            history = list(dict.fromkeys(state.sku.name for state in each.states))
            history += ["its recorded pauses"] * any(state.paused for state in each.states)
            if len(history) > 1:
                yield from self._about("recorded_skus_followed", [each.name], history=history)
            if (pauses := recorded.pause_record(each.name)).unrecorded:
                key = "pauses_assumed" if pauses.assumed else "pauses_unknown"
                yield from self._about(key, [each.name], since=time_of(pauses.unrecorded[1]))
            at = time_of(recorded.sizes(each.name)[0].timepoint)
            if at - time_of(each.states[0].timepoint) > timedelta(days=1):
                yield from self._about("first_sku_assumed", [each.name], at=at, sku=history[0])
        rejects = scenario.surge_protection or scenario.workspace_limit or has_pauses(scenario)
        if rejects and self.setting.as_recorded:
            yield _caveat("controls_as_recorded")
        start, end = min(self.summary["start"]), max(self.summary["end"])
        times = (in_utc(change.at) for change in scenario.changes)
        if outside := [at for at in times if not start <= at <= end]:
            period = {"start": start, "end": end}
            yield _caveat("changes_outside_data", **period, changes=len(outside), at=min(outside))
        spans = {each.name: each.span_micros(timezone.utc) for each in scenario.workload.additions}
        first, last = micros_of(start), micros_of(end)
        if names := [name for name, (a, b) in spans.items() if a > last or b < first]:
            yield _caveat("additions_outside_data", names=names)
        in_debt = compress(self.capacities, self.runs.totals()["carryforward_left"])
        owing = [each.name for each in in_debt if not each.is_series]
        days = LONGEST_TAIL_TIMEPOINTS // DAY_TIMEPOINTS
        yield from self._about("debt_outlasts_timeline", owing, days=days)

    def _overage(self) -> Iterator[Caveat]:
        scenario = self.setting.scenario
        rows = self.summary.filter(pl.col("overage_threshold_cu_hours") > 0)
        settings = rows.select("sku", "overage_threshold_cu_hours", "overage_quota_cu")
        for name, cu_hours, quota_cu in settings.unique(maintain_order=True).rows():
            yield _caveat("overage_quota", cu_hours=cu_hours, cu=math.ceil(quota_cu))
            daily_cu_hours = skus.sku(name).cu_hours_per_day
            if cu_hours * prices.OVERAGE_MULTIPLIER > daily_cu_hours:
                yield _caveat("overage_above_next_sku", sku=name, daily_cu_hours=daily_cu_hours)
        if rows.is_empty() and self.setting.telemetry.merged.series["overage_cu_seconds"].sum():
            yield _caveat("recorded_overage_dropped")
        is_steady = all(len({(s.sku, s.paused) for s in c.states}) == 1 for c in self.capacities)
        is_plain = (scenario.sku != RECORDED or is_steady) and not scenario.capacities
        if rows["overage_cu_hours"].sum() and is_plain and not scenario.autoscale:
            for (name,), own in rows.filter(resizes=0).partition_by("sku", as_dict=True).items():
                if larger := skus.f_sku_of(2 * skus.sku(str(name)).cu):
                    yield from self._cheaper_on(larger.name, own)

    def _cheaper_on(self, sku: str, rows: pl.DataFrame) -> Iterator[Caveat]:
        instead = self.sweep([self.setting.scenario.replace(sku=sku)])
        both = rows.join(instead.select("capacity", cost="total_cost"), on="capacity")
        both = both.filter(pl.col("cost") < pl.col("total_cost"))
        costs = both.select(pl.sum("cost"), own_cost=pl.sum("total_cost")).row(0, named=True)
        names, currency = both["capacity"].to_list(), rows["currency"][0]
        return self._about("next_sku_cheaper", names, sku=sku, **costs, currency=currency)

    def _bill(self) -> Iterator[Caveat]:
        moved = (each.scenario.on_demand for each in self.capacities)
        categories = {name for section in moved if section for name in section.experiences}
        if categories - {SPARK} or any(s.sku == skus.F0 for c in self.capacities for s in c.states):
            yield _caveat("preview")
        unpriced = self.summary.filter(pl.col("total_cost").is_null())["capacity"].to_list()
        fix = FLAGS.get("price", "cu_hour under [prices]")
        yield from self._about("price_unknown", unpriced, fix=fix)
        given = (each.scenario.prices for each in self.capacities if each.name not in unpriced)
        if any((own.cu_hour, own.f_cu_hour, own.monthly) == (None,) * 3 for own in given):
            yield _caveat("list_price", price=prices.CU_HOUR_BY_FAMILY["F"], as_of=prices.AS_OF)
