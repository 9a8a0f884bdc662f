"""The setup that really ran. A saved plan is an intention, so records and the bill outrank it."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from msgspec.structs import asdict

from fabcore.dates import days_span_micros
from fabcore.scenario import RECORDED, CapacitySetup, Scenario, named_skus
from fabcore.telemetry import Recorded, Telemetry
from fabcore.timepoints import TIMEPOINT_MICROS
from fabcore.wording import Caveat, Weight, shown_zone


def settings_of(scenario: Scenario) -> dict[str, Any]:
    """Return what a capacity's table can hold of a scenario, prices and region apart."""
    keys = set(CapacitySetup.__struct_fields__) - {"prices", "region"}
    return {key: getattr(scenario, key) for key in keys}


def tables_by_name(scenario: Scenario, telemetry: Telemetry) -> dict[str, CapacitySetup]:
    """Return the scenario's tables of capacities, under the names that the telemetry shows."""
    meant = telemetry.names("capacity").meant_by
    return {name: own for key, own in scenario.capacities.items() for name in meant(key) or [key]}


def _sizes_within(recorded: Recorded, capacity: str, days: Sequence[date]) -> set[str]:
    span = days_span_micros(days[0], days[-1], shown_zone())
    first, stop = (micros // TIMEPOINT_MICROS for micros in span)
    sizes = [each for each in recorded.sizes(capacity) if each.timepoint < stop]
    held = [each for each in sizes if each.timepoint <= first][-1:]
    held += [each for each in sizes if each.timepoint > first]
    return {each.sku.name for each in held if each.sku}


def real_setup(
    plan: Scenario, recorded: Recorded, days: Sequence[date]
) -> tuple[Scenario, list[Caveat]]:
    """Return the scenario to replay, and where it is not the plan's."""
    if plan.expected is None:
        return plan, []
    planned, bill = tables_by_name(plan, recorded.telemetry), recorded.telemetry.billed
    caveats, setups = [], {}
    for name in recorded.last_seen:
        own = planned.get(name, CapacitySetup())
        scenario = plan.with_setup(own)
        keys = settings_of(scenario)
        sizes = _sizes_within(recorded, name, days) if recorded.has_sizes(name) else set()
        others = [] if scenario.autoscale else sorted(sizes - named_skus(scenario))
        if others and scenario.sku != RECORDED:
            words = "{capacity} ran as {skus:list}, and the plan has {planned}."
            values = {"capacity": name, "skus": others, "planned": scenario.sku}
            caveats.append(Caveat("plan_not_followed", words, Weight.WARNING, **values))
        # Only a series records pauses and thresholds too, and so can stand for the whole setup.
        if others or name in recorded.series:
            keys = {"sku": RECORDED}
        setups[name] = CapacitySetup(**keys, prices=own.prices, region=own.region)
    prices = asdict(plan.prices)
    if bill:
        prices |= {"reserved_cu": 0, "reservations": ()}
        billed_cu = plan.replace(prices=prices | {"reservations": bill.reservations}).prices
        reserved = [each.reserved_on(days[-1]) for each in (billed_cu, plan.prices)]
        if reserved[0] != reserved[1]:
            words = "The bill shows {billed_cu:,} CU reserved, and the plan has {planned_cu:,}."
            values = {"billed_cu": reserved[0], "planned_cu": reserved[1]}
            caveats.append(Caveat("reservation_not_as_planned", words, Weight.WARNING, **values))
    # The plan's growth, additions and moves are in the data by now, or did not happen.
    windows = plan.interactive_window
    keys = {"capacities": setups, "prices": prices, "region": plan.region}
    return Scenario(RECORDED, interactive_window=windows, expected=plan.expected, **keys), caveats
