"""What an admin does to carry a plan out, in a safe order."""

import math
import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from fabcore import billing, skus
from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.needs import falling_limits, largest_sku, smallest_sku
from fabcore.analysis.plan.schedules import LARGE_CU
from fabcore.experiences import SPARK
from fabcore.scenario import RECORDED, Scenario, Schedule, region_key
from fabcore.telemetry import UNNAMED_CAPACITY, names_experiences
from fabcore.wording import counted, listed, money

_AZURE_NAME = re.compile("[a-z][a-z0-9]{2,62}")
_CU_PER_VCORE = 0.5


class Step(NamedTuple):
    text: str
    command: str = ""


def _moved(setup: Scenario) -> tuple[str, ...]:
    return setup.on_demand.experiences if setup.on_demand else ()


def _threshold_cu_hours(setup: Scenario) -> float:
    return (setup.overage and setup.overage.threshold_cu_hours) or 0


def _when(entry: Schedule) -> str:
    days = f"every {'/'.join(entry.days or ['day'])}"
    if entry.days_of_month:
        places = (f"{day}" if day > 0 else f"{-day} from the end" for day in entry.days_of_month)
        days = f"every month on day {listed(list(places), 31)}"
    return f"at {entry.time:%H:%M} {entry.timezone}, {days}"


