"""What qualifies a replay's figures: a sentence for people, and a stable code for programs."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from fabcore import prices, skus
from fabcore._ledger.capacity import Capacity
from fabcore._ledger.folding import Folded
from fabcore._ledger.preparation import Preparation
from fabcore._ledger.source import Source
from fabcore.scenario import RECORDED, Scenario
from fabcore.throttling import LONGEST_TAIL_TIMEPOINTS
from fabcore.timepoints import EPOCH, MINUTE_MICROS, TIMEPOINT, TIMEPOINT_MICROS, in_utc, time_of
from fabcore.wording import (
    FLAGS,
    Caveat,
    Weight,
    counted,
    duration,
    listed,
    moment,
    money,
    number,
    option,
    shown_zone,
)

_TAIL = LONGEST_TAIL_TIMEPOINTS * TIMEPOINT


_ASIDES = (
    "first_day_low",
    "list_price",
    "overage_quota",
    "not_billable",
    "recorded_skus_followed",
    "carryforward_rebuilt",
)
# How the notes begin that only say what reading has tidied.
_TIDIED = ("Counted", "Dropped", "Took", "Left out")


class Findings(NamedTuple):
    """`owing` names the capacities that still have carryforward where their timeline stops."""

    scenario: Scenario
    source: Source
    folded: Folded
    capacities: Sequence[Capacity]
    summary: pl.DataFrame
    owing: Collection[str]
    sweep: Callable[[Sequence[Scenario]], pl.DataFrame]
    unreplayed: Mapping[str, str]


_Caveats = Iterator[tuple[str, str]]


def caveats_of(found: Findings) -> list[Caveat]:
    read = [
        note
        if isinstance(note, Caveat)
        else Caveat("reading", "{text}", Weight(not note.startswith(_TIDIED)), text=note)
        for note in getattr(found.source.telemetry, "caveats", found.source.telemetry.notes)
    ]
    parts = (_silences, _operations, _series, _controls, _overage, _bill)
    own = (each for part in parts for each in part(found))
    return [
        *read,
        *(Caveat(code, "{text}", Weight(code not in _ASIDES), text=text) for code, text in own),
    ]


def _on(found: Findings, capacities: list[str]) -> str:
    return f" on {listed(capacities)}" if len(found.capacities) > 1 else ""


def _silences(found: Findings) -> _Caveats:
    for name, sku in found.unreplayed.items():
        yield "sku_unknown", f'Left out {name}: fabcore does not know the size of its SKU, "{sku}".'
    rows = dict(found.summary.select("capacity", "operations").iter_rows())
    for each in found.capacities:
        total = rows[each.name] if each.series_timepoints is None else len(each.series_timepoints)
        for since, until, before in each.silences[:3]:
            first, last = (moment(EPOCH + timedelta(microseconds=t)) for t in each.span_micros)
            gap = (
                f"There is no data{_on(found, [each.name])} for "
                f"{duration((until - since) / MINUTE_MICROS)} from "
                f"{time_of(since // TIMEPOINT_MICROS):%Y-%m-%d}"
            )
            if (since, until) not in each.billed.unbilled:
                yield "silence", f"{gap}: that time is billed, though its use is unknown."
                continue
            sides = (before, "before", first), (total - before, "after", last)
            count, side, when = min(sides, key=lambda each: each[0])
            stray = ""
            if count <= max(total / 100, 1):
                stray = f" Check the date of the {counted(count, 'row')} {side} it, at {when}"
                stray += f" {shown_zone()}."
            yield "silence", f"{gap}, so that time is not billed.{stray}"


def _operations(found: Findings) -> _Caveats:
    if not found.folded.cells:
        return
    yield "first_day_low", "Work from before the input is unknown, so the first 24 hours read low."
    for lack, sentence in (
        (
            "rejected_work_missing",
            "shows that the real capacity rejected work, and the operations hold none of it",
        ),
        (
            "operations_incomplete",
            "holds several times the work of the operations, which are replayed in its place",
        ),
    ):
        if names := [c.name for c in found.capacities if lack in c.lacks and not c.is_series]:
            yield (
                lack,
                (f'The series{_on(found, names)} {sentence}. Read needs and costs as "at least".'),
            )
    fills = found.source.telemetry.derived(Preparation).fills
    filled = int(fills["count"].sum())
    if filled and not found.folded.key.smoothing.as_recorded:
        yield (
            "rejected_costs_filled",
            (
                f"Filled in the cost and duration of {counted(filled, 'operation')} that "
                "the real capacity rejected, from the median of similar ones. Where users retried, "
                "this errs on the high side."
            ),
        )
        if unmatched := fills.filter(~pl.col("matched"))["count"].sum():
            yield (
                "rejected_costs_unknown",
                f"For {unmatched:,} of them nothing of the same kind ran, so they cost nothing.",
            )
    if unbilled := float(found.summary["unbilled_cu_seconds"].sum()):
        yield (
            "not_billable",
            f"{number(unbilled)} CU-seconds are not billable and stay out of the ledger.",
        )
    if found.folded.has_unknown_multiplier:
        yield (
            "unknown_multiplier",
            "Some on-demand usage is of an unknown experience, so it is priced at pay-as-you-go.",
        )


def _series(found: Findings) -> _Caveats:
    series = {each.name: each.lacks for each in found.capacities if each.is_series}
    if not series:
        return
    yield (
        "series_replayed",
        (
            f"The input{_on(found, list(series))} is a series: its usage stays as "
            "recorded and nothing can be rejected, so on a smaller SKU throttling is an upper "
            "bound."
        ),
    )
    if names := [name for name in series if "rejected_work_missing" in series[name]]:
        yield (
            "rejected_work_missing",
            (
                f"The real capacity rejected work{_on(found, names)}, and that demand is missing "
                "from "
                'the series. Read needs and costs as "at least": no setup can be called sufficient.'
            ),
        )
    if names := [name for name in series if "no_gauges" in series[name]]:
        yield (
            "no_gauges",
            (
                f"The series{_on(found, names)} has no gauges, so the replay's gauges and "
                "throttling "
                "are lower bounds."
            ),
        )
    if names := [name for name in series if not found.source.commitments(name).has_carryforward]:
        yield (
            "carryforward_rebuilt",
            f"The carryforward{_on(found, names)} was rebuilt from usage on the recorded SKU.",
        )
    if names := [name for name in series if found.source.recorded.pauses(name)]:
        yield (
            "recorded_pauses_kept",
            f"The recorded pauses{_on(found, names)} stay: the series has no demand for them.",
        )
    if found.scenario.surge_protection:
        yield (
            "surge_protection_on_series",
            "On a series, surge protection shows when it would be on, but turns nothing away.",
        )


def _controls(found: Findings) -> _Caveats:
    scenario, summary = found.scenario, found.summary
    for each in found.capacities[:5]:
        if each.scenario.sku == RECORDED:
            names = list(dict.fromkeys(state.sku.name for state in each.states))
            pauses = " and its recorded pauses" if any(s.paused for s in each.states) else ""
            if len(each.states) > 1:
                yield (
                    "recorded_skus_followed",
                    f"The replay{_on(found, [each.name])} follows {listed(names)}{pauses}.",
                )
            known_from = time_of(found.source.recorded.sizes(each.name)[0].timepoint)
            if known_from - time_of(each.states[0].timepoint) > timedelta(days=1):
                yield (
                    "first_sku_assumed",
                    (
                        f"No SKU is recorded{_on(found, [each.name])} before {moment(known_from)} "
                        f"{shown_zone()}, so the {names[0]} is assumed until then."
                    ),
                )
    if found.folded.key.smoothing.as_recorded and (
        scenario.surge_protection
        or scenario.workspace_limit
        or any(change.action for change in scenario.changes)
        or any(entry.action for entry in scenario.schedule)
    ):
        yield (
            "controls_as_recorded",
            "As recorded, all that ran is admitted, so the scenario's controls turn nothing away.",
        )
    first, last = min(summary["start"]), max(summary["end"])
    outside = [change.at for change in scenario.changes if not first <= in_utc(change.at) <= last]
    if outside:
        yield (
            "changes_outside_data",
            (
                f"The telemetry runs from {moment(first)} to {moment(last)} {shown_zone()}, and "
                "the scenario "
                "has "
                f"{counted(len(outside), 'change')} outside it, the first at "
                f"{moment(min(outside))}."
            ),
        )
    if names := [c.name for c in found.capacities if not c.is_series and c.name in found.owing]:
        yield (
            "debt_outlasts_timeline",
            (
                f"Carryforward{_on(found, names)} is still owed {_TAIL.days} days "
                "after the last window, where the timeline stops. The throttling would go on."
            ),
        )


def _overage(found: Findings) -> _Caveats:
    with_overage = found.summary.filter(pl.col("overage_threshold_cu_hours") > 0)
    for row in with_overage.unique(["sku", "overage_threshold_cu_hours"], maintain_order=True).rows(
        named=True
    ):
        threshold, sku = row["overage_threshold_cu_hours"], skus.sku(row["sku"])
        yield (
            "overage_quota",
            (
                f"To set overage to {threshold:,g} CU-hours a day, the Azure subscription's Fabric "
                "quota "
                f"must have room for {math.ceil(row['overage_quota_cu']):,} more CU."
            ),
        )
        if threshold * prices.OVERAGE_MULTIPLIER > sku.cu_hours_per_day:
            yield (
                "overage_above_next_sku",
                (
                    f"That threshold is above a third of the {sku.name}'s {sku.cu_hours_per_day:,} "
                    "daily CU-hours. Used in full, it costs more than the next SKU."
                ),
            )
    scenario = found.scenario
    if found.source.recorded.paid_overage and with_overage.is_empty():
        yield (
            "recorded_overage_dropped",
            "The real capacity paid overage, and this replay has none.",
        )
    if scenario.autoscale or (
        scenario.sku == RECORDED and any(len(each.states) > 1 for each in found.capacities)
    ):
        return
    if (
        scenario.capacities
        or not with_overage["overage_cu_hours"].sum()
        or any(len({s.sku for s in each.states}) > 1 for each in found.capacities)
    ):
        return
    for (name,), rows in with_overage.partition_by("sku", as_dict=True).items():
        if larger := skus.f_sku_of(2 * skus.sku(str(name)).cu):
            instead = found.sweep([scenario.replace(sku=larger.name)])
            cheaper = rows.join(instead, on="capacity").filter(
                pl.col("total_cost_right") < pl.col("total_cost")
            )
            if cheaper.height:
                costs = [
                    money(float(cheaper[c].sum()), scenario.prices.currency)
                    for c in ("total_cost_right", "total_cost")
                ]
                yield (
                    "next_sku_cheaper",
                    (
                        f"The next SKU, {larger.name}, would have cost less"
                        f"{_on(found, cheaper['capacity'].to_list())}: {costs[0]} against "
                        f"{costs[1]}."
                    ),
                )


def _bill(found: Findings) -> _Caveats:
    summary = found.summary
    if any(c.scenario.on_demand or skus.F0 in {s.sku for s in c.states} for c in found.capacities):
        yield "preview", "On-demand billing and F0 are previews, whose prices may change."
    unpriced = summary.filter(pl.col("total_cost").is_null())["capacity"].to_list()
    if unpriced:
        yield (
            "price_unknown",
            (
                f"Only F SKUs have a list price, so the costs{_on(found, unpriced)} are unknown. "
                f"Give one with {option('price') if FLAGS else 'cu_hour under [prices]'}, or per "
                "capacity in a scenario."
            ),
        )
    if any(c.name not in unpriced and c.scenario.prices.cu_hour is None for c in found.capacities):
        price = money(prices.CU_HOUR_BY_FAMILY["F"])
        yield (
            "list_price",
            f"Costs use the US list price of {price} per CU-hour ({prices.AS_OF:%B %Y}).",
        )
