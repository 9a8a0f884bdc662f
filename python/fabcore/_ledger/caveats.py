"""The sentences that qualify a replay's figures."""

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING

import polars as pl

from fabcore import prices, skus
from fabcore._ledger.preparation import preparation_of
from fabcore._ledger.sweeping import summaries_of
from fabcore._util.wording import counted, listed, moment, money, number
from fabcore.scenario import RECORDED
from fabcore.throttling import LONGEST_TAIL_TIMEPOINTS, TIMEPOINT
from fabcore.timepoints import in_utc, time_of

if TYPE_CHECKING:
    from fabcore.result import Result


_TAIL = LONGEST_TAIL_TIMEPOINTS * TIMEPOINT


def notes(result: "Result") -> list[str]:
    parts = (_operations, _series, _controls, _overage, _bill)
    return [*result.telemetry.notes, *(note for part in parts for note in part(result))]


def _on(result: "Result", capacities: list[str]) -> str:
    return f" on {listed(capacities)}" if len(result.jobs) > 1 else ""


def _operations(result: "Result") -> Iterator[str]:
    if not result.folded.cells:
        return
    yield "Work from before the input is unknown, so the first 24 hours read low."
    for missing, sentence in (
        (
            "rejected",
            "shows that the real capacity rejected work, and the operations hold none of it",
        ),
        ("most", "holds several times the work of the operations, which are replayed in its place"),
    ):
        if names := [j.capacity for j in result.jobs if j.missing == missing and not j.commitments]:
            yield (
                f'The series{_on(result, names)} {sentence}. Read needs and costs as "at least".'
            )
    fills = preparation_of(result.telemetry).fills
    filled = int(fills["count"].sum())
    if filled and not result.as_recorded:
        yield (
            f"Filled in the cost and duration of {counted(filled, 'operation')} that "
            "the real capacity rejected, from the median of similar ones. Where users retried, "
            "this errs on the high side."
        )
        if unmatched := fills.filter(~pl.col("matched"))["count"].sum():
            yield f"For {unmatched:,} of them nothing of the same kind ran, so they cost nothing."
    if unbilled := float(result.summary["unbilled_cu_seconds"].sum()):
        yield f"{number(unbilled)} CU-seconds are not billable and stay out of the ledger."
    if result.folded.has_unknown_multiplier:
        yield "Some on-demand usage is of an unknown experience, so it is priced at pay-as-you-go."


def _series(result: "Result") -> Iterator[str]:
    series = [(job.capacity, job.commitments) for job in result.jobs if job.commitments]
    if not series:
        return
    yield (
        f"The input{_on(result, [name for name, _ in series])} is a series: its usage stays as "
        "recorded and nothing can be rejected, so on a smaller SKU throttling is an upper bound."
    )
    if names := [name for name, found in series if found.reached_rejection]:
        yield (
            f"The real capacity rejected work{_on(result, names)}, and that demand is missing from "
            'the series. Read needs and costs as "at least": no setup can be called sufficient.'
        )
    if names := [name for name, found in series if not found.has_gauges]:
        yield (
            f"The series{_on(result, names)} has no gauges, so the replay's gauges and throttling "
            "are lower bounds."
        )
    if names := [name for name, found in series if not found.has_carryforward]:
        yield f"The carryforward{_on(result, names)} was rebuilt from usage on the recorded SKU."
    if names := [name for name, _ in series if result.replayer.recorded.pauses(name)]:
        yield f"The recorded pauses{_on(result, names)} stay: the series has no demand for them."
    if result.scenario.surge_protection:
        yield "On a series, surge protection shows when it would be on, but turns nothing away."