class _Change:
    """One capacity's way from today's setup to the planned one."""

    def __init__(self, advice: Advice, name: str, setup: Scenario) -> None:
        question = advice.question
        account = None if question.is_new else question.accounts.get(name)
        self._advice = advice
        self._needs = advice.tenant.needs[name]
        self._judge = advice.tenant.searches[name].judge
        self._new = setup
        self._old_sku = account and question.todays_sku(name)
        self._is_replaced = bool(self._old_sku and self._old_sku.family != "F")
        self._is_created = account is None or self._is_replaced
        self._old = (account and not self._is_replaced and account.setup) or Scenario(RECORDED)
        self._old_name = "the capacity" if name == UNNAMED_CAPACITY else name
        self.name = name
        self.region = advice.tenant.region_of(name)
        self.shown = self._old_name
        if self._is_created:
            letters = re.sub("[^a-z0-9]|^[^a-z]+", "", name.lower().replace(UNNAMED_CAPACITY, ""))
            self.shown = name = f"{letters[:50] or 'fabric'}{setup.sku.lower()}"
        # Only a name that Azure allows goes into a command, so no text can break out of one.
        self._target = name if _AZURE_NAME.fullmatch(name) and name != UNNAMED_CAPACITY else "NAME"

    def _az(self, verb: str, sku: str | None = None) -> str:
        size = f' --sku "{{name:{sku},tier:Fabric}}"' if sku else ""
        return (
            f"az fabric capacity {verb} --resource-group GROUP --capacity-name {self._target}{size}"
        )

    @property
    def _spark_cu(self) -> int:
        if SPARK not in _moved(self._new) and self._new.sku != skus.F0.name:
            return 0
        return math.ceil(self._needs.spark_vcores * _CU_PER_VCORE)

    def quota_cu(self, is_planned: bool) -> float:
        """Return the quota that its size, its overage and its on-demand Spark take."""
        setup = self._new if is_planned else self._old
        if setup.sku == RECORDED:
            return 0
        return largest_sku(setup).cu + _threshold_cu_hours(setup) / 24 + is_planned * self._spark_cu

    @property
    def needs_on_demand_quota(self) -> bool:
        is_new_f0 = self._new.sku == skus.F0.name != self._old.sku
        return is_new_f0 or bool({*_moved(self._new)} - {SPARK, *_moved(self._old)})

    def checks(self) -> Iterator[Step]:
        planned = smallest_sku(self._new)
        may_serve = self._needs.serves_models or not names_experiences(
            self._judge.unthrottled.telemetry.columns
        )
        if self._old_sku and may_serve and (limits := falling_limits(self._old_sku, planned)):
            yield Step(
                f"Check that the semantic models of {self._old_name} fit an {planned.name}: "
                f"{listed(limits)}."
            )
        if self._old_sku and self._old_sku.family == "P":
            yield Step(
                f"Check whether Power BI Report Server runs on the licence of {self._old_name}. An "
                "F SKU includes it only with a reservation of 64 CU or more."
            )

    def steps(self) -> Iterator[Step]:
        old_cu = skus.sku(self._old.sku).cu if self._old.sku != RECORDED else math.inf
        is_smaller = not self._is_created and skus.sku(self._new.sku).cu < old_cu
        scripts = {"schedule": "schedule", "autoscale": "autoscale rule"}
        changed = [key for key in scripts if getattr(self._old, key) != getattr(self._new, key)]
        if stopped := [scripts[key] for key in changed if getattr(self._old, key)]:
            paused = any(entry.action for entry in self._old.schedule)
            text = f"Stop today's {listed(stopped)} of {self.shown}, and leave it running."
            yield Step(text, self._az("resume") * paused)
        # A size goes up before the settings change, and down after they do.
        if self._is_created:
            yield self._creation()
        elif not is_smaller and self._old.sku != self._new.sku:
            yield self._resize(old_cu, "")
        yield from self._settings()
        if is_smaller:
            yield from self._sizing_down(old_cu)
        if self._is_replaced and self._old_sku:
            yield Step(
                f"Reassign the workspaces of {self._old_name} to {self.shown} while none of their "
                f"jobs runs. Check that they work, and only then cancel the {self._old_sku.name}."
            )
        for entry in self._new.schedule if "schedule" in changed else ():
            what = (
                f"resize {self.shown} to {entry.sku}"
                if entry.sku
                else f"{entry.action} {self.shown}"
            )
            verb = "update" if entry.sku else "suspend" if entry.action == "pause" else "resume"
            yield Step(f"Have a scheduler {what} {_when(entry)}.", self._az(verb, entry.sku))
        if "autoscale" in changed and (rule := self._new.autoscale):
            yield Step(
                f"Script an autoscale rule for {self.shown}: double it, up to {rule.max_sku}, once "
                f"the 10-minute gauge has been above {rule.up_above_pct:g}% for "
                f"{rule.up_after_minutes:g} minutes; halve it, down to {self._new.sku}, once the "
                f"60-minute gauge has been below {rule.down_below_pct:g}% for "
                f"{rule.down_after_minutes:g} minutes; and wait {rule.cooldown_minutes:g} minutes "
                "between changes.",
                self._az("update", "SIZE"),
            )

    def _creation(self) -> Step:
        key = region_key(self.region)
        location = key if key.isascii() and key.isalnum() else "REGION"
        where = self.region or "the region of its workspaces' data"
        return Step(
            f"Create {self.shown}, an {self._new.sku} in {where}.",
            f"{self._az('create', self._new.sku)} --location {location} --administration "
            '"{members:[ADMIN]}"',
        )

    def _resize(self, old_cu: float, charge: str) -> Step:
        cancels = (old_cu < LARGE_CU) != (
            skus.sku(self._new.sku).cu < LARGE_CU
        ) and old_cu < math.inf
        when = " at a quiet hour, since that can cancel running jobs" * cancels
        text = f"Resize {self.shown} to {self._new.sku}{when}.{charge}"
        return Step(text, self._az("update", self._new.sku))

    def _sizing_down(self, old_cu: float) -> Iterator[Step]:
        cost = money(self._judge.smoothed_cost, self._advice.currency, 0)
        settles = f" That bills its smoothed usage once, about {cost}."
        is_f0 = self._new.sku == skus.F0.name
        if not is_f0 and {*_moved(self._new)} - {*_moved(self._old)}:
            text = f"Pause {self.shown} while no job runs, to clear the work that has moved."
            yield Step(text + settles, self._az("suspend"))
            yield Step(f"Resume {self.shown}.", self._az("resume"))
        debt = " Do it while it has no carryforward, which overage would bill at once."
        yield self._resize(old_cu, settles if is_f0 else debt * bool(self._new.overage))

    def _settings(self) -> Iterator[Step]:
        old = self._old
        new = self._new
        settings = []
        is_f0 = new.sku == skus.F0.name
        if added := [
            name for name in ([SPARK] if is_f0 else _moved(new)) if name not in _moved(old)
        ]:
            most = f", with at least {self._spark_cu:,} CU for Spark" * (self._spark_cu > 0)
            settings += [f"bill {listed(added, 20)} on demand{most}"] * (
                not is_f0 or old.sku != new.sku
            )
        if not is_f0 and (removed := [name for name in _moved(old) if name not in _moved(new)]):
            settings.append(f"stop billing {listed(removed, 20)} on demand")
        # A new capacity starts with overage on, and one whose setup is unknown may have it.
        cu_hours = _threshold_cu_hours(new)
        if not is_f0 and (old.sku == RECORDED or cu_hours != _threshold_cu_hours(old)):
            on = f"on, with a limit of {cu_hours:,g} CU-hours"
            settings.append(f"switch capacity overage {on if cu_hours else 'off'}")
        if (surge := new.surge_protection) != old.surge_protection:
            levels = (
                surge
                and f"reject at {surge.rejection_pct:g}% and recover at {surge.recovery_pct:g}%"
            )
            settings.append(f"set surge protection to {levels or 'off'}")
        if old.workspace_limit:
            settings.append("remove the workspace limit")
        if settings:
            is_first = cu_hours and not (self._is_created or old.overage)
            debt = " Wait until it is not throttled, or overage bills its whole debt at once."
            yield Step(
                f"In the settings of {self.shown}, {'; '.join(settings)}.{debt * bool(is_first)}"
            )


