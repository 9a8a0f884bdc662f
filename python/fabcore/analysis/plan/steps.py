"""What an admin does to carry a plan out."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from fabcore.analysis.plan.advice import Advice
from fabcore.experiences import SPARK
from fabcore.scenario import RECORDED, Scenario
from fabcore.skus import Sku
from fabcore.telemetry import UNNAMED_CAPACITY
from fabcore.wording import listed

_SETTINGS = "In the Fabric admin portal, under Capacity settings"
_AZURE_NAME = re.compile("[a-z][a-z0-9]{2,62}")


class Step(NamedTuple):
    text: str
    command: str = ""


def steps_of(plan: Advice) -> Iterator[Step]:
    """Yield the steps in a safe order: overage goes on before a size goes down."""
    if not (plan.choice):
        return
    today = plan.question.today
    for name, setup in plan.choice.setups.items():
        now = today.scenario_of(name) if name in today.spans_micros else Scenario(RECORDED)
        yield from _capacity(
            name,
            setup,
            now,
            plan.question.todays_sku(name),
            name in today.spans_micros,
            plan.tenant.needs[name].spark_vcores,
        )
    targets = sorted(set(plan.tenant.moves.values()))
    for target in targets:
        moved = [workspace for workspace, own in plan.tenant.moves.items() if own == target]
        yield Step(
            f"In the admin portal, under Workspaces, reassign {listed(moved, 12)} to {target}, at "
            "a time when none of their jobs runs."
        )
    if emptied := sorted(today.spans_micros.keys() - plan.choice.entries.keys()):
        yield Step(f"Once it is empty, delete {listed(emptied)} in the Azure portal.")
    if more := sum(each.cu for each in plan.tenant.purchases(plan.choice.setups)):
        yield Step(
            f"In the Azure portal, under Reservations, buy Microsoft Fabric for {more:,} CU and "
            "one year, unless you hold that already."
        )


def _capacity(
    name: str, setup: Scenario, now: Scenario, sku: Sku | None, exists: bool, spark_vcores: float
) -> Iterator[Step]:
    # Only a name that Azure allows goes into a command, so no text can break out of one.
    target = (
        "--resource-group GROUP --capacity-name "
        f"{name if _AZURE_NAME.fullmatch(name) and name != UNNAMED_CAPACITY else 'NAME'}"
    )
    size, shown = (
        f'--sku "{{name:{setup.sku},tier:Fabric}}"',
        "the capacity" if name == UNNAMED_CAPACITY else name,
    )
    is_new = not exists or (sku is not None and sku.family != "F")
    if is_new:
        instead = f", and reassign the workspaces of {shown} to it" if exists else f" for {shown}"
        yield Step(
            f"Create an {setup.sku} in the same region{instead}.",
            f"az fabric capacity create {target} {size} --location REGION --administration "
            f'"{{members:[ADMIN]}}"',
        )
    if setup.on_demand != now.on_demand and setup.sku != "F0":
        moved = setup.on_demand.experiences if setup.on_demand else ()
        most = (
            f", with at least {math.ceil(spark_vcores / 2):,} CU for Spark"
            if SPARK in moved
            else ""
        )
        yield Step(
            f"{_SETTINGS} of {shown}, bill {listed(moved, 20) or 'nothing'} on demand (a "
            f"preview){most}."
        )
    if setup.overage != now.overage:
        limit = setup.overage and setup.overage.threshold_cu_hours
        yield Step(
            f"{_SETTINGS} of {shown}, switch capacity overage "
            f"{f'on, with a limit of {limit:,g} CU-hours' if limit else 'off'}."
        )
    if (surge := setup.surge_protection) != now.surge_protection:
        levels = (
            f"to reject at {surge.rejection_pct:g}% and recover at {surge.recovery_pct:g}%"
            if surge
            else "off"
        )
        yield Step(f"{_SETTINGS} of {shown}, set surge protection {levels}.")
    if not is_new and (sku is None or sku.name != setup.sku):
        yield Step(f"Resize {shown} to {setup.sku}.", f"az fabric capacity update {target} {size}")
    if setup.schedule != now.schedule:
        pauses = any(entry.action for entry in setup.schedule)
        when = Scenario(setup.sku, schedule=setup.schedule).label
        yield Step(
            f"Have a scheduler, such as Azure Automation, keep {shown} on {when}.",
            f"az fabric capacity {'suspend' if pauses else 'update'} {target}"
            + ("" if pauses else f" {size}"),
        )
    if (rule := setup.autoscale) and rule != now.autoscale:
        yield Step(
            f"Script an autoscale rule for {shown}: double it, up to {rule.max_sku}, once the "
            f"10-minute gauge has been above {rule.up_above_pct:g}% for "
            f"{rule.up_after_minutes:g} minutes; halve it, down to {setup.sku}, once the 60-minute "
            f"gauge has been below {rule.down_below_pct:g}% for "
            f"{rule.down_after_minutes:g} minutes; and wait {rule.cooldown_minutes:g} minutes "
            "between changes."
        )