def _controls(result: "Result") -> Iterator[str]:
    scenario, summary = result.scenario, result.summary
    if scenario.sku == RECORDED:
        for job in result.jobs[:5]:
            names = list(dict.fromkeys(state.sku.name for state in job.states))
            pauses = " and its recorded pauses" if any(s.paused for s in job.states) else ""
            if len(job.states) > 1:
                yield f"The replay{_on(result, [job.capacity])} follows {listed(names)}{pauses}."
            known_from = time_of(result.replayer.recorded.sizes(job.capacity)[0].timepoint)
            if known_from - time_of(job.states[0].timepoint) > timedelta(days=1):
                yield (
                    f"No SKU is recorded{_on(result, [job.capacity])} before {moment(known_from)} "
                    f"UTC, so the {names[0]} is assumed until then."
                )
    if result.as_recorded and (
        scenario.surge_protection
        or scenario.workspace_limit
        or any(change.action for change in scenario.changes)
        or any(entry.action for entry in scenario.schedule)
    ):
        yield "As recorded, all that ran is admitted, so the scenario's controls turn nothing away."
    first, last = min(summary["start"]), max(summary["end"])
    outside = [change.at for change in scenario.changes if not first <= in_utc(change.at) <= last]
    if outside:
        yield (
            f"The telemetry runs from {moment(first)} to {moment(last)} UTC, and the scenario has "
            f"{counted(len(outside), 'change')} outside it, the first at {moment(min(outside))}."
        )
    owing = result.carryforward_left_cu_seconds
    if names := [
        job.capacity for job in result.jobs if not job.commitments and owing[job.capacity]
    ]:
        yield (
            f"Carryforward{_on(result, names)} is still owed {_TAIL.days} days "
            "after the last window, where the timeline stops. The throttling would go on."
        )


def _overage(result: "Result") -> Iterator[str]:
    with_overage = result.summary.filter(pl.col("overage_threshold_cu_hours") > 0)
    for row in with_overage.unique(["sku", "overage_threshold_cu_hours"], maintain_order=True).rows(
        named=True
    ):
        threshold, sku = row["overage_threshold_cu_hours"], skus.sku(row["sku"])
        yield (
            f"An overage threshold of {threshold:,g} CU-hours needs "
            f"{round(row['overage_quota_cu'], 2):,g} CU of quota."
        )
        if threshold * prices.OVERAGE_MULTIPLIER > sku.cu_hours_per_day:
            yield (
                f"That threshold is above a third of the {sku.name}'s {sku.cu_hours_per_day:,} "
                "daily CU-hours. Used in full, it costs more than the next SKU."
            )
    scenario = result.scenario
    if result.replayer.recorded.paid_overage and with_overage.is_empty():
        yield "The real capacity paid overage, and this replay has none."
    if scenario.sku == RECORDED and any(len(job.states) > 1 for job in result.jobs):
        return
    if not with_overage["overage_cu_hours"].sum() or any(
        len({s.sku for s in job.states}) > 1 for job in result.jobs
    ):
        return
    for (name,), rows in with_overage.partition_by("sku", as_dict=True).items():
        if larger := skus.f_sku_of(2 * skus.sku(str(name)).cu):
            instead = summaries_of(result.replayer, [scenario.replace(sku=larger.name)])
            cheaper = rows.join(instead, on="capacity").filter(
                pl.col("total_cost_right") < pl.col("total_cost")
            )
            if cheaper.height:
                costs = [
                    money(float(cheaper[c].sum()), scenario.prices.currency)
                    for c in ("total_cost_right", "total_cost")
                ]
                yield (
                    f"The next SKU, {larger.name}, would have cost less"
                    f"{_on(result, cheaper['capacity'].to_list())}: {costs[0]} against {costs[1]}."
                )


def _bill(result: "Result") -> Iterator[str]:
    summary = result.summary
    unpriced = summary.filter(pl.col("total_cost").is_null())["capacity"].to_list()
    if unpriced:
        yield (
            f"Only F SKUs have a list price, so the costs{_on(result, unpriced)} are unknown. "
            "Set cu_hour under [prices] in a scenario."
        )
    if len(unpriced) < summary.height and result.scenario.prices.cu_hour is None:
        price = money(prices.CU_HOUR_BY_FAMILY["F"])
        yield f"Costs use the US list price of {price} per CU-hour ({prices.AS_OF:%B %Y})."
