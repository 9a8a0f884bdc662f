"""What an admin does to carry a plan out, in a safe order."""

import math
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from fabcore import billing, prices, skus
from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.needs import falling_limits, largest_sku, moved_of, smallest_sku
from fabcore.analysis.plan.search import threshold_cu_hours
from fabcore.analysis.plan.space import LARGE_CU
from fabcore.experiences import SPARK
from fabcore.scenario import RECORDED, Scenario
from fabcore.telemetry import UNNAMED_CAPACITY, names_experiences
from fabcore.timepoints import DAY_TIMEPOINTS
from fabcore.wording import chance, listed, money

# Only a name that Azure allows goes into a command, so no text can break out of one.
_AZURE_NAME = re.compile("[a-z][a-z0-9]{2,62}")
_AUTOSCALE = (
    "Script an autoscale rule for {name}: double it, up to {0.max_sku}, once the 10-minute gauge "
    "has been above {0.up_above_pct:g}% for {0.up_after_minutes:g} minutes; halve it, down to "
    "{sku}, once the 60-minute gauge has been below {0.down_below_pct:g}% for "
    "{0.down_after_minutes:g} minutes; and wait {0.cooldown_minutes:g} minutes between changes."
)
_DEBT = " Do it while it has no carryforward, which overage would bill at once."


class Step(NamedTuple):
    text: str
    command: str = ""


def contract_text(advice: Advice, name: str) -> str:
    """Return what a contract that has not ended means for the change, or "" if there is none."""
    question = advice.question
    end = question.contract_end(name)
    if not (advice.budget and end and end >= question.start):
        return ""
    paid = f"The contract{f' of {name}' if advice.has_several else ''} is paid until {end}"
    if advice.budget.starts[name] == end:
        risk = chance(advice.tenant.waiting_risk(name))
        until = f" Before the move, its chance of missing the goal is {risk}." * bool(advice.weeks)
        return f"{paid}, so the move waits for that day.{until}"
    months = 24 * ((end - question.start).days + 1) / prices.HOURS_PER_MONTH
    cost = money((question.contract_price(name) or 0) * months, advice.currency, 0)
    adds = "" if name in advice.unpriced else f", which adds about {cost} in all"
    return f"{paid} all the same{adds}."