def _preparations(advice: Advice, changes: list[_Change]) -> Iterator[Step]:
    for change in changes:
        yield from change.checks()
    if advice.choice and advice.choice.licence_cost:
        viewers = counted(
            advice.choice.licence_cost / (advice.question.viewer_price or 1), "viewer"
        )
        yield Step(
            f"Give Power BI Pro licences to {viewers} before going below F{billing.LICENCE_CU}."
        )
    quotas = []
    for pool in advice.tenant.pools:
        own = [change for change in changes if change.name in pool.members]
        today_cu, planned_cu = (
            sum(c.quota_cu(is_planned) for c in own) for is_planned in (False, True)
        )
        if planned_cu > today_cu:
            quotas.append(
                f"{math.ceil(planned_cu):,} CU" + f" in {pool.region}" * bool(pool.region)
            )
    if any(change.needs_on_demand_quota for change in changes):
        quotas.append("on-demand billing, whose own quota may still be 0")
    if quotas:
        yield Step(
            f"In the Azure portal, check or raise the Fabric quota for {listed(quotas, 20)}."
        )


def _moves(advice: Advice, changes: list[_Change]) -> Iterator[Step]:
    for change in changes:
        if moved := [name for name, target in advice.tenant.moves.items() if target == change.name]:
            names = listed(moved, len(moved))
            yield Step(f"Reassign {names} to {change.shown} while none of their jobs runs.")
    for name in sorted(advice.question.accounts.keys() - advice.parts.keys()):
        verb = "delete" if advice.question.contract_price(name) is None else "cancel"
        yield Step(f"Once it is empty, {verb} {name}.")


def steps_of(advice: Advice) -> list[Step]:
    """Return the checks, and then each day's changes. Reservations come last, as they bind."""
    if not (budget := advice.budget):
        return []
    start = advice.question.start
    changes = [_Change(advice, name, setup) for name, setup in budget.choice.setups.items()]
    dated = [(start, step) for step in _preparations(advice, changes)]
    # Workspaces move once their new capacity is ready, and before their old one shrinks.
    targets = set(advice.tenant.moves.values())
    for is_target in (True, False):
        own = (change for change in changes if (change.name in targets) == is_target)
        dated += [(budget.starts[change.name], step) for change in own for step in change.steps()]
        dated += [(start, step) for step in _moves(advice, changes) if is_target]
    for each in budget.purchases:
        where = f" in {each.region}" if each.region else " in the capacity's region"
        text = f"In the Azure portal, reserve {each.cu:,} CU of Microsoft Fabric{where} for a year."
        dated.append((each.start or start, Step(text)))

    def on(day: date, step: Step) -> Step:
        return step._replace(text=f"On {day}: {step.text}") if day > start else step

    return [on(*each) for each in sorted(dated, key=lambda each: each[0])]