class _Change:
    """One capacity's way to the `new` setup. `old` is "recorded" where it is unknown or no F."""

    def __init__(self, advice: Advice, name: str, new: Scenario) -> None:
        self._judge = advice.tenant.judges[name]
        self._needs = advice.tenant.needs[name]
        self._old_sku = advice.question.todays_sku(name)
        self._new_name = advice.question.new_name(name, new)
        self._old_name = "the capacity" if name == UNNAMED_CAPACITY else name
        self.name = self._new_name or self._old_name
        self._new = new
        old = None if self._new_name else advice.question.accounts[name].setup
        self._old = old or Scenario(RECORDED)
        self._old_cu = skus.sku(old.sku).cu if old else math.inf
        self._new_cu = skus.sku(new.sku).cu
        self._is_f0 = not self._new_cu
        # A resize from an F0 switches every category off, and Spark has a switch of its own.
        self._moved = [SPARK] if self._old_cu == 0 and not self._is_f0 else moved_of(self._old)
        self.added = [each for each in moved_of(new) if each not in self._moved]
        self._contract = contract_text(advice, name)
        # A vCore is half a CU.
        self._spark_cu = math.ceil(self._needs.spark_vcores / 2) if SPARK in self.added else 0
        # Work moves on demand before the size goes down, so it needs quota beside today's size.
        size_cu = max(largest_sku(new).cu, self._old_cu if old and self.added else 0)
        self.quota_cu = size_cu + threshold_cu_hours(new) / 24 + self._spark_cu
        self.old_quota_cu = largest_sku(old).cu + threshold_cu_hours(old) / 24 if old else 0

    def _step(self, text: str, verb: str, sku: str | None = None, more: str = "") -> Step:
        name = self.name if _AZURE_NAME.fullmatch(self.name) else "NAME"
        size = f' --sku "{{name:{sku},tier:Fabric}}"' if sku else ""
        target = f"--resource-group GROUP --capacity-name {name}"
        return Step(text, f"az fabric capacity {verb} {target}{size}{more}")

    def checks(self) -> Iterator[str]:
        planned = smallest_sku(self._new)
        is_named = names_experiences(self._judge.unthrottled.telemetry.columns)
        may_serve = self._needs.serves_models or not is_named
        if self._old_sku and may_serve and (limits := falling_limits(self._old_sku, planned)):
            models = f"the semantic models of {self._old_name}"
            yield f"Check that {models} fit an {planned.name}: {listed(limits)}."
        if self._old_sku and self._old_sku.family == "P":
            text = f"Check whether Power BI Report Server runs on the licence of {self._old_name}."
            yield f"{text} An F SKU includes it only with a reservation of 64 CU or more."

    def steps(self, region: str | None) -> Iterator[Step]:
        old = self._old
        new = self._new
        changed = [k for k in ("schedule", "autoscale") if getattr(old, k) != getattr(new, k)]
        if stopped := [key for key in changed if getattr(old, key)]:
            text = f"Stop today's {listed(stopped)} of {self.name}, and leave it running."
            yield self._step(text, "resume") if any(e.action for e in old.schedule) else Step(text)
        if self._new_name:
            key = prices.region_key(region)
            more = f" --location {key if _AZURE_NAME.fullmatch(key) else 'REGION'}"
            more += ' --administration "{members:[ADMIN]}"'
            text = f"Create {self.name}, an {new.sku} in {region or 'the region of its data'}."
            yield self._step(text, "create", new.sku, more)
        elif self._new_cu > self._old_cu:
            yield self._resize()
        down = [*self._sizing_down()] if not self._new_name and self._new_cu < self._old_cu else []
        settings = [*self._settings()]
        # Sizing down with overage on can bill at once. Work that moves on demand must go first.
        yield from (down + settings) if new.overage and not self.added else (settings + down)
        if self._new_name and self._old_sku:
            text = f"Reassign the workspaces of {self._old_name} to {self.name} while no job runs."
            text += f" Check that they work, and only then cancel the {self._old_sku.name}."
            yield Step(f"{text} {self._contract}".strip())
        for entry in new.schedule if "schedule" in changed else ():
            what = f"{entry.action or 'resize'} {self.name}" + f" to {entry.sku}" * bool(entry.sku)
            days = entry.days_text + " (-1 is the last)" * bool(entry.days_of_month)
            text = f"Have a scheduler {what} at {entry.time:%H:%M} {entry.timezone}, {days}."
            verb = {"pause": "suspend", "resume": "resume"}.get(entry.action or "", "update")
            yield self._step(text, verb, entry.sku)
        if "autoscale" in changed and new.autoscale:
            text = _AUTOSCALE.format(new.autoscale, name=self.name, sku=new.sku)
            yield self._step(text, "update", "SIZE")

    def _resize(self, charge: str = "") -> Step:
        cancels = (self._old_cu < LARGE_CU) != (self._new_cu < LARGE_CU) and self._old_cu < math.inf
        when = " at a quiet hour, since that can cancel running jobs" * cancels
        text = f"Resize {self.name} to {self._new.sku}{when}.{charge}"
        return self._step(text, "update", self._new.sku)

    def _sizing_down(self) -> Iterator[Step]:
        # On average, half of a day's background work is still to be paid.
        work = self._judge.demand.work
        daily_cu_hours = work.demand_cu_seconds([work.end - DAY_TIMEPOINTS, work.end])[0, 1] / 3600
        cost = max(billing.charge("pause", daily_cu_hours / 2, self._judge.price), 1)
        amount = money(cost, self._judge.question.prices.currency, 0)
        settles = f" That bills its smoothed usage once, about {amount}."
        if self.added and not self._is_f0:
            text = f"Pause {self.name} while no job runs, to clear the work that has moved."
            yield self._step(text + settles, "suspend")
            yield self._step(f"Resume {self.name}.", "resume")
        yield self._resize(settles if self._is_f0 else _DEBT * bool(self._new.overage))

    def _settings(self) -> Iterator[Step]:
        old = self._old
        new = self._new
        # An F0 moves every category by itself, except Spark.
        added = [each for each in self.added if each == SPARK or not self._is_f0]
        removed = [each for each in self._moved if each not in moved_of(new)]
        most = f", with at least {self._spark_cu:,} CU for Spark" * (self._spark_cu > 0)
        cu_hours = threshold_cu_hours(new)
        overage = f"on, with a limit of {cu_hours:,.10g} CU-hours" if cu_hours else "off"
        surge = new.surge_protection
        levels = surge and f"reject at {surge.rejection_pct:g}%, recover at {surge.recovery_pct:g}%"
        # A new capacity starts with overage on, and one that shrinks may have it unnoticed.
        sets_overage = self._new_cu < self._old_cu or cu_hours != threshold_cu_hours(old)
        is_needed = {
            f"bill {listed(added, 20)} on demand{most}": added,
            f"stop billing {listed(removed, 20)} on demand": removed,
            f"switch capacity overage {overage}": sets_overage and not self._is_f0,
            f"set surge protection to {levels or 'off'}": surge != old.surge_protection,
            "remove the workspace limit": old.workspace_limit,
        }
        if settings := "; ".join(filter(is_needed.get, is_needed)):
            is_first = bool(cu_hours) and not (self._new_name or old.overage)
            yield Step(f"In the settings of {self.name}, {settings}.{_DEBT * is_first}")


def _preparations(advice: Advice, changes: dict[str, _Change]) -> Iterator[str]:
    yield from (text for change in changes.values() for text in change.checks())
    if advice.viewers:
        yield f"Give Power BI Pro licences to the viewers, {advice.viewers:,} in all, who lack one."
    quotas = []
    for pool in advice.tenant.pools:
        cu = sum(changes[name].quota_cu for name in pool.judges)
        if cu > sum(changes[name].old_quota_cu for name in pool.judges):
            quotas.append(f"{math.ceil(cu):,} CU" + f" in {pool.region}" * bool(pool.region))
    if any({*change.added} - {SPARK} for change in changes.values()):
        quotas.append("on-demand billing, whose own quota may still be 0")
    if quotas:
        yield f"In Azure, check or raise the Fabric quota for {listed(quotas, 20)}."


def steps_of(advice: Advice) -> list[Step]:
    """Return the checks, and then each day's changes. Reservations come last, as they bind."""
    if not (budget := advice.budget):
        return []
    start = advice.question.start
    moves = advice.tenant.moves
    changes = {name: _Change(advice, name, setup) for name, setup in budget.choice.setups.items()}
    dated = [(start, Step(text)) for text in _preparations(advice, changes)]
    # Workspaces move once their new capacity is ready, and before their old one shrinks.
    for name in sorted(changes, key=lambda name: name not in moves.values()):
        steps = [*changes[name].steps(advice.tenant.region_of(name))]
        if moved := [workspace for workspace, target in moves.items() if target == name]:
            text = f"Reassign {listed(moved, len(moved))} to {changes[name].name}"
            steps.append(Step(f"{text} while none of their jobs runs."))
        dated += [(budget.starts[name], step) for step in steps]
    emptied = sorted(advice.question.accounts.keys() - changes.keys())
    dated += [(start, Step(f"Once it is empty, delete or cancel {name}.")) for name in emptied]
    renewals = [each.end + timedelta(days=1) for each in advice.question.prices.held if each.end]
    for each in budget.purchases:
        what = f"{each.cu:,} CU of Microsoft Fabric in {each.region or 'the same region'}"
        why = ", as the one that is held ends" * (each.start in renewals)
        dated.append((each.start or start, Step(f"In Azure, reserve {what} for a year{why}.")))
    dated.sort(key=lambda each: each[0])
    return [Step(f"On {day}: " * (day > start) + step.text, step.command) for day, step in dated]
